"""Selectors on the graph of nearest neighbours: fast vote-k, vote-k, IDEAL and CoverICL."""

from collections.abc import Iterator

import numpy as np

from verbicl_core.coverage.greedy import SetCover, lazy_greedy
from verbicl_core.coverage.sentences import best_first
from verbicl_core.coverage.tokens import Floats, Ints, unit
from verbicl_core.selection.pool import Draw, Pool

VOTES = 150
VOTE_DISCOUNT = 0.1
IDEAL_NEIGHBOURS = 10
IDEAL_CASCADES = 10
COVERICL_NEIGHBOURS = 5
_ROWS_A_BLOCK = 512


def neighbours(vectors: Floats, count: int) -> Ints:
    """For each row, the `count` nearest other rows, nearest first. Ties go to the earliest."""
    count = min(count, len(vectors) - 1)
    nearest = np.empty((len(vectors), count), int)
    for start in range(0, len(vectors), _ROWS_A_BLOCK):
        for row, cosines in enumerate(vectors[start : start + _ROWS_A_BLOCK] @ vectors.T, start):
            cosines[row] = -np.inf
            close = np.flatnonzero(cosines >= np.partition(cosines, -count)[-count])
            nearest[row] = close[best_first(cosines[close])[:count]]
    return nearest


def voters(nearest: Ints) -> list[Ints]:
    """For each row, the rows that have it as a neighbour."""
    votes = nearest.ravel()
    ends = np.cumsum(np.bincount(votes, minlength=len(nearest)))
    return np.split(np.argsort(votes, kind="stable") // max(1, nearest.shape[1]), ends[:-1])


def _centred(pool: Pool) -> Floats:
    return unit(pool.vectors - pool.vectors.mean(axis=0))


class _Votes(SetCover):
    """A vote is worth a tenth as much for each pick that its voter also voted for. Picks do not vote."""

    def __init__(self, pool: Pool) -> None:
        nearest = neighbours(_centred(pool), min(VOTES, max(1, len(pool) // 10)))
        super().__init__(voters(nearest), np.ones(len(pool)), VOTE_DISCOUNT)

    def add(self, row: int) -> None:
        super().add(row)
        self._weights[row] = 0


def fast_vote_k(pool: Pool) -> Iterator[int]:
    return lazy_greedy(_Votes(pool), pool.free, pool.chosen)


def vote_k(pool: Pool, doubted: list[int]) -> Iterator[int]:
    """The best-voted text of each band of confidence, leaving out the surest tenth."""
    votes = _Votes(pool)
    for row in pool.chosen:
        votes.add(row)
    bands = min(pool.wanted, len(doubted))
    width = max(1, 9 * len(doubted) // (10 * max(1, bands)))
    left = dict.fromkeys(pool.free)
    for band in range(bands):
        row = max(doubted[band * width : (band + 1) * width], key=votes.gain)
        votes.add(row)
        del left[row]
        yield row
    yield from lazy_greedy(votes, left)


def ideal(pool: Pool) -> Iterator[int]:
    """The texts whose influence spreads furthest, when it follows an edge with a chance set by its cosine."""
    vectors = _centred(pool)
    nearest = neighbours(vectors, IDEAL_NEIGHBOURS)
    cosines = np.maximum(np.einsum("rd,rnd->rn", vectors, vectors[nearest]), 0)
    chances = cosines / np.maximum(cosines.sum(axis=1, keepdims=True), 1e-12)
    rng = Draw.CASCADES.rng(pool.job.seed)
    reached: list[list[int]] = [[] for _ in nearest]
    for cascade in range(IDEAL_CASCADES):
        live = rng.random(chances.shape) < chances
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


def covericl(pool: Pool, doubted: list[int]) -> Iterator[int]:
    """Among the less confident half, the texts within two steps of the most others not yet covered."""
    hard = doubted[: (len(doubted) + 1) // 2]
    is_hard = np.zeros(len(pool), bool)
    is_hard[hard] = True
    near = [rows[is_hard[rows]] for rows in voters(neighbours(pool.vectors, COVERICL_NEIGHBOURS))]
    regions = [
        np.setdiff1d(np.concatenate([rows, *(near[other] for other in rows)]), [row])
        for row, rows in enumerate(near)
    ]
    yield from lazy_greedy(SetCover(regions, np.ones(len(pool))), hard)
    yield from (row for row in dict.fromkeys(doubted + pool.free) if not is_hard[row])
