"""What `apply` and `evaluate` share: checking the model, reading a file, and predicting its rows resumably."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from importlib.util import find_spec
from itertools import chain, count
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.formats import ReadOptions, ReadResult
from verbicl_core.formats.base import Remarks
from verbicl_core.formats.spool import Spool
from verbicl_core.models import RunContext, backend_for
from verbicl_core.models.trust import require_trusted
from verbicl_core.predictors import runner
from verbicl_core.predictors.base import Predictor
from verbicl_core.records import Example, Prediction, Progress, Row, digest
from verbicl_core.tasks.base import quoted
from verbicl_core.workflow.applying.checkpoint import Checkpoint, Partition, partitions
from verbicl_core.workflow.data.imports import bad_rows, read_file


def check_models(predictor: Predictor, cap: float | None, scheduler: str | None = None) -> None:
    """Raises UserError if the predictor's model may not be asked from here, or cannot be held to the cap."""
    if scheduler and not find_spec("distributed"):
        raise UserError('A cluster needs Dask, which is not installed. Run: pip install "verbicl[dask]"')
    for model in predictor.models:
        if not scheduler:  # Each worker answers for its own machine.
            require_trusted(model)
        if cap is not None and backend_for(model).price(0, 0) is None:
            raise UserError(
                f"The price of {model.name} is unknown, so the spending cap cannot be applied. Give the price with "
                "--price INPUT OUTPUT, in US dollars for a million tokens."
            )


def context_names(predictor: Predictor) -> list[str]:
    """Returns the context columns that the predictor's labelled texts came with."""
    return list(dict.fromkeys(name for each in predictor.demonstrations for name in each.example.context))


def read_with_context(
    predictor: Predictor, read: Callable[[ReadOptions], ReadResult], options: ReadOptions
) -> ReadResult:
    """Reads rows with the predictor's own context columns, unless the user chose others, and names any missing."""
    reading, names = read(options), context_names(predictor)
    if options.context_columns is not None or not names:
        return reading
    found = reading.options.context_columns or ()
    taken = {*found, reading.options.text_column, options.label_column, options.id_column}
    if unread := [name for name in names if name in reading.columns and name not in taken]:
        reading = read(replace(options, context_columns=(*found, *unread)))
    if missing := [name for name in names if not any(name in row.context for row in reading.rows)]:
        reading.remarks.append(
            f"Warning: the labeller learnt with the context {quoted(missing)}, which these texts lack. "
            "Add a column of that name for better predictions."
        )
    return reading


def read_rows(
    predictor: Predictor,
    source: Path,
    options: ReadOptions,
    skip_bad_rows: bool,
    progress: Progress,
    allow_blank: bool = False,
) -> ReadResult:
    """Reads a file of any size. Raises UserError if it has bad rows, unless they may be skipped."""
    reading = read_with_context(
        predictor, lambda each: read_file(source, predictor.spec, each, progress, any_size=True), options
    )
    if allow_blank and reading.rows and len(reading.problems) == len(reading.without_text):
        return reading
    if reading.problems and not (skip_bad_rows and reading.rows):
        fix = "Mend the file, or take the rest with --skip-bad-rows." if reading.rows else "No row is good."
        raise UserError(f"Nothing was labelled, because {bad_rows(reading, source.name, fix)}")
    if reading.problems:
        reading.remarks.append(bad_rows(reading, source.name, "Bad rows are left out."))
    return reading


def predict_rows(
    predictor: Predictor,
    rows: Sequence[Row],
    checkpoint: Checkpoint,
    context: RunContext,
    remarks: Remarks,
    scheduler: str | None = None,
) -> Sequence[Prediction]:
    """Predicts the partitions that are not saved yet, and returns a prediction for every row."""
    keys, left = Spool[str](), {}
    for partition in partitions(rows, predictor.fingerprint):
        keys.append(partition.key)
        if not checkpoint.is_complete(partition.key):
            left[partition.key] = len(partition.examples)
    texts = reduce(lambda so_far, each: digest([so_far, each.key]), partitions(rows, ""), "")
    for name in checkpoint.changed({"input": texts, "labeller": predictor.fingerprint}):
        remarks.say(f"The {name} changed after the last run, so a reply was reused only for the same prompt.")
    done = len(rows) - sum(left.values())
    # A partition that repeats an earlier one is passed over.
    waiting = (each for each in partitions(rows, predictor.fingerprint) if left.pop(each.key, None))
    context.progress("Predicting", done, len(rows))
    if scheduler:
        from verbicl_core.workflow.applying.coordinator import run_on_cluster

        run_on_cluster(scheduler, predictor, waiting, checkpoint, context, done, len(rows))
    else:
        _run_here(predictor, waiting, checkpoint, context, done, len(rows))
    predictions = Spool(chain.from_iterable(map(checkpoint.predictions, keys)))
    if failure := next((each for each in predictions if each.status == "failed"), None):
        remarks.say(f"The first failure: {failure.remark}")
    return predictions


def _run_here(
    predictor: Predictor,
    waiting: Iterable[Partition],
    checkpoint: Checkpoint,
    context: RunContext,
    done: int,
    total: int,
) -> None:
    """Runs one stream through all the partitions, so that no call waits for the end of one."""
    started: dict[int, tuple[Partition, int]] = {}

    def examples() -> Iterator[Example]:
        positions = count()
        for partition in waiting:
            for at, example in enumerate(partition.examples):
                started[next(positions)] = partition, at
                yield example

    def save(finished: Sequence[tuple[int, Prediction]]) -> None:
        for position, prediction in finished:
            partition, at = started.pop(position)
            checkpoint.add(partition, [(at, prediction)])

    runner.run(predictor, runner.ExampleSource(examples(), total, done), save, context)
