"""What prediction feedback needs first: a prior prediction for each demonstration."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.predictors.icl.recipe import Priors, Recipe
from verbicl_core.records import Label

PRIOR_SHOTS = 4


def prior_labeller(labeller: Labeller, priors: Priors) -> Labeller:
    """Predicts a demonstration from a few of the others, drawn at random, or from none."""
    shots = 0 if priors == "zero-shot" else PRIOR_SHOTS
    bare = tuple(replace(each, hints=(), prior=None) for each in labeller.demonstrations)
    recipe = Recipe(retriever="random", shots=shots, notes="none", seed=labeller.recipe.seed)
    return replace(labeller, demonstrations=bare, recipe=recipe)


def with_priors(labeller: Labeller, predicted: Mapping[str, Label]) -> Labeller:
    """Attaches the predictions. Random priors keep as many errors, but move them to random examples and labels."""
    feedback, shown = labeller.recipe.feedback, labeller.demonstrations
    priors = [predicted.get(each.example.id) for each in shown]
    if feedback and feedback.priors == "random":
        rng = random.Random(labeller.recipe.seed)
        errors = sum(prior != each.label for prior, each in zip(priors, shown, strict=True))
        priors = [each.label for each in shown]
        for index in rng.sample(range(len(shown)), errors):
            priors[index] = rng.choice([c for c in labeller.task.choices if c != priors[index]] or [None])
    attached = tuple(replace(each, prior=prior) for each, prior in zip(shown, priors, strict=True))
    return replace(labeller, demonstrations=attached)


def balanced(classes: Sequence[str], size: int, seed: int) -> list[int]:
    """The positions of an equal number of each class, or of all that a small class has."""
    members = defaultdict(list)
    for index, name in enumerate(classes):
        members[name].append(index)
    rng, share = random.Random(seed), max(1, size // len(members))
    return [
        index
        for name in sorted(members)
        for index in rng.sample(members[name], min(share, len(members[name])))
    ]
