"""Edits to a task's label names, definitions and guidelines: planning, drafting and applying them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from sqlite_utils import Database

from verbicl_core.errors import LabelError, UserError
from verbicl_core.formats.base import Remarks
from verbicl_core.records import Json, TaskSpec, Term, from_json
from verbicl_core.store import batches, examples, flags, imports, labels, notes, runs
from verbicl_core.store import vocabulary as history
from verbicl_core.store.examples import SPLITS
from verbicl_core.store.notes import NoteEvent
from verbicl_core.tasks import Renames, Task, Vocabulary, quoted, task_for
from verbicl_core.tasks.base import known_name, limits_of
from verbicl_core.workflow.data.renames import (
    carried_over,
    kept_whole,
    labels_in_use,
    names_in,
    rename_gold,
    renamed_limits,
    respell_test_gold,
)
from verbicl_core.workflow.project import Project, checked_terms, read_settings, write_settings
from verbicl_core.workflow.wording import counted


@dataclass(frozen=True)
class Edit:
    """`changed` maps a present name to its new term, or to None to remove it. Terms with one name are merged.

    A relation type's limits give the entity types by their present or added names.
    """

    changed: Mapping[Vocabulary, Mapping[str, Term | None]] = field(default_factory=dict)
    added: Mapping[Vocabulary, tuple[Term, ...]] = field(default_factory=dict)
    guidelines: str | None = None


@dataclass(frozen=True)
class EditPlan:
    """What an edit would do. `merged` holds the present names that go into another, and `steps` says it in words.

    `limited` holds the relation types whose limits change.
    """

    spec: TaskSpec
    new_names: history.NewNames
    merged: set[str]
    added: list[str]
    steps: list[str]
    limited: list[str]

    @property
    def renames(self) -> Renames:
        return history.renames_in(self.new_names)


def lacks_names(task: Task) -> bool:
    """Returns whether nothing can be labelled until someone names the labels."""
    return task.limits_names and not all(map(task.terms, task.vocabularies))


def plan(spec: TaskSpec, edit: Edit) -> EditPlan:
    """Works out what an edit would do, and changes nothing. Raises UserError if the edit is invalid."""
    task, new_names, merged, added, steps = task_for(spec), {}, set(), [], []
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
            if term.name not in terms or (old == term.name and (term.definition or term.type)):
                terms[term.name] = _with_joined_limits(term, kept.values())
        new = checked_terms(edit.added.get(each, ()))
        task = task_for(task.with_terms(each, checked_terms([*terms.values(), *new])))
        sources = Counter(term.name for term in kept.values())
        new_names[each] = {old: kept[old].name if old in kept else None for old in after}
        joined = {old for old, term in kept.items() if sources[term.name] > 1 and old != term.name}
        merged |= joined
        added += [term.name for term in new]
        steps += [_step(old, to, old in joined) for old, to in new_names[each].items() if old != to]
    guidelines = spec.guidelines if edit.guidelines is None else edit.guidelines.strip()
    steps += [f"Add {quoted(added)}."] if added else []
    relations, limited = _plan_limits(spec, task, new_names)
    steps += [
        f'Let "{t.name}" link {limits_of(t) or "any entities"}.' for t in relations if t.name in limited
    ]
    earlier = {new_names["labels"][term.name] or "": term for term in spec.labels}
    # Of fields that are merged, the one that keeps its name is the one to compare with.
    steps += task.type_changes(
        earlier | {t.name: t for t in spec.labels if new_names["labels"][t.name] == t.name}
    )
    after_all = replace(task.spec, guidelines=guidelines, relations=relations)
    return EditPlan(after_all, new_names, merged, added, steps, limited)


def _with_joined_limits(term: Term, terms: Iterable[Term]) -> Term:
    """Returns the term, set to link whatever any of the terms with its name can."""
    alike = [each for each in terms if each.name == term.name]
    heads, tails = (
        tuple(chain(*sides)) if all(sides) else ()
        for sides in ([each.heads for each in alike], [each.tails for each in alike])
    )
    return replace(term, heads=heads, tails=tails)


def _plan_limits(
    before: TaskSpec, task: Task, new_names: history.NewNames
) -> tuple[tuple[Term, ...], list[str]]:
    """Returns the relation types with their limits in the new names, and the names of those whose limits change."""
    entity_names, relation_names = new_names.get("labels", {}), new_names.get("relations", {})
    earlier = {relation_names.get(t.name): renamed_limits(t, entity_names) for t in before.relations}
    relations, limited = tuple(renamed_limits(term, entity_names) for term in task.spec.relations), []
    for term in relations:
        if unknown := sorted({*term.heads, *term.tails} - {*task.allowed()}):
            raise UserError(f'"{term.name}" cannot link {quoted(unknown)}, which is not an entity type.')
        was = earlier.get(term.name, Term(term.name))
        if ({*term.heads}, {*term.tails}) != ({*was.heads}, {*was.tails}):
            limited.append(term.name)
    return relations, limited


def schema_edit(task: Task, source: Json, renames: Mapping[str, str] | None = None) -> Edit:
    """Returns the edit that gives a task this JSON Schema or pydantic model. Fields are matched by name."""
    terms, description = task.read_schema(source)
    by_name, renames = {term.name: term for term in terms}, renames or {}
    changed = {
        old: by_name.get(renames.get(old) or known_name(old, list(by_name)) or "") for old in task.allowed()
    }
    if unknown := sorted((renames.keys() - changed) | (set(renames.values()) - by_name.keys())):
        raise UserError(
            f"{quoted(unknown)} is not a field. Rename one of the project's to one of the schema's."
        )
    added = tuple(term for term in terms if term not in changed.values())
    return Edit({"labels": changed}, {"labels": added}, task.spec.guidelines or description)


def set_schema(project: Project, schema: Json, renames: Mapping[str, str] | None = None) -> "EditResult":
    """Replaces the fields by those of a JSON Schema or a pydantic model. No label loses a value.

    Raises UserError, and changes nothing, if the schema is unsupported or a labelled value does not fit it.
    """
    project.person.require("manage")
    return apply_edit(project, schema_edit(project.task, schema, renames))


def _step(old: str, new: str | None, merges: bool) -> str:
    if new is None:
        return f'Remove "{old}".'
    return f'Merge "{old}" into "{new}".' if merges else f'Rename "{old}" to "{new}".'


def load_draft(project: Project) -> Edit:
    """Returns the edit that this person has begun and not applied, less whatever no longer fits the project."""
    with project.read("manage") as db:
        draft = from_json(Edit, history.draft(db, project.author)[0])
        task = labels.task_of(db)
    changed = {
        each: {old: term for old, term in terms.items() if old in task.allowed(each)}
        for each, terms in draft.changed.items()
    }
    return replace(draft, changed=changed)


def store_draft(project: Project, draft: Edit, shown: TaskSpec | None = None) -> None:
    """Stores what differs from the task, so that an old draft never undoes what someone else has saved since.

    `shown` is the task as this person saw it, by default today's.
    """
    with project.write() as db:
        task = labels.task_of(db)
        saved = {(each, term.name): term for each in task.vocabularies for term in task.terms(each)}
        changed = {
            each: {old: term for old, term in terms.items() if term != saved.get((each, old))}
            for each, terms in draft.changed.items()
        }
        guidelines = None if draft.guidelines == task.spec.guidelines else draft.guidelines
        draft, (_, earlier) = Edit(changed, draft.added, guidelines), history.draft(db, project.author)
        base = {
            part: earlier.get(part, text)
            for part, text in _replaced_wording(draft, shown or task.spec).items()
        }
        history.set_draft(db, project.author, draft, base)


def conflicting_edits(project: Project) -> dict[str, str]:
    """Returns, by part, the wording that someone has saved since this person began to change that part."""
    draft = load_draft(project)
    with project.read("manage") as db:
        base, now = history.draft(db, project.author)[1], read_settings(db).spec
    return {
        part: text for part, text in _replaced_wording(draft, now).items() if base.get(part, text) != text
    }


def _replaced_wording(draft: Edit, spec: TaskSpec) -> dict[str, str]:
    """Returns the saved guidelines and definitions that the draft would replace."""
    wording = {
        f'the definition of the {each.removesuffix("s")} "{term.name}"': term.definition
        for each, changed in draft.changed.items()
        for term in task_for(spec).terms(each)
        if term.name in changed
    }
    return wording if draft.guidelines is None else wording | {"the guidelines": spec.guidelines}


def has_unsaved_changes(project: Project) -> bool:
    draft, spec = load_draft(project), project.task.spec
    try:
        planned = plan(spec, draft)
    except UserError:
        return True
    return planned.spec != spec or bool(planned.steps)


def is_wording_only(project: Project) -> bool:
    """Returns whether this person's draft changes no name, and replaces nothing that they have not seen."""
    draft = load_draft(project)
    try:
        return not (plan(project.task.spec, draft).steps or conflicting_edits(project))
    except UserError:
        return False


