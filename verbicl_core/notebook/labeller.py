"""The Labeller that programs import, which takes texts in any usual form."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol, Self, overload

import pandas as pd

from verbicl_core.errors import UserError
from verbicl_core.formats import ReadOptions, frames
from verbicl_core.models import (
    CONCURRENCY,
    Cap,
    MemoryReplies,
    Metered,
    ReplyStore,
    RunContext,
    check_settings,
)
from verbicl_core.notebook.arguments import Model, Texts, listed, settings_of, with_columns
from verbicl_core.notebook.messages import naming_arguments
from verbicl_core.notebook.progress import ShowProgress, reporting
from verbicl_core.notebook.tables import PREDICTION_COLUMNS, Table, prediction_cells, text_cells
from verbicl_core.predictors import labeller
from verbicl_core.predictors.runner import predict_all
from verbicl_core.records import Example, Prediction, Progress, silent
from verbicl_core.workflow.applying.evaluation import evaluate_file, evaluate_reading
from verbicl_core.workflow.applying.prediction import context_names, read_with_context
from verbicl_core.workflow.results.scoring import Score

# One slow reply holds back at most this many predictions.
_IN_ORDER_AT_ONCE = 2048


_Record = Mapping[str, Any]


class _Table(Protocol):
    """Hugging Face's and Arrow's tables have this."""

    @property
    def column_names(self) -> Any: ...


class Labeller(labeller.Labeller):
    """Labels texts as a project would, without the project. `Project.labeller` makes one, and `load` reads one.

    >>> labeller = Labeller.load("places.json")
    >>> labeller.label("Rain in Oslo").label
    [{'start': 8, 'end': 12, 'type': 'City', 'text': 'Oslo'}]
    >>> frame.join(labeller.label(frame))
    """

    @overload
    def label(  # type: ignore[overload-overlap]
        self,
        texts: str | Example,
        *,
        cap: float | None = None,
        concurrency: int = CONCURRENCY,
        progress: ShowProgress = None,
    ) -> Prediction: ...

    @overload
    def label(  # type: ignore[overload-overlap]
        self,
        texts: "pd.DataFrame | pd.Series[Any] | _Table | _Record | Sequence[_Record] | Iterator[_Record]",
        *,
        text_column: str | None = None,
        context_columns: Iterable[str] | None = None,
        cap: float | None = None,
        concurrency: int = CONCURRENCY,
        progress: ShowProgress = None,
    ) -> pd.DataFrame: ...

    @overload
    def label(
        self,
        texts: Iterable[str | Example | float | None],
        *,
        cap: float | None = None,
        concurrency: int = CONCURRENCY,
        progress: ShowProgress = None,
    ) -> Table[Prediction]: ...

    def label(
        self,
        texts: Any,
        *,
        text_column: str | None = None,
        context_columns: Iterable[str] | None = None,
        cap: float | None = None,
        concurrency: int = CONCURRENCY,
        progress: ShowProgress = None,
    ) -> Prediction | pd.DataFrame | Table[Prediction]:
        """Predicts a label for each text.

        A missing or blank text is sent nowhere, and gets the status "empty". A number is read as text. Copies of a
        text are asked about once, and this object keeps its replies, so a call that was stopped resumes.

        Args:
            texts: One string; a list, array or generator of them; or a Series, a DataFrame, dictionaries or a
                Hugging Face dataset.
            text_column: The column that holds the text. It is needed only where several could.
            context_columns: The columns that go with each text. By default, those that its examples had.
            cap: The most that this call may spend, in US dollars.
            concurrency: The most calls to a server at once.
            progress: Whether to show a bar, or a function to call with a stage, the steps done and the steps in all.

        Returns:
            For one string, a Prediction. For strings, a list of them in order, which has `to_pandas`. For a Series
            or a table, a DataFrame with the same index and the columns prediction, confidence, status, answered_by
            and remark. Only a text whose status is "ok" has a prediction.

        Raises:
            UserError: The text's column is unclear, or the model cannot be used.
            CapReached: The next call could cost more than the cap has left.

        >>> reviews["sentiment"] = labeller.label(reviews["body"])["prediction"]
        """
        items = list(frames.items_of(texts))
        examples = list(self._examples(iter(items), text_column, context_columns))
        predictions = self._predict(examples, cap, concurrency, progress)
        if (
            frames.is_table(texts)
            or isinstance(texts, pd.Series)
            or any(isinstance(e, Mapping) for e in items)
        ):
            rows = [
                prediction_cells(self.predictor, *pair) for pair in zip(examples, predictions, strict=True)
            ]
            return pd.DataFrame(rows, frames.index_of(texts, len(rows)), list(PREDICTION_COLUMNS))
        if not pd.api.types.is_list_like(texts):
            return predictions[0]
        asked = {id(prediction): example for example, prediction in zip(examples, predictions, strict=True)}

        def as_frame(shown: Sequence[Prediction]) -> pd.DataFrame:
            pairs = ((asked[id(each)], each) for each in shown)
            rows = [text_cells(pair[0]) | prediction_cells(self.predictor, *pair) for pair in pairs]
            return pd.DataFrame(rows, columns=None if rows else ["id", "text", *PREDICTION_COLUMNS]).drop(
                columns="id"
            )

        return Table(predictions, as_frame)

    def stream(
        self,
        texts: Texts,
        replies: ReplyStore | None = None,
        concurrency: int = CONCURRENCY,
        progress: Progress = silent,
        *,
        text_column: str | None = None,
        context_columns: Iterable[str] | None = None,
    ) -> Generator[Prediction, None, None]:
        """Yields a Prediction for each text, in order, in bounded memory.

        Args:
            texts: Any number of texts, in any form that `label` takes. They are read a little ahead.
            replies: Where replies are kept, such as `Metered(MemoryReplies(), Cap(2))`. By default they are not.
            concurrency: The most calls to a server at once.
            progress: Is called with a stage's name, the steps done and the steps in all.
            text_column, context_columns: As for `label`.

        Raises:
            UserError: The text's column is unclear, or the model cannot be used.
            CapReached: The next call could cost more than the cap has left.

        >>> for prediction in labeller.stream(line.rstrip() for line in lines):
        ...     print(prediction.label)
        """
        examples = self._examples(frames.items_of(texts), text_column, context_columns)
        for first in examples:
            metered = replies if isinstance(replies, Metered) else Metered(replies or MemoryReplies())
            batch = chain([first], islice(examples, _IN_ORDER_AT_ONCE - 1))
            yield from self._in_order(batch, RunContext(metered, concurrency, progress))

    @naming_arguments()
    def evaluate(
        self,
        gold: Texts | str | Path,
        *,
        model: Model | None = None,
        scoring: str = "strict",
        text_column: str | None = None,
        label_column: str | None = None,
        context_columns: Iterable[str] | None = None,
        label_names: Iterable[str] | Mapping[Any, str] | None = None,
        options: ReadOptions | None = None,
        skip_bad_rows: bool = False,
        cap: float | None = None,
        concurrency: int = CONCURRENCY,
        progress: ShowProgress = None,
    ) -> Score:
        """Labels texts whose answers are known, and returns the score. Its own examples are left out.

        Args:
            gold: A table, dictionaries or a Hugging Face dataset with texts and labels, or the path of a file.
            model: Another language model to try, as for `with_model`.
            scoring: "strict", or another that the task has, such as "lenient".

        The other arguments are those of `Project.import_rows` and `label`.

        Raises:
            UserError: The rows cannot be read or have no gold for this task, or the model cannot be used.
            CapReached: The next call could cost more than the cap has left.

        >>> labeller.evaluate(test_frame, model="gpt-6-luna").value
        """
        scored = self if model is None else self.with_model(model)
        options = with_columns(options, text_column, label_column, None, context_columns, label_names)
        with reporting(progress) as report:
            how: dict[str, Any] = {
                "scoring": scoring,
                "cap": cap,
                "concurrency": concurrency,
                "progress": report,
            }
            if isinstance(gold, str | Path):
                return evaluate_file(scored, gold, options, skip_bad_rows=skip_bad_rows, **how)
            records = list(map(frames.record_of, frames.items_of(gold)))
            reading = read_with_context(
                self.predictor,
                lambda each: frames.read_records(records, self.predictor.spec, each),
                replace(options, id_column=""),
            )
            frames.check_rows(reading, frames.index_of(gold, len(records)).tolist(), skip_bad_rows)
            return evaluate_reading(scored, reading, "The table", **how)

    def with_model(self, model: Model, base_url: str | None = None) -> Self:
        """Returns this labeller with another language model. A name stays with its server unless `base_url` is given.

        Raises UserError for a student, which has none.

        >>> labeller.with_model("qwen3:8b", "ollama").label(reviews)
        """
        if not self.predictor.models:
            raise UserError("This is a student, which asks no language model. Leave the model out.")
        chosen = settings_of(model, self.predictor.models, base_url)
        check_settings(chosen)
        return replace(self, predictor=self.predictor.with_models([chosen]))

    def _in_order(self, examples: Iterable[Example], context: RunContext) -> Iterator[Prediction]:
        early: dict[int, Prediction] = {}
        places: list[int] = []

        def with_text() -> Iterator[Example]:
            for place, example in enumerate(examples):
                if example.text.strip():
                    places.append(place)
                    yield example
                else:
                    early[place] = _no_text(example)

        due = 0
        with closing(self.predictor.predict(with_text(), context)) as stream:
            for position, prediction in stream:
                early[places[position]] = prediction
                while due in early:
                    yield early.pop(due)
                    due += 1
        yield from (early[place] for place in sorted(early))

    def _examples(
        self, items: Iterator[Any], text_column: str | None, context_columns: Iterable[str] | None
    ) -> Iterator[Example]:
        context = list(
            context_names(self.predictor) if context_columns is None else map(str, listed(context_columns))
        )
        column = None if text_column is None else str(text_column)
        return frames.examples_of(items, self.predictor.task, column, context)

    def _predict(
        self, examples: Sequence[Example], cap: float | None, concurrency: int, progress: ShowProgress
    ) -> list[Prediction]:
        keys = [(each.text, *each.context.items()) for each in examples]
        distinct = {key: each for key, each in zip(keys, examples, strict=True) if each.text.strip()}
        numbered = [replace(each, id=str(number)) for number, each in enumerate(distinct.values())]
        replies = Metered(self._replies, None if cap is None else Cap(cap))
        with reporting(progress) as report:
            found = predict_all(
                self.predictor, numbered, RunContext(replies, concurrency, report), "Labelling"
            )
        answers = dict(zip(distinct, found.values(), strict=True))
        return [
            replace(answers[key], example_id=each.id) if key in answers else _no_text(each)
            for key, each in zip(keys, examples, strict=True)
        ]

    @cached_property
    def _replies(self) -> MemoryReplies:
        return MemoryReplies()


def _no_text(example: Example) -> Prediction:
    return Prediction(example.id, "empty", remark="The text is missing or blank.")
