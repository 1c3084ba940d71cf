"""Data: bringing a file's rows into a project, all or nothing."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Literal

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.formats import ReadOptions, read
from verbicl_core.records import Example, Label, Row, Split, Term
from verbicl_core.store import batches, examples, labels
from verbicl_core.store.batches import DEMONSTRATIONS, IMPORTED
from verbicl_core.store.labels import LabelRow
from verbicl_core.tasks import Task, quoted, task_for
from verbicl_core.workflow.project import Project, read_settings, write_settings

LabelUse = Literal["gold", "labels"]

_PROBLEMS_NAMED = 5


@dataclass(frozen=True)
class Imported:
    """`duplicates` and `in_both_splits` count over the whole project, after the import."""

    split: Split
    added: int
    already_there: int
    labelled: int
    duplicates: int
    in_both_splits: int
    skipped: int = 0
    remarks: list[str] = field(default_factory=list)


def import_file(
    project: Project,
    path: str | Path,
    split: Split = "pool",
    use: LabelUse = "gold",
    options: ReadOptions | None = None,
    *,
    skip_bad_rows: bool = False,
) -> Imported:
    reading = read(Path(path), project.settings.spec, options or ReadOptions())
    if reading.problems and not skip_bad_rows:
        named = [f"line {problem.line}: {problem.cause}" for problem in reading.problems[:_PROBLEMS_NAMED]]
        raise UserError(
            f"Nothing was imported, because {len(reading.problems):,} row(s) of {Path(path).name} are bad. "
            "Mend them, or import the rest with --skip-bad-rows.\n" + "\n".join(named)
        )
    imported = import_rows(project, reading.rows, split, use)
    return replace(imported, skipped=len(reading.problems), remarks=[*reading.remarks, *imported.remarks])


def import_rows(
    project: Project, rows: Sequence[Row], split: Split = "pool", use: LabelUse = "gold"
) -> Imported:
    """Rows that the project already has are not added again, but their labels are taken."""
    if not rows:
        raise UserError("There are no rows to import.")
    if use == "labels" and split == "test":
        raise UserError("Finished labels go into the pool. Import a test set's labels as gold.")
    if use == "labels" and all(row.label is None for row in rows):
        raise UserError("No row has a label. Name the label column, or import the texts as gold.")
    with project.write() as db:
        task = task_for(read_settings(db).spec)
        ids, added = _add_examples(db, rows, split)
        given = {
            i: task.validate(row.text, row.label)
            for i, row in zip(ids, rows, strict=True)
            if row.label is not None
        }
        if split == "pool":
            task = _learn_names(db, list(given.values()))
        remarks = _add_labels(db, given, project.author) if use == "labels" else _add_gold(db, given, split)
        remarks += _check_test_names(db, task)
        size, overlap = examples.size(db, split), examples.in_both_splits(db)
    if size.distinct < size.examples:
        remarks.append(f"{size.examples - size.distinct:,} {split} text(s) repeat an earlier one.")
    if overlap:
        remarks.append(f"{overlap:,} test text(s) are also in the pool, which can lift a score.")
    return Imported(
        split, added, len(rows) - added, len(given), size.examples - size.distinct, overlap, 0, remarks
    )


def _add_examples(db: Database, rows: Sequence[Row], split: Split) -> tuple[list[str], int]:
    """Each row's id, and how many rows were new. A row with no id is known by its text."""
    known = examples.fingerprints(db, split)
    own_ids = {row.id for row in rows}
    copies: dict[str, deque[str]] = defaultdict(deque)
    for example_id, fingerprint in known.items():
        if example_id not in own_ids:
            copies[fingerprint].append(example_id)
    numbers = (str(n) for n in count(examples.count(db) + 1) if str(n) not in known and str(n) not in own_ids)
    ids, new = [], []
    for row in rows:
        example = Example(row.id or "", row.text, row.context, split)
        if not row.id:
            same = copies.get(example.fingerprint) if known else None
            example = replace(example, id=same.popleft() if same else next(numbers))
        if example.id not in known:
            new.append((example, row.extra))
        elif known[example.id] != example.fingerprint:
            raise UserError(
                f'Nothing was imported, because the {split} already has another text with the id "{row.id}". '
                "Give the new rows other ids, or import them with no id column."
            )
        ids.append(example.id)
    examples.add(db, new)
    return ids, len(new)


def _learn_names(db: Database, given: Sequence[Label]) -> Task:
    current = read_settings(db)
    task = task_for(current.spec)
    used = [task.names(label) for label in given]
    for vocabulary in task.vocabularies:
        new = sorted(
            {name for names in used for name in names.get(vocabulary, ())} - {*task.allowed(vocabulary)}
        )
        if new and vocabulary in current.named:
            raise UserError(
                f"Nothing was imported, because the file uses {quoted(new[:10])} and the project's "
                f"{vocabulary} are {quoted(task.allowed(vocabulary))}. Rename them in the file, or add them "
                "to the project."
            )
        task = task_for(task.with_terms(vocabulary, (*task.terms(vocabulary), *map(Term, new))))
    write_settings(db, replace(current, spec=task.spec))
    return task


def _check_test_names(db: Database, task: Task) -> list[str]:
    if not task.spec.labels:
        return []
    gold = examples.gold(db, "test").values()
    used = {name for label in gold for names in task.names(label).values() for name in names}
    unknown = sorted(used - {*task.allowed(), *task.allowed("roles")})
    if len(unknown) == len(used) > 1:
        raise UserError(
            f"Nothing was imported, because the test gold uses {quoted(unknown[:10])} and the project's labels "
            f"are {quoted(task.allowed()[:10])}. Rename them so that they match."
        )
    warning = (
        f"Only the test gold uses {quoted(unknown[:10])}. The model is not told of it, so it will be missed."
    )
    return [warning] if unknown else []


def _add_gold(db: Database, given: dict[str, Label], split: Split) -> list[str]:
    earlier = examples.gold(db, split)
    examples.set_gold(db, split, given)
    changed = sum(
        example_id in earlier and earlier[example_id] != label for example_id, label in given.items()
    )
    return [f"The gold of {changed:,} example(s) was replaced by this file's."] if changed else []


def _add_labels(db: Database, given: dict[str, Label], author: str) -> list[str]:
    standing = labels.standing(db, DEMONSTRATIONS)
    rows = []
    for example_id, label in given.items():
        earlier = standing.get(example_id, [])
        if not any(row.label == label for row in earlier):
            own = next((row.key for row in earlier if row.author == author), None)
            rows.append(LabelRow(example_id, label, "imported", author, replaces=own))
    batches.append(db, DEMONSTRATIONS, given, IMPORTED)
    labels.add(db, DEMONSTRATIONS, rows)
    differing = sum(row.example_id in standing for row in rows)
    remark = f"{differing:,} label(s) differ from earlier ones. Yours are replaced; other people's become disputed."
    return [remark] if differing else []
