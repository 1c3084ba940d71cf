"""Results as DataFrames, and the list that can turn itself into one."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from verbicl_core.formats.jsonl import label_parts
from verbicl_core.formats.spread import CONTEXT_PREFIX
from verbicl_core.predictors.base import Predictor
from verbicl_core.records import Example, Json, Label, Prediction, T, to_json
from verbicl_core.tasks import Task

_ITEMS_SHOWN = 5
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
PREDICTION_COLUMNS = ("prediction", "confidence", "status", "answered_by", "remark")


class Table(list[T]):
    """A list of records that a notebook shows as a table. `to_pandas` returns that table."""

    def __init__(self, items: Iterable[T], as_frame: Callable[[Sequence[T]], pd.DataFrame]) -> None:
        super().__init__(items)
        self._as_frame = as_frame

    def to_pandas(self) -> pd.DataFrame:
        """Returns a DataFrame with a row for each item."""
        return self._as_frame(self)

    def __repr__(self) -> str:
        more = [f"and {len(self) - _ITEMS_SHOWN:,} more"] if len(self) > _ITEMS_SHOWN else []
        return f"[{', '.join([*map(repr, self[:_ITEMS_SHOWN]), *more])}]"

    def _repr_html_(self) -> str:
        # pandas would cut a note or a text too short to be judged.
        with pd.option_context("display.max_colwidth", 400):
            return self.to_pandas().to_html(max_rows=40, show_dimensions=True, notebook=True)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the items alone, as a plain list."""
        return list, (list(self),)


def table_of(items: Iterable[T], columns: Mapping[str, Callable[[T], Json]]) -> Table[T]:
    """Returns the items with a function for each of their columns. The first column is the index."""

    def as_frame(shown: Sequence[T]) -> pd.DataFrame:
        rows = [[cell(item) for cell in columns.values()] for item in shown]
        return pd.DataFrame(rows, columns=list(columns)).set_index(next(iter(columns)))

    return Table(items, as_frame)


def by_id(rows: Sequence[Mapping[str, Json]], columns: Sequence[str] = ()) -> pd.DataFrame:
    """Returns rows under their "id", with at least these columns. Ids that are all whole numbers are integers."""
    names = dict.fromkeys([*(name for row in rows for name in row), "id", *columns])
    frame = pd.DataFrame(list(rows), columns=list(names)).set_index("id")
    is_numbered = all(_WHOLE_NUMBER.fullmatch(str(row["id"])) for row in rows)
    return frame.set_axis(frame.index.astype("int64")) if is_numbered else frame


def text_cells(example: Example) -> dict[str, Json]:
    context = {CONTEXT_PREFIX + name: value for name, value in example.context.items()}
    return {"id": example.id, "text": example.text, **context}


def label_cell(task: Task, label: Label) -> Label:
    """Returns a copy of a label as files hold it, so that editing a cell changes nothing else."""
    return label if isinstance(label, str) else to_json(label_parts(label, task)[0])


def prediction_cells(predictor: Predictor, example: Example, prediction: Prediction) -> dict[str, Json]:
    answered_by = predictor.attribute(example, prediction)[0] if prediction.answer else None
    label = label_cell(predictor.task, prediction.label)
    confidence = float("nan") if prediction.confidence is None else prediction.confidence
    cells = label, confidence, prediction.status, answered_by, prediction.remark
    return dict(zip(PREDICTION_COLUMNS, cells, strict=True))
