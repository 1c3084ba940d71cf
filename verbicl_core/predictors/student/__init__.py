"""Small models that learn from the labels, the pool and a language model's answers, and then label alone."""

from verbicl_core.predictors.student.base import Download, Guess, Student, StudentSettings, TrainingData

__all__ = ["Download", "Guess", "Student", "StudentSettings", "TrainingData"]

# By the name that a task kind gives in `Task.reranker`.
STUDENTS: dict[str | None, type[Student]] = {}
