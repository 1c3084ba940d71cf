"""Selectors that compare whole texts by cosine: K-Means, IDDS and LDCAL."""

from collections.abc import Iterator

import numpy as np

from verbicl_core.coverage.sentences import clusters
from verbicl_core.coverage.tokens import Floats, Ints
from verbicl_core.selection.pool import Pool

IDDS_LAMBDA = 0.67
_COLUMNS_A_BLOCK = 256


def kmeans(pool: Pool) -> list[int]:
    return cluster_centres(pool, pool.job.budget)


def cluster_centres(pool: Pool, count: int) -> list[int]:
    """The centre of each cluster with nothing chosen, largest first; then each next most central text."""
    chosen, free = set(pool.chosen), set(pool.free)
    turns: dict[int, int] = {}
    for cluster in clusters(pool.vectors, count, pool.job.seed):
        members = cluster.tolist()
        candidates = (row for row in members if row in free)
        turns |= {row: turn for turn, row in enumerate(candidates, len(chosen.intersection(members)))}
    return sorted(turns, key=turns.__getitem__)


def idds(pool: Pool) -> Iterator[int]:
    """Like the unlabelled texts on average, and unlike the labelled ones."""
    vectors = pool.vectors.astype(np.float64)
    to_others = vectors @ vectors.sum(axis=0) - (vectors**2).sum(axis=1)
    to_labelled = vectors @ vectors[pool.chosen].sum(axis=0)
    free = list(pool.free)
    for labelled in range(len(pool.chosen), len(pool.chosen) + len(free)):
        typical = (to_others - to_labelled) / max(1, len(pool) - labelled - 1)
        scores = IDDS_LAMBDA * typical - (1 - IDDS_LAMBDA) * to_labelled / max(1, labelled)
        row = free.pop(int(scores[free].argmax()))
        to_labelled += vectors @ vectors[row]
        yield row


def ldcal(pool: Pool) -> Iterator[int]:
    """The highest mean certainty gain, among texts that make enough others more certain."""
    enough = max(2, len(pool) // (2 * pool.job.budget))
    certainty = _Certainty(pool.vectors)
    for row in pool.chosen:
        certainty.label(row)
    free = list(pool.free)
    while free:
        gains, helped = certainty.gains[free], certainty.helped[free]
        valid = helped >= enough
        scores = np.where(valid, gains / np.maximum(helped, 1), -1) if valid.any() else gains
        row = free.pop(int(scores.argmax()))
        certainty.label(row)
        yield row


class _Certainty:
    """A text's certainty is its best cosine to a labelled one.

    For each text, `gains` is the certainty that labelling it would add to the others and `helped` is how many
    would gain. A new label changes few certainties, so only those are counted again.
    """

    def __init__(self, vectors: Floats) -> None:
        self._vectors = vectors
        self._certainty = np.zeros(len(vectors), np.float32)
        self.gains = np.zeros(len(vectors))
        self.helped = np.zeros(len(vectors), int)
        self._count(np.arange(len(vectors)), +1)

    def label(self, row: int) -> None:
        cosines = self._vectors @ self._vectors[row]
        cosines[row] = np.inf
        raised = np.flatnonzero(cosines > self._certainty)
        self._count(raised, -1)
        self._certainty[raised] = cosines[raised]
        self._count(raised, +1)

    def _count(self, texts: Ints, sign: int) -> None:
        for start in range(0, len(texts), _COLUMNS_A_BLOCK):
            block = texts[start : start + _COLUMNS_A_BLOCK]
            gains = np.maximum(self._vectors[block] @ self._vectors.T - self._certainty[block, None], 0)
            gains[np.arange(len(block)), block] = 0
            self.gains += sign * gains.sum(axis=0, dtype=np.float64)
            self.helped += sign * np.count_nonzero(gains, axis=0)
