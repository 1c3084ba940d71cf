"""One vector a text, for the methods that do not look at tokens."""

import warnings
from collections.abc import Sequence

import numpy as np

from verbicl_core.coverage.tokens import Floats, Ints, Tokens, unit


def sentence_vectors(texts: Sequence[Tokens]) -> Floats:
    """The direction of each text's mean token vector; zeros for a text with no tokens."""
    return unit(np.stack([text.vectors.sum(axis=0, dtype=np.float32) for text in texts]))


def clusters(vectors: Floats, count: int, seed: int) -> list[Ints]:
    """At most `count` K-Means clusters, largest first, each with its most central member first."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        # Equal vectors can leave clusters empty, and those are simply left out.
        warnings.simplefilter("ignore", ConvergenceWarning)
        labels = KMeans(min(count, len(vectors)), random_state=seed % 2**32).fit_predict(vectors)
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    groups.sort(key=lambda members: (-len(members), members[0]))
    return [members[best_first(vectors[members] @ unit(vectors[members].sum(axis=0)))] for members in groups]


def best_first(scores: Floats) -> Ints:
    """Positions by falling score. Ties go to the earliest."""
    return np.argsort(-scores, kind="stable")
