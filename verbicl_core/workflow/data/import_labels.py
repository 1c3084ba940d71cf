"""An import's labels: the names that they use, and their storage as hidden gold or as finished labels."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from textwrap import shorten

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.formats.spool import batched
from verbicl_core.records import Label, Row, Split
from verbicl_core.store import batches, examples, imports, labels, staging
from verbicl_core.store.batches import DEMONSTRATIONS, IMPORTED, REFERENCE
from verbicl_core.store.imports import Import
from verbicl_core.store.labels import LabelRow, Source
from verbicl_core.store.staging import StagedLabel
from verbicl_core.tasks import Task, Vocabulary, quoted, task_for
from verbicl_core.workflow.data.reimport import LABELLED_BY, label_check
from verbicl_core.workflow.data.renames import names_in, project_spellings, renamed, respell_test_gold
from verbicl_core.workflow.project import read_settings, write_settings
from verbicl_core.workflow.wording import counted

_DIFFERENCES_NAMED, _CHARACTERS_SHOWN = 5, 80


class LabelNames:
    """Gives rows the project's spelling of each name, learns new names, and counts the rows by split."""

    def __init__(self, db: Database) -> None:
        self.rows, self.labelled = Counter[Split](), Counter[Split]()
        self._db, self._task = db, labels.task_of(db)
        self._spellings: dict[Vocabulary, dict[str, str]] = {}
        self._seen: set[Hashable] = set()
        self.learnt: dict[Vocabulary, list[str]] = {}
        self._in_pool: list[Label] = []  # It keeps only enough labels to show every name.

    @property
    def remarks(self) -> list[str]:
        pairs = (pair for names in self._spellings.values() for pair in sorted(names.items()))
        return [f'"{old}" was read as "{new}".' for old, new in pairs]

    def respelt(self, rows: Iterable[tuple[Split, Row]]) -> Iterator[tuple[Split, Row]]:
        for side, row in rows:
            self.rows[side] += 1
            if row.label is None:
                yield side, row
            else:
                self.labelled[side] += 1
                yield side, Row(row.text, row.id, self._label(side, row), row.context, row.extra)

    def _label(self, side: Split, row: Row) -> Label:
        label = self._task.validate(row.text, row.label)
        used: set[Hashable] = {(side, self._task.variety(label))}
        used.update((side, each, name) for each, names in self._task.names(label).items() for name in names)
        if has_new_names := not used <= self._seen:
            self._seen |= used
            for each, spellings in project_spellings(self._db, self._task, [label]).items():
                self._spellings.setdefault(each, {}).update(spellings)
        label = renamed(self._task, row.text, label, self._spellings)
        if has_new_names and side == "pool":
            self._in_pool.append(label)
        return label

    def learn(self) -> Task:
        """Adds the pool's new names to the project, unless a person has fixed its names."""
        current, task = read_settings(self._db), self._task
        for vocabulary, used in names_in(task, self._in_pool).items():
            self.learnt[vocabulary] = new = sorted(used - {*task.allowed(vocabulary)})
            if new and vocabulary in current.named:
                raise UserError(
                    f"Nothing was imported, because the file uses {quoted(new[:10])} and the project's "
                    f"{vocabulary} are {quoted(task.allowed(vocabulary))}. Rename them in the file, or add "
                    "them to the project."
                )
            task = task_for(
                task.with_terms(vocabulary, (*task.terms(vocabulary), *task.new_terms(new, self._in_pool)))
            )
        write_settings(self._db, replace(current, spec=task.spec))
        return task


def check_test_names(db: Database, task: Task) -> list[str]:
    """Gives the test gold the project's spelling. Returns a warning if it uses names that the project lacks."""
    if project_spellings(db, task, examples.distinct_gold(db, "test")):
        respell_test_gold(db, task)
    if not task.spec.labels:
        return []
    used = set().union(*names_in(task, examples.distinct_gold(db, "test")).values())
    unknown = sorted(used.difference(*map(task.allowed, task.vocabularies)))
    if len(unknown) == len(used) > 1:
        raise UserError(
            f"Nothing was imported, because the test gold uses {quoted(unknown[:10])} and the project's labels "
            f"are {quoted(task.allowed()[:10])}. Rename them so that they match."
        )
    warning = f"Only the test gold uses {quoted(unknown[:10])}. The model will never predict a name that is not listed."
    return [warning] if unknown else []


class GoldConflict(UserError):
    """The file's gold differs from the project's. Scores rest on gold, so it is replaced only on request."""

    def __init__(self, count: int) -> None:
        super().__init__(
            f"Nothing was imported, because the file would replace the gold of {counted(count, 'text')}. "
            "If you mean to, add --replace-gold."
        )
        self.count = count


class LabelConflict(UserError):
    """The file's labels differ from the project's, which may be newer. `differences` describes the first few."""

    def __init__(self, count: int, differences: list[str]) -> None:
        cause = (
            f"Nothing was imported, because the file differs from the labels of {counted(count, 'text')}, "
            "which may be newer. Add --keep-labels to import only the rest, or --replace-labels to take the file's."
        )
        super().__init__("\n".join([cause, *differences]))
        self.count, self.differences = count, differences


