"""CoNLL-U: ten columns for each word. Entity tags are in the last one, as in NER=B-PER."""

import itertools
import re

from verbicl_core.errors import LabelError
from verbicl_core.formats import conll, tags
from verbicl_core.formats.base import ALL_KINDS, Draft, Fields, Format
from verbicl_core.formats.source import Source

_WORD_LINE = re.compile(
    r"(?P<first>\d{1,9})(?:-(?P<last>\d{1,9})|(?P<empty>\.\d+))?\t(?P<form>[^\t]+)(?:\t[^\t]*){7}\t(?P<misc>[^\t]*)"
)
_TAG = re.compile(r"(?:^|\|)(?:NER?|name|ent|entity|ner_tag)=(O|[BIESLU]-[^|]+)(?=\||$)", re.IGNORECASE)
_COMMENT = re.compile(r"# *(sent_id|text) *= *(.*)")


def recognise(source: Source, draft: Draft) -> bool:
    lines = [_WORD_LINE.fullmatch(line.rstrip()) for line in source.first_lines if not line.startswith("#")]
    words = [line["misc"] for line in lines if line and " " not in line["form"]]
    # With a bare tag in the last column it is CoNLL, and with neither "_" nor a field there, a table.
    fits = sum(misc == "_" or "=" in misc for misc in words) > 0.9 * len(lines)
    return fits or (source.is_text and source.suffix == ".conllu" and not conll.recognise(source, draft))


def read(source: Source, draft: Draft) -> None:
    is_tagged = draft.spec.kind == "entities" and any(
        _TAG.search(line.rstrip().rpartition("\t")[2])
        for _, line in source.lines()
        if not line.startswith("#")
    )
    if draft.spec.kind == "entities" and not is_tagged:
        draft.remarks.say("No word has a tag such as NER=B-PER, so the sentences were read with no label.")
    for is_blank, group in itertools.groupby(source.lines(), key=lambda each: not each[1].strip()):
        lines = [] if is_blank else list(group)
        about = {match[1]: match[2] for _, line in lines if (match := _COMMENT.fullmatch(line.rstrip()))}
        words = {
            number: _WORD_LINE.fullmatch(line.rstrip()) for number, line in lines if not line.startswith("#")
        }
        if words:
            with draft.checking(next((number for number, word in words.items() if not word), min(words))):
                if not all(words.values()):
                    raise LabelError("The line does not have CoNLL-U's ten columns. Put a tab between them.")
                draft.add(min(words), about | _sentence(list(filter(None, words.values())), about, is_tagged))


def _sentence(words: list[re.Match[str]], about: dict[str, str], is_tagged: bool) -> Fields:
    """A contraction has a line of its own, such as "4-5 du", before the lines of its words."""
    tokens, token_tags, spaced = [], [], []
    remaining = (word for word in words if not word["empty"])
    for word in remaining:
        parts = list(itertools.islice(remaining, max(0, int(word["last"] or -1) - int(word["first"]) + 1)))
        spaced.append(word["form"] + ("" if "SpaceAfter=No" in word["misc"] else " "))
        found = [(match := _TAG.search(each["misc"])) and match[1] for each in (word, *parts)]
        if "".join(part["form"] for part in parts) == word["form"] and any(found[1:]):
            tokens += [part["form"] for part in parts]
            token_tags += [tag or "O" for tag in found[1:]]
        else:
            tokens.append(word["form"])
            token_tags.append(next((tag for tag in found if tag and tag != "O"), "O"))
    text = "".join(spaced).rstrip()
    if "".join(about.get("text", "").split()) == "".join(text.split()):
        text = about["text"]
    return tags.to_fields(tokens, token_tags if is_tagged else None, text)


CONLLU = Format("CoNLL-U", ".conllu", ALL_KINDS, recognise, read)
