"""Text files with no columns: plain lines, and the layouts that put a class beside each text."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.formats import limits
from verbicl_core.formats.base import ANY_SHAPE, Format, ReadState
from verbicl_core.formats.source import Source

_LABEL_FIRST = re.compile(r"(?:__label__)?(?P<label>\S+(?: __label__\S+)*+) (?P<text>.*)")
_LABEL_LAST = re.compile(r"(?P<text>.*)@(?P<label>[\w -]{1,40})")
_TARGET = "$T$"
# These words often open a sentence, and seldom follow a count or a noun.
_OPENER = re.compile(r"(an?|the|this|it|i|we|you|there|what|how|why|my)\b", re.IGNORECASE)


def _read_plain(source: Source, state: ReadState) -> None:
    if state.options.labels_file is None:
        if state.task.shape == "class" and _first_words(source, state):
            state.remarks.say(
                "Each line was read whole, with its first word. If that word is a class, choose the format "
                '"label-text".'
            )
        for number, line in source.lines():
            if line.strip():
                state.add(number, {"text": line})
        return
    labels_file = Source.open(Path(state.options.labels_file))
    texts, labels = _last_filled(source), _last_filled(labels_file)
    if texts != labels:
        raise UserError(
            f"There are {texts:,} lines of text and {labels:,} lines of labels. "
            "Give each text one line in both files."
        )
    for (number, text), (_, label) in zip(source.lines(), labels_file.lines(), strict=False):
        if text.strip() or label.strip():
            state.add(number, {"text": text, "label": label})


def _last_filled(source: Source) -> int:
    return max((number for number, line in source.lines() if line.strip()), default=0)


def _read_labelled(layout: re.Pattern[str], shape: str, source: Source, state: ReadState) -> None:
    state.remarks.say(f'Each line was read as {shape}. To keep lines whole, choose the format "lines".')
    for number, line in source.lines():
        if match := layout.fullmatch(line):
            labels = match["label"].split(" __label__")
            state.add(number, {"text": match["text"], "label": labels if labels[1:] else labels[0]})
        elif line.strip():
            state.reject(number, f"The line is not {shape}. Correct it.")


_read_label_first = partial(_read_labelled, _LABEL_FIRST, "a label, a space and a text")
_read_label_last = partial(_read_labelled, _LABEL_LAST, "text@label")


def _are_classes(values: Sequence[str], lines: Sequence[str], state: ReadState) -> bool:
    """Returns whether nearly every line has a value, and the values are the task's classes or else few."""
    distinct = {value.strip().casefold() for value in values}
    known = distinct <= {name.casefold() for name in state.task.allowed()}
    return len(values) > 0.9 * len(lines) and (known or len(distinct) <= min(20, len(values) / 2))


def _classes(state: ReadState) -> set[str]:
    names = (*state.task.allowed(), *(state.options.label_names or ()))
    return {name.casefold() for name in names}


def _first_words(source: Source, state: ReadState) -> list[str]:
    """Returns each line's first word, if those could be classes."""
    known = _classes(state)
    firsts = [line.split(" ", 1)[0].casefold() for line in source.first_lines if " " in line]
    labels = [first for first in firsts if re.fullmatch(r"-?\d{1,2}", first) or first in known]
    return labels if _are_classes(labels, source.first_lines, state) else []


def _has_label_first(source: Source, state: ReadState) -> bool:
    """Returns whether the first words are classes, and not the start of a sentence such as "2 taps are leaking"."""
    lines = source.first_lines
    if any(line.startswith("__label__") for line in lines):
        return True
    if not (firsts := _first_words(source, state)):
        return False
    rests = [line.partition(" ")[2] for line in lines]
    is_named = bool(state.options.label_names) and set(firsts) <= _classes(state)
    open_sentences = sum(bool(_OPENER.match(each)) for each in rests) > len(lines) / 4
    if is_named or set(firsts) == {"0", "1"} or open_sentences:
        return True
    # Classes are often numbered from 0, and things are counted from 1.
    if firsts.count("0") < len(firsts) / len(set(firsts)) / 3 and not set(firsts) <= _classes(state):
        return False
    if sum(each[:1].isupper() for each in rests) > len(lines) / 2:
        return True
    if state.task.shape != "class":
        return False
    raise UserError(
        f'Each line starts with what could be a class, as "{lines[0][:60]}" does. If that word is its label, '
        'choose the format "label-text". If it is part of the text, choose "lines".'
    )


def _has_label_last(source: Source, state: ReadState) -> bool:
    matches = [match for line in source.first_lines if (match := _LABEL_LAST.fullmatch(line))]
    # A tweet that ends by naming someone has a space before the @.
    labels = [match["label"] for match in matches if not match["text"].endswith(" ")]
    endings = [match["label"] for match in matches]
    return len(labels) > len(matches) / 2 and _are_classes(endings, source.first_lines, state)


def _has_targets(source: Source, state: ReadState) -> bool:
    lines = source.first_lines
    return len(lines) > 2 and _TARGET in lines[0] and _TARGET not in lines[1] + lines[2]


def _read_targets(source: Source, state: ReadState) -> None:
    for group in source.groups(lambda line: _TARGET in line):
        number, lines = group[0][0], [line for _, line in group]
        if len(lines) != 3 or _TARGET not in lines[0]:
            state.reject(
                number, f"Each row needs three lines: a text with {_TARGET}, the target and the label."
            )
        elif lines[0].count(_TARGET) * len(lines[1]) > limits.TEXT_LENGTH:
            state.reject(number, "With its target filled in, the text is too long. Split it.")
        else:
            text, target, label = lines[0], lines[1].strip(), lines[2]
            state.add(number, {"text": text.replace(_TARGET, target), "aspect": target, "label": label})


LINES = Format("Plain lines", ".txt", ANY_SHAPE, lambda source, _: source.is_text, _read_plain)
LABEL_FIRST = Format(
    "Lines of label and text", ".txt", ("class", "classes"), _has_label_first, _read_label_first
)
LABEL_LAST = Format("Lines of text@label", ".txt", ("class", "classes"), _has_label_last, _read_label_last)
TARGETS = Format("Three lines: text, target, label", ".raw", ("class",), _has_targets, _read_targets)