def add_gold(db: Database, task: Task, entry: Import, replace_gold: bool, remarks: list[str]) -> int:
    """Stores the staged labels as gold, and adds to `remarks`. Returns how many known texts' gold changed."""
    side = entry.split
    staging.spell_as_gold(db, side, task.same)
    first, other = staging.gold_changes(db, side)
    if other and not replace_gold:
        raise GoldConflict(other)
    references = labels.current(db, REFERENCE) if side == "test" else {}
    given = staging.labels(db, side) if references else ()
    overridden = sum(
        each.id in references and not task.same(each.text, references[each.id].label, each.label)
        for each in given
    )
    if first or other:
        staging.keep_earlier_gold(db, side, entry.number)
    if other and side == "test":
        staging.drop_models_credit(db)
    staging.set_gold(db, side)
    if overridden:
        remarks.append(
            f"Test texts with another label made here, which still counts: {overridden:,}. Change it on the Label page."
        )
    if first:
        remarks.append(f"Texts that were here already and now have gold: {first:,}.")
    if other:
        remarks.append(f"The gold of {counted(other, 'text')} was replaced by this file's.")
    return first + other


def add_labels(
    db: Database, task: Task, entry: Import, replace_labels: bool | None, alone: bool, remarks: list[str]
) -> int:
    """Stores the staged labels that the project lacks, and adds to `remarks`. Returns how many it stored.

    With `alone`, the labels are one person's answers, and are compared only with that person's earlier ones.
    """
    standing = labels.active_rows(db, DEMONSTRATIONS)
    if alone:
        standing = {
            each: [row for row in rows if row.author == entry.author and row.source != "adjudicated"]
            for each, rows in standing.items()
        }
    audited = {} if alone else _audit_labels(db)
    taken, differing, differences = 0, 0, list[str]()
    for chunk in batched(staging.labels(db, "pool")):
        rows = []
        for given in chunk:
            picks = _effective(standing.get(given.id, []))
            earlier = picks or _effective(audited.get(given.id, []))
            if any(task.same(given.text, row.label, given.label) for row in earlier):
                if picks:
                    continue
            elif earlier and not _corrects(db, task, given, earlier, picks, entry.author):
                differing += 1
                if differing <= _DIFFERENCES_NAMED:
                    differences.append(_describe_difference(task, given, earlier))
                if not replace_labels:
                    continue
            rows.append(_label_row(given, picks, entry))
        labels.add(db, DEMONSTRATIONS, rows)
        batches.append(db, DEMONSTRATIONS, (row.example_id for row in rows), IMPORTED)
        taken += len(rows)
    if differing and replace_labels is None:
        raise LabelConflict(differing, differences)
    remarks.append(f"Imported {counted(taken, 'finished label')}.")
    if differing:
        outcome = (
            "Yours are replaced; other people's become disputed" if replace_labels else "They were left out"
        )
        remarks.append(f"Labels that differ from the project's: {differing:,}. {outcome}.")
    return taken


def _audit_labels(db: Database) -> dict[str, list[LabelRow]]:
    """Returns the labels of audits and reviews. An export gives the oldest batch's, and so does this."""
    checks = [batch for batch in batches.listed(db) if batch.run]
    return {each: rows for batch in reversed(checks) for each, rows in labels.active_rows(db, batch).items()}


def _effective(rows: list[LabelRow]) -> list[LabelRow]:
    """Returns the last adjudicated label alone where there is one, and otherwise everyone's label."""
    return [row for row in rows if row.source == "adjudicated"][-1:] or rows


def _corrects(
    db: Database, task: Task, given: StagedLabel, earlier: list[LabelRow], picks: list[LabelRow], author: str
) -> bool:
    """Returns whether the row corrects an export of the very label that the text has now, and so starts no dispute."""
    if not given.check:
        return False
    current = earlier[-1]
    sources = LABELLED_BY if current.source in ("imported", "revealed") else ("person",)
    if given.check not in {label_check(task, current.label, source) for source in sources}:
        return False
    if current.source != "adjudicated" and any(row.author != author for row in picks):
        return False
    # A correction that was imported once, and then changed back, is an old file's.
    history = {row.key: row for row in labels.history(db, DEMONSTRATIONS, given.id)}
    return not any(
        row.source != "typed" and (history[row.replaces].label, row.label) == (current.label, given.label)
        for row in history.values()
        if row.replaces
    )


def _label_row(given: StagedLabel, picks: list[LabelRow], entry: Import) -> LabelRow:
    """Returns a row that replaces the adjudicated label, since no other would count, or else the importer's."""
    adjudicated = [row for row in picks if row.source == "adjudicated"]
    replaced = adjudicated or [row for row in picks if row.author == entry.author]
    source: Source = "adjudicated" if adjudicated else "imported"
    replaces = replaced[-1].key if replaced else None
    return LabelRow(given.id, given.label, source, entry.author, replaces, key=imports.label_key(entry))


def _describe_difference(task: Task, given: StagedLabel, earlier: list[LabelRow]) -> str:
    ours = earlier[-1]
    here, there = (
        shorten("; ".join(task.outline(label)), _CHARACTERS_SHOWN, placeholder="…") or task.empty_words
        for label in (ours.label, given.label)
    )
    return f'Id {given.id}: "{here}" by {ours.author}, and "{there}" in the file.'
