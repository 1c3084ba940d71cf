"""Retrievers that match the query token by token: BSR, SET-BSR and MMR."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from verbicl_core.coverage import Tokens
from verbicl_core.coverage.matrix import UNCOVERED, all_columns, by_text, coverage_matrix
from verbicl_core.coverage.tokens import Floats, Ints, batches
from verbicl_core.retrieval.base import Hit, Ranking, Retriever, by_score

MMR_LAMBDA = 0.5
_NO_GAIN = 1e-6
_COLUMNS_A_BLOCK = 4096


class Bsr(Retriever):
    def _rankings(self, queries: Sequence[str]) -> Iterator[Ranking]:
        for cover in _covers(self._tokens, self._encoder.encode(queries)):
            yield partial(by_score, recall(cover))


class SetBsr(Retriever):
    def _rankings(self, queries: Sequence[str]) -> Iterator[Ranking]:
        for cover in _covers(self._tokens, self._encoder.encode(queries)):
            yield partial(set_cover, cover)


class Mmr(Retriever):
    """Relevance is BERTScore F1, and redundancy the cosine between sentence vectors."""

    def _rankings(self, queries: Sequence[str]) -> Iterator[Ranking]:
        asked = self._encoder.encode(queries)
        recalls = np.stack([recall(cover) for cover in _covers(self._tokens, asked)]).clip(0)
        precisions = np.stack([recall(cover) for cover in _covers(asked, self._tokens)]).clip(0).T
        for f1 in 2 * precisions * recalls / np.maximum(precisions + recalls, 1e-12):
            yield partial(marginal_relevance, f1, self._vectors)


def _covers(candidates: Sequence[Tokens], queries: Sequence[Tokens]) -> Iterator[Floats]:
    """For each query, [candidates, its tokens]: how well each candidate covers each token."""
    for batch in batches(queries, len, _COLUMNS_A_BLOCK):
        yield from by_text(coverage_matrix(candidates, all_columns(batch)), batch)


def recall(cover: Floats) -> Floats:
    """BERTScore recall: each row's mean, or 0 when the query has no tokens."""
    return np.asarray(cover.sum(axis=1, dtype=np.float64) / max(1, cover.shape[1]))


def set_cover(cover: Floats, allowed: Ints) -> Iterator[Hit]:
    """Each pick adds the most to those before it. When nothing adds anything, a new cover begins."""
    # Sums of these cosines are exact in float64, so a product with ones, which is quicker, gives the same.
    rows, ones, tokens = cover[allowed].astype(np.float64), np.ones(cover.shape[1]), max(1, cover.shape[1])
    alone = rows @ ones
    best = np.full(len(ones), UNCOVERED)
    taken = np.zeros(len(rows))
    for _ in range(len(rows)):
        totals = np.maximum(rows, best) @ ones + taken
        pick = int(totals.argmax())
        if totals[pick] - best @ ones <= _NO_GAIN * tokens:
            best.fill(UNCOVERED)
            pick = int((alone + taken).argmax())
        taken[pick] = -np.inf
        np.maximum(best, rows[pick], out=best)
        yield Hit(int(allowed[pick]), float(alone[pick]) / tokens)


def marginal_relevance(relevance: Floats, vectors: Floats, allowed: Ints) -> Iterator[Hit]:
    left = allowed.tolist()
    redundancy = np.zeros(len(vectors))
    while left:
        scores = MMR_LAMBDA * relevance[left] - (1 - MMR_LAMBDA) * redundancy[left]
        index = left.pop(int(scores.argmax()))
        np.maximum(redundancy, vectors @ vectors[index], out=redundancy)
        yield Hit(index, float(relevance[index]))
