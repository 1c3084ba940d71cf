"""Exporting examples with their labels or predictions, and the columns that say where each came from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.formats import TABLE_FORMATS, WriteResult, jsonl, write
from verbicl_core.formats.base import Remarks
from verbicl_core.records import Json, Label, Row, Split
from verbicl_core.store import audits, batches, examples, labels, runs
from verbicl_core.store.batches import Batch
from verbicl_core.store.examples import SPLITS
from verbicl_core.store.labels import LabelRow
from verbicl_core.store.runs import Run
from verbicl_core.tasks import task_for
from verbicl_core.workflow.data.reimport import CHECK, label_check, record_conll_export
from verbicl_core.workflow.predict.runs import read_predictor
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.results.attribution import Attributed, attributed_run
from verbicl_core.workflow.results.default_runs import newer_run_remarks
from verbicl_core.workflow.results.thresholds import current_threshold
from verbicl_core.workflow.wording import counted

NOTHING_YET = "There is nothing to export yet."
# These describe a predicted label, and say nothing of the one that has taken its place.
_NOT_PREDICTED = {"answered_by": None, "status": "ok", "dropped": None}


def export_rows(project: Project, subject: str, format: str, run: Run | None, with_gold: bool) -> WriteResult:
    """Writes the "labels" or "examples", or a run's "predictions" or labelled "pool"."""
    project.person.require("manage")
    remarks, spec = Remarks(), project.settings.spec
    with project.read() as db:
        if run and subject == "pool":
            answers = _pool_labels(db, run, remarks)
        elif run:
            answers = _reviewed_predictions(db, run, remarks)
        elif subject == "labels":
            answers = _human_labels(db, batches.listed(db), remarks)
        elif subject == "corrected":
            answers = _gold_labels(db) | _human_labels(db, batches.listed(db), remarks)
        else:
            answers = _examples(db, with_gold)
        rows = _build_rows(db, answers, remarks, gold_column=with_gold and subject != "examples")
        hidden = sum(examples.size(db, each).with_gold for each in SPLITS) if not rows else 0
    if subject != "examples" and (unanswered := sum(row.label is None for row in rows)):
        if format in TABLE_FORMATS:
            remarks.tally('Rows with no label, whose "status" says why', unanswered)
        else:
            # An annotation tool shows a text with no label just as it shows one with nothing to mark.
            rows = [row for row in rows if row.label is not None]
            remarks.tally("Rows with no label, left out so that they cannot pass for an answer", unanswered)
    if not rows:
        remarks.say(NOTHING_YET)
    if hidden and subject == "labels":
        remarks.say(
            f"The labels that came with {counted(hidden, 'text')} are hidden gold. To get them, export the "
            "examples with their gold, or import their file again as finished labels."
        )
    written = write(format, rows, spec)
    if run and format == "conll":
        record_conll_export(project, run.id)
    return replace(written, remarks=[*remarks.sentences(), *written.remarks])


@dataclass(frozen=True)
class Labelled:
    """A label or none, with the columns that say where it came from."""

    label: Label
    columns: dict[str, Json]


_Labels = dict[tuple[Split, str], Labelled]


def _examples(db: Database, with_gold: bool) -> _Labels:
    gold = {split: examples.gold(db, split) if with_gold else {} for split in SPLITS}
    return {
        (split, each): Labelled(gold[split].get(each), {"split": split})
        for split in SPLITS
        for each in examples.fingerprints(db, split)
    }


def _gold_labels(db: Database) -> _Labels:
    return {
        (split, each): Labelled(label, {"split": split, "labelled_by": "gold"})
        for split in SPLITS
        for each, _, label in examples.all_gold(db, split)
    }


def _human_labels(db: Database, among: Iterable[Batch], remarks: Remarks) -> _Labels:
    """Returns these batches' current labels. Of two for one example, the earlier batch's wins unless it is disputed."""
    found: dict[tuple[Split, str], tuple[Batch, LabelRow | None]] = {}
    task, clashes = task_for(read_settings(db).spec), 0
    for batch in among:
        for each, row in labels.resolved(db, batch, labels.active_rows(db, batch)).items():
            _, first = found.setdefault((batch.split, each), (batch, row))
            if not first:
                found[batch.split, each] = batch, row
            elif row and first.label != row.label:
                text = examples.with_ids(db, batch.split, [each])[each].text
                clashes += not task.same(text, first.label, row.label)
    remarks.tally(
        "Texts labelled differently in two batches, where a pick's label comes first, then the oldest",
        clashes,
    )
    remarks.tally(
        "Disputed labels, not used until they are settled", sum(not row for _, row in found.values())
    )
    return {key: _with_source(batch, row) for key, (batch, row) in found.items() if row}


def _with_source(batch: Batch, row: LabelRow) -> Labelled:
    # Nobody here made revealed gold, and its file seldom says who did.
    columns: dict[str, Json] = {
        "split": batch.split,
        "labelled_by": "gold" if row.source == "revealed" else "person",
    }
    columns |= {"label_source": row.source, "label_author": row.author}
    return Labelled(row.label, columns | {"checked_in": batch.purpose} if batch.run else columns)


