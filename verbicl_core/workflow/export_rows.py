"""A project's examples, labels and predictions as rows, each with the user's own id and columns."""

from dataclasses import dataclass

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.formats import flat
from verbicl_core.formats.base import Remarks
from verbicl_core.records import Json, Label, Prediction, Row, Split
from verbicl_core.store import examples, labels, runs, vocabulary
from verbicl_core.store.labels import LabelRow
from verbicl_core.store.runs import Run
from verbicl_core.workflow.project import read_settings
from verbicl_core.workflow.renaming import in_current_names

SPLITS: tuple[Split, ...] = ("pool", "test")
# Nobody here made revealed gold, and its file seldom says who did.
_MAKERS = {"typed": "person", "adjudicated": "person", "imported": "person", "revealed": "gold"}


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
    """Every batch's current labels. Where two batches label an example, the earlier batch's stands."""
    found: dict[tuple[Split, str], LabelRow | None] = {}
    for batch in vocabulary.every_batch(db):
        for each, rows in labels.standing(db, batch).items():
            found.setdefault((batch.split, each), labels.resolve(rows))
    remarks.tally("Disputed labels, left out until they are settled", list(found.values()).count(None))
    return {
        key: Answered(
            row.label,
            {
                "split": key[0],
                "labelled_by": _MAKERS[row.source],
                "label_source": row.source,
                "label_author": row.author,
            },
        )
        for key, row in found.items()
        if row
    }


def of_run(db: Database, run: Run, remarks: Remarks) -> Answers:
    _, predicted = in_current_names(db, run.id, read_settings(db).spec)
    remarks.tally(f"Examples that run {run.id} has not reached yet", run.size - len(predicted))
    if run.stale:
        remarks.say(f"The label names changed after run {run.id}. Its predictions are written in today's.")
    return {
        (run.split, example.id): Answered(
            each.answer.label if each.answer else None,
            {"split": run.split} | predicted_columns(each, remarks),
        )
        for example, each in predicted
    }


def predicted_columns(prediction: Prediction, remarks: Remarks) -> dict[str, Json]:
    if prediction.answer:
        strays = len(prediction.answer.strays)
        remarks.tally("Predicted strings that are not in the text or have an unknown type, left out", strays)
    return {
        "labelled_by": "model" if prediction.answer else None,
        "status": prediction.status,
        "confidence": prediction.confidence,
    }


def of_pool(db: Database, run: Run | None, remarks: Remarks) -> Answers:
    """Every pool example: with a person's label if it has one, or else with the run's prediction."""
    run = run or max(
        (each for each in runs.listed(db) if each.finished and each.split == "pool"),
        key=lambda each: each.finished or "",
        default=None,
    )
    if run is None or run.split != "pool":
        cause = f"Run {run.id} labelled the test set" if run else "No run over the pool has finished yet"
        raise UserError(f"{cause}. Predict the rest of the pool, or export the labels alone.")
    answers = of_run(db, run, remarks) | {
        key: Answered(each.label, each.columns | {"status": "ok"})
        for key, each in of_people(db, remarks).items()
    }
    missing = Answered(None, {"split": "pool", "labelled_by": None, "status": "unlabelled"})
    return {
        ("pool", each): answers.get(("pool", each), missing) for each in examples.fingerprints(db, "pool")
    }


def as_rows(db: Database, answers: Answers, remarks: Remarks, gold_column: bool = False) -> list[Row]:
    """In import order. A user's column whose name one of ours needs is kept under another."""
    gold = {split: examples.gold(db, split) if gold_column else {} for split in SPLITS}
    ours = {name for answered in answers.values() for name in answered.columns}
    rows = []
    for example, extra in examples.everything(db):
        if answered := answers.get((example.split, example.id)):
            columns = answered.columns | (
                {"gold": gold[example.split].get(example.id)} if gold_column else {}
            )
            from_file = columns.get("label_source") in ("imported", "revealed")
            if from_file and extra.get("labelled_by") in ("person", "model", "gold"):
                columns["labelled_by"] = extra["labelled_by"]
            every = flat.beside(columns, extra, remarks, ours)
            rows.append(Row(example.text, example.id, answered.label, example.context, every))
    return rows
