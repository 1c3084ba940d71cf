"""Small models that learn from the labels, the pool and a language model's answers, and then label alone.

student = train(task, TrainingData(labels, pool), StudentSettings("quick"))
guesses = loads(task, dumps(student)).predict(examples)
"""

import json
from dataclasses import dataclass, replace

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from verbicl_core.errors import UserError
from verbicl_core.metrics.scores import Estimate, estimate
from verbicl_core.predictors.student.base import (
    Download,
    Guess,
    State,
    Student,
    StudentSettings,
    TrainingData,
)
from verbicl_core.predictors.student.baseline import BaselineStudent
from verbicl_core.predictors.student.classes import ClassStudent
from verbicl_core.predictors.student.fields import FieldStudent
from verbicl_core.predictors.student.forms import FormStudent
from verbicl_core.predictors.student.multilabel import MultilabelStudent
from verbicl_core.predictors.student.pretrained import ENGLISH_ONLY
from verbicl_core.predictors.student.relations import RelationStudent
from verbicl_core.predictors.student.spans import SpanStudent
from verbicl_core.records import Progress, silent
from verbicl_core.tasks import Task

__all__ = [
    "CrossValidation",
    "Download",
    "Guess",
    "Student",
    "StudentSettings",
    "TrainingData",
    "cross_validate",
    "downloads",
    "dumps",
    "loads",
    "needs_labels",
    "reads_only_english",
    "train",
]

# These go by the name that a task kind gives in `Task.reranker`.
STUDENTS: dict[str | None, type[Student]] = {
    "classes": ClassStudent,
    "fields": FieldStudent,
    "forms": FormStudent,
    "multilabel": MultilabelStudent,
    "relations": RelationStudent,
    "spans": SpanStudent,
}
_KINDS = STUDENTS | {"baseline": BaselineStudent}
# A saved student must answer in every later version, so a change of state needs a migration in `loads`.
_FORMAT = 1


@dataclass(frozen=True)
class CrossValidation:
    """Holds the task's headline score, and a held-out guess for each label, in the labels' order."""

    metric: str
    score: Estimate
    guesses: list[Guess]


def downloads(task: Task, data: TrainingData, settings: StudentSettings) -> list[Download]:
    """Lists the pretrained models that training may fetch, cached or not. It needs neither torch nor the network."""
    return _student_for(task, settings).downloads(_strict(task), data, settings)


def needs_labels(task: Task) -> bool:
    """Says whether the task's student needs a label or an answer, or can start from the task's names alone."""
    return STUDENTS.get(task.reranker, Student).needs_labels or not task.spec.labels


def train(task: Task, data: TrainingData, settings: StudentSettings, progress: Progress = silent) -> Student:
    """Trains the student that suits the task. Raises UserError if there is nothing to learn from."""
    if not data.labels and not data.answers and (needs_labels(task) or settings.effort == "baseline"):
        raise UserError("A student needs something to learn from. Label at least one text.")
    return _student_for(task, settings).train(_strict(task), data, settings, progress)


def cross_validate(
    task: Task, data: TrainingData, settings: StudentSettings, progress: Progress = silent
) -> CrossValidation:
    """Scores a student on people's labels, each answered by one that did not learn from it."""
    if len({each.example.fingerprint for each in data.labels}) < 2:
        raise UserError("Scoring the student needs labels for at least two different texts. Label some more.")
    guesses = _student_for(task, settings).held_out(_strict(task), data, settings, progress)
    outcomes = [
        task.compare(each.example, each.label, guess.answer)
        for each, guess in zip(data.labels, guesses, strict=True)
    ]
    return CrossValidation(task.metrics[0], estimate(task.metrics[0], outcomes, task.allowed()), guesses)


def dumps(student: Student) -> bytes:
    """Returns a student as one safetensors file, in which the tensor `json` holds all that is not an array."""
    state = student.state()
    [kind] = (name for name, each in _KINDS.items() if type(student) is each)
    header = json.dumps({"format": _FORMAT, "kind": kind, "config": state.config}, sort_keys=True)
    tensors = {name: np.ascontiguousarray(each) for name, each in state.tensors.items()}
    return bytes(save(tensors | {"json": np.frombuffer(header.encode(), np.uint8)}))


def loads(task: Task, blob: bytes) -> Student:
    """Reads what `dumps` wrote. Raises UserError if it is damaged, of another format or for another kind of task."""
    try:
        tensors = load(blob)
        header = json.loads(tensors.pop("json").tobytes())
        if header["format"] != _FORMAT:
            raise UserError("This student was saved by a newer version of Verb-ICL. Upgrade to use it.")
        if header["kind"] != task.reranker and not (header["kind"] == "baseline" and task.encoder_head):
            raise UserError(f"This student was not trained for a task of the kind {task.title}.")
        if not all(np.isfinite(each).all() for each in tensors.values()):
            raise ValueError("a weight is not a number")
        return _KINDS[header["kind"]].restore(_strict(task), State(header["config"], tensors))
    except (SafetensorError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError("This is not a student, or it is damaged. Export or train it again.") from error


def reads_only_english(student: Student) -> bool:
    """Says whether its state names a pretrained model that is known to have learnt from English alone."""
    config = json.dumps(student.state().config)
    return any(json.dumps(name) in config for name in ENGLISH_ONLY)


def _student_for(task: Task, settings: StudentSettings) -> type[Student]:
    if settings.effort == "baseline":
        if not task.encoder_head:
            raise UserError(
                "An encoder can be fine-tuned only for classes or entities. Choose the quick or the full student."
            )
        return BaselineStudent
    if task.reranker not in STUDENTS:
        raise UserError(f"There is no student for a task of the kind {task.title}. Use a language model.")
    return STUDENTS[task.reranker]


def _strict(task: Task) -> Task:
    """Returns the task with strict scoring, since another may rename a label's items."""
    return replace(task, scoring="strict")
