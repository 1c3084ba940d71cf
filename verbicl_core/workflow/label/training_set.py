"""What the quick student on the Label page learns from, for both its suggestions and its learning curve."""

from dataclasses import dataclass, replace

from sqlite_utils import Database

from verbicl_core.predictors.student.base import StudentSettings
from verbicl_core.records import Demonstration, digest, to_json
from verbicl_core.store import examples, labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.project import read_settings


@dataclass(frozen=True)
class TrainingSet:
    """The current labels in the order in which their examples were first labelled, one for each distinct text."""

    task: Task
    settings: StudentSettings
    labels: list[Demonstration]

    @property
    def has_student(self) -> bool:
        return self.task.reranker is not None

    def key(self, count: int | None = None) -> str:
        """Hashes the task, the settings and the first `count` labels. A student never reads the guidelines."""
        given = [[each.example.id, each.label] for each in self.labels[:count]]
        return digest([to_json(replace(self.task.spec, guidelines="")), to_json(self.settings), given])


def read_training_set(db: Database) -> TrainingSet:
    settings, current = read_settings(db), labels.current(db, DEMONSTRATIONS)
    labelled = examples.with_ids(db, "pool", current)
    by_text: dict[str, Demonstration] = {}
    for each in labels.labelled_ids(db, DEMONSTRATIONS):
        if example := labelled.get(each):
            by_text.setdefault(example.fingerprint, Demonstration(example, current[each].label))
    quick = replace(settings.student, effort="quick")
    return TrainingSet(task_for(settings.spec), quick, list(by_text.values()))
