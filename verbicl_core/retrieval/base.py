"""The interface that every retriever has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeAlias

import numpy as np

from verbicl_core.coverage import Encoder, Tokens
from verbicl_core.coverage.tokens import Floats, Ints, batches, best_first, sentence_vectors

_QUERY_CHARACTERS_PER_BATCH = 8192


@dataclass(frozen=True, slots=True)
class Hit:
    """Holds a candidate's index, and how well that candidate matches the query on its own."""

    index: int
    relevance: float


# For one query, a function from the allowed candidates to their hits, best first.
Ranking: TypeAlias = Callable[[Ints], Iterator[Hit]]


class Retriever(ABC):
    title: ClassVar[str]
    # If this is set, many queries get the same ranking, so their prompts share a beginning.
    shares: ClassVar[bool] = False
    # A longer text has more words for a query to match, so a retriever that matches words shows it more often.
    matches_words: ClassVar[bool] = False

    def __init__(self, texts: Sequence[str], encoder: Encoder, seed: int) -> None:
        self._texts = texts
        self._encoder = encoder
        self._seed = seed

    def rank(self, queries: Sequence[str], excluded: Sequence[Collection[int]]) -> Iterator[Iterator[Hit]]:
        """Yields, for each query, a lazy ranking of all the candidates that are not excluded for it."""
        pairs = zip(queries, excluded, strict=True)
        for batch in batches(pairs, lambda pair: len(pair[0]), _QUERY_CHARACTERS_PER_BATCH):
            if not self._texts:
                yield from (iter(()) for _ in batch)
                continue
            rankings = self._rankings([query for query, _ in batch])
            for ranking, (_, indices) in zip(rankings, batch, strict=True):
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
