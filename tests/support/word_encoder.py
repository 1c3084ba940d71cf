"""A stand-in encoder: one fixed vector a word, with no model behind it."""

import zlib
from functools import cache

import numpy as np

from verbicl_core.coverage import Tokens
from verbicl_core.coverage.encoder import _mean
from verbicl_core.coverage.tokens import unit
from verbicl_core.coverage.words import words

WIDTH = 48


class WordEncoder:
    """Words in `angles` lie on a circle, at so many degrees. Other words are nearly unrelated."""

    def __init__(self, angles=None):
        self.angles = angles or {}
        self.seen = set()

    def quick(self):
        return self

    def encode(self, texts):
        self.seen.update(texts)
        return [self._tokens(text) for text in texts]

    def _tokens(self, text):
        spans = words(text)
        vectors = np.array([self._vector(text[start:end].lower()) for start, end in spans]).reshape(-1, WIDTH)
        return Tokens(unit(vectors).astype(np.float16), np.array(spans, np.int32).reshape(-1, 2))

    def _vector(self, word):
        if word not in self.angles:
            return _random_vector(word)
        angle = np.radians(self.angles[word])
        return np.pad([np.cos(angle), np.sin(angle)], (0, WIDTH - 2))


def word_vectors(encoder, texts):
    """Takes the place of `Encoder.encode`, so that no model is needed."""
    encoded = WordEncoder().encode(texts)
    return list(map(_mean, encoded)) if encoder._pooled else encoded


@cache
def _random_vector(word):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=WIDTH)


def made_up_texts(count, seed=0):
    """Distinct texts of 3 to 10 words, in which some words are common and most are rare."""
    rng = np.random.default_rng(seed)
    return [
        " ".join([f"w{word}" for word in rng.zipf(1.4, rng.integers(2, 10)) % 200] + [f"t{seed}x{number}"])
        for number in range(count)
    ]
