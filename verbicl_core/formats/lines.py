"""Text files with no columns: plain lines, and the layouts that put a class beside each text."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.formats import limits
from verbicl_core.formats.base import ALL_KINDS, Draft, Format
from verbicl_core.formats.source import Source

_LABEL_FIRST = re.compile(r"(?:__label__)?(?P<label>\S+) (?!__label__)(?P<text>.*)")
_LABEL_LAST = re.compile(r"(?P<text>.*)@(?P<label>[\w -]{1,40})")
_TARGET = "$T$"


def _read_plain(source: Source, draft: Draft) -> None:
    if draft.options.labels_file is None:
        for number, line in source.lines():
            if line.strip():
                draft.add(number, {"text": line})
        return
    labels_file = Source.open(Path(draft.options.labels_file))
    texts, labels = _last_filled(source), _last_filled(labels_file)
    if texts != labels:
        raise UserError(
            f"There are {texts:,} lines of text and {labels:,} lines of labels. "
            "Give each text one line in both files."
        )
    for (number, text), (_, label) in zip(source.lines(), labels_file.lines(), strict=False):
        if text.strip() or label.strip():
            draft.add(number, {"text": text, "label": label})


def _last_filled(source: Source) -> int:
    return max((number for number, line in source.lines() if line.strip()), default=0)


def _reader(layout: re.Pattern[str], shape: str) -> Callable[[Source, Draft], None]:
    def read(source: Source, draft: Draft) -> None:
        for number, line in source.lines():
            if match := layout.fullmatch(line):
                draft.add(number, {"text": match["text"], "label": match["label"]})
            elif line.strip():
                draft.reject(number, f"The line is not {shape}. Correct it.")

    return read


def _are_classes(values: Sequence[str], lines: Sequence[str], draft: Draft) -> bool:
    """Whether nearly every line has one, and they are the task's classes or else few."""
    distinct = {value.strip().casefold() for value in values}
    known = distinct <= {term.name.casefold() for term in draft.spec.labels}
    return len(values) > 0.9 * len(lines) and (known or len(distinct) <= min(20, len(values) / 2))


def _has_label_first(source: Source, draft: Draft) -> bool:
    lines, known = source.first_lines, {term.name.casefold() for term in draft.spec.labels}
    firsts = [line.split(" ", 1)[0] for line in lines if " " in line]
    if any(first.startswith("__label__") for first in firsts):
        return True
    labels = [first for first in firsts if re.fullmatch(r"-?\d{1,2}", first) or first.casefold() in known]
    return _are_classes(labels, lines, draft)


def _has_label_last(source: Source, draft: Draft) -> bool:
    matches = [match for line in source.first_lines if (match := _LABEL_LAST.fullmatch(line))]
    # A tweet that ends by naming someone has a space before the @.
    labels = [match["label"] for match in matches if not match["text"].endswith(" ")]
    return len(labels) > len(matches) / 2 and _are_classes(
        [m["label"] for m in matches], source.first_lines, draft
    )


def _has_targets(source: Source, draft: Draft) -> bool:
    lines = source.first_lines
    return len(lines) > 2 and _TARGET in lines[0] and _TARGET not in lines[1] + lines[2]


def _read_targets(source: Source, draft: Draft) -> None:
    for group in source.groups(lambda line: _TARGET in line):
        number, lines = group[0][0], [line for _, line in group]
        if len(lines) != 3 or _TARGET not in lines[0]:
            draft.reject(
                number, f"An example needs three lines: a text with {_TARGET}, the target and the label."
            )
        elif lines[0].count(_TARGET) * len(lines[1]) > limits.TEXT_LENGTH:
            draft.reject(number, "With its target filled in, the text is too long. Split it.")
        else:
            text, target, label = lines[0], lines[1].strip(), lines[2]
            draft.add(number, {"text": text.replace(_TARGET, target), "aspect": target, "label": label})


_CLASSIFY = ("classify",)
LINES = Format("Plain lines", ".txt", ALL_KINDS, lambda source, _: source.is_text, _read_plain)
LABEL_FIRST = Format(
    "Lines of label and text",
    ".txt",
    _CLASSIFY,
    _has_label_first,
    _reader(_LABEL_FIRST, "one label, a space and a text"),
)
LABEL_LAST = Format(
    "Lines of text@label", ".txt", _CLASSIFY, _has_label_last, _reader(_LABEL_LAST, "text@label")
)
TARGETS = Format("Three lines: text, target, label", ".raw", _CLASSIFY, _has_targets, _read_targets)
