"""Spans as other tools write them, and their offsets as code points."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

from pydantic import AliasChoices, BaseModel, Field

from verbicl_core.errors import LabelError
from verbicl_core.formats.base import Draft, Fields, OffsetUnit
from verbicl_core.formats.cells import whole_number
from verbicl_core.records import Fragment, Json

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_LINE = re.compile("\n")
_ASTRAL_OR_LINE = re.compile("[\U00010000-\U0010ffff\n]")


class Span(BaseModel):
    start: int = Field(validation_alias=AliasChoices("start", "start_offset", "begin", "start_char"))
    end: int = Field(validation_alias=AliasChoices("end", "end_offset", "end_char"))
    type: str | int | list[str] = Field(validation_alias=AliasChoices("type", "label", "labels", "tag"))
    text: str | None = None

    @classmethod
    def of(cls, value: Json) -> "Span":
        if isinstance(value, list | tuple):
            value = dict(zip(("start", "end", "type"), value, strict=False))
        if not isinstance(value, dict):
            raise LabelError('A span must look like {"start": 8, "end": 12, "type": "LOC"}.')
        return cls.model_validate(value)


class Offsets:
    """A text's offsets as counted by a program to which some characters are two long, or none."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _astral(self) -> list[int]:
        return [match.start() for match in _ASTRAL.finditer(self.text)]

    @cached_property
    def _utf16(self) -> list[int]:
        return self._doubled(_ASTRAL)

    @cached_property
    def _other_counts(self) -> list[tuple[list[int], int]]:
        """For each way of counting, where it drifts by one and which way that is put right."""
        uncounted = [match.start() - n for n, match in enumerate(re.finditer("\r\n", self.text))]
        return [
            (self._utf16, -1),
            (self._doubled(_LINE), -1),
            (self._doubled(_ASTRAL_OR_LINE), -1),
            (uncounted, 1),
        ]

    def _doubled(self, pattern: re.Pattern[str]) -> list[int]:
        return [match.start() + n for n, match in enumerate(pattern.finditer(self.text))]

    def to_utf16(self, offset: int) -> int:
        return offset + bisect_left(self._astral, offset)

    def from_utf16(self, offset: int) -> int:
        return offset - bisect_left(self._utf16, offset)

    def locate(self, start: int, end: int, quoted: str, draft: Draft) -> Fragment:
        """Where a span that quotes its text lies: in code points, or in UTF-16, or with other line ends."""
        if start >= 0 and same_words(self.text[start:end], quoted):
            return start, end
        for drifts, sign in self._other_counts:
            first, last = (offset + sign * bisect_left(drifts, offset) for offset in (start, end))
            if first >= 0 and same_words(self.text[first:last], quoted):
                draft.remarks.tally("Spans counted in UTF-16 or with other line ends, converted")
                return first, last
        raise LabelError(
            f'The span {start}-{end} says "{quoted[:80]}", but the text there is '
            f'"{self.text[start:end][:80]}". Correct its offsets.'
        )


def same_words(one: str, other: str) -> bool:
    return one.split() == other.split()


def native_spans(text: str, values: Iterable[Json], draft: Draft) -> list[Fields]:
    offsets, spans = Offsets(text), []
    for span in map(Span.of, values):
        start, end = span.start, span.end
        if span.text is not None:
            start, end = offsets.locate(start, end, span.text, draft)
        elif draft.options.offset_unit == "utf16":
            start, end = offsets.from_utf16(start), offsets.from_utf16(end)
        if not (types := span.type if isinstance(span.type, list) else [span.type]):
            raise LabelError(f"The span {start}-{end} has no type. Give it one.")
        spans += [{"start": start, "end": end, "type": named(each, draft)} for each in types]
    return spans


def named(value: Json, draft: Draft) -> str:
    """A class, a type or a tag as text, under its name if it is a number that has one."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    name = str(value).lower() if isinstance(value, bool) else str(value).strip()
    names = draft.options.label_names or {}
    if name in names or not names:
        return names.get(name, name)
    return next((each for number, each in names.items() if name_key(number) == name_key(name)), name)


def name_key(name: str) -> str:
    """What two spellings of one name share. pandas and spreadsheets make 1.0 of 1, and TRUE of True."""
    name = name.strip().casefold()
    return whole_number(name) or name


def likely_unit(examples: Iterable[tuple[str, list[Span]]], usual: OffsetUnit) -> OffsetUnit | None:
    """The unit that puts more spans on whole words, or None where the unit makes no difference."""
    lead, differs = 0, False
    for text, spans in examples:
        offsets = Offsets(text)
        for span in spans:
            converted = offsets.from_utf16(span.start), offsets.from_utf16(span.end)
            differs |= converted != (span.start, span.end)
            lead += _tidiness(text, *converted) - _tidiness(text, span.start, span.end)
    return None if not differs else usual if lead == 0 else "utf16" if lead > 0 else "code_points"


def _tidiness(text: str, start: int, end: int) -> int:
    if not 0 <= start < end <= len(text):
        return -10
    opens = text[start].isalnum() and not text[start - 1 : start].isalnum()
    closes = text[end - 1].isalnum() and not text[end : end + 1].isalnum()
    return opens + closes
