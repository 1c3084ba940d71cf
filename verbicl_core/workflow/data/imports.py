"""Reading a file or an upload, and importing its rows into a project, all or nothing."""

import itertools
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Literal, NamedTuple, TypedDict, Unpack

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.files import temporary_file
from verbicl_core.formats import ReadOptions, ReadResult, guess_kind, read
from verbicl_core.formats.archives import zipped
from verbicl_core.formats.base import Remarks
from verbicl_core.formats.documents import NAME as DOCUMENTS
from verbicl_core.formats.documents import is_document
from verbicl_core.formats.limits import check_whole
from verbicl_core.formats.spool import with_progress
from verbicl_core.records import Progress, Row, Split, TaskSpec, silent
from verbicl_core.store import examples, imports, staging, vocabulary
from verbicl_core.store.examples import SPLITS
from verbicl_core.store.imports import FileLayout, Import
from verbicl_core.workflow.data.import_labels import LabelNames, add_gold, add_labels, check_test_names
from verbicl_core.workflow.data.reimport import ConllReimport, Reimport
from verbicl_core.workflow.data.splits import Splitter, is_split_column, stated_split
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.wording import SPLIT_WORDS, counted

# Unlike other finished labels, `answers` are one person's, and are kept even where someone else has given the same.
LabelUse = Literal["gold", "labels", "answers"]

_PROBLEMS_NAMED = 5
_KEPT_HIDDEN = (
    "The file's labels were kept as hidden gold, so they are not used or exported as labels until you reveal "
    "them. If they are finished work, import the file again with --as labels."
)


class ImportChoices(TypedDict, total=False):
    """The keyword arguments that `import_file` and `import_reading` pass on to `import_rows`."""

    test_share: float
    seed: int
    replace_gold: bool
    replace_labels: bool | None
    keep_repeats: bool
    progress: Progress


class Upload(NamedTuple):
    name: str
    data: bytes


@dataclass(frozen=True)
class ImportResult:
    """What an import did. `duplicates` and `in_both_splits` count over the whole project after it."""

    added: int
    added_to: dict[Split, int]
    already_there: int
    labelled: int
    duplicates: int
    in_both_splits: int
    skipped: int = 0
    remarks: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<ImportResult: {self.report}>"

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


def read_file(
    path: Path, spec: TaskSpec, options: ReadOptions, progress: Progress = silent, any_size: bool = False
) -> ReadResult:
    """Reads a file as `formats.read` does, but lets one that holds both splits use an id once in each."""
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
    """Reads an uploaded file. `labels` is a second one, with a label for each line of the first."""
    if is_document(upload.name) and options.format in (None, DOCUMENTS) and not labels:
        upload = bundled([upload])  # A zip keeps the name whole, which a temporary file does not.
    with ExitStack() as files:
        path = files.enter_context(temporary_file(home, *upload))
        labels_file = str(files.enter_context(temporary_file(home, *labels))) if labels else None
        return read_file(path, spec, replace(options, labels_file=labels_file), progress)


def bundled(uploads: Sequence[Upload]) -> Upload:
    """Makes one zip of uploads, so that they are read as a folder. A name that is taken gets a number."""
    check_whole(sum(len(each.data) for each in uploads))
    files: dict[str, bytes] = {}
    for name, data in uploads:
        path = PureWindowsPath(name)
        spellings = (f"{path.stem} ({n}){path.suffix}" if n > 1 else path.name for n in itertools.count(1))
        files[next(each for each in spellings if files.get(each, data) == data)] = data
    return Upload("documents.zip", zipped(files))


def kind_of_upload(home: Path, upload: Upload) -> str | None:
    """Guesses the task kind from an upload's labels."""
    with temporary_file(home, *upload) as path:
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


def import_file(
    project: Project,
    path: str | Path,
    split: Split | None = None,
    use: LabelUse | None = None,
    options: ReadOptions | None = None,
    *,
    skip_bad_rows: bool = False,
    **choices: Unpack[ImportChoices],
) -> ImportResult:
    """Reads a file and imports its rows, all or nothing.

    Args:
        options: How to read the file. Whatever is left unset is recognised.
        skip_bad_rows: Whether to import the rest of a file that has rows which cannot be read.

    The other arguments and the result are those of `import_rows`. Raises UserError for a file that cannot be read.
    """
    project.person.require("manage")
    progress = choices.get("progress", silent)
    reading = read_file(Path(path), project.settings.spec, options or ReadOptions(), progress)
    return import_reading(project, reading, Path(path).name, split, use, skip_bad_rows, **choices)


def import_reading(
    project: Project,
    reading: ReadResult,
    source: str,
    split: Split | None = None,
    use: LabelUse | None = None,
    skip_bad_rows: bool = False,
    **choices: Unpack[ImportChoices],
) -> ImportResult:
    """Imports a file that has been read already. `source` is its name."""
    project.person.require("manage")
    if reading.problems and not (skip_bad_rows and reading.rows):
        fix = (
            "Mend the file, or import the rest with --skip-bad-rows."
            if reading.rows
            else "No row can be read."
        )
        # A wrong guess about the file is often the cause, so the guesses come with the refusal.
        cause = f"Nothing was imported, because {bad_rows(reading, source, fix)}"
        raise UserError("\n".join([cause, *reading.remarks]))
    needs_labels = use in ("labels", "answers")
    if needs_labels and reading.why_unlabelled and all(row.label is None for row in reading.rows):
        raise UserError(f"No row has a label. {reading.why_unlabelled}")
    is_conll = reading.options.format == "conll"
    result = import_rows(
        project,
        reading.rows,
        split,
        use,
        source=source,
        is_conll=is_conll,
        layout=_layout(reading),
        **choices,
    )
    return replace(result, skipped=len(reading.problems), remarks=[*reading.remarks, *result.remarks])


