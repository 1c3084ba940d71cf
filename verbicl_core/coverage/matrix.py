"""The coverage matrix: for each text and each token, the best cosine between it and the text's tokens."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from verbicl_core import hub
from verbicl_core.coverage.tokens import Floats, Tokens, equal_length_batches
from verbicl_core.records import Progress, silent

Scalar = TypeVar("Scalar", bound=np.generic)

# The lowest cosine: how well a text with no tokens, or no text at all, covers a token.
UNCOVERED = -1.0

_TOKENS_A_BLOCK = 1024
_COSINES_A_PRODUCT = 2**22
# Below this many cosines, a CPU is done before torch has loaded.
_WORTH_A_GPU = 2**28


def coverage_matrix(rows: Sequence[Tokens], columns: Floats, progress: Progress = silent) -> Floats:
    """[len(rows), len(columns)] in float32, where `columns` holds one token vector a row."""
    matrix = np.full((len(rows), len(columns)), UNCOVERED, np.float32)
    columns = columns.astype(np.float32, copy=False)
    is_large = sum(map(len, rows)) * len(columns) > _WORTH_A_GPU
    device = str(hub.device()) if is_large else "cpu"
    best_cosines = _with_numpy(columns) if device == "cpu" else _with_torch(columns, device)
    done = 0
    for batch in equal_length_batches(map(len, rows), _TOKENS_A_BLOCK):
        progress("Measuring coverage", done, len(rows))
        block = np.stack([rows[row].vectors for row in batch], dtype=np.float32)
        step = max(1, _COSINES_A_PRODUCT // (block.shape[0] * block.shape[1]))
        for start in range(0, len(columns), step):
            part = slice(start, start + step)
            matrix[batch, part] = best_cosines(block, part)
        done += len(batch)
    return matrix


def _with_numpy(columns: Floats) -> Callable[[Floats, slice], Floats]:
    def best_cosines(block: Floats, part: slice) -> Floats:
        texts, length, width = block.shape
        cosines = block.reshape(-1, width) @ columns[part].T
        return np.asarray(cosines.reshape(texts, length, -1).max(axis=1))

    return best_cosines


def _with_torch(columns: Floats, device: str) -> Callable[[Floats, slice], Floats]:
    import torch

    resident = torch.tensor(columns, device=device)

    def best_cosines(block: Floats, part: slice) -> Floats:
        cosines = torch.from_numpy(block).to(device) @ resident[part].T
        return cosines.amax(dim=1).cpu().numpy()

    return best_cosines


def all_columns(texts: Sequence[Tokens]) -> Floats:
    return np.concatenate([text.vectors for text in texts], dtype=np.float32)


def sampled_columns(texts: Sequence[Tokens], count: int, rng: np.random.Generator) -> Floats:
    """Up to `count` of the texts' tokens, each as likely as any other."""
    total = sum(map(len, texts))
    drawn = np.zeros(total, bool)
    drawn[rng.choice(total, min(count, total), replace=False)] = True
    masks = by_text(drawn, texts)
    parts = [text.vectors[mask] for text, mask in zip(texts, masks, strict=True)]
    return np.concatenate(parts, dtype=np.float32)


def by_text(values: NDArray[Scalar], texts: Sequence[Tokens]) -> list[NDArray[Scalar]]:
    """Splits a last axis that runs over all the texts' tokens into one part a text."""
    return np.split(values, np.cumsum([len(text) for text in texts])[:-1], axis=-1)
