"""Data: bringing a file's rows into a project, all or nothing."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.formats import ReadOptions, ReadResult, guess_kind, read
from verbicl_core.formats.spool import with_progress
from verbicl_core.records import Progress, Row, Split, TaskSpec, silent
from verbicl_core.store import examples, imports, staging, vocabulary
from verbicl_core.store.imports import Import
from verbicl_core.workflow.data.import_labels import Names, Taken, add_gold, add_labels, settle_test_names
from verbicl_core.workflow.data.reimport import Returning
from verbicl_core.workflow.data.splits import Division, stated_split
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.projects.home import staged
from verbicl_core.workflow.wording import SPLIT_WORDS, counted

# Unlike other finished labels, `answers` are one person's, and are kept even where someone else has given the same.
LabelUse = Literal["gold", "labels", "answers"]

_PROBLEMS_NAMED = 5
_KEPT_HIDDEN = (
    "The file's labels were kept as hidden gold, so they are not used or exported as labels until you reveal "
    "them. If they are finished work, import the file again with --as labels."
)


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
        return "\n".join([self.sentence, *self.remarks])


def import_file(
    project: Project,
    path: str | Path,
    split: Split | None = None,
    use: LabelUse | None = None,
    options: ReadOptions | None = None,
    *,
    skip_bad_rows: bool = False,
    test_share: float = 0.0,
    seed: int = 0,
    replace_gold: bool = False,
    replace_labels: bool | None = None,
    keep_repeats: bool = False,
    progress: Progress = silent,
) -> Imported:
    """Reads a file with these `options` and imports it, as `import_rows` does. Bad rows stop it unless skipped."""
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
        replace_labels=replace_labels,
        keep_repeats=keep_repeats,
        progress=progress,
    )


def import_reading(
    project: Project,
    reading: ReadResult,
    source: str,
    split: Split | None = None,
    use: LabelUse | None = None,
    *,
    skip_bad_rows: bool = False,
    test_share: float = 0.0,
    seed: int = 0,
    replace_gold: bool = False,
    replace_labels: bool | None = None,
    keep_repeats: bool = False,
    progress: Progress = silent,
) -> Imported:
    project.person.require("manage")
    if reading.problems and not (skip_bad_rows and reading.rows):
        fix = "Mend the file, or import the rest with --skip-bad-rows." if reading.rows else "No row is good."
        # A wrong guess about the file is often the cause, so the guesses come with the refusal.
        cause = f"Nothing was imported, because {bad_rows(reading, source, fix)}"
        raise UserError("\n".join([cause, *reading.remarks]))
    imported = import_rows(
        project,
        reading.rows,
        split,
        use,
        test_share=test_share,
        seed=seed,
        replace_gold=replace_gold,
        replace_labels=replace_labels,
        keep_repeats=keep_repeats,
        source=source,
        is_conll=reading.options.format == "conll",
        progress=progress,
    )
    return replace(imported, skipped=len(reading.problems), remarks=[*reading.remarks, *imported.remarks])


def bad_rows(reading: ReadResult, source: str, fix: str) -> str:
    named = [f"{reading.unit} {each.line}: {each.cause}" for each in reading.problems[:_PROBLEMS_NAMED]]
    return "\n".join([f"{source} has {counted(len(reading.problems), 'bad row')}. {fix}", *named])


def import_rows(
    project: Project,
    rows: Sequence[Row],
    split: Split | None = None,
    use: LabelUse | None = None,
    *,
    test_share: float = 0.0,
    seed: int = 0,
    replace_gold: bool = False,
    replace_labels: bool | None = None,
    keep_repeats: bool = False,
    source: str = "",
    is_conll: bool = False,
    progress: Progress = silent,
) -> Imported:
    """Adds the rows, or raises UserError and adds nothing.

    With no `split`, rows go where their `split` column says, or else to the pool. Their labels are hidden gold
    unless `use` is "labels", and always in the test set. A text that the project has is not added again, but its
    label is taken. With `keep_repeats`, it is added if it has another id. If `is_conll`, spacing does not count.

    Gold that differs from the project's stops the import unless `replace_gold`. So do finished labels, unless
    `replace_labels` is True, which takes the file's, or False, which keeps the project's.
    """
    if not rows:
        raise UserError("There are no rows to import.")
    finished = use in ("labels", "answers")
    if finished and split == "test":
        raise UserError("Finished labels go into the pool. Import a test set's labels as gold.")
    if finished and all(row.label is None for row in rows):
        raise UserError("No row has a label. Name the label column, or import the texts as gold.")
    # Others may write until the last step, so the work starts again if they changed what it rests on.
    while True:
        with project.write() as db:
            with staging.unlocked(db):
                basis, names, division = _basis(db), Names(db), Division(db, rows, split, test_share, seed)
                returning = Returning(db, rows, as_labels=finished, is_conll=is_conll)
                sifted = names.respelt(returning.sifted(division))
                staging.stage(db, with_progress(sifted, "Importing", len(rows), progress))
                added, remarks = _place(db, [s for s in ("pool", "test") if names.rows[s]], keep_repeats)
            if _basis(db) != basis:
                continue
            division.save(db)
            task = names.learn()
            for side in added:
                staging.add_examples(db, side)
                entry = _entry(db, source, side, added[side], names, finished, project.author)
                if entry.finished:
                    taken = add_labels(db, task, entry, replace_labels, alone=use == "answers")
                else:
                    taken = add_gold(db, task, entry, replace_gold) if entry.labelled else Taken(0, [])
                if entry.added or taken.count:
                    imports.add(db, entry)
                remarks += taken.remarks
            remarks += settle_test_names(db, task)
            break
    if use is None and names.labelled["pool"]:
        remarks.append(_KEPT_HIDDEN)
    return _summed_up(
        project, names, added, [*remarks, *names.remarks, *division.remarks, *returning.remarks]
    )


def _basis(db: Database) -> object:
    return read_settings(db).spec, imports.listed(db)


def _place(db: Database, sides: list[Split], keep_repeats: bool) -> tuple[dict[Split, int], list[str]]:
    """Gives each row its id. Returns how many are new in each split, and remarks on ids that were not kept."""
    added: dict[Split, int] = {}
    under_other_ids, renumbered = 0, 0
    for side in sides:
        if (repeated := staging.repeated_id(db, side)) is not None:
            raise _shared_id(side, repeated, "Give each row its own id, or import with no id column.")
        by_id, by_text = staging.match_by_id(db, side), staging.match_by_text(db, side, not keep_repeats)
        taken = staging.place_by_id(db, side)
        # Unless the file plainly numbers its rows in another way, a taken id may be that of an altered text.
        if taken and by_text <= by_id:
            raise _shared_id(
                side,
                taken[0],
                "If the file's text was edited or saved in another encoding, put it back as it was. If it is "
                "new, give it another id, or import with no id column.",
            )
        staging.place_by_number(db, side, examples.count(db) + sum(added.values()) + 1)
        added[side] = staging.new_count(db, side)
        under_other_ids, renumbered = under_other_ids + by_text, renumbered + len(taken)
    remarks = {
        f"Texts that were here already under another id, which they keep: {under_other_ids:,}.": under_other_ids,
        f'New texts whose id was taken, and is kept as "original_id": {renumbered:,}.': renumbered,
    }
    return added, [said for said, applies in remarks.items() if applies]


def _shared_id(side: Split, shared: str, fix: str) -> UserError:
    return UserError(
        f'Nothing was imported, because two texts of {SPLIT_WORDS[side]} would have the id "{shared}". {fix}'
    )


def _entry(
    db: Database, source: str, side: Split, added: int, names: Names, finished: bool, author: str
) -> Import:
    return Import(
        source,
        side,
        added,
        names.labelled[side],
        finished and side == "pool",
        author,
        imports.next_number(db),
        names.learnt if side == "pool" else {},
        len(vocabulary.renames_by_change(db)),
    )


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


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


def read_file(
    path: Path, spec: TaskSpec, options: ReadOptions, progress: Progress = silent, any_size: bool = False
) -> ReadResult:
    """As `formats.read`, but a file that holds both splits may use an id once in each."""
    return read(
        path, spec, options, lambda row: stated_split(row) or "pool", any_size=any_size, progress=progress
    )


def read_upload(
    home: Path,
    upload: Upload,
    spec: TaskSpec,
    options: ReadOptions,
    labels: Upload | None = None,
    progress: Progress = silent,
) -> ReadResult:
    """`labels` is a second file, with a label for each line of the first."""
    with ExitStack() as files:
        path = files.enter_context(staged(home, upload.name, upload.data))
        labels_file = str(files.enter_context(staged(home, labels.name, labels.data))) if labels else None
        return read_file(path, spec, replace(options, labels_file=labels_file), progress)


def kind_of_upload(home: Path, upload: Upload) -> str | None:
    with staged(home, upload.name, upload.data) as path:
        return guess_kind(path)


def numbered_names(text: str) -> dict[str, str] | None:
    """Reads "0=negative, 1=positive", or just "negative, positive" for numbers that start at 0."""
    entries = [entry.strip() for entry in re.split(r"[,\n]", text) if entry.strip()]
    pairs = [entry.partition("=") for entry in entries]
    if not any(sign for _, sign, _ in pairs):
        return {str(number): name for number, name in enumerate(entries)} or None
    if not all(value.strip() and name.strip() for value, _, name in pairs):
        raise UserError('Write the names of numbered labels as "0=negative, 1=positive".')
    return {value.strip(): name.strip() for value, _, name in pairs}
