"""Hugging Face tokens and tags, from JSON or Parquet."""

from collections.abc import Sequence

from pydantic import BaseModel

from verbicl_core.errors import UserError
from verbicl_core.formats import flat, parquet, tags
from verbicl_core.formats.base import Draft, Fields, Format, Remarks
from verbicl_core.formats.source import Source
from verbicl_core.records import Json, Row, TaskSpec

_TOKENS = ("tokens", "words")
_TAGS = ("ner_tags", "tags", "labels", "ner", "label", "bio_tags")
_IGNORED = -100


class _Sentence(BaseModel):
    tokens: list[str]
    tags: list[str | int] | None
    text: str | None


def _list_column(source: Source, names: Sequence[str], of: type | tuple[type, ...]) -> str | None:
    def fits(value: Json) -> bool:
        return isinstance(value, list) and bool(value) and isinstance(value[0], of)

    return next((name for name in names if any(fits(each.get(name)) for each in source.first_objects)), None)


def recognise(source: Source, draft: Draft) -> bool:
    has_text = any("text" in each for each in source.first_objects)
    if not _list_column(source, _TOKENS, str) or (has_text and draft.spec.kind != "entities"):
        return False
    is_named = any("ner_tags" in each for each in source.first_objects)
    return is_named or not has_text or _list_column(source, _TAGS, (str, int)) is not None


def read(source: Source, draft: Draft) -> None:
    chosen = draft.options.label_column
    token_column = _list_column(source, _TOKENS, str) or "tokens"
    tag_column = _list_column(source, [chosen, *_TAGS] if chosen else _TAGS, (str, int)) or "ner_tags"
    draft.resolve(label_names=parquet.class_names(source, tag_column))
    names = draft.options.label_names or {}

    def name(tag: str | int) -> str:
        if tag == _IGNORED:
            draft.remarks.tally("Tokens tagged -100, read as O")
            return "O"
        if str(tag).isdecimal() and str(tag) not in names:
            raise UserError(
                f"The tags are numbers, and there is no name for {tag}. Give the tag names in the data set's "
                "own order, such as O, B-PER, I-PER."
            )
        return names.get(str(tag), str(tag))

    def flatten(fields: Fields) -> Fields:
        sentence = _Sentence(
            tokens=fields.pop(token_column, None),
            tags=fields.pop(tag_column, None),
            text=fields.pop("text", None),
        )
        named = None if sentence.tags is None else list(map(name, sentence.tags))
        found = tags.to_fields(sentence.tokens, named, sentence.text)
        label_column = tag_column if tag_column == chosen else "label"
        return flat.beside({"text": found["text"], label_column: found.get("label")}, fields, draft.remarks)

    draft.convert(source.values, flatten)


def write(rows: Sequence[Row], spec: TaskSpec, remarks: Remarks) -> bytes:
    tokenised, records = tags.are_tokenised(rows), []
    for row in rows:
        tokens, row_tags = tags.from_row(row, tokenised, remarks)
        fields = {"tokens": tokens, "ner_tags": None if row.label is None else row_tags}
        records.append(flat.beside(flat.identity(row) | fields, row.extra, remarks, flat.NATIVE))
    return flat.json_lines(records)


HUGGING_FACE = Format(
    "Hugging Face tokens and tags", ".jsonl", ("entities",), recognise, read, ("entities",), write
)
