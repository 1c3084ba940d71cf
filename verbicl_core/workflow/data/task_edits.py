"""An edit to the label names, definitions and guidelines: what it would do, and its draft."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.records import TaskSpec, Term, from_json
from verbicl_core.store import batches, examples, flags, imports, labels, notes, runs
from verbicl_core.store import vocabulary as history
from verbicl_core.store.labels import LabelRow
from verbicl_core.store.notes import NoteEvent
from verbicl_core.tasks import Renames, Task, Vocabulary, quoted, task_for
from verbicl_core.workflow.data.renames import names_in, rename_gold, renamed, respell_test_gold
from verbicl_core.workflow.project import Project, checked_terms, read_settings, write_settings
from verbicl_core.workflow.wording import counted


@dataclass(frozen=True)
class Edit:
    """`changed` is by present name, and None removes one. Terms that end up with one name are merged."""

    changed: Mapping[Vocabulary, Mapping[str, Term | None]] = field(default_factory=dict)
    added: Mapping[Vocabulary, tuple[Term, ...]] = field(default_factory=dict)
    guidelines: str | None = None


@dataclass(frozen=True)
class Plan:
    """What an edit would do. `fates` gives each present name its new one, or None. `merged` holds present names."""

    spec: TaskSpec
    fates: dict[Vocabulary, dict[str, str | None]]
    merged: set[str]
    added: list[str]
    steps: list[str]

    @property
    def renames(self) -> Renames:
        return {
            each: {old: new for old, new in fates.items() if new and new != old}
            for each, fates in self.fates.items()
        }


def lacks_names(task: Task) -> bool:
    """Whether nothing can be labelled until someone names the labels."""
    return task.limits_names and not all(map(task.terms, task.vocabularies))


def plan(spec: TaskSpec, edit: Edit) -> Plan:
    task, fates, merged, added, steps = task_for(spec), {}, set(), [], []
    if other := {*edit.changed, *edit.added} - {*task.vocabularies}:
        raise UserError(f"This task has no {other.pop()}.")
    for each in task.vocabularies:
        changed = edit.changed.get(each, {})
        if unknown := sorted({*changed} - {*task.allowed(each)}):
            raise UserError(f"{quoted(unknown)} is not among the {each}: {quoted(task.allowed(each))}.")
        if blank := [old for old, term in changed.items() if term and not term.name.strip()]:
            raise UserError(f"{quoted(blank)} needs a name. Give it one, or remove it.")
        after = {term.name: changed.get(term.name, term) for term in task.terms(each)}
        kept = {old: checked_terms([term])[0] for old, term in after.items() if term}
        terms: dict[str, Term] = {}
        for old, term in kept.items():
            # The term that others are merged into keeps its definition.
            if term.name not in terms or (old == term.name and term.definition):
                terms[term.name] = term
        new = checked_terms(edit.added.get(each, ()))
        task = task_for(task.with_terms(each, checked_terms([*terms.values(), *new])))
        sources = Counter(term.name for term in kept.values())
        fates[each] = {old: kept[old].name if old in kept else None for old in after}
        joined = {old for old, term in kept.items() if sources[term.name] > 1 and old != term.name}
        merged |= joined
        added += [term.name for term in new]
        steps += [_step(old, to, old in joined) for old, to in fates[each].items() if old != to]
    guidelines = spec.guidelines if edit.guidelines is None else edit.guidelines.strip()
    steps += [f"Add {quoted(added)}."] if added else []
    return Plan(replace(task.spec, guidelines=guidelines), fates, merged, added, steps)


def _step(old: str, new: str | None, merges: bool) -> str:
    if new is None:
        return f'Remove "{old}".'
    return f'Merge "{old}" into "{new}".' if merges else f'Rename "{old}" to "{new}".'


def draft_of(project: Project) -> Edit:
    """The edit that this person has begun and not applied, less whatever no longer fits the project."""
    with project.read("manage") as db:
        draft = from_json(Edit, history.draft(db, project.author)[0])
        task = task_for(read_settings(db).spec)
    changed = {
        each: {old: term for old, term in terms.items() if old in task.allowed(each)}
        for each, terms in draft.changed.items()
    }
    return replace(draft, changed=changed)


def keep_draft(project: Project, draft: Edit, shown: TaskSpec | None = None) -> None:
    """Only what differs is kept, so that an old draft never takes back what someone else has saved since.

    `shown` is the saved wording as this person had it before them, by default today's.
    """
    with project.write() as db:
        task = task_for(read_settings(db).spec)
        saved = {(each, term.name): term for each in task.vocabularies for term in task.terms(each)}
        changed = {
            each: {old: term for old, term in terms.items() if term != saved.get((each, old))}
            for each, terms in draft.changed.items()
        }
        guidelines = None if draft.guidelines == task.spec.guidelines else draft.guidelines
        draft, (_, earlier) = Edit(changed, draft.added, guidelines), history.draft(db, project.author)
        base = {
            part: earlier.get(part, text) for part, text in _wording_under(draft, shown or task.spec).items()
        }
        history.set_draft(db, project.author, draft, base)


def overwritten(project: Project) -> dict[str, str]:
    """The wording that someone has saved since this person began to change the same part, by the part's name."""
    draft = draft_of(project)
    with project.read("manage") as db:
        began, now = history.draft(db, project.author)[1], read_settings(db).spec
    return {part: text for part, text in _wording_under(draft, now).items() if began.get(part, text) != text}


