"""Kernel ridge regression on unit vectors, in time that grows linearly with the rows (Nyström's method)."""

import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from verbicl_core.coverage.tokens import Floats, best_first

# This keeps the kernel of repeated landmarks invertible in float32.
_JITTER = 0.01


@dataclass(frozen=True, eq=False)
class Ridge:
    """Scores a vector by its closeness to each landmark. A higher `sharpness` asks for closer neighbours."""

    landmarks: Floats
    weights: Floats
    sharpness: float

    def scores(self, vectors: Floats) -> Floats:
        return np.asarray(_kernel(vectors, self.landmarks, self.sharpness) @ self.weights)

    def tensors(self) -> dict[str, Floats]:
        # Unit vectors lie on a grid that float16 holds exactly.
        return {"landmarks": self.landmarks.astype(np.float16), "weights": self.weights}

    @classmethod
    def restore(cls, tensors: Mapping[str, Floats], sharpness: float, outputs: int) -> Self:
        landmarks, weights = (tensors[name].astype(np.float32) for name in ("landmarks", "weights"))
        if landmarks.ndim != 2 or weights.shape != (len(landmarks), outputs):
            raise ValueError("its weights do not fit its names")
        return cls(landmarks, weights, sharpness)


class Regression:
    """Takes weighted rows a block at a time, and keeps only sums whose size depends on the landmarks."""

    def __init__(self, landmarks: Floats, sharpness: float, outputs: int) -> None:
        self._landmarks, self._sharpness = landmarks, sharpness
        self._root = _cholesky(_kernel(landmarks, landmarks, sharpness), _JITTER)
        self._gram = np.zeros((len(landmarks), len(landmarks)))
        self._moments = np.zeros((len(landmarks), outputs))

    def add(self, vectors: Floats, targets: Floats, weights: Floats) -> None:
        scale = np.sqrt(weights, dtype=np.float32)
        features = self._features(vectors) * scale
        self._gram += features @ features.T
        self._moments += features @ (targets * scale[:, None])

    def solve(self, damping: float) -> Ridge:
        """Fits the rows added so far. `held_out` then speaks of this fit."""
        self._factor = _cholesky(self._gram.copy(), damping).astype(np.float32)
        self._solution = _divide(self._factor, self._moments.astype(np.float32))
        weights = _divide(self._root, _divide(self._factor, self._solution, "T"), "T")
        return Ridge(self._landmarks, np.ascontiguousarray(weights), self._sharpness)

    def held_out(self, vectors: Floats, targets: Floats, weights: Floats, sizes: Iterable[int]) -> Floats:
        """Scores added rows as if each run of `sizes` rows had been left out, without fitting again."""
        features = _divide(self._factor, self._features(vectors)).T
        errors = targets - features @ self._solution
        start = 0
        for size in sizes:
            run = slice(start, start := start + size)
            leverage = features[run] @ features[run].T * weights[run]
            errors[run] = np.linalg.solve(np.eye(size) - leverage, errors[run])
        return targets - errors

    def _features(self, vectors: Floats) -> Floats:
        return _divide(self._root, _kernel(vectors, self._landmarks, self._sharpness).T)


def sample_landmarks(vectors: Floats, targets: Floats, count: int, rng: random.Random) -> Floats:
    """Samples the rows. Those with any target, which are often few, may fill half of the sample."""
    if not len(vectors):
        return np.zeros((1, vectors.shape[1]), np.float32)
    order = np.array(rng.sample(range(len(vectors)), len(vectors)))
    marked = targets[order].any(axis=1)
    favoured = marked & (marked.cumsum() <= count // 2)
    return np.asarray(vectors[order[best_first(1.0 * favoured)[:count]]])


def _kernel(vectors: Floats, landmarks: Floats, sharpness: float) -> Floats:
    return np.asarray(np.exp(sharpness * (vectors @ landmarks.T - 1)))


def _cholesky(matrix: Floats, ridge: float) -> Floats:
    from scipy.linalg import cholesky

    matrix[np.diag_indices_from(matrix)] += ridge
    return np.asarray(cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False))


def _divide(lower: Floats, columns: Floats, transpose: str = "N") -> Floats:
    from scipy.linalg import solve_triangular

    return np.asarray(solve_triangular(lower, columns, trans=transpose, lower=True, check_finite=False))