@dataclass(frozen=True)
class EditResult:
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
        remarks = Remarks()
        if self.labels or self.gold:
            remarks.say(
                f"Updated {counted(self.labels, 'label')} and the gold of {counted(self.gold, 'text')}."
            )
        remarks.tally("Texts flagged for another look, on the Label page", self.flagged)
        remarks.tally("Notes that must be reviewed again before they are used", self.stale_notes)
        remarks.tally("Earlier runs, which are now scored with the new names", self.stale_runs)
        if self.still_named:
            remarks.say(f"The guidelines or definitions still say {quoted(self.still_named)}.")
        if self.only_in_test_gold:
            remarks.say(f"The test gold uses {quoted(self.only_in_test_gold[:10])}, which is not listed.")
        return remarks.sentences()


def apply_edit(project: Project, edit: Edit) -> EditResult:
    """Changes the task, and rewrites the labels, gold and notes that use its old names, all or nothing."""
    with project.write() as db:
        before = read_settings(db)
        planned = plan(before.spec, edit)
        task = task_for(planned.spec)
        # Names that a person has chosen are no longer learnt from files.
        fixed = [each for each, new_names in planned.new_names.items() if [*new_names] != task.allowed(each)]
        named = tuple(
            each for each in task.vocabularies if each in (*before.named, *fixed) and task.terms(each)
        )
        write_settings(db, replace(before, spec=planned.spec, named=named))
        if not planned.steps:
            return EditResult([])
        _refuse_removal_in_use(db, task, planned)
        stale_before = {note.id for note in notes.listed(db) if note.state == "stale"}
        rewritten, flagged = _relabel(db, task, planned, project.author)
        gold = sum(rename_gold(db, task, split, planned.renames, refit=task.has_schema) for split in SPLITS)
        _refuse_broken_limits(db, task, planned)
        history.record(db, planned.new_names, {each: task.allowed(each) for each in task.vocabularies})
        respell_test_gold(db, task)
        pairs = (pair for new_names in planned.new_names.values() for pair in new_names.items())
        gone = {old: new for old, new in pairs if old != new}
        _reword_notes(db, gone, project.author)
        definitions = (term.definition for each in task.vocabularies for term in task.terms(each))
        wording = " ".join([task.spec.guidelines, *definitions])
        unlisted = {
            name for label in examples.distinct_gold(db, "test") for name in task.unknown_names(label)
        }
        return EditResult(
            planned.steps,
            rewritten,
            gold,
            flagged,
            sum(note.state == "stale" and note.id not in stale_before for note in notes.listed(db)),
            sum(run.stale for run in runs.listed(db)),
            [old for old in gone if _whole_words([old]).search(wording)],
            sorted(unlisted),
        )


