"""A project's examples, labels and predictions as rows, each with the user's own id and columns."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.formats import jsonl
from verbicl_core.formats.base import Remarks
from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.records import Json, Label, Row, Split, from_json
from verbicl_core.store import audits, batches, examples, labels, runs
from verbicl_core.store.batches import Batch
from verbicl_core.store.labels import LabelRow
from verbicl_core.store.runs import Run
from verbicl_core.tasks import task_for
from verbicl_core.workflow.data.reimport import CHECK, label_check
from verbicl_core.workflow.project import read_settings
from verbicl_core.workflow.results.attribution import Attributed, attributed_run
from verbicl_core.workflow.results.default_runs import newer_run_remarks
from verbicl_core.workflow.results.thresholds import current_threshold

SPLITS: tuple[Split, ...] = ("pool", "test")
# Nobody here made revealed gold, and its file seldom says who did.
_MAKERS = dict.fromkeys(("typed", "adjudicated", "reviewed", "imported"), "person") | {"revealed": "gold"}
# These describe a predicted label, and say nothing of the one that has taken its place.
_OF_A_PERSON = {"answered_by": None, "status": "ok", "dropped": None}


@dataclass(frozen=True)
class Answered:
    """A label or none, with the columns that say where it came from."""

    label: Label
    columns: dict[str, Json]


Answers = dict[tuple[Split, str], Answered]


def of_examples(db: Database, with_gold: bool) -> Answers:
    gold = {split: examples.gold(db, split) if with_gold else {} for split in SPLITS}
    return {
        (split, each): Answered(gold[split].get(each), {"split": split})
        for split in SPLITS
        for each in examples.fingerprints(db, split)
    }


def of_people(db: Database, remarks: Remarks) -> Answers:
    """Every batch's current labels. Of two for one example, the earlier batch's stands unless it is disputed."""
    return _of_batches(db, batches.listed(db), remarks)


def _of_batches(db: Database, among: Iterable[Batch], remarks: Remarks) -> Answers:
    found: dict[tuple[Split, str], tuple[Batch, LabelRow | None]] = {}
    task, clashes = task_for(read_settings(db).spec), 0
    for batch in among:
        for each, row in labels.resolved(db, batch, labels.standing(db, batch)).items():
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
    return {
        key: Answered(
            row.label,
            {
                "split": key[0],
                "labelled_by": _MAKERS[row.source],
                "label_source": row.source,
                "label_author": row.author,
            }
            | ({"checked_in": batch.purpose} if batch.run else {}),
        )
        for key, (batch, row) in found.items()
        if row
    }


def of_run(db: Database, run: Run, remarks: Remarks) -> Answers:
    """A label from the run's audit or review takes the place of the model's."""
    audit = audits.get(db, run.id)
    checked = _of_batches(db, (audit.sample, audit.review) if audit else (), remarks)
    remarks.tally("Predictions that an audit or a review has confirmed or replaced", len(checked))
    return _overlaid(_of_model(db, run, remarks), checked)


def _overlaid(predicted: Answers, people: Answers) -> Answers:
    """The confidence, and its side of the threshold, stay the model's."""
    return predicted | {
        key: Answered(each.label, predicted.get(key, each).columns | each.columns | _OF_A_PERSON)
        for key, each in people.items()
    }


def _of_model(db: Database, run: Run, remarks: Remarks) -> Answers:
    threshold = current_threshold(db, run)
    if threshold:
        remarks.say(threshold.in_brief)
    for remark in newer_run_remarks(db, run):
        remarks.say(remark)
    _, predicted = attributed_run(db, run.id, from_json(Labeller, runs.labeller(db, run.id)))
    remarks.tally(f"Examples that run {run.id} has not reached yet", run.size - len(predicted))
    if run.stale:
        remarks.say(f"The label names changed after run {run.id}. Its predictions are written in today's.")
    return {
        (run.split, each.example.id): Answered(
            each.prediction.answer.label if each.prediction.answer else None,
            {"split": run.split}
            | predicted_columns(each, remarks)
            | ({"above_threshold": threshold.keeps(each.prediction)} if threshold else {}),
        )
        for each in predicted
    }


def predicted_columns(found: Attributed, remarks: Remarks) -> dict[str, Json]:
    """Returns the columns that go beside a predicted label, in a project's export or a labelled file."""
    prediction = found.prediction
    dropped = [{"text": item.text, "type": item.type} for item in found.dropped]
    remarks.tally(
        'Predicted strings that are not in the text or have an unknown type, listed in "dropped"',
        len(dropped),
    )
    remarks.tally('Answers that the small learners changed, whose "answered_by" is "both"', found.changed)
    return {
        "labelled_by": "model" if prediction.answer else None,
        "answered_by": found.answered_by,
        "status": prediction.status,
        "confidence": prediction.confidence,
        "dropped": dropped if prediction.answer else None,
    }


def of_pool(db: Database, run: Run, remarks: Remarks) -> Answers:
    """Every pool example: with a person's label if it has one, or else with the run's prediction."""
    if run.split != "pool":
        raise UserError(
            f"Run {run.id} labelled the test set. Predict the rest of the pool, or export the labels alone."
        )
    answers = _overlaid(_of_model(db, run, remarks), of_people(db, remarks))
    missing = Answered(None, {"split": "pool", "labelled_by": None, "status": "unlabelled"})
    whole: Answers = {
        ("pool", each): answers.get(("pool", each), missing) for each in examples.fingerprints(db, "pool")
    }
    if uncovered := sum(each is missing for each in whole.values()):
        remarks.say(
            f"Run {run.id} left out {uncovered:,} of the pool's texts. Choose a run that has them, or predict the rest."
        )
    return whole


def as_rows(db: Database, answers: Answers, remarks: Remarks, gold_column: bool = False) -> list[Row]:
    """In import order, all with the same columns. A user's column whose name we need is kept under another."""
    gold = {split: examples.gold(db, split) if gold_column else {} for split in SPLITS}
    ours = dict.fromkeys(name for answered in answers.values() for name in answered.columns)
    rows = []
    for example, extra in examples.everything(db):
        if answered := answers.get((example.split, example.id)):
            columns = (
                ours
                | answered.columns
                | ({"gold": gold[example.split].get(example.id)} if gold_column else {})
            )
            from_file = columns.get("label_source") in ("imported", "revealed")
            if from_file and extra.get("labelled_by") in ("person", "model", "gold"):
                columns["labelled_by"] = extra["labelled_by"]
            if "labelled_by" in columns:
                columns[CHECK] = (
                    None if answered.label is None else label_check(answered.label, columns["labelled_by"])
                )
            every = jsonl.beside(columns, extra, remarks)
            rows.append(Row(example.text, example.id, answered.label, example.context, every))
    blank = dict.fromkeys(name for row in rows for name in row.extra)
    return [
        row if len(row.extra) == len(blank) else replace(row, extra={**blank, **row.extra}) for row in rows
    ]
