"""Judges classes by the model's scores, corrected for its leanings, and by the labelled texts close by."""

from collections.abc import Sequence
from typing import ClassVar

from verbicl_core.coverage import Encoder
from verbicl_core.evidence.classifier import Classifier, gist
from verbicl_core.evidence.judging import Case, Judge, model_sign
from verbicl_core.evidence.votes import Votes
from verbicl_core.evidence.weights import Lesson, Weights
from verbicl_core.records import Demonstration, Example, Label
from verbicl_core.tasks import Task

# Brings the classifier's scores to about the scale of log-probabilities.
_SCALE = 4.0


class ClassJudge(Judge):
    prior: ClassVar[Weights] = {"model": 1.0, "neighbours": 1.0}

    def __init__(self, task: Task, seen: Sequence[Demonstration], encoder: Encoder) -> None:
        super().__init__(task, seen, encoder)
        described = encoder.encode(
            [f"{term.name}: {term.definition}".strip(": ") for term in task.spec.labels]
        )
        texts = encoder.encode([_whole(each.example) for each in seen])
        self._classifier = Classifier(
            [(gist(tokens), each.label) for tokens, each in zip(texts, seen, strict=True)],
            dict(zip(task.choices, described, strict=True)),
        )

    def case(self, example: Example, votes: Votes) -> Case:
        shares = {answer.label: share for answer, share in votes}
        [tokens] = self.encoder.encode([_whole(example)])
        scores = self._classifier.scores(gist(tokens))
        signs = [
            {
                "model": model_sign(shares.get(name, 0.0)),
                "neighbours": _SCALE * scores[name],
                f"class {name}": 1.0,
            }
            for name in self.task.choices
        ]
        return Case(example, votes, self.task.choices, signs)

    def lessons(self, case: Case, label: Label) -> list[Lesson]:
        """Every class matters as much as any other, as it does to macro F1."""
        if label not in case.options:
            return []
        importance = (self._counts.total() + 1) / max(1, len(self._counts)) / (self._counts[label] + 1)
        return [Lesson(case.signs, [name == label for name in case.options], importance)]


def _whole(example: Example) -> str:
    return " ".join([*example.context.values(), example.text])