def _refuse_removal_in_use(db: Database, task: Task, planned: EditPlan) -> None:
    removed = {each: {old for old in new if new[old] is None} for each, new in planned.new_names.items()}
    if task.has_schema:  # A removed field's values are set aside, unless another field takes its name.
        removed = {each: names & {*task.allowed(each)} for each, names in removed.items()}
    if not any(removed.values()):
        return
    used = names_in(task, chain(labels_in_use(db), examples.distinct_gold(db, "test")))
    if in_use := sorted(name for each, names in used.items() for name in names & removed[each]):
        raise UserError(
            f"Nothing was changed, because {quoted(in_use)} is in use. Merge it into another name."
        )


def _refuse_broken_limits(db: Database, task: Task, planned: EditPlan) -> None:
    if not planned.limited:
        return
    changed = tuple(term for term in task.spec.relations if term.name in planned.limited)
    checker = task_for(task.with_terms("relations", changed))
    try:
        for label in chain(labels_in_use(db), examples.distinct_gold(db, "test")):
            checker.check_limits(label)
    except LabelError as error:
        raise UserError(
            f"Nothing was changed, because a label or some gold is outside the new limits. {error}"
        ) from error


def _relabel(db: Database, task: Task, planned: EditPlan, author: str) -> tuple[int, int]:
    """Replaces the standing labels that change. Returns how many did, and how many examples were flagged."""
    rewritten, flagged, renames = 0, 0, planned.renames
    for batch in batches.listed(db):
        standing = labels.active_rows(db, batch)
        to_flag = []
        for example in examples.with_ids(db, batch.split, standing).values():
            rows = standing[example.id]
            new = [kept_whole(task, example, row.label, renames) for row in rows]
            if changes := sum(label != row.label for label, row in zip(new, rows, strict=True)):
                rewritten += changes
                # All of an example's rows are replaced, since their order decides between two adjudications.
                for label, row in zip(new, rows, strict=True):
                    suggestion = carried_over(task, example.text, row.suggestion, renames).label
                    labels.add(db, batch, [imports.renamed_row(row, label, suggestion)])
            used = {name for row in rows for name in task.symbols(row.label)}
            if (planned.added and task.limits_names) or used & planned.merged:
                to_flag.append(example.id)
        comment = f"The label names changed after this was labelled: {' '.join(planned.steps)}"
        flags.add_automatic(db, batch, to_flag, comment, author)
        flagged += len(to_flag)
    return rewritten, flagged


def _reword_notes(db: Database, gone: Mapping[str, str | None], author: str) -> None:
    """Gives notes the new names, in an edit that has seen no label and so makes them stale."""
    if not gone:
        return
    words = _whole_words([*gone])
    events = []
    for note in notes.listed(db):
        if words.search(note.text):
            text = words.sub(lambda old: gone.get(old[0]) or old[0], note.text)
            events.append(NoteEvent(note.id, "edit", text, "", author, bulk=True))
            if note.state == "rejected":  # It stays rejected, but may be accepted one day.
                events.append(NoteEvent(note.id, "reject", None, "", author, bulk=True))
    notes.add_events(db, events)


def _whole_words(names: list[str]) -> re.Pattern[str]:
    """Returns a pattern for any of the names as a whole word, in any letter case."""
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.compile(rf"(?<![a-z0-9_])(?:{either})(?![a-z0-9_])", re.IGNORECASE)
