"""Ranks classes by the model's scores, corrected for its leanings, and by the labelled texts close by."""

from collections.abc import Sequence
from typing import ClassVar

from verbicl_core.coverage import Encoder
from verbicl_core.predictors.reranking.base import Candidates, Reranker, model_feature
from verbicl_core.predictors.reranking.classifier import Classifier, mean_pool
from verbicl_core.predictors.reranking.votes import Votes
from verbicl_core.predictors.weights import TrainingExample, Weights
from verbicl_core.records import Demonstration, Example, Label
from verbicl_core.tasks import Task

# Brings the classifier's scores to about the scale of log-probabilities.
_SCALE = 4.0


class ClassReranker(Reranker):
    prior: ClassVar[Weights] = {"model": 1.0, "neighbours": 1.0}

    def __init__(self, task: Task, seen: Sequence[Demonstration], encoder: Encoder) -> None:
        super().__init__(task, seen, encoder)
        described = encoder.encode(
            [f"{term.name}: {term.definition}".strip(": ") for term in task.spec.labels]
        )
        texts = encoder.encode([_whole(each.example) for each in seen])
        self._classifier = Classifier(
            [(mean_pool(tokens), each.label) for tokens, each in zip(texts, seen, strict=True)],
            dict(zip(task.choices, described, strict=True)),
        )

    def candidates(self, example: Example, votes: Votes) -> Candidates:
        shares = {answer.label: share for answer, share in votes}
        [tokens] = self.encoder.encode([_whole(example)])
        scores = self._classifier.scores(mean_pool(tokens))
        features = [
            {
                "model": model_feature(shares.get(name, 0.0)),
                "neighbours": _SCALE * scores[name],
                f"class {name}": 1.0,
            }
            for name in self.task.choices
        ]
        return Candidates(example, votes, self.task.choices, features)

    def training_examples(self, candidates: Candidates, label: Label) -> list[TrainingExample]:
        """Weighs every class as much as any other, as macro F1 does."""
        if label not in candidates.options:
            return []
        importance = (self._counts.total() + 1) / max(1, len(self._counts)) / (self._counts[label] + 1)
        return [
            TrainingExample(candidates.features, [name == label for name in candidates.options], importance)
        ]


def _whole(example: Example) -> str:
    return " ".join([*example.context.values(), example.text])
