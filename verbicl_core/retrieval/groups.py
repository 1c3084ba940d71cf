"""Sets of demonstrations that similar queries share, so that a model reads each set once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import ClassVar

import numpy as np

from verbicl_core.coverage import Encoder
from verbicl_core.coverage.greedy import FacilityLocation, lazy_greedy
from verbicl_core.coverage.matrix import all_columns, coverage_matrix
from verbicl_core.coverage.tokens import Floats, Ints, best_first, clusters, sentence_vectors
from verbicl_core.coverage.words import content_words
from verbicl_core.retrieval.base import Hit, Ranking, Retriever
from verbicl_core.retrieval.bertscore import SetBsr

_FEWEST_GROUPS, _MOST_GROUPS, _CANDIDATES_A_GROUP = 16, 64, 4
_SHORTLIST = 256
_STEM = 4


def sets_among(candidates: int, size: int) -> int:
    """Returns how many sets are made. More would cover the queries better, and each would be shared by fewer."""
    return (
        1 if candidates <= size else min(_MOST_GROUPS, max(_FEWEST_GROUPS, candidates // _CANDIDATES_A_GROUP))
    )


def covering_sets(
    texts: Sequence[str], queries: Sequence[str], size: int, encoder: Encoder, seed: int
) -> list[tuple[int, ...]]:
    """Clusters the queries, and returns the `size` texts that best cover each cluster's tokens, the best first."""
    if (count := sets_among(len(texts), size)) == 1:
        return [tuple(range(len(texts)))]
    candidates, encoded = encoder.encode(texts), encoder.encode(queries)
    own, vectors = sentence_vectors(candidates), sentence_vectors(encoded)
    found: dict[frozenset[int], tuple[int, ...]] = {}
    for members in clusters(vectors, count, seed):
        group = [encoded[each] for each in members]
        near = np.sort(best_first((own @ vectors[members].T).max(axis=1))[:_SHORTLIST]).tolist()
        # Each query counts the same, however long it is.
        weights = np.concatenate([np.full(len(each), 1 / max(1, len(each))) for each in group])
        cover = coverage_matrix([candidates[each] for each in near], all_columns(group)) * weights
        picks = [near[row] for row in islice(lazy_greedy(FacilityLocation(cover), range(len(near))), size)]
        found.setdefault(frozenset(picks), tuple(picks))
    return list(found.values())


class Groups(Retriever):
    """Gives a query the set whose texts have most of its rare words. That needs no encoder, and takes microseconds.

    The other candidates follow the set, for votes and prediction feedback.
    """

    title = "Shared examples"
    shares = matches_words = True
    # This share of a prompt's demonstrations are the query's own, and the rest are its set.
    own_share: ClassVar[float] = 0

    def __init__(
        self,
        texts: Sequence[str],
        encoder: Encoder,
        seed: int,
        sets: Sequence[Sequence[int]] = (),
        own: int = 0,
    ) -> None:
        super().__init__(texts, encoder, seed)
        self._sets, self._own = sets or [range(len(texts))], own

    def _rankings(self, queries: Sequence[str]) -> Iterator[Ranking]:
        rows, weights = self._weights
        for query in queries:
            known = sorted(rows[term] for term in _terms(query) if term in rows)
            yield partial(self._best_set, weights[known].sum(axis=0))

    def _best_set(self, scores: Floats, allowed: Ints) -> Iterator[Hit]:
        """Prefers a set that holds no excluded candidate, since a set with one taken out is shared with nothing."""
        usable = set(allowed.tolist())
        ranked = [self._sets[each] for each in best_first(scores).tolist()]
        chosen = next(filter(usable.issuperset, ranked), ranked[0])
        order = (index for index in dict.fromkeys([*chosen, *allowed.tolist()]) if index in usable)
        return (Hit(index, 1 / place) for place, index in enumerate(order, 1))

    @cached_property
    def _weights(self) -> tuple[dict[str, int], Floats]:
        """Returns each term's row in a [terms, sets] matrix. Rare terms count most, and those of a set's first text."""
        terms = [_terms(text) for text in self._texts]
        counts = Counter(term for own in terms for term in sorted(own))
        rows = {term: row for row, term in enumerate(counts)}
        weights = np.zeros((len(rows), len(self._sets)))
        for column, members in enumerate(self._sets):
            for place, index in reversed(list(enumerate(members))):
                weights[[rows[term] for term in terms[index]], column] = 1 - place / (2 * len(members))
        rarity = 1 + np.log((1 + len(terms)) / (1 + np.fromiter(counts.values(), float)))
        return rows, weights * rarity[:, None]


class Mixed(Groups):
    """Puts a query's `own` best candidates by SET-BSR before its set, so that a prompt shows them last.

    A model learns which words to mark from the few demonstrations that have them, and a set may lack those.
    """

    title = "Shared and own examples"
    own_share = 3 / 8

    def _rankings(self, queries: Sequence[str]) -> Iterator[Ranking]:
        for shared, own in zip(super()._rankings(queries), self._by_coverage._rankings(queries), strict=True):
            yield partial(self._own_first, shared, own)

    def _own_first(self, shared: Ranking, own: Ranking, allowed: Ints) -> Iterator[Hit]:
        order, size = [hit.index for hit in shared(allowed)], len(self._sets[0])
        covering = (hit for hit in islice(own(allowed), size + self._own) if hit.index not in order[:size])
        best = [hit.index for hit in sorted(covering, key=lambda hit: -hit.relevance)[: self._own]]
        return (Hit(index, 1 / place) for place, index in enumerate(dict.fromkeys([*best, *order]), 1))

    @cached_property
    def _by_coverage(self) -> SetBsr:
        return SetBsr(self._texts, self._encoder, self._seed)


def _terms(text: str) -> set[str]:
    """Returns the words and their first letters, so that "flights" partly matches "flight"."""
    return {term for word in content_words(text) for term in (word, f"{word[:_STEM]}-")}
