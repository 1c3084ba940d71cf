"""Data: bringing a file's rows into a project, all or nothing."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Literal

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.formats import Reading, ReadOptions
from verbicl_core.records import Example, Label, Row, Split, Term
from verbicl_core.store import batches, examples, imports, labels
from verbicl_core.store.batches import DEMONSTRATIONS, IMPORTED
from verbicl_core.store.imports import Import
from verbicl_core.store.labels import LabelRow
from verbicl_core.tasks import Task, quoted, task_for
from verbicl_core.workflow.previewing import read_file
from verbicl_core.workflow.project import Project, read_settings, write_settings
from verbicl_core.workflow.renaming import names_in, project_spellings, renamed, respell_test_gold
from verbicl_core.workflow.splitting import divide
from verbicl_core.workflow.wording import counted

LabelUse = Literal["gold", "labels"]

_PROBLEMS_NAMED = 5


@dataclass(frozen=True)
class Imported:
    """`added_to` is by split. `duplicates` and `in_both_splits` count over the project, after the import."""

    added: int
    added_to: dict[Split, int]
    already_there: int
    labelled: int
    duplicates: int
    in_both_splits: int
    skipped: int = 0
    remarks: list[str] = field(default_factory=list)

    @property
    def sentence(self) -> str:
        places = {"pool": "the pool", "test": "the test set"}
        added = " and ".join(
            f"{counted(n, 'text')} to {places[side]}" for side, n in self.added_to.items() if n
        )
        return (
            (f"Added {added}." if added else "Added nothing.")
            + (f" The project already had {self.already_there:,}." if self.already_there else "")
            + (f" Skipped {counted(self.skipped, 'bad row')}." if self.skipped else "")
        )

    @property
    def report(self) -> str:
        return f"{self.sentence}\n{' '.join(self.remarks)}".strip()


def import_file(
    project: Project,
    path: str | Path,
    split: Split | None = None,
    use: LabelUse = "gold",
    options: ReadOptions | None = None,
    *,
    skip_bad_rows: bool = False,
    test_share: float = 0.0,
    seed: int = 0,
) -> Imported:
    """With no `split`, rows go where the file's `split` column says, or else to the pool."""
    reading = read_file(Path(path), project.settings.spec, options or ReadOptions())
    return import_reading(
        project,
        reading,
        Path(path).name,
        split,
        use,
        skip_bad_rows=skip_bad_rows,
        test_share=test_share,
        seed=seed,
    )


def import_reading(
    project: Project,
    reading: Reading,
    source: str,
    split: Split | None = None,
    use: LabelUse = "gold",
    *,
    skip_bad_rows: bool = False,
    test_share: float = 0.0,
    seed: int = 0,
) -> Imported:
    if reading.problems and not (skip_bad_rows and reading.rows):
        fix = "Mend the file, or import the rest with --skip-bad-rows." if reading.rows else "No row is good."
        raise UserError(f"Nothing was imported, because {bad_rows(reading, source, fix)}")
    imported = import_rows(project, reading.rows, split, use, test_share=test_share, seed=seed, source=source)
    return replace(imported, skipped=len(reading.problems), remarks=[*reading.remarks, *imported.remarks])


def bad_rows(reading: Reading, source: str, fix: str) -> str:
    named = [f"{reading.unit} {each.line}: {each.cause}" for each in reading.problems[:_PROBLEMS_NAMED]]
    return "\n".join([f"{source} has {counted(len(reading.problems), 'bad row')}. {fix}", *named])


