"""Kernel ridge regression on unit vectors: nearest neighbours, weighted so as to fit the labels."""

from collections.abc import Collection, Sequence

import numpy as np

from verbicl_core.coverage.tokens import Floats

_DAMPING = 0.1


class Ridge:
    """Scores each name from about 0 to about 1. The higher the `sharpness`, the closer a neighbour must be."""

    def __init__(self, vectors: Floats, names: Sequence[Collection[str]], sharpness: float) -> None:
        self.names = sorted({name for each in names for name in each})
        self._vectors, self._sharpness = vectors, sharpness
        targets = np.array([[name in each for name in self.names] for each in names], np.float32)
        kernel = self._kernel(vectors)
        kernel[np.diag_indices_from(kernel)] += _DAMPING
        self._weights = np.linalg.solve(kernel, targets.reshape(len(vectors), len(self.names)))

    def scores(self, vectors: Floats) -> Floats:
        """One row for each vector, and one column for each of `names`."""
        return np.asarray(self._kernel(vectors) @ self._weights)

    def _kernel(self, vectors: Floats) -> Floats:
        return np.asarray(np.exp(self._sharpness * (vectors @ self._vectors.T - 1)))
