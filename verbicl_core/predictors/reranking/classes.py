"""Ranks classes by the model's scores, corrected for its leanings, and by the student's."""

from typing import ClassVar

from verbicl_core.predictors.reranking.base import Candidates, Reranker, model_feature
from verbicl_core.predictors.reranking.votes import Votes
from verbicl_core.predictors.weights import TrainingExample, Weights
from verbicl_core.records import Example, Label

# Brings the student's probabilities to about the scale of log-probabilities.
_SCALE = 4.0


class ClassReranker(Reranker):
    prior: ClassVar[Weights] = {"model": 1.0, "neighbours": 1.0}

    def candidates(self, example: Example, votes: Votes) -> Candidates:
        shares = {answer.label: share for answer, share in votes}
        [guess] = self.student.predict([example])
        odds = dict(guess.alternatives)
        features = [
            {
                "model": model_feature(shares.get(name, 0.0)),
                "neighbours": _SCALE * odds.get(name, 0.0),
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