def import_rows(
    project: Project,
    rows: Sequence[Row],
    split: Split | None = None,
    use: LabelUse = "gold",
    *,
    test_share: float = 0.0,
    seed: int = 0,
    source: str = "",
) -> Imported:
    """Rows that the project already has are not added again, but their labels are taken.

    The labels of rows that go to the test set are always gold.
    """
    if not rows:
        raise UserError("There are no rows to import.")
    if use == "labels" and split == "test":
        raise UserError("Finished labels go into the pool. Import a test set's labels as gold.")
    if use == "labels" and all(row.label is None for row in rows):
        raise UserError("No row has a label. Name the label column, or import the texts as gold.")
    with project.write() as db:
        task = task_for(read_settings(db).spec)
        rows, respelt = _in_project_spelling(db, task, rows)
        divided, remarks = divide(db, rows, split, test_share, seed)
        added: dict[Split, int] = {}
        for side, part in divided.items():
            ids, added[side] = _add_examples(db, part, side)
            given = {i: row.label for i, row in zip(ids, part, strict=True) if row.label is not None}
            if side == "pool":
                task = _learn_names(db, list(given.values()))
            finished = use == "labels" and side == "pool"
            remarks += _add_labels(db, given, project.author) if finished else _add_gold(db, given, side)
            imports.add(db, Import(source, side, added[side], len(given), finished, project.author))
        respell_test_gold(db, task)
        remarks += _check_test_names(db, task)
        sizes, overlap = {side: examples.size(db, side) for side in divided}, examples.in_both_splits(db)
    repeats = {side: size.examples - size.distinct for side, size in sizes.items()}
    remarks += [
        f"{side.capitalize()} texts that repeat an earlier one: {n:,}." for side, n in repeats.items() if n
    ]
    if overlap:
        remarks.append(f"Test texts that are also in the pool, which can lift a score: {overlap:,}.")
    new, labelled = sum(added.values()), sum(row.label is not None for row in rows)
    return Imported(
        new, added, len(rows) - new, labelled, sum(repeats.values()), overlap, 0, respelt + remarks
    )


def _in_project_spelling(db: Database, task: Task, rows: Sequence[Row]) -> tuple[list[Row], list[str]]:
    valid = [None if row.label is None else task.validate(row.text, row.label) for row in rows]
    spellings = project_spellings(db, task, (label for label in valid if label is not None))
    return (
        [
            replace(row, label=renamed(task, row.text, label, spellings))
            for row, label in zip(rows, valid, strict=True)
        ],
        [f'"{old}" was read as "{new}".' for names in spellings.values() for old, new in names.items()],
    )


def _add_examples(db: Database, rows: Sequence[Row], split: Split) -> tuple[list[str], int]:
    """Each row's id, and how many rows were new. A row with no id is known by its text."""
    known = examples.fingerprints(db, split)
    given = [Example(row.id or "", row.text, row.context, split) for row in rows]
    if known and not Counter(each.fingerprint for each in given) - Counter(known.values()):
        # The split has every one of these texts, so this file came before, perhaps without its ids.
        given = [each if known.get(each.id) == each.fingerprint else replace(each, id="") for each in given]
    own_ids = Counter(example.id for example in given)
    copies: dict[str, deque[str]] = defaultdict(deque)
    for example_id, fingerprint in known.items():
        if example_id not in own_ids:
            copies[fingerprint].append(example_id)
    numbers = (str(n) for n in count(examples.count(db) + 1) if str(n) not in known and str(n) not in own_ids)
    ids, new = [], []
    for example, row in zip(given, rows, strict=True):
        if not example.id:
            same = copies.get(example.fingerprint) if known else None
            example = replace(example, id=same.popleft() if same else next(numbers))
        if own_ids[example.id] > 1 or (example.id in known and known[example.id] != example.fingerprint):
            raise UserError(
                f'Nothing was imported, because two texts of the {split} would have the id "{row.id}". '
                "Give the new rows other ids, or import them with no id column."
            )
        if example.id not in known:
            new.append((example, row.extra))
        ids.append(example.id)
    examples.add(db, new)
    return ids, len(new)


def _learn_names(db: Database, given: Sequence[Label]) -> Task:
    current = read_settings(db)
    task = task_for(current.spec)
    for vocabulary, used in names_in(task, given).items():
        new = sorted(used - {*task.allowed(vocabulary)})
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
    used = set().union(*names_in(task, examples.gold(db, "test").values()).values())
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
    return [f"The gold of {counted(changed, 'example')} was replaced by this file's."] if changed else []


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
    remark = f"Labels that differ from earlier ones: {differing:,}. Yours are replaced; other people's become disputed."
    return [remark] if differing else []
