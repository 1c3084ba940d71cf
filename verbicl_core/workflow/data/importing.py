"""Data: bringing a file's rows into a project, all or nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.formats import Reading, ReadOptions
from verbicl_core.formats.spool import reported
from verbicl_core.records import Progress, Row, Split, silent
from verbicl_core.store import examples, imports, incoming
from verbicl_core.store.imports import Import
from verbicl_core.workflow.data.import_labels import add_gold, add_labels
from verbicl_core.workflow.data.import_names import Names, settle_test_names
from verbicl_core.workflow.data.previewing import read_file
from verbicl_core.workflow.data.returning import Returning
from verbicl_core.workflow.data.splitting import Division
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.wording import SPLIT_WORDS, counted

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
        added = " and ".join(
            f"{counted(n, 'text')} to {SPLIT_WORDS[side]}" for side, n in self.added_to.items() if n
        )
        return (
            (f"Added {added}." if added else "Added no new text.")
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
    replace_gold: bool = False,
    progress: Progress = silent,
) -> Imported:
    """With no `split`, rows go where the file's `split` column says, or else to the pool."""
    project.person.require("manage")
    reading = read_file(Path(path), project.settings.spec, options or ReadOptions(), progress)
    return import_reading(
        project,
        reading,
        Path(path).name,
        split,
        use,
        skip_bad_rows=skip_bad_rows,
        test_share=test_share,
        seed=seed,
        replace_gold=replace_gold,
        progress=progress,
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
    replace_gold: bool = False,
    progress: Progress = silent,
) -> Imported:
    project.person.require("manage")
    if reading.problems and not (skip_bad_rows and reading.rows):
        fix = "Mend the file, or import the rest with --skip-bad-rows." if reading.rows else "No row is good."
        raise UserError(f"Nothing was imported, because {bad_rows(reading, source, fix)}")
    imported = import_rows(
        project,
        reading.rows,
        split,
        use,
        test_share=test_share,
        seed=seed,
        replace_gold=replace_gold,
        source=source,
        progress=progress,
    )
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
    replace_gold: bool = False,
    source: str = "",
    progress: Progress = silent,
) -> Imported:
    """Rows that the project already has are not added again, but their labels are taken.

    The labels of rows that go to the test set are always gold. Others may write to the project until the
    last step, so the work starts again if they changed what it rests on.
    """
    if not rows:
        raise UserError("There are no rows to import.")
    if use == "labels" and split == "test":
        raise UserError("Finished labels go into the pool. Import a test set's labels as gold.")
    if use == "labels" and all(row.label is None for row in rows):
        raise UserError("No row has a label. Name the label column, or import the texts as gold.")
    while True:
        with project.write() as db:
            with incoming.unlocked(db):
                basis, names, division = _basis(db), Names(db), Division(db, rows, split, test_share, seed)
                returning = Returning(db, as_labels=use == "labels")
                sifted = names.respelt(returning.sifted(division))
                incoming.stage(db, reported(sifted, "Importing", len(rows), progress))
                added = _place(db, [side for side in ("pool", "test") if names.rows[side]])
            if _basis(db) == basis:
                division.save(db)
                remarks = _copy_in(db, names, added, use, source, project.author, replace_gold)
                break
    return _summed_up(
        project, names, added, [*names.remarks, *division.remarks, *returning.remarks, *remarks]
    )


def _basis(db: Database) -> object:
    return read_settings(db).spec, imports.listed(db)


def _place(db: Database, sides: list[Split]) -> dict[Split, int]:
    """Gives each row its id, and counts the new ones. A row with no id is known by its text."""
    added: dict[Split, int] = {}
    for side in sides:
        if (shared := incoming.place_by_id(db, side)) is not None:
            raise UserError(
                f'Nothing was imported, because two texts of the {side} would have the id "{shared}". '
                "Give the new rows other ids, or import them with no id column."
            )
        incoming.place_by_text(db, side)
        incoming.place_by_number(db, side, examples.count(db) + sum(added.values()) + 1)
        added[side] = incoming.new_count(db, side)
    return added


def _copy_in(
    db: Database,
    names: Names,
    added: dict[Split, int],
    use: LabelUse,
    source: str,
    author: str,
    replace_gold: bool,
) -> list[str]:
    task, remarks = names.learn(), []
    for side in added:
        incoming.add_examples(db, side)
        if finished := use == "labels" and side == "pool":
            remarks += add_labels(db, author)
        elif names.labelled[side]:
            remarks += add_gold(db, side, replace_gold)
        imports.add(db, Import(source, side, added[side], names.labelled[side], finished, author))
    return remarks + settle_test_names(db, task)


def _summed_up(project: Project, names: Names, added: dict[Split, int], remarks: list[str]) -> Imported:
    with project.read() as db:
        sizes, overlap = {side: examples.size(db, side) for side in added}, examples.in_both_splits(db)
    repeats = {side: size.examples - size.distinct for side, size in sizes.items()}
    remarks += [
        f"{side.capitalize()} texts that repeat an earlier one: {n:,}." for side, n in repeats.items() if n
    ]
    if overlap:
        remarks.append(f"Test texts that are also in the pool, which can lift a score: {overlap:,}.")
    new = sum(added.values())
    return Imported(
        new,
        added,
        names.rows.total() - new,
        names.labelled.total(),
        sum(repeats.values()),
        overlap,
        0,
        remarks,
    )
