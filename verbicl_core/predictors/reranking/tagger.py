"""Scores each word of a text by how the words close to it were marked."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from verbicl_core.coverage import Encoder, Tokens
from verbicl_core.coverage.tokens import Floats, unit
from verbicl_core.coverage.words import word_tokens
from verbicl_core.predictors.reranking.ridge import Ridge
from verbicl_core.records import Fragment, Item

UNMARKED = ""
# Fitting takes time that grows with the cube of this.
MOST_WORDS = 4_000
_SHARPNESS = 1.5
# An encoder mixes a text's topic into all of its words. This much of it is taken out again.
_TOPIC = 0.7
_NEIGHBOUR = 0.5


@dataclass(frozen=True, slots=True, eq=False)
class Tagged:
    """A text's words, with a column of `scores` for each of `tags`."""

    words: list[Fragment]
    tags: list[str]
    scores: Floats

    def of(self, tag: str) -> Floats:
        return self.scores[:, self.tags.index(tag)] if tag in self.tags else np.zeros(len(self.words))

    def inside(self, item: Item) -> list[int]:
        return _inside(self.words, item)

    def marked(self, text: str, tags: Sequence[str]) -> list[Item]:
        """Given a tag for each word, an item for each run of words that are marked alike."""
        items = []
        for tag, run in groupby(zip(tags, self.words, strict=True), lambda pair: pair[0]):
            if tag != UNMARKED:
                places = [place for _, place in run]
                start, end = places[0][0], places[-1][1]
                items.append(Item(tag, text[start:end], ((start, end),)))
        return items


class Tagger:
    def __init__(self, seen: Sequence[tuple[str, Sequence[Item]]], encoder: Encoder) -> None:
        rows: list[tuple[Floats, set[str]]] = []
        for (text, items), tokens in zip(seen, encoder.encode([text for text, _ in seen]), strict=True):
            words, vectors = _words(text, tokens)
            tags: list[set[str]] = [set() for _ in words]
            for item in items:
                for at in _inside(words, item):
                    tags[at].add(item.type)
            rows += zip(vectors, (each or {UNMARKED} for each in tags), strict=True)
        kept = _thinned(rows)
        self._ridge = (
            Ridge(np.array([v for v, _ in kept]), [t for _, t in kept], _SHARPNESS) if kept else None
        )

    def tag(self, text: str, tokens: Tokens) -> Tagged:
        words, vectors = _words(text, tokens)
        if self._ridge is None:
            return Tagged(words, [UNMARKED], np.ones((len(words), 1)))
        return Tagged(words, self._ridge.names, self._ridge.scores(vectors))


def _words(text: str, tokens: Tokens) -> tuple[list[Fragment], Floats]:
    """Each word's place, and its vector with those of the words on either side."""
    found = word_tokens(text, tokens)
    if not found:
        return [], np.zeros((0, 3 * tokens.vectors.shape[1]), np.float32)
    own = unit(np.stack([tokens.vectors[run].sum(axis=0, dtype=np.float32) for _, run in found]))
    own = unit(own - _TOPIC * own.mean(axis=0))
    beside = np.pad(_NEIGHBOUR * own, ((1, 1), (0, 0)))
    return [place for place, _ in found], unit(np.hstack([own, beside[:-2], beside[2:]]))


def _inside(words: list[Fragment], item: Item) -> list[int]:
    return [
        at for at, (a, b) in enumerate(words) if any(a < end and start < b for start, end in item.fragments)
    ]


def _thinned(rows: list[tuple[Floats, set[str]]]) -> list[tuple[Floats, set[str]]]:
    """A seeded sample, of which marked words may fill half."""
    if len(rows) <= MOST_WORDS:
        return rows
    rows = random.Random(0).sample(rows, len(rows))
    plain = [row for row in rows if UNMARKED in row[1]]
    marked = [row for row in rows if UNMARKED not in row[1]][: max(MOST_WORDS // 2, MOST_WORDS - len(plain))]
    return (marked + plain)[:MOST_WORDS]
