"""What every retriever does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from verbicl_core.coverage import Encoder, Tokens
from verbicl_core.coverage.tokens import Floats, Ints, batches, best_first, sentence_vectors

_QUERY_CHARACTERS_A_BATCH = 8192


@dataclass(frozen=True, slots=True)
class Hit:
    """A candidate, and how well it matches the query on its own."""

    index: int
    relevance: float


# One query's way to order whichever candidates it is allowed.
Ranking: TypeAlias = Callable[[Ints], Iterator[Hit]]


class Retriever(ABC):
    def __init__(self, texts: Sequence[str], encoder: Encoder, seed: int) -> None:
        self._texts = texts
        self._encoder = encoder
        self._seed = seed

    def rank(self, queries: Sequence[str], barred: Sequence[Collection[int]]) -> Iterator[Iterator[Hit]]:
        """For each query, lazily, all the candidates not barred to it, in pick order."""
        for batch in batches(zip(queries, barred, strict=True), _query_size, _QUERY_CHARACTERS_A_BATCH):
            if not self._texts:
                yield from (iter(()) for _ in batch)
                continue
            for ranking, (_, indices) in zip(
                self._rankings([query for query, _ in batch]), batch, strict=True
            ):
                yield ranking(np.delete(np.arange(len(self._texts)), list(indices)))

    @abstractmethod
    def _rankings(self, queries: Sequence[str]) -> Iterable[Ranking]: ...

    @cached_property
    def _tokens(self) -> list[Tokens]:
        return self._encoder.encode(self._texts)

    @cached_property
    def _vectors(self) -> Floats:
        return sentence_vectors(self._tokens)


def by_score(scores: Floats, allowed: Ints) -> Iterator[Hit]:
    for index in allowed[best_first(scores[allowed])].tolist():
        yield Hit(index, float(scores[index]))


def _query_size(pair: tuple[str, Collection[int]]) -> int:
    return len(pair[0])
