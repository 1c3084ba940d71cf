"""The one loop that drives a predictor. Runs, experiments, `apply` and Dask differ only in source and sink."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass

from verbicl_core.models import RunContext
from verbicl_core.predictors.base import Predictor
from verbicl_core.records import Example, Prediction

_SAVE_EVERY_SECONDS = 0.5
_MOST_UNSAVED = 1_024

# Saves some predictions, each with its example's position in the source.
Sink = Callable[[Sequence[tuple[int, Prediction]]], None]


@dataclass(frozen=True)
class ExampleSource:
    """The examples that the sink still lacks. The other `done` of the `total` were saved by an earlier run."""

    examples: Iterable[Example]
    total: int
    done: int = 0
    stage: str = "Predicting"


def run(predictor: Predictor, source: ExampleSource, sink: Sink, context: RunContext) -> None:
    """Predicts the source's examples and saves them in batches. What has finished is saved however this ends.

    Every reply is stored as it arrives, so even a killed run loses nothing that it has paid for.
    """
    if source.done >= source.total:
        return
    unsaved: list[tuple[int, Prediction]] = []
    saved_at = time.monotonic()
    context.progress(source.stage, source.done, source.total)
    try:
        with closing(predictor.predict(source.examples, context)) as stream:
            for done, finished in enumerate(stream, source.done + 1):
                unsaved.append(finished)
                if len(unsaved) == _MOST_UNSAVED or time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                    sink(unsaved)
                    unsaved, saved_at = [], time.monotonic()
                context.progress(source.stage, done, source.total)
    finally:
        sink(unsaved)


def predict_all(
    predictor: Predictor, examples: Sequence[Example], context: RunContext, stage: str = "Predicting"
) -> dict[str, Prediction]:
    """Runs into memory, and returns the predictions by example id."""
    found: dict[int, Prediction] = {}
    run(predictor, ExampleSource(examples, len(examples), stage=stage), found.update, context)
    return {found[at].example_id: found[at] for at in sorted(found)}
