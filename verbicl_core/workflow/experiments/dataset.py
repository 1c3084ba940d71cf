"""The data that an experiment runs on."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from verbicl_core.errors import UserError
from verbicl_core.records import Example, Label, digest, to_json
from verbicl_core.store import examples, labels
from verbicl_core.store.batches import REFERENCE
from verbicl_core.store.stored_examples import StoredExamples
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.overview import sizes
from verbicl_core.workflow.predict.targets import examples_of, targets_of
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.evaluation import gold_of_test_set


@dataclass(frozen=True)
class Dataset:
    """The pool and the test sample, without the examples that have no `gold` or `truth`.

    The pool is read only when it is asked for, since a forecast needs just a few of its `stored` examples.
    """

    project: Project
    task: Task
    stored: StoredExamples
    test: list[Example]
    truth: dict[str, Label]

    @cached_property
    def pool(self) -> list[Example]:
        return list(self.stored)

    @cached_property
    def gold(self) -> dict[str, Label]:
        return self.gold_of(None)

    def gold_of(self, ids: Collection[str] | None) -> dict[str, Label]:
        with self.project.read("manage") as db:
            return examples.gold(db, "pool", ids)

    @cached_property
    def fingerprint(self) -> str:
        with self.project.read() as db:
            pool = examples.all_gold(db, "pool")
        test = [(each.id, each.fingerprint, self.truth[each.id]) for each in self.test]
        # Stored cells are found by this digest, so it is a file format. A task of two classes adds its headline.
        headline = [self.task.metrics[0]] if "binary_f1" in self.task.metrics else []
        return digest([to_json(self.task.spec), self.task.scoring, pool, sorted(test), *headline])


def lack_of_gold(project: Project) -> str | None:
    """Says why this project cannot be experimented on, or returns None if it can."""
    size = sizes(project)
    with project.read("manage") as db:
        if not size["pool"].with_gold:
            return (
                "An experiment needs gold, or known answers, and the pool has none. Import a file with gold."
            )
        if not size["test"].with_gold and not labels.current(db, REFERENCE):
            return "An experiment is scored on a test set with labels, and there is none. Import one with its gold."
    return None


def load_dataset(project: Project, limit: int | None, scoring: str) -> Dataset:
    if reason := lack_of_gold(project):
        raise UserError(reason)
    with project.read() as db:
        truth = gold_of_test_set(db)
    test = [each for each in targets_of(project, "test", limit) if each.id in truth]
    if not test:
        raise UserError("No text in this test sample has a label. Raise the limit.")
    pool = examples_of(project, "pool", with_gold=True)
    return Dataset(project, task_for(project.settings.spec, scoring), pool, test, truth)
