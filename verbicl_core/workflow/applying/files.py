"""Labelling a file: checking it, predicting its rows, writing them out, and looking for drift."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import merge
from operator import itemgetter
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.files import check_target, writing_whole
from verbicl_core.formats import ReadOptions, ReadResult, jsonl
from verbicl_core.formats.base import Fields, Remarks
from verbicl_core.formats.reader import row_of
from verbicl_core.formats.spool import Spool, with_progress
from verbicl_core.formats.writer import writer_for
from verbicl_core.metrics.drift import profile_of
from verbicl_core.models import CONCURRENCY
from verbicl_core.predictors.base import Predictor
from verbicl_core.predictors.labeller import Labeller
from verbicl_core.predictors.student.predictor import FOREIGN
from verbicl_core.records import Example, Prediction, Progress, Row, Usage, silent
from verbicl_core.workflow.applying.checkpoint import Checkpoint
from verbicl_core.workflow.applying.drift import Drift, drift_of
from verbicl_core.workflow.applying.prediction import check_models, predict_rows, read_rows
from verbicl_core.workflow.export.rows import predicted_columns
from verbicl_core.workflow.predict.forecasts import Forecast, estimate, forecast
from verbicl_core.workflow.results.attribution import Attributed, attributed

# A forecast can be too low, and work stops short of its cap.
_USABLE_SHARE_OF_CAP = 0.75


@dataclass(frozen=True)
class Labelled:
    """What labelling a file did. `spent` includes the interrupted runs that this one resumed."""

    file: Path
    statuses: dict[str, int]
    remarks: list[str]
    spent: Usage
    drift: Drift


def label_file(
    labeller: Labeller,
    source: str | Path,
    target: str | Path,
    options: ReadOptions | None = None,
    *,
    skip_bad_rows: bool = False,
    cap: float | None = None,
    concurrency: int = CONCURRENCY,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Labelled:
    """Labels every text of a file, and writes them to another. Called again after a stop, it resumes.

    The whole of `source` is checked before anything is asked, and `target` appears only once it is whole.
    A row whose text is blank keeps its place, with the status "empty".

    Args:
        options: How to read `source`, where that cannot be guessed.
        skip_bad_rows: Label the good rows of a file that has some bad ones. Blank texts are then left out too.
        cap: The most to spend, in US dollars.
        scheduler: The address of a Dask cluster. `concurrency` is then each worker's.

    Raises:
        UserError: A file or the model cannot be used.
        CapReached: The next call could cost more than the cap has left.

    >>> label_file(Labeller.load("places.json"), "today.csv", "labelled.csv", cap=5).statuses
    {'ok': 1200}
    """
    predictor = labeller.predictor
    source, target = Path(source).expanduser(), Path(target).expanduser()
    write = writer_for(target.suffix)
    reading = _checked(predictor, source, target, options, skip_bad_rows, cap, scheduler, progress)
    blanks = () if skip_bad_rows else reading.without_text
    rows, remarks = reading.rows, Remarks()
    replies, busy = target.with_name(f"{target.name}.replies"), f"Another command is writing {target}."
    with Checkpoint.at(replies, predictor.spec.kind, cap, busy) as checkpoint:
        context = checkpoint.project.context(concurrency, progress)
        predictor = predictor.identify(context)
        predictions = predict_rows(predictor, rows, checkpoint, context, remarks, scheduler)
        answered = merge(
            ((place, _blank(cells, reading.options, remarks)) for place, cells in blanks),
            enumerate(_answered(predictor, rows, predictions, remarks)),
            key=itemgetter(0),
        )
        # The name is fixed, so that the next run clears away what a killed one left.
        with writing_whole(target, f".{target.name}.part") as file:
            spooled = Spool(
                row for _, row in with_progress(answered, "Writing", len(rows) + len(blanks), progress)
            )
            write(file, spooled, predictor.spec, remarks)
        statuses, spent = Counter[str](each.status for each in predictions), checkpoint.spent
        if not statuses["failed"]:
            checkpoint.delete()
    statuses += Counter(empty=len(blanks))
    remarks.tally("Texts that got no reply, which the same command retries", statuses["failed"])
    drift = drift_of(labeller.reference, profile_of(predictor.task, predictions))
    if drift.found:
        remarks.say(drift.summary)
    return Labelled(target, dict(statuses), [*reading.remarks, *remarks.sentences()], spent, drift)


def forecast_file(
    labeller: Labeller,
    source: str | Path,
    target: str | Path,
    options: ReadOptions | None = None,
    *,
    skip_bad_rows: bool = False,
    cap: float | None = None,
    concurrency: int = CONCURRENCY,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> tuple[Forecast, list[str]]:
    """Makes the checks of `label_file`, and returns its likely cost and time, with any remarks. It asks no model."""
    predictor = labeller.predictor
    source, target = Path(source).expanduser(), Path(target).expanduser()
    reading = _checked(predictor, source, target, options, skip_bad_rows, cap, scheduler, progress)
    examples = Spool(Example("", row.text, row.context) for row in reading.rows)
    expected, remarks = forecast(None, estimate(predictor, examples), concurrency), [*reading.remarks]
    if expected.cost is None:
        remarks.append("For a cost, give --price INPUT OUTPUT, in US dollars for a million tokens.")
    elif cap is not None and expected.cost > _USABLE_SHARE_OF_CAP * cap:
        remarks.append("The cap may stop it before the end. A higher one then lets it go on.")
    return expected, remarks


def _checked(
    predictor: Predictor,
    source: Path,
    target: Path,
    options: ReadOptions | None,
    skip_bad_rows: bool,
    cap: float | None,
    scheduler: str | None,
    progress: Progress,
) -> ReadResult:
    """Reads the source, and raises UserError for whatever can be known to fail before anything is bought."""
    write = writer_for(target.suffix)
    check_target(target)
    if target.resolve() == source.resolve():
        raise UserError("The output would replace the input. Choose another name.")
    check_models(predictor, cap, scheduler)
    options = replace(options or ReadOptions(), label_column="")
    reading = read_rows(predictor, source, options, skip_bad_rows, progress, allow_blank=not skip_bad_rows)
    if target.suffix.lower() == ".xlsx":  # A workbook cannot hold everything.
        write(io.BytesIO(), reading.rows, predictor.spec, Remarks())
    return reading


def _answered(
    predictor: Predictor, rows: Sequence[Row], predictions: Sequence[Prediction], remarks: Remarks
) -> Iterator[Row]:
    for row, prediction in zip(rows, predictions, strict=True):
        if prediction.remark == FOREIGN:
            remarks.tally("Texts that seem not to be in English, the only language that this student reads")
        found = attributed(predictor, Example("", row.text, row.context), prediction)
        extra = jsonl.with_extra(predicted_columns(found, remarks), row.extra, remarks)
        yield replace(row, label=prediction.answer.label if prediction.answer else None, extra=extra)


def _blank(cells: Fields, options: ReadOptions, remarks: Remarks) -> Row:
    remarks.tally('Rows with a blank text, kept with the status "empty"')
    row, found = row_of("", cells, options), Attributed(Example("", ""), Prediction("", "empty"), None, None)
    return replace(row, extra=jsonl.with_extra(predicted_columns(found, remarks), row.extra, remarks))