def _layout(reading: ReadResult) -> FileLayout:
    found = reading.options
    return FileLayout(
        tuple(reading.columns),
        found.text_column or "text",
        found.id_column or "",
        found.label_column or "",
        found.label_columns or (),
        found.context_columns or (),
        split=next(filter(is_split_column, reading.columns), ""),
        delimiter=(len(reading.columns) > 1 and found.delimiter) or ",",
        rows_without_text=tuple(reading.without_text),
        unread=len(reading.problems) - len(reading.without_text),
    )


def bad_rows(reading: ReadResult, source: str, fix: str) -> str:
    """Returns a message that counts a file's bad rows, suggests the `fix`, and names the first few."""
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
    layout: FileLayout | None = None,
    progress: Progress = silent,
) -> ImportResult:
    """Adds the rows, and returns what was added. A text that the project has is not added, but its label is taken.

    Args:
        split: "pool" or "test". By default, rows go where their `split` column says, or else to the pool.
        use: "labels" takes the pool's labels as finished work. Otherwise they are hidden gold, as test labels are.
        test_share: The share of the new texts to hold out as a test set, drawn with `seed`.
        replace_gold: Whether the rows may replace gold that differs.
        replace_labels: Where finished labels differ, True takes the rows' and False keeps the project's.
        keep_repeats: Whether to add a known text again if it has another id.
        is_conll: Whether to match texts whatever their spacing.
        layout: How the rows' file was laid out, for writing it again with its labels.

    Raises:
        UserError: Nothing was added, as when gold or labels differ and no argument says which to keep.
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
                before, names = _snapshot(db), LabelNames(db)
                splitter = Splitter(db, rows, split, test_share, seed)
                reimport = (ConllReimport if is_conll else Reimport)(db, rows, as_labels=finished)
                prepared = names.respelt(reimport.filtered(splitter))
                staging.stage(db, with_progress(prepared, "Importing", len(rows), progress))
                added, remarks = _assign_ids(db, [s for s in SPLITS if names.rows[s]], keep_repeats)
            if _snapshot(db) != before:
                continue
            splitter.save(db)
            task, name_changes = names.learn(), len(vocabulary.renames_by_change(db))
            for side, count in added.items():
                staging.add_examples(db, side)
                as_labels, learnt = (finished, names.learnt) if side == "pool" else (False, {})
                labelled, number = names.labelled[side], imports.next_number(db)
                entry = Import(
                    source, side, count, labelled, as_labels, project.author, number, learnt, name_changes
                )
                changed = 0
                if as_labels:
                    changed = add_labels(db, task, entry, replace_labels, use == "answers", remarks)
                elif labelled:
                    changed = add_gold(db, task, entry, replace_gold, remarks)
                if count or changed:
                    imports.add(db, entry)
                if count and side == "pool":
                    in_test = staging.places_in_test(db)
                    kept = replace(layout or FileLayout(), test_import=number + 1, test_rows=in_test)
                    imports.set_layout(db, entry, kept)
            remarks += check_test_names(db, task)
            break
    if use is None and names.labelled["pool"]:
        remarks.append(_KEPT_HIDDEN)
    return _result(project, names, added, [*remarks, *names.remarks, *splitter.remarks, *reimport.remarks])


def _snapshot(db: Database) -> object:
    """Returns all that the staging of rows depends on."""
    return read_settings(db).spec, imports.listed(db)


def _assign_ids(db: Database, sides: list[Split], keep_repeats: bool) -> tuple[dict[Split, int], list[str]]:
    """Gives each row its id. Returns how many are new in each split, and remarks on ids that were not kept."""
    added: dict[Split, int] = {}
    remarks = Remarks()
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
        remarks.tally("Texts that were here already under another id, which they keep", by_text)
        remarks.tally('New texts whose id was taken, and is kept as "original_id"', len(taken))
    return added, remarks.sentences()


def _shared_id(side: Split, shared: str, fix: str) -> UserError:
    return UserError(
        f'Nothing was imported, because two texts of {SPLIT_WORDS[side]} would have the id "{shared}". {fix}'
    )


def _result(project: Project, names: LabelNames, added: dict[Split, int], remarks: list[str]) -> ImportResult:
    with project.read() as db:
        sizes, overlap = {side: examples.size(db, side) for side in added}, examples.in_both_splits(db)
    repeats = {side: size.examples - size.distinct for side, size in sizes.items()}
    remarks += [
        f"{side.capitalize()} texts that repeat an earlier one: {n:,}." for side, n in repeats.items() if n
    ]
    if overlap:
        remarks.append(f"Test texts that are also in the pool, which can make a score too high: {overlap:,}.")
    new, labelled = sum(added.values()), names.labelled.total()
    return ImportResult(
        new, added, names.rows.total() - new, labelled, sum(repeats.values()), overlap, 0, remarks
    )
