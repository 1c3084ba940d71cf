"""Token vectors, sentence vectors, and the array helpers that selection and retrieval share."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from verbicl_core.records import T

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]

# Multiples of 1/2048 fit float16, and dot products of such unit vectors are exact in float32. So a
# cosine does not depend on the order of summation: not on batch shapes, thread counts or the device.
_GRID = 2048


@dataclass(frozen=True, slots=True, eq=False)
class Tokens:
    """Holds a text's unit vectors [n, d] in float16, and each token's character offsets [n, 2]."""

    vectors: Floats
    offsets: Ints

    def __len__(self) -> int:
        return len(self.vectors)


def unit(vectors: Floats) -> Floats:
    """Normalises each row to length 1 and rounds it to the grid, in float32. A row of zeros stays as it is."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    rounded: Floats = np.rint(vectors / np.maximum(lengths, 1e-12) * _GRID) / _GRID
    return rounded.astype(np.float32)


def batches(items: Iterable[T], size: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Yields consecutive items whose sizes add up to at most `limit`. A larger item is a batch by itself."""
    batch: list[T] = []
    total = 0
    for item in items:
        weight = max(1, size(item))
        if batch and total + weight > limit:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += weight
    if batch:
        yield batch


def sentence_vectors(texts: Sequence[Tokens]) -> Floats:
    """Mean-pools and normalises each text's token vectors. A text with no tokens gets zeros."""
    return unit(np.stack([text.vectors.sum(axis=0, dtype=np.float32) for text in texts]))


def clusters(vectors: Floats, count: int, seed: int) -> list[Ints]:
    """Returns at most `count` K-Means clusters, largest first, each with its most central member first."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        # Equal vectors can leave clusters empty, and those are simply left out.
        warnings.simplefilter("ignore", ConvergenceWarning)
        labels = KMeans(min(count, len(vectors)), random_state=seed % 2**32).fit_predict(vectors)
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    groups.sort(key=lambda members: (-len(members), members[0]))
    return [members[best_first(vectors[members] @ unit(vectors[members].sum(axis=0)))] for members in groups]


def best_first(scores: Floats) -> Ints:
    """Returns the positions by descending score. Ties go to the earliest."""
    return np.argsort(-scores, kind="stable")
