"""Texts that a program holds in memory: DataFrames, Series, arrays, lists and Hugging Face datasets."""

import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from io import BytesIO
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from verbicl_core.errors import UserError
from verbicl_core.formats import column_hints
from verbicl_core.formats.base import Fields, ReadOptions, ReadResult, first_few
from verbicl_core.formats.column_hints import Column, normalise
from verbicl_core.formats.json_values import Values
from verbicl_core.formats.reader import as_text, context_of, read_source
from verbicl_core.formats.source import SAMPLE, Source
from verbicl_core.formats.spread import CONTEXT_PREFIX
from verbicl_core.records import Example, Json, Progress, Row, TaskSpec, silent
from verbicl_core.tasks import Task

_DATASET_ROWS_AT_ONCE = 1_000
_SENTENCE_WORDS = 3


def is_table(data: object) -> bool:
    """Returns whether the data has named columns."""
    return isinstance(data, Mapping) or hasattr(type(data), "columns") or _is_dataset(data)


def items_of(data: Any) -> Iterator[Any]:
    """Returns a table's rows as dictionaries, or any other collection's items. A lone value is one item."""
    if isinstance(data, os.PathLike):
        raise UserError(f"{data} is a path. Give the texts themselves, or use `import_file` or `label_file`.")
    if isinstance(data, pd.DataFrame):
        names = list(map(str, data.columns))
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise UserError(f'Two columns are called "{repeated[0]}". Rename one of them.')
        return _rows({name: column.tolist() for name, (_, column) in zip(names, data.items(), strict=True)})
    if isinstance(data, Mapping):
        if any(map(_is_dataset, data.values())):
            raise UserError(f'Give one split of the dataset, such as dataset["{next(iter(data))}"].')
        is_columns = all(map(pd.api.types.is_list_like, data.values()))
        return _rows({name: list(data[name]) for name in data}) if is_columns else iter([data])
    if _is_dataset(data):
        return _dataset_rows(data)
    if is_table(data):  # Polars and Arrow tables are among these.
        import pyarrow

        return _rows(pyarrow.table(data).to_pydict())
    if isinstance(data, np.ndarray) and data.dtype.names:
        return items_of(pd.DataFrame(data))
    return iter(data if pd.api.types.is_list_like(data) else [data])


def _rows(columns: Mapping[str, Sequence[Any]]) -> Iterator[Fields]:
    if len(set(map(len, columns.values()))) > 1:
        raise UserError("The columns differ in length. Give each one a value for every text.")
    return (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))


def _is_dataset(data: object) -> bool:
    """Tells a Hugging Face dataset without importing that library. One that streams may not know its features."""
    return isinstance(getattr(data, "features", None), Mapping) or hasattr(type(data), "with_format")


def _dataset_rows(dataset: Any) -> Iterator[Fields]:
    features, rows = dataset.features, dataset
    if hasattr(dataset, "with_format"):  # Batches of plain values are many times quicker to read.
        rows = chain.from_iterable(map(_rows, dataset.with_format(None).iter(_DATASET_ROWS_AT_ONCE)))
    return (_named(row, features) for row in rows)


def _named(value: Any, feature: Any) -> Any:
    """Puts the names of a Hugging Face ClassLabel in place of its numbers, at any depth."""
    if isinstance(value, list):
        inner = feature[0] if isinstance(feature, list) else getattr(feature, "feature", None)
        # Among a text's tags, a number with no name is left for the reader, which knows what -100 means.
        return [each if (name := _named(each, inner)) is None else name for each in value]
    if isinstance(value, dict) and isinstance(feature, Mapping):
        return {key: _named(each, feature.get(key)) for key, each in value.items()}
    if isinstance(value, int) and (names := getattr(feature, "names", None)):
        return names[value] if 0 <= value < len(names) else None
    return value


