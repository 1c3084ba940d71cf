"""Parquet tables, with the class names that Hugging Face keeps beside the columns."""

from verbicl_core.errors import LabelError, UserError
from verbicl_core.formats import json_values
from verbicl_core.formats.base import ALL_KINDS, Draft, Fields, Format
from verbicl_core.formats.source import Source
from verbicl_core.records import Json


def class_names(source: Source, column: str) -> dict[str, str] | None:
    """The names of a column's numbers, if the file is Parquet and holds them."""
    if not source.is_parquet:
        return None
    import pyarrow.parquet

    with source.opener() as file:
        metadata = pyarrow.parquet.read_schema(file).metadata or {}
    try:
        about = json_values.loads(metadata.get(b"huggingface", b"{}").decode(errors="replace"))
    except LabelError:
        return None
    feature = _at(about, "info", "features", column)
    # A list of classes has been spelt both as {"feature": ...} and as [...].
    feature = feature[0] if isinstance(feature, list) and feature else _at(feature, "feature") or feature
    names = _at(feature, "names")
    return {str(number): str(name) for number, name in enumerate(names)} if isinstance(names, list) else None


def _at(value: Json, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def read(source: Source, draft: Draft) -> None:
    if not source.is_parquet:
        raise UserError(f'"{source.name}" is not a Parquet file. Choose another format.')
    draft.convert(source.values, dict)
    column = draft.options.label_column or "label"
    if names := class_names(source, column):
        draft.resolve(label_names=names)
        draft.rewrite(lambda fields: _without_withheld(fields, column, draft))


def _without_withheld(fields: Fields, column: str, draft: Draft) -> Fields:
    if fields.get(column) != -1:  # how Hugging Face withholds a test label
        return fields
    draft.remarks.tally("Rows whose class is -1, read as unlabelled")
    return fields | {column: None}


PARQUET = Format("Parquet", ".parquet", ALL_KINDS, lambda source, _: source.is_parquet, read)
