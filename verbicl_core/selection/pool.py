"""The distinct examples that a method chooses among, bounded however large the project is."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cached_property

import numpy as np

from verbicl_core.coverage import Encoder, Tokens
from verbicl_core.coverage.sentences import sentence_vectors
from verbicl_core.coverage.tokens import Floats
from verbicl_core.records import Example, Progress
from verbicl_core.selection.job import SelectionJob, cost

MAX_CANDIDATES = 10_000
# Vectors take about 170 times the bytes of their text.
MAX_TEXT_BYTES = 3_000_000
# About ten seconds of encoding. Below it, full precision is worth the wait.
QUICK_FROM_BYTES = 100_000
_TEXTS_TO_JUDGE_SIZE = 200


class Draw(IntEnum):
    """Each use of a seed has its own stream, so that no draw echoes another."""

    CANDIDATES = 0
    COLUMNS = 1
    CASCADES = 2
    CURVE_TEXTS = 3
    CURVE_COLUMNS = 4
    RANDOM_ORDERS = 5

    def rng(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, self.value])


def distinct(examples: Sequence[Example], order: Iterable[int]) -> Iterator[int]:
    """The indices of `order` without repeats of an example. Lazy, so a sample reads few examples."""
    seen = set()
    for index in map(int, order):
        fingerprint = examples[index].fingerprint
        if fingerprint not in seen:
            seen.add(fingerprint)
            yield index


def text_bytes(example: Example) -> int:
    return len(example.text.encode(errors="replace"))


def encoder_for(examples: Sequence[Example], encoder: Encoder) -> Encoder:
    """The quick encoder if the pool is large, judged from evenly spaced texts."""
    sample = examples[:: max(1, len(examples) // _TEXTS_TO_JUDGE_SIZE)]
    is_large = sum(map(text_bytes, sample)) * len(examples) > QUICK_FROM_BYTES * len(sample)
    return encoder.quick() if is_large else encoder


class Pool:
    """Methods speak of rows: positions in `indices`, which runs in import order.

    The rows are the first `limit` distinct examples of `order` and the chosen ones. They do not depend on
    the budget unless it needs more, so a selection can be extended later with the same result.
    `spent`, `wanted` and `costs` are in the budget's units.
    """

    def __init__(
        self, job: SelectionJob, order: Iterable[int], limit: int, encoder: Encoder, progress: Progress
    ) -> None:
        self.job = job
        self.progress = progress
        self._encoder = encoder
        barred = set(job.barred)
        chosen = [index for index in dict.fromkeys(job.chosen) if index not in barred]
        self.spent = sum(cost(job.examples[index].text, job.effort) for index in chosen)
        self.wanted = max(0, job.budget - self.spent)

        taken = {job.examples[index].fingerprint for index in (*chosen, *barred)}
        members, self.is_sample = _members(job, order, limit, taken, self.wanted)
        self.arrival = list(members.values())
        for index in chosen:
            members.setdefault(job.examples[index].fingerprint, index)
        self.indices = sorted(members.values())
        self.texts = [job.examples[index].text for index in self.indices]

        self.row_of = {index: row for row, index in enumerate(self.indices)}
        rows = {fingerprint: self.row_of[index] for fingerprint, index in members.items()}
        self.chosen = list(dict.fromkeys(rows[job.examples[index].fingerprint] for index in chosen))
        self.free = sorted(row for fingerprint, row in rows.items() if fingerprint not in taken)

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def tokens(self) -> list[Tokens]:
        return encoder_for(self.job.examples, self._encoder).encode(self.texts)

    @cached_property
    def costs(self) -> list[int]:
        return [cost(text, self.job.effort) for text in self.texts]

    @cached_property
    def vectors(self) -> Floats:
        return sentence_vectors(self.tokens)


def _members(
    job: SelectionJob, order: Iterable[int], limit: int, taken: set[str], wanted: int
) -> tuple[dict[str, int], bool]:
    """The earliest index met for each fingerprint, and whether any distinct example was left out."""
    members: dict[str, int] = {}
    size = free = 0
    for index in map(int, order):
        example = job.examples[index]
        fingerprint = example.fingerprint
        if fingerprint not in members:
            if free >= wanted and (len(members) >= limit or size >= MAX_TEXT_BYTES):
                return members, True
            size += text_bytes(example)
            if free < wanted and fingerprint not in taken:
                free += cost(example.text, job.effort)
        members[fingerprint] = min(index, members.get(fingerprint, index))
    return members, False
