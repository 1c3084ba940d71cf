"""Sizes, label counts and sources of a project's data. Test gold is counted, and never read."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from verbicl_core.records import Label, Split, TaskSpec
from verbicl_core.store import examples, imports, labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.examples import SplitSize
from verbicl_core.store.imports import Import as Import
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.cache import cached_until_data_changes
from verbicl_core.workflow.data.renames import labels_in_use
from verbicl_core.workflow.overview import sizes
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.wording import SPLIT_WORDS, counted

_MOST_VALUES = 50


@dataclass(frozen=True)
class SplitSummary:
    """A split's size, and the lengths of its texts in characters."""

    size: SplitSize
    shortest: int
    median: int
    longest: int


@dataclass(frozen=True)
class DataSummary:
    """`names` counts the names in the pool's gold and labels, commonest first. `empty` labels mark nothing."""

    splits: dict[Split, SplitSummary]
    in_both_splits: int
    names: list[tuple[str, int]]
    labelled: int
    empty: int
    provenance: str
    imports: tuple[Import, ...]


def data_summary(project: Project) -> DataSummary:
    with project.read("manage") as db:
        settings, listed = read_settings(db), tuple(imports.listed(db))
        given = labels.current(db, DEMONSTRATIONS)
        replaced = examples.gold(db, "pool", given)
    task, (splits, in_both) = task_for(settings.spec), _splits(project)
    labelled = _count_names(task, (row.label for row in given.values()))
    counts = _count_gold_names(project, settings.spec.kind) + labelled - _count_names(task, replaced.values())
    names = [(name, count) for name, count in counts.items() if isinstance(name, str)]
    names.sort(key=lambda entry: (-entry[1], entry[0]))
    marked, empty = counts[True], counts[False]
    return DataSummary(splits, in_both, names, marked + empty, empty, settings.provenance, listed)


def list_imports(project: Project) -> list[Import]:
    with project.read("manage") as db:
        return imports.listed(db)


def values_in_use(project: Project, name: str) -> list[str]:
    """Returns the commonest values that the labels and the pool's gold have under a name, such as a field's."""
    with project.read("manage") as db:
        task = labels.task_of(db)
        used = Counter(
            item.text for label in labels_in_use(db) for item in task.items(label) if item.type == name
        )
    return [value for value, _ in used.most_common(_MOST_VALUES)]


def import_line(entry: Import) -> str:
    """Returns a line that says what an import brought, from whom and when."""
    kind, place = "finished labels" if entry.finished else "gold", SPLIT_WORDS[entry.split]
    if entry.added:
        what = f"{counted(entry.added, 'text')} to {place}{f', with {kind}' if entry.labelled else ''}"
    else:
        what = f"{kind} for texts in {place}" if entry.labelled else "no new text"
    return f"{entry.source or 'Rows from Python'}: {what}. Imported by {entry.author} on {entry.at[:10]}."


@cached_until_data_changes
def _splits(project: Project) -> tuple[dict[Split, SplitSummary], int]:
    summaries = {}
    with project.read() as db:
        for split, size in sizes(project).items():
            if lengths := examples.lengths(db, split):
                summaries[split] = SplitSummary(size, lengths[0], lengths[len(lengths) // 2], lengths[-1])
        return summaries, examples.in_both_splits(db)


@cached_until_data_changes
def _count_gold_names(project: Project, kind: str) -> Counter[str | bool]:
    with project.read() as db:
        return _count_names(task_for(TaskSpec(kind)), examples.gold_labels(db, "pool"))


def _count_names(task: Task, found: Iterable[Label]) -> Counter[str | bool]:
    """Counts each name's uses, and under True and False the labels that do and do not mark something."""
    counts = Counter[str | bool]()
    for label in found:
        counts[not task.is_empty(label)] += 1
        counts.update(task.symbols(label))
    return counts
