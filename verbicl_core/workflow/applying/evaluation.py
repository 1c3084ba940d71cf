"""Scoring a labeller against a file's gold."""

from dataclasses import replace
from pathlib import Path

from verbicl_core import paths
from verbicl_core.errors import UserError
from verbicl_core.files import reporting_unwritable
from verbicl_core.formats import ReadOptions, ReadResult
from verbicl_core.formats.base import Remarks, first_few
from verbicl_core.metrics.leakage import seen_in_labels
from verbicl_core.models import CONCURRENCY
from verbicl_core.predictors.labeller import Labeller
from verbicl_core.records import Example, Prediction, Progress, Row, digest, silent
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.applying.checkpoint import Checkpoint
from verbicl_core.workflow.applying.prediction import check_models, predict_rows, read_rows
from verbicl_core.workflow.data.renames import names_in, renamed, task_spellings
from verbicl_core.workflow.results.scoring import Score, score_predictions


def evaluate_file(
    labeller: Labeller,
    source: str | Path,
    options: ReadOptions | None = None,
    *,
    scoring: str = "strict",
    skip_bad_rows: bool = False,
    cap: float | None = None,
    concurrency: int = CONCURRENCY,
    progress: Progress = silent,
) -> Score:
    """Labels the texts of a file that have gold, and scores the predictions against it.

    A text with no usable reply counts as a miss. The labeller's own examples are left out, with a remark. Replies are
    kept in the cache folder until every text has one, so a stopped call resumes and a finished one asks afresh.

    Args:
        options: How to read `source`, where that cannot be guessed.
        scoring: "strict", or another that the task has, such as "lenient".
        skip_bad_rows: Score the good rows of a file that has some bad ones.
        cap: The most to spend, in US dollars.

    Raises:
        UserError: The file has no gold for this task, or the model cannot be used.
        CapReached: The next call could cost more than the cap has left.

    >>> evaluate_file(Labeller.load("places.json"), "gold.csv", cap=1).value
    0.83
    """
    source = Path(source).expanduser()
    reading = read_rows(labeller.predictor, source, options or ReadOptions(), skip_bad_rows, progress)
    return evaluate_reading(
        labeller, reading, source.name, scoring=scoring, cap=cap, concurrency=concurrency, progress=progress
    )


def evaluate_reading(
    labeller: Labeller,
    reading: ReadResult,
    name: str,
    *,
    scoring: str = "strict",
    cap: float | None = None,
    concurrency: int = CONCURRENCY,
    progress: Progress = silent,
) -> Score:
    """Does as `evaluate_file` for rows that have been read already. Messages call them `name`."""
    predictor, remarks = labeller.predictor, Remarks()
    task = task_for(predictor.spec, scoring)
    check_models(predictor, cap)
    gold = _gold(task, reading, name, remarks)
    examples = [Example(str(at), row.text, row.context, "test") for at, row in enumerate(gold)]
    leaked = seen_in_labels(examples, predictor.demonstrations)
    asked = {each.id: row for each, row in zip(examples, gold, strict=True) if each.id not in leaked}
    busy = f"Another command is scoring this labeller on the texts of {name}."
    with Checkpoint.at(_replies_path(labeller, examples), task.spec.kind, cap, busy) as checkpoint:
        context = checkpoint.project.context(concurrency, progress)
        predictor = predictor.identify(context)
        predictions = predict_rows(predictor, list(asked.values()), checkpoint, context, remarks)
        if all(each.status != "failed" for each in predictions):
            checkpoint.delete()
    found = {id_: replace(each, example_id=id_) for id_, each in zip(asked, predictions, strict=True)}
    # A leaked text is only counted, so it needs no answer.
    predicted = (
        (each, found.get(each.id, Prediction(each.id, "failed")), row.label)
        for each, row in zip(examples, gold, strict=True)
    )
    score = score_predictions(predictor, predicted, scoring)
    return replace(score, remarks=[*reading.remarks, *score.remarks, *remarks.sentences()])


def _gold(task: Task, reading: ReadResult, name: str, remarks: Remarks) -> list[Row]:
    """Returns the rows that have gold, in the labeller's spelling of each name."""
    rows = [row for row in reading.rows if row.label is not None]
    if not rows:
        advice = reading.why_unlabelled or "Name the column that holds it with --label-column."
        raise UserError(f"{name} has no gold to score against. {advice}")
    remarks.tally("Texts with no gold, which are not scored", len(reading.rows) - len(rows))
    spellings = task_spellings(task, (row.label for row in rows))
    for old, new in (pair for names in spellings.values() for pair in names.items()):
        remarks.say(f'"{old}" was read as "{new}".')
    rows = [replace(row, label=renamed(task, row.text, row.label, spellings)) for row in rows]
    used = set().union(*names_in(task, (row.label for row in rows)).values())
    known = [name for each in task.vocabularies for name in task.allowed(each)]
    if used and used.isdisjoint(known):
        raise UserError(
            f"Nothing was scored, because the gold uses {first_few(sorted(used))} and the labeller's names are "
            f"{first_few(known)}. Rename them in the file, or name numbered ones with --label-names."
        )
    return rows


def _replies_path(labeller: Labeller, examples: list[Example]) -> Path:
    """Returns a place in the cache for each labeller and set of texts, since a CI job's files may be read-only."""
    folder = paths.cache() / "evaluations"
    with reporting_unwritable(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    work = digest([labeller.predictor.fingerprint, [each.fingerprint for each in examples]])
    return folder / f"{work}.replies"
