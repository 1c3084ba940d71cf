"""Retrievers that see a text as a whole: sentence vectors, BM25, K-Means, random and fixed."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from verbicl_core.coverage.tokens import Ints, clusters, sentence_vectors
from verbicl_core.coverage.words import content_words
from verbicl_core.records import digest
from verbicl_core.retrieval.base import Hit, Ranking, Retriever, by_score

CLUSTERS = 4


class Sentence(Retriever):
    """Ranks by the cosine between sentence vectors."""

    title = "Sentence embedding"

    def _rankings(self, queries: Sequence[str]) -> Iterator[Ranking]:
        for cosines in sentence_vectors(self._encoder.encode(queries)) @ self._vectors.T:
            yield partial(by_score, cosines)


class Bm25(Retriever):
    """Ranks by the rare words shared with the query, and needs no encoder."""

    title = "BM25"
    matches_words = True

    def _rankings(self, queries: Sequence[str]) -> Iterator[Ranking]:
        for query in queries:
            terms = content_words(query)
            scores = self._index.get_scores(terms) if terms and self._index else np.zeros(len(self._texts))
            yield partial(by_score, scores)

    @cached_property
    def _index(self) -> Any:
        """Returns the index, or None when no candidate has a word, which bm25s cannot index."""
        import bm25s

        corpus = [content_words(text) for text in self._texts]
        if not any(corpus):
            return None
        index = bm25s.BM25(k1=1.5, b=0.75, method="lucene")
        index.index(corpus, show_progress=False)
        return index


class Random(Retriever):
    """Draws from each group of candidates in turn. The query only seeds the shuffle."""

    title = "Random"

    def _rankings(self, queries: Sequence[str]) -> Iterator[Ranking]:
        return (partial(self._shuffle, query) for query in queries)

    def _shuffle(self, query: str, allowed: Ints) -> Iterator[Hit]:
        rng = np.random.default_rng(int(digest([self._seed, query]), 16))
        shuffled = [rng.permutation(self._groups[group]) for group in rng.permutation(len(self._groups))]
        turns = zip_longest(*(members[np.isin(members, allowed)].tolist() for members in shuffled))
        order = (index for index in chain.from_iterable(turns) if index is not None)
        return (Hit(index, 1 / place) for place, index in enumerate(order, 1))

    @cached_property
    def _groups(self) -> list[Ints]:
        return [np.arange(len(self._texts))]


class Fixed(Random):
    """Uses one draw for all queries, so a local model reads the demonstrations once and a server can cache them."""

    title = "Fixed"
    shares = True

    def _rankings(self, queries: Sequence[str]) -> Iterator[Ranking]:
        return (partial(self._shuffle, "") for _ in queries)


class KMeans(Random):
    """Draws at random from each cluster of similar candidates in turn."""

    title = "K-Means"

    @cached_property
    def _groups(self) -> list[Ints]:
        return clusters(self._vectors, CLUSTERS, self._seed)
