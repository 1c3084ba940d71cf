"""Ranks logical forms: the model's own, and the student's."""

from collections import defaultdict
from typing import ClassVar

from verbicl_core.predictors.reranking.base import Candidates, Reranker, model_feature
from verbicl_core.predictors.reranking.votes import Votes
from verbicl_core.predictors.weights import TrainingExample, Weights
from verbicl_core.records import Example, Label
from verbicl_core.tasks.forms import identity


class FormReranker(Reranker):
    prior: ClassVar[Weights] = {"model": 0.5, "labels": 1.0}

    def candidates(self, example: Example, votes: Votes) -> Candidates:
        [guess] = self.student.predict([example])
        forms: dict[str, Label] = {}
        shares: dict[str, float] = defaultdict(float)
        for form, share in [
            *((answer.label, share) for answer, share in votes),
            *((form, 0.0) for form, _ in guess.alternatives),
        ]:
            forms.setdefault(identity(form), form)
            shares[identity(form)] += share
        # The alternatives share the chance that the student has the form at all, so an unsure student says little.
        scale = guess.confidence / guess.alternatives[0][1]
        chances = {identity(form): scale * probability for form, probability in guess.alternatives}
        features = [
            {"model": model_feature(shares[key]), "labels": model_feature(chances.get(key, 0.0))}
            for key in forms
        ]
        return Candidates(example, votes, list(forms.values()), features)

    def training_examples(self, candidates: Candidates, label: Label) -> list[TrainingExample]:
        right = [self.task.same(candidates.example.text, option, label) for option in candidates.options]
        return [TrainingExample(candidates.features, right)] if any(right) else []
