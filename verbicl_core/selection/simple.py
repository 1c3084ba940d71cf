"""Selectors that only put the examples in an order, and need no encoder."""

import numpy as np

from verbicl_core.coverage.tokens import Ints
from verbicl_core.selection.job import SelectionJob
from verbicl_core.selection.pool import Draw, Pool


def shuffled(job: SelectionJob) -> Ints:
    return Draw.CANDIDATES.rng(job.seed).permutation(len(job.examples))


def longest_first(job: SelectionJob) -> Ints:
    """By words, then by characters, which is what decides in scripts with no spaces."""
    sizes = np.fromiter(((-len(each.text), -len(each.text.split())) for each in job.examples), (int, 2))
    return np.lexsort(sizes.T)


def as_they_come(pool: Pool) -> list[int]:
    free = set(pool.free)
    return [row for index in pool.arrival if (row := pool.row_of[index]) in free]
