"""Which demonstration covers which word of a query."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from verbicl_core.coverage import Encoder, Tokens
from verbicl_core.coverage.matrix import coverage_matrix
from verbicl_core.coverage.tokens import Floats
from verbicl_core.coverage.words import word_tokens
from verbicl_core.records import Fragment


@dataclass(frozen=True, slots=True)
class WordCover:
    """A word of the query, the text that covers it best, the mean cosine, and the word there that matched."""

    start: int
    end: int
    index: int
    score: float
    matched: Fragment


def covering(query: str, texts: Sequence[str], encoder: Encoder) -> list[WordCover]:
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
