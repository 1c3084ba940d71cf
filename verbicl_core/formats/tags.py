"""Tokens with IOB1, IOB2, BIOES or BILOU tags, to and from spans."""

import itertools
import re
from collections.abc import Sequence

from verbicl_core.errors import LabelError
from verbicl_core.formats.base import Fields, Remarks
from verbicl_core.records import Fragment, Row

TAG = re.compile(r"O|([BIESLU])(?:[-_](.+))?", re.IGNORECASE)
UNTYPED = "entity"
_PUNCTUATION = r"!-/:-@\[-^`{-~¡«»¿\u2010-\u2027\u3001-\u30ff\u4e00-\u9fff\uff01-\uff0f\uff1a-\uff1f"
_UNSPACED = re.compile(r"\S+")
_TOKEN = re.compile(rf"[^\s{_PUNCTUATION}]+(?:['’.-][^\s{_PUNCTUATION}]+)*|\S")


def to_fields(tokens: Sequence[str], tags: Sequence[str] | None, text: str | None = None) -> Fields:
    """A text and its spans. Without the original text, the tokens are joined by single spaces."""
    text = " ".join(tokens) if text is None else text
    if tags is None:
        return {"text": text}
    if len(tags) != len(tokens):
        raise LabelError(f"The row has {len(tokens)} tokens and {len(tags)} tags. Give each token one tag.")
    spans: list[Fields] = []
    open_type, end = None, 0
    for token, tag in zip(tokens, tags, strict=True):
        if not (match := TAG.fullmatch(tag.strip())):
            raise LabelError(f'"{tag[:80]}" is not a tag. Write O, or B-TYPE and I-TYPE.')
        if (start := text.find(token, end)) < 0:
            raise LabelError(f'The token "{token[:80]}" is not in the text. Correct one of them.')
        end = start + len(token)
        position, type_ = (match[1] or "O").upper(), (match[2] or UNTYPED).strip()
        if position in "IEL" and open_type == type_.casefold():
            spans[-1]["end"] = end
        elif position != "O":
            spans.append({"start": start, "end": end, "type": type_})
        open_type = type_.casefold() if position in "BI" else None
    return {"text": text, "label": spans}


def are_tokenised(rows: Sequence[Row]) -> bool:
    """Whether spaces alone already set every span apart, as in texts that came from tokens."""
    return all(
        not row.text[span["start"] - 1 : span["start"]].strip()
        and not row.text[span["end"] : span["end"] + 1].strip()
        for row in rows
        for span in row.label or ()
    )


def tokenise(text: str, spans: Sequence[Fields], by_spaces: bool) -> list[Fragment]:
    """Tokens that no span's edge falls inside."""
    edges = sorted({0, len(text), *(span[edge] for span in spans for edge in ("start", "end"))})
    pattern = _UNSPACED if by_spaces else _TOKEN
    return [token.span() for piece in itertools.pairwise(edges) for token in pattern.finditer(text, *piece)]


def from_row(row: Row, by_spaces: bool, remarks: Remarks) -> tuple[list[str], list[str]]:
    """A row's tokens and their IOB2 tags."""
    spans = without_overlap(row.label or [], remarks)
    opening = {span["start"]: span for span in spans}
    tokens, tags, inside = [], [], None
    for start, end in tokenise(row.text, spans, by_spaces):
        inside = opening.get(start, inside if inside and start < inside["end"] else None)
        tokens.append(row.text[start:end])
        tags.append(f"{'B' if start in opening else 'I'}-{inside['type']}" if inside else "O")
    return tokens, tags


def without_overlap(spans: Sequence[Fields], remarks: Remarks) -> list[Fields]:
    """Of spans that overlap, the one that starts first, and then the longest."""
    kept: list[Fields] = []
    for span in sorted(spans, key=lambda span: (span["start"], -span["end"])):
        if kept and span["start"] < kept[-1]["end"]:
            remarks.tally("Spans that overlap another, left out")
        else:
            kept.append(span)
    return kept
