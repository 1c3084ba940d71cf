"""Published selectors that compare sentence vectors: K-Means, IDDS, LDCAL, vote-k, IDEAL and CoverICL."""

from collections.abc import Iterator

import numpy as np

from verbicl_core.coverage.greedy import SetCover, lazy_greedy
from verbicl_core.coverage.tokens import Floats, Ints, best_first, clusters, unit
from verbicl_core.selection.pool import Pool, RandomStream

IDDS_LAMBDA = 0.67
VOTES = 150
VOTE_DISCOUNT = 0.1
IDEAL_NEIGHBOURS = 10
IDEAL_CASCADES = 10
COVERICL_NEIGHBOURS = 5
_ROWS_PER_BLOCK = 512
_COLUMNS_PER_BLOCK = 256


def kmeans(pool: Pool) -> list[int]:
    return cluster_centres(pool, pool.job.budget)


def cluster_centres(pool: Pool, count: int) -> list[int]:
    """Returns the centre of each cluster with nothing chosen, largest first, and then the next most central texts."""
    chosen, free = set(pool.chosen), set(pool.free)
    turns: dict[int, int] = {}
    for cluster in clusters(pool.vectors, count, pool.job.seed):
        members = cluster.tolist()
        candidates = (row for row in members if row in free)
        turns |= {row: turn for turn, row in enumerate(candidates, len(chosen.intersection(members)))}
    return sorted(turns, key=turns.__getitem__)


def idds(pool: Pool) -> Iterator[int]:
    """Yields the text that is most like the unlabelled ones on average, and least like the labelled ones."""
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
    """Yields the text with the highest mean certainty gain, among those that make enough others more certain."""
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
    """Tracks each text's certainty, which is its best cosine to a labelled one.

    For each text, `gains` is the certainty that labelling it would add to the others and `helped` is how many would
    gain. A new label changes few certainties, so only those are counted again.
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
        for start in range(0, len(texts), _COLUMNS_PER_BLOCK):
            block = texts[start : start + _COLUMNS_PER_BLOCK]
            gains = np.maximum(self._vectors[block] @ self._vectors.T - self._certainty[block, None], 0)
            gains[np.arange(len(block)), block] = 0
            self.gains += sign * gains.sum(axis=0, dtype=np.float64)
            self.helped += sign * np.count_nonzero(gains, axis=0)


def neighbours(vectors: Floats, count: int) -> Ints:
    """Returns each row's `count` nearest other rows, nearest first. Ties go to the earliest."""
    count = min(count, len(vectors) - 1)
    nearest = np.empty((len(vectors), count), int)
    for start in range(0, len(vectors), _ROWS_PER_BLOCK):
        for row, cosines in enumerate(vectors[start : start + _ROWS_PER_BLOCK] @ vectors.T, start):
            cosines[row] = -np.inf
            close = np.flatnonzero(cosines >= np.partition(cosines, -count)[-count])
            nearest[row] = close[best_first(cosines[close])[:count]]
    return nearest


def voters(nearest: Ints) -> list[Ints]:
    """Returns, for each row, the rows that have it as a neighbour."""
    votes = nearest.ravel()
    ends = np.cumsum(np.bincount(votes, minlength=len(nearest)))
    return np.split(np.argsort(votes, kind="stable") // max(1, nearest.shape[1]), ends[:-1])


def _centred(pool: Pool) -> Floats:
    return unit(pool.vectors - pool.vectors.mean(axis=0))


class _Votes(SetCover):
    """Discounts a vote to a tenth for each pick that its voter also voted for. Picks do not vote."""

    def __init__(self, pool: Pool) -> None:
        nearest = neighbours(_centred(pool), min(VOTES, max(1, len(pool) // 10)))
        super().__init__(voters(nearest), np.ones(len(pool)), VOTE_DISCOUNT)

    def add(self, row: int) -> None:
        super().add(row)
        self._weights[row] = 0


def fast_vote_k(pool: Pool) -> Iterator[int]:
    return lazy_greedy(_Votes(pool), pool.free, pool.chosen)


def vote_k(pool: Pool, by_confidence: list[int]) -> Iterator[int]:
    """Yields the best-voted text of each band of confidence, leaving out the most confident tenth."""
    votes = _Votes(pool)
    for row in pool.chosen:
        votes.add(row)
    bands = min(pool.wanted, len(by_confidence))
    width = max(1, 9 * len(by_confidence) // (10 * max(1, bands)))
    left = dict.fromkeys(pool.free)
    for band in range(bands):
        row = max(by_confidence[band * width : (band + 1) * width], key=votes.gain)
        votes.add(row)
        del left[row]
        yield row
    yield from lazy_greedy(votes, left)


def ideal(pool: Pool) -> Iterator[int]:
    """Yields the texts whose influence spreads furthest, when an edge's cosine sets the chance of crossing it."""
    vectors = _centred(pool)
    nearest = neighbours(vectors, IDEAL_NEIGHBOURS)
    cosines = np.maximum(np.einsum("rd,rnd->rn", vectors, vectors[nearest]), 0)
    probabilities = cosines / np.maximum(cosines.sum(axis=1, keepdims=True), 1e-12)
    rng = RandomStream.CASCADES.rng(pool.job.seed)
    reached: list[list[int]] = [[] for _ in nearest]
    for cascade in range(IDEAL_CASCADES):
        live = rng.random(probabilities.shape) < probabilities
        edges = [targets[kept].tolist() for targets, kept in zip(nearest, live, strict=True)]
        for row, elements in enumerate(reached):
            elements.extend(cascade * len(pool) + target for target in _reachable(row, edges))
    influence = SetCover([np.array(elements) for elements in reached], np.ones(IDEAL_CASCADES * len(pool)))
    return lazy_greedy(influence, pool.free, pool.chosen)


def _reachable(start: int, edges: list[list[int]]) -> set[int]:
    seen, frontier = {start}, [start]
    while frontier:
        for target in edges[frontier.pop()]:
            if target not in seen:
                seen.add(target)
                frontier.append(target)
    return seen


def covericl(pool: Pool, by_confidence: list[int]) -> Iterator[int]:
    """Yields, from the less confident half, the texts within two steps of the most others not yet covered."""
    hard = by_confidence[: (len(by_confidence) + 1) // 2]
    is_hard = np.zeros(len(pool), bool)
    is_hard[hard] = True
    near = [rows[is_hard[rows]] for rows in voters(neighbours(pool.vectors, COVERICL_NEIGHBOURS))]
    regions = [
        np.setdiff1d(np.concatenate([rows, *(near[other] for other in rows)]), [row])
        for row, rows in enumerate(near)
    ]
    yield from lazy_greedy(SetCover(regions, np.ones(len(pool))), hard)
    yield from (row for row in dict.fromkeys(by_confidence + pool.free) if not is_hard[row])
