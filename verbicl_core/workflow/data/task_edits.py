"""An edit to the label names, definitions and guidelines: what it would do, and its draft."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from verbicl_core.errors import UserError
from verbicl_core.records import TaskSpec, Term, from_json
from verbicl_core.store import settings
from verbicl_core.tasks import Renames, Task, Vocabulary, quoted, task_for
from verbicl_core.workflow.project import Project, checked_terms, read_settings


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
        draft = from_json(Edit, settings.get(db, f"task_draft:{project.author}", {}))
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
        draft, key = Edit(changed, draft.added, guidelines), f"task_draft_began:{project.author}"
        settings.put(db, f"task_draft:{project.author}", draft)
        began = _wording_under(draft, shown or task.spec)
        settings.put(
            db, key, began | {part: text for part, text in settings.get(db, key, {}).items() if part in began}
        )


def overwritten(project: Project) -> dict[str, str]:
    """The wording that someone has saved since this person began to change the same part, by the part's name."""
    draft = draft_of(project)
    with project.read("manage") as db:
        began, now = settings.get(db, f"task_draft_began:{project.author}", {}), read_settings(db).spec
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
