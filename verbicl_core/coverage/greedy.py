"""Lazy greedy maximisation, and the submodular objectives that the selectors use."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from verbicl_core.coverage.matrix import UNCOVERED
from verbicl_core.coverage.tokens import Floats, Ints


class Objective(Protocol):
    def gain(self, row: int) -> float:
        """Returns the row's marginal gain. Adding other rows must never raise it."""

    def add(self, row: int) -> None: ...


class FacilityLocation:
    """Sums, over the columns, the best value among the added rows, or `floor` if that is more."""

    def __init__(self, matrix: Floats, floor: float = UNCOVERED) -> None:
        self._matrix = matrix
        self._best = np.full(matrix.shape[1], floor, matrix.dtype)

    def gain(self, row: int) -> float:
        return float((np.maximum(self._matrix[row], self._best) - self._best).sum(dtype=np.float64))

    def add(self, row: int) -> None:
        np.maximum(self._best, self._matrix[row], out=self._best)


class SetCover:
    """Treats each row as a set of weighted elements. Covering an element multiplies its weight by `discount`."""

    def __init__(self, sets: Sequence[Ints], weights: Floats, discount: float = 0.0) -> None:
        self._sets = sets
        self._weights = weights.astype(np.float64)
        self._discount = discount

    def gain(self, row: int) -> float:
        return float(self._weights[self._sets[row]].sum())

    def add(self, row: int) -> None:
        self._weights[self._sets[row]] *= self._discount


def lazy_greedy(
    objective: Objective, candidates: Iterable[int], chosen: Iterable[int] = (), costs: Sequence[float] = ()
) -> Iterator[int]:
    """Yields every candidate, each the best addition to `chosen` and those before it. Ties go to the earliest.

    With `costs`, rows are ranked by gain per unit of cost. An old gain is an upper bound, so only rows that reach
    the top of the heap are scored again.
    """

    def priority(row: int) -> float:
        return -objective.gain(row) / (costs[row] if costs else 1)

    for row in chosen:
        objective.add(row)
    step = 0
    heap = [(priority(row), place, row, step) for place, row in enumerate(candidates)]
    heapq.heapify(heap)
    while heap:
        _, place, row, scored_at = heap[0]
        if scored_at < step:
            heapq.heapreplace(heap, (priority(row), place, row, step))
            continue
        heapq.heappop(heap)
        objective.add(row)
        step += 1
        yield row
