"""What a selector is asked and what it answers, and the bounded pool of distinct examples that it chooses among."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from verbicl_core.coverage import Encoder, Tokens
from verbicl_core.coverage.tokens import Floats, sentence_vectors
from verbicl_core.errors import UserError
from verbicl_core.records import Example, Progress
from verbicl_core.selection.effort import Effort

MAX_CANDIDATES = 10_000
# Vectors take about 170 times the bytes of their text.
MAX_TEXT_BYTES = 3_000_000
# This is about ten seconds of encoding. Below it, full precision is worth the wait.
QUICK_FROM_BYTES = 100_000
_SIZE_SAMPLE = 200


Columns = Literal["sampled", "top-k", "all"]


def cost(text: str, effort: Effort | None) -> int:
    """Returns how much of a budget a text uses."""
    return effort.milliseconds(text) if effort else 1


@dataclass(frozen=True, slots=True)
class SelectionJob:
    """Describes a selection. Indices are positions in `examples`.

    `budget` is the total, `chosen` included. It counts examples or, with an `effort`, milliseconds. An `excluded`
    example is never picked, covers nothing and uses no budget, even if it is also in `chosen`. `columns` and
    `top_k` are for the coverage selector.
    """

    examples: Sequence[Example]
    budget: int
    chosen: Sequence[int] = ()
    excluded: Collection[int] = ()
    seed: int = 0
    columns: Columns = "sampled"
    top_k: int = 10
    spare: int = 0
    confidence: Mapping[int, float] | None = None
    effort: Effort | None = None

    def __post_init__(self) -> None:
        if self.budget < 1:
            raise UserError(f"Ask for at least 1 pick, and not {self.budget}.")
        if self.seed < 0:
            raise UserError(f"The seed {self.seed} is negative. Give a seed of 0 or more.")
        if self.columns not in get_args(Columns):
            raise UserError(f"The tokens to cover cannot be {self.columns!r}. Choose sampled, top-k or all.")
        if self.top_k < 1:
            raise UserError(f"Top-k must cover at least 1 token in each text, and not {self.top_k}.")


@dataclass(frozen=True, slots=True)
class ConfidenceRequest:
    """Asks for the model's confidence on these examples, from 0 to 1, with `shots` demonstrations in each prompt."""

    indices: list[int]
    shots: int


@dataclass(frozen=True, slots=True)
class Selection:
    """Holds the new picks in order, and the spares that replace skipped ones.

    With a `request`, the budget is not yet spent: label the picks, answer the request and select again.
    """

    picks: list[int]
    spares: list[int] = field(default_factory=list)
    request: ConfidenceRequest | None = None
    remarks: list[str] = field(default_factory=list)


class RandomStream(IntEnum):
    """Gives each use of a seed its own stream, so that the draws are independent."""

    CANDIDATES = 0
    COLUMNS = 1
    CASCADES = 2
    CURVE_TEXTS = 3
    CURVE_COLUMNS = 4
    RANDOM_ORDERS = 5

    def rng(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, self.value])


def distinct(examples: Sequence[Example], order: Iterable[int]) -> Iterator[int]:
    """Yields the indices of `order` without duplicate examples. It is lazy, so a sample reads few of them."""
    seen = set()
    for index in map(int, order):
        fingerprint = examples[index].fingerprint
        if fingerprint not in seen:
            seen.add(fingerprint)
            yield index


def text_bytes(example: Example) -> int:
    return len(example.text.encode(errors="replace"))


def encoder_for(examples: Sequence[Example], encoder: Encoder) -> Encoder:
    """Returns the 8-bit encoder if the pool is large, going by evenly spaced texts, and else the one given."""
    sample = examples[:: max(1, len(examples) // _SIZE_SAMPLE)]
    is_large = sum(map(text_bytes, sample)) * len(examples) > QUICK_FROM_BYTES * len(sample)
    return encoder.quick() if is_large else encoder


class Pool:
    """Holds the candidates of a selection. A row is a position in `indices`, which is in import order.

    The rows are the first `limit` distinct examples of `order`, and the chosen ones. They do not depend on the
    budget unless it needs more, so a selection can be extended later with the same result. `free` lists the rows
    that can be picked. `spent`, `wanted` and `costs` are in the budget's units.
    """

    def __init__(
        self, job: SelectionJob, order: Iterable[int], limit: int, encoder: Encoder, progress: Progress
    ) -> None:
        self.job = job
        self.progress = progress
        self._encoder = encoder
        excluded = set(job.excluded)
        chosen = [index for index in dict.fromkeys(job.chosen) if index not in excluded]
        self.spent = sum(cost(job.examples[index].text, job.effort) for index in chosen)
        self.wanted = max(0, job.budget - self.spent)

        taken = {job.examples[index].fingerprint for index in (*chosen, *excluded)}
        members, self.is_sample = _sample_members(job, order, limit, taken, self.wanted)
        self.candidate_order = list(members.values())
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


def _sample_members(
    job: SelectionJob, order: Iterable[int], limit: int, taken: set[str], wanted: int
) -> tuple[dict[str, int], bool]:
    """Returns the lowest index seen for each fingerprint, and whether any distinct example was left out."""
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
