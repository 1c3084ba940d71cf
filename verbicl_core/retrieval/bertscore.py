"""Retrievers that match the query token by token (BSR, SET-BSR and MMR), and which text covers which word."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from verbicl_core.coverage import Encoder, Tokens
from verbicl_core.coverage.matrix import UNCOVERED, all_columns, by_text, coverage_matrix
from verbicl_core.coverage.tokens import Floats, Ints, batches, best_first, sentence_vectors
from verbicl_core.coverage.words import word_tokens
from verbicl_core.records import Fragment
from verbicl_core.retrieval.base import Hit, Ranking, Retriever, by_score

MMR_LAMBDA = 0.5
# Past this many candidates, a query is matched only with a shortlist of the nearest by sentence vector.
MAX_CANDIDATES, SHORTLIST = 512, 128
_NO_GAIN = 1e-6
_COLUMNS_PER_BLOCK = 4096


class _TokenRetriever(Retriever):
    """Compares every query token with every candidate token, on a shortlist if there are very many candidates."""

    def _rankings(self, queries: Sequence[str]) -> Iterator[Ranking]:
        encoded = self._encoder.encode(queries)
        if len(self._texts) <= MAX_CANDIDATES:
            yield from self._rank_candidates(self._tokens, encoded)
            return
        for tokens, cosines in zip(encoded, sentence_vectors(encoded) @ self._vectors.T, strict=True):
            yield partial(self._shortlisted, tokens, cosines)

    @abstractmethod
    def _rank_candidates(
        self, candidates: Sequence[Tokens], encoded: Sequence[Tokens]
    ) -> Iterator[Ranking]: ...

    def _shortlisted(self, query: Tokens, cosines: Floats, allowed: Ints) -> Iterator[Hit]:
        nearest = allowed[best_first(cosines[allowed])].tolist()
        shortlist = sorted(nearest[:SHORTLIST])
        [ranking] = self._rank_candidates([self._tokens[index] for index in shortlist], [query])
        yield from (Hit(shortlist[hit.index], hit.relevance) for hit in ranking(np.arange(len(shortlist))))
        yield from (Hit(index, UNCOVERED) for index in nearest[SHORTLIST:])


class Bsr(_TokenRetriever):
    """Ranks each candidate on its own, by BERTScore recall."""

    title = "BSR"
    matches_words = True

    def _rank_candidates(self, candidates: Sequence[Tokens], encoded: Sequence[Tokens]) -> Iterator[Ranking]:
        for cover in _covers(candidates, encoded):
            yield partial(by_score, recall(cover))


class SetBsr(_TokenRetriever):
    """Picks candidates that together cover every token of the query."""

    title = "SET-BSR"
    matches_words = True

    def _rank_candidates(self, candidates: Sequence[Tokens], encoded: Sequence[Tokens]) -> Iterator[Ranking]:
        for cover in _covers(candidates, encoded):
            yield partial(set_cover, cover)


class Mmr(_TokenRetriever):
    """Trades relevance, which is BERTScore F1, against redundancy, which is the cosine between sentence vectors."""

    title = "MMR"

    def _rank_candidates(self, candidates: Sequence[Tokens], encoded: Sequence[Tokens]) -> Iterator[Ranking]:
        recalls = np.stack([recall(cover) for cover in _covers(candidates, encoded)]).clip(0)
        precisions = np.stack([recall(cover) for cover in _covers(encoded, candidates)]).clip(0).T
        vectors = sentence_vectors(candidates)
        for f1 in 2 * precisions * recalls / np.maximum(precisions + recalls, 1e-12):
            yield partial(marginal_relevance, f1, vectors)


def _covers(candidates: Sequence[Tokens], queries: Sequence[Tokens]) -> Iterator[Floats]:
    """Yields a [candidates, tokens] matrix for each query: how well each candidate covers each of its tokens."""
    for batch in batches(queries, len, _COLUMNS_PER_BLOCK):
        yield from by_text(coverage_matrix(candidates, all_columns(batch)), batch)


def recall(cover: Floats) -> Floats:
    """Returns BERTScore recall, which is each row's mean, or 0 when the query has no tokens."""
    return np.asarray(cover.sum(axis=1, dtype=np.float64) / max(1, cover.shape[1]))


def set_cover(cover: Floats, allowed: Ints) -> Iterator[Hit]:
    """Yields the candidate that adds most to those before it. When none adds anything, a new cover begins."""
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


@dataclass(frozen=True, slots=True)
class WordCover:
    """Holds a query word, the text that covers it best, their mean cosine, and the word there that matched."""

    start: int
    end: int
    index: int
    score: float
    matched: Fragment


def word_covers(query: str, texts: Sequence[str], encoder: Encoder) -> list[WordCover]:
    """Returns each query word's best cover, in order. Ties go to the earliest text, then its earliest word."""
    encoded, *candidates = encoder.encode([query, *texts])
    words = [word_tokens(text, tokens) for text, tokens in zip(texts, candidates, strict=True)]
    usable = [index for index, found in enumerate(words) if found]
    if not usable:
        return []
    cover = coverage_matrix([candidates[index] for index in usable], encoded.vectors)
    covers = []
    for (start, end), run in word_tokens(query, encoded):
        scores = cover[:, run].mean(axis=1)
        index = usable[int(scores.argmax())]
        matched = _closest_word(encoded.vectors[run], candidates[index], words[index])
        covers.append(WordCover(start, end, index, min(1.0, float(scores.max())), matched))
    return covers


def _closest_word(vectors: Floats, tokens: Tokens, words: list[tuple[Fragment, slice]]) -> Fragment:
    cosines = np.matmul(vectors, tokens.vectors.T, dtype=np.float32)
    return max(words, key=lambda word: cosines[:, word[1]].max(axis=1).sum())[0]
