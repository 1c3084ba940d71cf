"""A text as token vectors."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
T = TypeVar("T")

# Multiples of 1/2048 fit float16, and dot products of such unit vectors are exact in float32. So a
# cosine does not depend on the order of summation: not on batch shapes, thread counts or the device.
_GRID = 2048


@dataclass(frozen=True, slots=True, eq=False)
class Tokens:
    """Unit vectors [n, d] in float16, and each token's character offsets [n, 2] in its text."""

    vectors: Floats
    offsets: Ints

    def __len__(self) -> int:
        return len(self.vectors)


def unit(vectors: Floats) -> Floats:
    """Each row at length 1, rounded to the grid, in float32. A row of zeros stays as it is."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    rounded: Floats = np.rint(vectors / np.maximum(lengths, 1e-12) * _GRID) / _GRID
    return rounded.astype(np.float32)


def batches(items: Iterable[T], size: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to at most `limit`. A larger item goes alone."""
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


def equal_length_batches(lengths: Iterable[int], limit: int) -> Iterator[list[int]]:
    """Positions of equally long, non-empty items, about `limit` tokens a batch. They need no padding."""
    groups: dict[int, list[int]] = {}
    for position, length in enumerate(lengths):
        if length:
            groups.setdefault(length, []).append(position)
    for length, group in groups.items():
        step = max(1, limit // length)
        for start in range(0, len(group), step):
            yield group[start : start + step]


def sentence_vectors(texts: Sequence[Tokens]) -> Floats:
    """The direction of each text's mean token vector; zeros for a text with no tokens."""
    return unit(np.stack([text.vectors.sum(axis=0, dtype=np.float32) for text in texts]))


def clusters(vectors: Floats, count: int, seed: int) -> list[Ints]:
    """At most `count` K-Means clusters, largest first, each with its most central member first."""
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
    """Positions by falling score. Ties go to the earliest."""
    return np.argsort(-scores, kind="stable")
