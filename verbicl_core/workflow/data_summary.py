"""What a project's data looks like. Test gold is counted, and never read."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from verbicl_core.records import Split, TaskSpec
from verbicl_core.store import examples, imports, labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.examples import SplitSize
from verbicl_core.store.imports import Import
from verbicl_core.tasks import task_for
from verbicl_core.workflow.project import Project, read_settings


@dataclass(frozen=True)
class SplitSummary:
    """Lengths are in characters."""

    size: SplitSize
    shortest: int
    median: int
    longest: int


@dataclass(frozen=True)
class DataSummary:
    """`names` counts what the pool's gold and labels use, commonest first. `empty` ones have nothing marked."""

    splits: dict[Split, SplitSummary]
    in_both_splits: int
    names: list[tuple[str, int]]
    labelled: int
    empty: int
    provenance: str
    imports: tuple[Import, ...]


def data_summary(project: Project) -> DataSummary:
    with project.read() as db:
        now = read_settings(db)
        version = (now.uid, tuple(imports.listed(db)), len(labels.history(db, DEMONSTRATIONS)))
    return _summary(project.path, now.spec, version)


@lru_cache(8)
def _summary(path: Path, spec: TaskSpec, version: object) -> DataSummary:
    """Remembered for each `version` of the project, since a page asks at every click."""
    task, splits = task_for(spec), {}
    with Project(path).read() as db:
        split: Split
        for split in ("pool", "test"):
            if lengths := examples.lengths(db, split):
                splits[split] = SplitSummary(
                    examples.size(db, split), lengths[0], lengths[len(lengths) // 2], lengths[-1]
                )
        known = examples.gold(db, "pool") | {
            i: row.label for i, row in labels.current(db, DEMONSTRATIONS).items()
        }
        names = Counter(name for label in known.values() for name in task.symbols(label))
        return DataSummary(
            splits,
            examples.in_both_splits(db),
            sorted(names.items(), key=lambda entry: (-entry[1], entry[0])),
            len(known),
            sum(not label for label in known.values()),
            read_settings(db).provenance,
            tuple(imports.listed(db)),
        )
