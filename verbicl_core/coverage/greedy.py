"""Lazy greedy, and the objectives with diminishing returns that the selectors maximise."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from verbicl_core.coverage.matrix import UNCOVERED
from verbicl_core.coverage.tokens import Floats, Ints


class Objective(Protocol):
    def gain(self, row: int) -> float:
        """What adding the row is worth now. Adding other rows must never raise it."""

    def add(self, row: int) -> None: ...


class FacilityLocation:
    """The sum, over columns, of the best value among the added rows, or `floor` if that is more."""

    def __init__(self, matrix: Floats, floor: float = UNCOVERED) -> None:
        self._matrix = matrix
        self._best = np.full(matrix.shape[1], floor, matrix.dtype)

    def gain(self, row: int) -> float:
        return float((np.maximum(self._matrix[row], self._best) - self._best).sum(dtype=np.float64))

    def add(self, row: int) -> None:
        np.maximum(self._best, self._matrix[row], out=self._best)


class SetCover:
    """Each row is a set of weighted elements. Covering an element multiplies its weight by `discount`."""

    def __init__(self, sets: Sequence[Ints], weights: Floats, discount: float = 0.0) -> None:
        self._sets = sets
        self._weights = weights.astype(np.float64)
        self._discount = discount

    def gain(self, row: int) -> float:
        return float(self._weights[self._sets[row]].sum())

    def add(self, row: int) -> None:
        self._weights[self._sets[row]] *= self._discount


class PerCost:
    """Another objective's gain, for each unit of what a row costs."""

    def __init__(self, objective: Objective, costs: Sequence[float]) -> None:
        self._objective = objective
        self._costs = costs

    def gain(self, row: int) -> float:
        return self._objective.gain(row) / self._costs[row]

    def add(self, row: int) -> None:
        self._objective.add(row)


def lazy_greedy(objective: Objective, candidates: Iterable[int], chosen: Iterable[int] = ()) -> Iterator[int]:
    """Every candidate, each the best addition to `chosen` and those before it. Ties go to the earliest.

    An old gain is an upper bound, so only rows that reach the top of the heap are scored again.
    """
    for row in chosen:
        objective.add(row)
    step = 0
    heap = [(-objective.gain(row), place, row, step) for place, row in enumerate(candidates)]
    heapq.heapify(heap)
    while heap:
        _, place, row, scored_at = heap[0]
        if scored_at < step:
            heapq.heapreplace(heap, (-objective.gain(row), place, row, step))
            continue
        heapq.heappop(heap)
        objective.add(row)
        step += 1
        yield row
