"""Outcome rows from plain lists."""

from verbicl_core.records import Answer, Example, TaskSpec, Term
from verbicl_core.tasks import task_for


def classify_task(names=()):
    return task_for(TaskSpec("classify", tuple(map(Term, names))))


def entity_task(names):
    return task_for(TaskSpec("entities", tuple(map(Term, names))))


def classified(gold, given):
    """Each example's rows. None stands for a reply that could not be read."""
    task = classify_task()
    return [
        task.compare(Example(str(i), ""), label, answer and Answer(answer))
        for i, (label, answer) in enumerate(zip(gold, given, strict=True))
    ]
