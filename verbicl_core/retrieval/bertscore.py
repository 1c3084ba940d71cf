"""Retrievers that match the query token by token: BSR, SET-BSR and MMR."""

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
_COLUMNS_A_BLOCK = 4096


class _ByTokens(Retriever):
    """Compares every token with every other. Among very many candidates, it does so only for the nearest."""

    def _rankings(self, queries: Sequence[str]) -> Iterator[Ranking]:
        asked = self._encoder.encode(queries)
        if len(self._texts) <= MAX_CANDIDATES:
            yield from self._among(self._tokens, asked)
            return
        for tokens, closeness in zip(asked, sentence_vectors(asked) @ self._vectors.T, strict=True):
            yield partial(self._shortlisted, tokens, closeness)

    @abstractmethod
    def _among(self, candidates: Sequence[Tokens], asked: Sequence[Tokens]) -> Iterator[Ranking]: ...

    def _shortlisted(self, query: Tokens, closeness: Floats, allowed: Ints) -> Iterator[Hit]:
        nearest = allowed[best_first(closeness[allowed])].tolist()
        shortlist = sorted(nearest[:SHORTLIST])
        [ranking] = self._among([self._tokens[index] for index in shortlist], [query])
        yield from (Hit(shortlist[hit.index], hit.relevance) for hit in ranking(np.arange(len(shortlist))))
        yield from (Hit(index, UNCOVERED) for index in nearest[SHORTLIST:])


class Bsr(_ByTokens):
    def _among(self, candidates: Sequence[Tokens], asked: Sequence[Tokens]) -> Iterator[Ranking]:
        for cover in _covers(candidates, asked):
            yield partial(by_score, recall(cover))


class SetBsr(_ByTokens):
    def _among(self, candidates: Sequence[Tokens], asked: Sequence[Tokens]) -> Iterator[Ranking]:
        for cover in _covers(candidates, asked):
            yield partial(set_cover, cover)


class Mmr(_ByTokens):
    """Relevance is BERTScore F1, and redundancy the cosine between sentence vectors."""

    def _among(self, candidates: Sequence[Tokens], asked: Sequence[Tokens]) -> Iterator[Ranking]:
        recalls = np.stack([recall(cover) for cover in _covers(candidates, asked)]).clip(0)
        precisions = np.stack([recall(cover) for cover in _covers(asked, candidates)]).clip(0).T
        vectors = sentence_vectors(candidates)
        for f1 in 2 * precisions * recalls / np.maximum(precisions + recalls, 1e-12):
            yield partial(marginal_relevance, f1, vectors)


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


@dataclass(frozen=True, slots=True)
class WordCover:
    """A word of the query, the text that covers it best, the mean cosine, and the word there that matched."""

    start: int
    end: int
    index: int
    score: float
    matched: Fragment


def word_covers(query: str, texts: Sequence[str], encoder: Encoder) -> list[WordCover]:
    """In the query's order. Ties go to the earliest text, then to its earliest word."""
    asked, *candidates = encoder.encode([query, *texts])
    words = [word_tokens(text, tokens) for text, tokens in zip(texts, candidates, strict=True)]
    usable = [index for index, found in enumerate(words) if found]
    if not usable:
        return []
    cover = coverage_matrix([candidates[index] for index in usable], asked.vectors)
    covers = []
    for (start, end), run in word_tokens(query, asked):
        scores = cover[:, run].mean(axis=1)
        index = usable[int(scores.argmax())]
        matched = _closest_word(asked.vectors[run], candidates[index], words[index])
        covers.append(WordCover(start, end, index, min(1.0, float(scores.max())), matched))
    return covers


def _closest_word(vectors: Floats, tokens: Tokens, words: list[tuple[Fragment, slice]]) -> Fragment:
    cosines = np.matmul(vectors, tokens.vectors.T, dtype=np.float32)
    return max(words, key=lambda word: cosines[:, word[1]].max(axis=1).sum())[0]