def plain(value: Any) -> Json:
    """Returns a value as JSON would hold it. Whatever pandas or numpy counts as missing becomes None."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if hasattr(value, "tolist") and not isinstance(value, np.datetime64):
        return plain(value.tolist())
    return plain(value.as_py()) if hasattr(value, "as_py") else str(value)


def record_of(item: Any) -> Fields:
    """Returns one of `items_of` as a plain record. The cells of a tuple are numbered from 1."""
    if isinstance(item, Example):
        return {"id": item.id, "text": item.text, "context": dict(item.context)}
    value = plain(item._asdict() if hasattr(item, "_asdict") else item)
    if isinstance(value, list):
        return {str(number): cell for number, cell in enumerate(value, 1)}
    return value if isinstance(value, dict) else {"text": value}


def possible_texts(sample: Sequence[Fields], taken: Collection[str | None] = ()) -> list[str]:
    """Returns the columns that could hold the text, of those that are not `taken` for something else."""
    names = list(dict.fromkeys(name for record in sample for name in record))
    if (named := [name for name in names if normalise(name) == "text"]) or len(names) == 1:
        return ["text"] if "text" in named else named or names
    others = {normalise(name) for name in (*taken, *column_hints.ANY_LABEL, *column_hints.ID) if name}
    columns = [
        Column(name, (record.get(name) for record in sample))
        for name in names
        if normalise(name) not in others and not name.startswith(CONTEXT_PREFIX)
    ]
    hinted = [each for each in columns if column_hints.suggests_text(each.name) and not each.cells]
    prose = [each for each in columns if each.is_prose]
    likely = [
        each
        for each in prose
        if column_hints.suggests_text(each.name)
        or (each.words >= _SENTENCE_WORDS and each.distinct > len(each.cells) / 2)
    ]
    return [each.name for each in likely or hinted or prose]


def _choose_text(names: Sequence[str]) -> UserError:
    return UserError(
        f'It is not clear which column holds the text: {first_few(names)}. Name it, as in text_column="{names[0]}".'
    )


def _check_columns(wanted: Iterable[str | None], names: Collection[str]) -> None:
    if missing := [name for name in wanted if name and name not in names]:
        raise UserError(f'There is no column "{missing[0]}". Choose one of {first_few(list(names), 30)}.')


def _text(value: Json) -> str:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return " ".join(value)  # An import joins tokens in the same way.
    if isinstance(value, list | dict):
        raise UserError(f"A text is a string, and not {str(value)[:60]}. Check the text column.")
    return "" if value is None else as_text(value)


def examples_of(
    items: Iterator[Any], task: Task, text_column: str | None = None, context: Sequence[str] = ()
) -> Iterator[Example]:
    """Yields an example for each of `items_of`, as it is read. One whose text is missing has an empty one.

    Records must have each of the `context` columns. Raises UserError if they do not, or if their text is unclear.
    """
    for position, item in enumerate(items):
        if isinstance(item, Example):
            yield item
        elif isinstance(item, Mapping) or pd.api.types.is_list_like(item):
            yield from _examples_of_records(chain([item], items), position, task, text_column, context)
        else:
            yield Example(str(position), _text(plain(item)))


def _examples_of_records(
    items: Iterator[Any], first: int, task: Task, text_column: str | None, context: Sequence[str]
) -> Iterator[Example]:
    records = map(record_of, items)
    sample = list(islice(records, SAMPLE))
    names = list(dict.fromkeys(name for record in sample for name in record))
    if text_column is None:
        found = possible_texts(sample, [*context, *task.label_columns, *task.column_names])
        found = ["tokens"] if "tokens" in names and "text" not in names else found
        if len(found) != 1:
            raise _choose_text(found or names or ["text"])
        [text_column] = found
    _check_columns([text_column], names)
    # Our own files keep the context in one object, or in columns with a prefix.
    own = [name for name in names if name.startswith(CONTEXT_PREFIX)]
    own += ["context"] if any(isinstance(record.get("context"), dict) for record in sample) else []
    if not own and (missing := [name for name in context if name not in names]):
        raise UserError(
            f'Each text needs its "{missing[0]}", and there is no such column. Add it, or give context_columns=[].'
        )
    for position, record in enumerate(chain(sample, records), first):
        yield Example(str(position), _text(record.get(text_column)), context_of(record, own or context))


@dataclass(frozen=True)
class _Records(Source):
    """Stands for a JSON file whose values have been parsed already."""

    records: Sequence[Fields] = ()

    @cached_property
    def is_json(self) -> bool:
        return True

    @cached_property
    def values(self) -> Values:
        return list(enumerate(self.records, 1))


def read_records(
    records: Sequence[Fields],
    spec: TaskSpec,
    options: ReadOptions,
    id_scope: Callable[[Row], str] = lambda row: "",
    progress: Progress = silent,
) -> ReadResult:
    """Reads records as `formats.read` would from a JSON file, but raises UserError rather than guess the text."""
    if not records:
        raise UserError("There are no rows. Give at least one text.")
    sample = records[:: max(1, len(records) // SAMPLE)]
    _check_columns(_in_use(options), dict.fromkeys(name for record in records for name in record))
    for name in [options.text_column] if options.text_column else possible_texts(sample)[:1]:
        for record in records:
            if isinstance(record.get(name), float | bool):
                record[name] = _text(record[name])
    source = _Records("The table", BytesIO, records=records)
    reading = read_source(source, spec, options, id_scope, progress)
    text, *others = _in_use(reading.options)
    if options.text_column is None and text in (rivals := possible_texts(sample, others)) and rivals[1:]:
        raise _choose_text(rivals)
    return reading


def _in_use(options: ReadOptions) -> list[str | None]:
    several = (*(options.context_columns or ()), *(options.label_columns or ()))
    return [options.text_column, options.label_column, options.id_column, *several]


def check_rows(reading: ReadResult, index: Sequence[object], skip_bad_rows: bool) -> None:
    """Raises UserError for bad rows, unless the rest will do. It names the first few by their place in `index`."""
    if reading.problems and not (skip_bad_rows and reading.rows):
        count = (
            f"Nothing was done, because {len(reading.problems):,} of the {len(index):,} rows cannot be read."
        )
        fix = "Mend them, or take the rest with skip_bad_rows=True." if reading.rows else "No row is good."
        named = [f"Row {index[each.line - 1]}: {each.cause}" for each in reading.problems[:5]]
        raise UserError("\n".join([f"{count} {fix}", *named, *reading.remarks]))


def index_of(data: object, length: int) -> "pd.Index[Any]":
    """Returns the index of a DataFrame or a Series, and for anything else the positions from 0."""
    return data.index if isinstance(data, pd.DataFrame | pd.Series) else pd.RangeIndex(length)