def _reviewed_predictions(db: Database, run: Run, remarks: Remarks) -> _Labels:
    """Returns a run's predictions, with the labels of its audit and review in place of the model's."""
    audit = audits.get(db, run.id)
    checked = _human_labels(db, (audit.sample, audit.review) if audit else (), remarks)
    remarks.tally("Predictions that an audit or a review has confirmed or replaced", len(checked))
    return _overlaid(_predictions(db, run, remarks), checked)


def _overlaid(predicted: _Labels, people: _Labels) -> _Labels:
    """Puts people's labels over predictions. The confidence and its side of the threshold stay the model's."""
    return predicted | {
        key: Labelled(each.label, predicted.get(key, each).columns | each.columns | _NOT_PREDICTED)
        for key, each in people.items()
    }


def _predictions(db: Database, run: Run, remarks: Remarks) -> _Labels:
    threshold = current_threshold(db, run)
    if threshold:
        remarks.say(threshold.summary)
    for remark in newer_run_remarks(db, run):
        remarks.say(remark)
    _, predicted = attributed_run(db, run.id, read_predictor(runs.predictor(db, run.id)))
    remarks.tally(f"Examples that run {run.id} has not reached yet", run.size - len(predicted))
    if run.stale:
        remarks.say(f"The label names changed after run {run.id}. Its predictions are written in today's.")
    found: _Labels = {}
    for each in predicted:
        answer, columns = each.prediction.answer, {"split": run.split} | predicted_columns(each, remarks)
        if threshold:
            columns["above_threshold"] = threshold.keeps(each.prediction)
        found[run.split, each.example.id] = Labelled(answer.label if answer else None, columns)
    return found


def predicted_columns(found: Attributed, remarks: Remarks) -> dict[str, Json]:
    """Returns the columns that go beside a predicted label, in a project's export or a labelled file."""
    prediction = found.prediction
    dropped = [{"text": item.text, "type": item.type} for item in found.dropped]
    remarks.tally(
        'Predicted strings that are unknown, not allowed there or not in the text, listed in "dropped"',
        len(dropped),
    )
    remarks.tally('Answers that the student changed, marked "both" under "answered_by"', found.changed)
    return {
        "labelled_by": "model" if prediction.answer else None,
        "answered_by": found.answered_by,
        "status": prediction.status,
        "confidence": prediction.confidence,
        "dropped": dropped if prediction.answer else None,
    }


def latest_answers(db: Database, run: Run | None, remarks: Remarks) -> _Labels:
    """Returns people's labels, and for the other texts the predictions of any run over the pool."""
    if run and run.split != "pool":
        raise UserError(
            f"Run {run.id} labelled the test set. Predict the rest of the pool, or export the labels alone."
        )
    predicted = _predictions(db, run, remarks) if run else {}
    return _overlaid(predicted, _human_labels(db, batches.listed(db), remarks))


def _pool_labels(db: Database, run: Run, remarks: Remarks) -> _Labels:
    """Returns every pool example's label: a person's if it has one, or else the run's prediction."""
    answers = latest_answers(db, run, remarks)
    missing = Labelled(None, {"split": "pool", "labelled_by": None, "status": "unlabelled"})
    whole: _Labels = {
        ("pool", each): answers.get(("pool", each), missing) for each in examples.fingerprints(db, "pool")
    }
    if uncovered := sum(each is missing for each in whole.values()):
        remarks.say(
            f"Run {run.id} left out {uncovered:,} of the pool's texts. Choose a run that has them, or predict the rest."
        )
    return whole


def _build_rows(db: Database, answers: _Labels, remarks: Remarks, gold_column: bool = False) -> list[Row]:
    """Builds rows in import order, all with the same columns. A user's column whose name we need is renamed."""
    gold = {split: examples.gold(db, split) if gold_column else {} for split in SPLITS}
    ours = dict.fromkeys(name for labelled in answers.values() for name in labelled.columns)
    rows, task = [], labels.task_of(db)
    for example, extra in examples.everything(db):
        if labelled := answers.get((example.split, example.id)):
            columns = ours | labelled.columns
            if gold_column:
                columns["gold"] = gold[example.split].get(example.id)
            from_file = columns.get("label_source") in ("imported", "revealed")
            if from_file and extra.get("labelled_by") in ("person", "model", "gold"):
                columns["labelled_by"] = extra["labelled_by"]
            if "labelled_by" in columns:
                columns[CHECK] = (
                    None
                    if labelled.label is None
                    else label_check(task, labelled.label, columns["labelled_by"])
                )
            every = jsonl.with_extra(columns, extra, remarks)
            rows.append(Row(example.text, example.id, labelled.label, example.context, every))
    blank = dict.fromkeys(name for row in rows for name in row.extra)
    return [
        row if len(row.extra) == len(blank) else replace(row, extra={**blank, **row.extra}) for row in rows
    ]