def _wording_under(draft: Edit, spec: TaskSpec) -> dict[str, str]:
    """The saved guidelines and definitions that the draft would replace."""
    wording = {
        f'the definition of the {each.removesuffix("s")} "{term.name}"': term.definition
        for each, changed in draft.changed.items()
        for term in task_for(spec).terms(each)
        if term.name in changed
    }
    return wording if draft.guidelines is None else wording | {"the guidelines": spec.guidelines}


def has_unsaved_changes(project: Project) -> bool:
    draft, spec = draft_of(project), project.task.spec
    try:
        planned = plan(spec, draft)
    except UserError:
        return True
    return planned.spec != spec or bool(planned.steps)


def only_rewords(project: Project) -> bool:
    """Whether this person's draft leaves every name as it is, and replaces nothing that they have not seen."""
    draft = draft_of(project)
    try:
        return not (plan(project.task.spec, draft).steps or overwritten(project))
    except UserError:
        return False


@dataclass(frozen=True)
class Applied:
    """How many labels and gold labels were rewritten, and what needs another look."""

    steps: list[str]
    labels: int = 0
    gold: int = 0
    flagged: int = 0
    stale_notes: int = 0
    stale_runs: int = 0
    still_named: list[str] = field(default_factory=list)
    only_in_test_gold: list[str] = field(default_factory=list)

    @property
    def remarks(self) -> list[str]:
        labels_, golds = counted(self.labels, "label"), counted(self.gold, "example")
        said = {
            f"Updated {labels_} and the gold of {golds}.": self.labels + self.gold,
            f"Examples flagged for another look, on the Label page: {self.flagged:,}.": self.flagged,
            f"Stale notes, left out of prompts until they are reviewed: {self.stale_notes:,}.": self.stale_notes,
            f"Stale runs, which are scored in the new names: {self.stale_runs:,}.": self.stale_runs,
            f"The guidelines or definitions still say {quoted(self.still_named)}.": self.still_named,
            f"The test gold uses {quoted(self.only_in_test_gold[:10])}, which is not listed.": self.only_in_test_gold,
        }
        return [remark for remark, applies in said.items() if applies]


