"""Applying renames of label names to labels, gold and earlier runs."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.records import Answer, Example, Item, Label, Prediction, Split, TaskSpec, Term
from verbicl_core.store import batches, examples, labels, runs, vocabulary
from verbicl_core.tasks import Renames, Task, Vocabulary, task_for
from verbicl_core.tasks.base import known_name
from verbicl_core.workflow.data.spreadsheets import name_with_value


def renamed(task: Task, text: str, label: Label, renames: Renames) -> Label:
    """Returns the label in the new names. It is validated again, since a merge can make two spans one."""
    if label is None or not any(renames.values()):
        return label
    return task.validate(text, task.rename(label, renames))


def carried_over(task: Task, text: str, label: Label, renames: Renames) -> Answer:
    """Returns an earlier label in today's names and schema, with whatever no longer fits as `unaligned`."""
    if label is None or not task.has_schema:
        return Answer(renamed(task, text, label, renames))
    return task.refit(text, task.rename(label, renames))


def kept_whole(task: Task, example: Example, label: Label, renames: Renames) -> Label:
    """Carries a person's label or some gold over. Raises UserError if any of it would be lost."""
    carried = carried_over(task, example.text, label, renames)
    for item in carried.unaligned:
        raise UserError(
            f'Nothing was changed, because "{item.type}" could not hold "{item.text[:80]}", which the {example.split} '
            f'text with the id "{example.id}" has. Change that label first, or add a new field beside this one.'
        )
    return carried.label


def renamed_item(task: Task, item: Item, renames: Renames) -> Item:
    return replace(item, type=renames.get(task.vocabulary_of(item), {}).get(item.type, item.type))


def renamed_limits(term: Term, new_names: Mapping[str, str | None]) -> Term:
    """Returns the term with the entity types that it links renamed. One whose new name is None is left out."""
    heads, tails = (
        tuple(dict.fromkeys(filter(None, (new_names.get(name, name) for name in names))))
        for names in (term.heads, term.tails)
    )
    return replace(term, heads=heads, tails=tails)


def renamed_prediction(task: Task, text: str, prediction: Prediction, renames: Renames) -> Prediction:
    if not (answer := prediction.answer):
        return prediction
    unaligned = tuple(dict.fromkeys(renamed_item(task, item, renames) for item in answer.unaligned))
    carried = carried_over(task, text, answer.label, renames)
    return replace(prediction, answer=Answer(carried.label, unaligned + carried.unaligned))


def rename_gold(db: Database, task: Task, split: Split, renames: Renames, *, refit: bool = False) -> int:
    """Rewrites a split's gold in the new names, and if `refit` in the new schema. Returns how many changed."""
    if not (refit or any(renames.values())):
        return 0
    gold = examples.gold(db, split)
    new = {
        e.id: kept_whole(task, e, gold[e.id], renames)
        if refit
        else renamed(task, e.text, gold[e.id], renames)
        for e in examples.with_ids(db, split, gold).values()
    }
    changed = {example_id: label for example_id, label in new.items() if label != gold[example_id]}
    examples.set_gold(db, split, changed)
    return len(changed)


def names_in(task: Task, given: Iterable[Label]) -> dict[Vocabulary, set[str]]:
    """Returns the names that these labels use, by vocabulary."""
    used: dict[Vocabulary, set[str]] = {each: set() for each in task.vocabularies}
    for label in given:
        for each, names in task.names(label).items():
            used[each].update(names)
    return used


def labels_in_use(db: Database) -> Iterator[Label]:
    """Yields the pool's distinct gold, and every batch's current labels."""
    yield from examples.distinct_gold(db, "pool")
    for batch in batches.listed(db):
        yield from (row.label for rows in labels.active_rows(db, batch).values() for row in rows)


def project_spellings(db: Database, task: Task, given: Iterable[Label]) -> Renames:
    """Maps names in another letter case or number format, and former names, to the project's own."""
    return task_spellings(task, given, vocabulary.renames_since(db))


def task_spellings(task: Task, given: Iterable[Label], earlier: Renames | None = None) -> Renames:
    """Does as `project_spellings` for a task alone. `earlier` maps its former names to today's."""
    spellings: dict[Vocabulary, dict[str, str]] = {}
    for each, used in names_in(task, given).items():
        allowed, former = task.allowed(each), (earlier or {}).get(each, {})
        for name in sorted(used - {*allowed}):
            since = former.get(known_name(name, list(former)) or "", "")
            spelling = (
                known_name(name, allowed) or known_name(since, allowed) or name_with_value(name, allowed)
            )
            if spelling:
                spellings.setdefault(each, {})[name] = spelling
    return spellings


def respell_test_gold(db: Database, task: Task) -> None:
    """Gives the test gold the project's spelling, since a test set may arrive before the names do."""
    rename_gold(db, task, "test", project_spellings(db, task, examples.gold(db, "test").values()))


def later_schema(db: Database, spec: TaskSpec) -> TaskSpec | None:
    """Returns a run's spec with today's schema if that has changed since, because the gold has changed with it."""
    if not task_for(spec).has_schema:
        return None
    today = labels.task_of(db).spec.labels
    was, now = ([(term.name, term.type) for term in terms] for terms in (spec.labels, today))
    return None if was == now else replace(spec, labels=today)


def in_current_names(
    db: Database, run_id: int, spec: TaskSpec, among: Collection[str] | None = None
) -> tuple[TaskSpec, list[tuple[Example, Prediction]]]:
    """Returns a run's task and predictions with all later renames applied. What is stored is left as it is."""
    renames = vocabulary.renames_since(db, run_id)
    predicted = runs.predictions(db, run_id) if among is None else runs.predictions_among(db, run_id, among)
    later = later_schema(db, spec)
    if not (later or any(renames.values())):
        return spec, predicted
    task = task_for(spec)
    for each, new in renames.items():
        terms = {new.get(term.name, term.name): term for term in task.terms(each)}
        in_new_names = (
            renamed_limits(replace(t, name=name), renames.get("labels", {})) for name, t in terms.items()
        )
        task = task_for(task.with_terms(each, tuple(in_new_names)))
    task = task_for(later) if later else task
    return task.spec, [
        (example, renamed_prediction(task, example.text, each, renames)) for example, each in predicted
    ]
