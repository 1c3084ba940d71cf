"""Hugging Face tokens and tags, from JSON, Parquet or the cells of a table."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

from pydantic import BaseModel

from verbicl_core.errors import LabelError, UserError
from verbicl_core.formats import json_values, jsonl, parquet, spans
from verbicl_core.formats.base import Fields, Format, ReadState, Remarks
from verbicl_core.formats.column_hints import normalise
from verbicl_core.formats.source import SAMPLE, Source
from verbicl_core.records import Json, Row
from verbicl_core.tasks import Task

_TOKENS = ("tokens", "words")
_MAYBE_TOKENS = ("token", "word", "sentence", "text")
_TAGS = ("ner_tags", "tags", "labels", "ner", "label", "bio_tags", "ner_tag", "tag", "ner_labels", "iob_tags")
_IGNORED, _WITHHELD = -100, -1


class _Sentence(BaseModel):
    tokens: list[str]
    tags: list[str | int] | None
    text: str | None


def _list_column(sample: list[Fields], names: Sequence[str], of: type | tuple[type, ...]) -> str | None:
    lists = {
        normalise(name): name
        for fields in sample
        for name, value in fields.items()
        if isinstance(value, list) and value and isinstance(value[0], of)
    }
    return next((lists[normalise(name)] for name in names if normalise(name) in lists), None)


def _columns(sample: list[Fields], state: ReadState) -> tuple[str | None, str | None]:
    """Returns the columns of tokens and of tags, with None for one that is missing."""
    chosen = [state.options.label_column] if state.options.label_column else []
    tag_column = _list_column(sample, [*chosen, *_TAGS], (str, int))
    return _list_column(sample, _TOKENS + _MAYBE_TOKENS if tag_column else _TOKENS, str), tag_column


def _fits(sample: list[Fields], state: ReadState) -> bool:
    token_column, tag_column = _columns(sample, state)
    has_text = token_column != "text" and any("text" in each for each in sample)
    if not token_column or (has_text and state.task.shape != "spans"):
        return False
    return not has_text or tag_column is not None or any("ner_tags" in each for each in sample)


def recognise(source: Source, state: ReadState) -> bool:
    return _fits(source.first_objects, state)


def read(source: Source, state: ReadState) -> None:
    token_column, tag_column = _columns(source.first_objects, state)
    state.resolve(label_names=parquet.class_names(source, tag_column or "ner_tags"))
    _convert(source.values, token_column or "tokens", tag_column or "ner_tags", state)


def convert_table(state: ReadState) -> None:
    """Reads tokens and tags that are lists in a table's cells, if it has them."""
    sample: list[Fields] = []
    for _, fields in islice(state.records, SAMPLE):
        with suppress(LabelError):  # Converting the row reports it.
            cells = ((name, _list_in(cell)) for name, cell in fields.items())
            sample.append({name: value[:1] if isinstance(value, list) else None for name, value in cells})
    token_column, tag_column = _columns(sample, state)
    if token_column and (tag_column or state.task.shape == "spans") and _fits(sample, state):
        _convert(state.take_records(), token_column, tag_column or "ner_tags", state)


def _list_in(cell: Json) -> Json:
    return cell if not isinstance(cell, str) else json_values.parse_literal(cell) if cell.strip() else None


def _convert(
    values: Iterable[tuple[int, Json]], token_column: str, tag_column: str, state: ReadState
) -> None:
    chosen, names = state.options.label_column, state.options.label_names or {}

    def name(tag: str | int) -> str:
        if tag == _IGNORED:
            state.remarks.tally("Tokens tagged -100, read as O")
            return "O"
        if str(tag).isdecimal() and str(tag) not in names:
            raise UserError(
                f"The tags are numbers, and there is no name for {tag}. Give the tag names in the data set's "
                "own order, such as O, B-PER, I-PER."
            )
        return names.get(str(tag), str(tag))

    def flatten(fields: Fields) -> Fields:
        sentence = _Sentence(
            tokens=_list_in(fields.pop(token_column, None)),
            tags=_list_in(fields.pop(tag_column, None)),
            text=fields.pop("text", None),
        )
        is_withheld = bool(sentence.tags) and set(sentence.tags or ()) == {_WITHHELD}
        state.remarks.tally("Rows whose tags are all -1, read as unlabelled", is_withheld)
        named = (
            None if sentence.tags is None or is_withheld or chosen == "" else list(map(name, sentence.tags))
        )
        found = spans.from_tags(sentence.tokens, named, sentence.text)
        label_column = tag_column if tag_column == chosen else "label"
        return jsonl.with_extra(
            {"text": found["text"], label_column: found.get("label")}, fields, state.remarks
        )

    state.convert(values, flatten)


def write(rows: Sequence[Row], task: Task, remarks: Remarks) -> bytes:
    tokenised, records = spans.are_tokenised(rows), []
    for row in rows:
        tokens, row_tags = spans.to_tags(row, tokenised, remarks)
        fields = {"tokens": tokens, "ner_tags": None if row.label is None else row_tags}
        records.append(jsonl.with_extra(jsonl.base_fields(row) | fields, row.extra, remarks, jsonl.NATIVE))
    return jsonl.json_lines(records)


HUGGING_FACE = Format(
    "Hugging Face tokens and tags", ".jsonl", ("spans",), recognise, read, ("spans",), write
)