def apply_edit(project: Project, edit: Edit) -> Applied:
    """All or nothing."""
    with project.write() as db:
        before = read_settings(db)
        planned = plan(before.spec, edit)
        task = task_for(planned.spec)
        # Names that a person has chosen are no longer learnt from files.
        fixed = [each for each, fates in planned.fates.items() if [*fates] != task.allowed(each)]
        named = tuple(
            each for each in task.vocabularies if each in (*before.named, *fixed) and task.terms(each)
        )
        write_settings(db, replace(before, spec=planned.spec, named=named))
        if not planned.steps:
            return Applied([])
        _refuse_removal_in_use(db, task, planned)
        stale_before = {note.id for note in notes.listed(db) if note.state == "stale"}
        rewritten, flagged = _relabel(db, task, planned, project.author)
        gold = rename_gold(db, task, "pool", planned.renames) + rename_gold(db, task, "test", planned.renames)
        history.record(db, planned.fates, {each: task.allowed(each) for each in task.vocabularies})
        respell_test_gold(db, task)
        gone = {old: new for fates in planned.fates.values() for old, new in fates.items() if old != new}
        _reword_notes(db, gone, project.author)
        told = " ".join(
            [task.spec.guidelines, *(t.definition for t in (*task.spec.labels, *task.spec.roles))]
        )
        return Applied(
            planned.steps,
            rewritten,
            gold,
            flagged,
            sum(note.state == "stale" and note.id not in stale_before for note in notes.listed(db)),
            sum(run.stale for run in runs.listed(db)),
            [old for old in gone if _words([old]).search(told)],
            sorted(
                {name for gold in examples.gold(db, "test").values() for name in task.unknown_names(gold)}
            ),
        )


def _refuse_removal_in_use(db: Database, task: Task, planned: Plan) -> None:
    removed = {
        each: {old for old, new in fates.items() if new is None} for each, fates in planned.fates.items()
    }
    if not any(removed.values()):
        return
    given = [*examples.gold(db, "pool").values(), *examples.gold(db, "test").values()]
    for batch in batches.listed(db):
        given += [row.label for rows in labels.active_rows(db, batch).values() for row in rows]
    if in_use := sorted(
        name for each, used in names_in(task, given).items() for name in used & removed[each]
    ):
        raise UserError(
            f"Nothing was changed, because {quoted(in_use)} is in use. Merge it into another name."
        )


def _relabel(db: Database, task: Task, planned: Plan, author: str) -> tuple[int, int]:
    """Replaces the standing labels that change. Returns how many did, and how many examples were flagged."""
    rewritten, flagged, renames = 0, 0, planned.renames
    for batch in batches.listed(db):
        standing = labels.active_rows(db, batch)
        doubtful = []
        for example in examples.with_ids(db, batch.split, standing).values():
            rows = standing[example.id]
            new = [renamed(task, example.text, row.label, renames) for row in rows]
            if changes := sum(label != row.label for label, row in zip(new, rows, strict=True)):
                rewritten += changes
                # All of an example's rows, since their order decides between two adjudications.
                successors = [
                    LabelRow(example.id, label, row.source, row.author, row.key, None, suggestion, key)
                    for label, row in zip(new, rows, strict=True)
                    for suggestion in [renamed(task, example.text, row.suggestion, renames)]
                    for key in [imports.renamed_label_key(row.key)]
                ]
                labels.add(db, batch, successors)
            used = {name for row in rows for name in task.symbols(row.label)}
            if (planned.added and task.limits_names) or used & planned.merged:
                doubtful.append(example.id)
        comment = f"The label names changed after this was labelled: {' '.join(planned.steps)}"
        flags.add_automatic(db, batch, doubtful, comment, author)
        flagged += len(doubtful)
    return rewritten, flagged


def _reword_notes(db: Database, gone: Mapping[str, str | None], author: str) -> None:
    """A note that uses an old name gets the new one, in an edit that has seen no label and so is stale."""
    if not gone:
        return
    words = _words([*gone])
    events = []
    for note in notes.listed(db):
        if words.search(note.text):
            text = words.sub(lambda old: gone.get(old[0]) or old[0], note.text)
            events.append(NoteEvent(note.id, "edit", text, "", author, bulk=True))
            if note.state == "rejected":  # it stays so, but may be accepted one day
                events.append(NoteEvent(note.id, "reject", None, "", author, bulk=True))
    notes.add_events(db, events)


def _words(names: list[str]) -> re.Pattern[str]:
    """Any of the names as a whole word, in any letter case."""
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.compile(rf"(?<![a-z0-9_])(?:{either})(?![a-z0-9_])", re.IGNORECASE)
