"""The coverage matrix: for each text and each token, the best cosine between it and the text's tokens."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from verbicl_core import hub
from verbicl_core.coverage.tokens import Floats, Ints, Tokens, batches
from verbicl_core.records import Progress, silent

Scalar = TypeVar("Scalar", bound=np.generic)

# The lowest cosine: how well a text with no tokens, or no text at all, covers a token.
UNCOVERED = -1.0

_TOKENS_PER_BLOCK = 2048
_COSINES_PER_PRODUCT = 2**22
# Below this many cosines, a CPU is done before torch has loaded.
_MIN_GPU_COSINES = 2**28


def coverage_matrix(rows: Sequence[Tokens], columns: Floats, progress: Progress = silent) -> Floats:
    """Returns a float32 matrix of [len(rows), len(columns)]. Each row of `columns` is one token's vector."""
    matrix = np.full((len(rows), len(columns)), UNCOVERED, np.float32)
    resident: Any = columns.astype(np.float32, copy=False)
    lengths = [len(text) for text in rows]
    if sum(lengths) * len(columns) > _MIN_GPU_COSINES and str(hub.device()) != "cpu":
        import torch

        resident = torch.tensor(resident, device=hub.device())
    # In order of length, a block is a few runs of equally long texts, and needs no padding.
    ordered = sorted(filter(lengths.__getitem__, range(len(rows))), key=lengths.__getitem__)
    done = 0
    for batch in batches(ordered, lengths.__getitem__, _TOKENS_PER_BLOCK):
        progress("Measuring coverage", done, len(rows))
        block = np.concatenate([rows[row].vectors for row in batch], dtype=np.float32)
        runs = Counter(lengths[row] for row in batch)
        step = max(1, _COSINES_PER_PRODUCT // len(block))
        for start in range(0, len(columns), step):
            part = slice(start, start + step)
            matrix[batch, part] = _best_cosines(block, runs, resident[part])
        done += len(batch)
    return matrix


def _best_cosines(block: Floats, runs: Mapping[int, int], columns: Any) -> Floats:
    """Returns the matrix rows of a block of texts. `runs` counts its texts by length, and `columns` may be a tensor."""
    if isinstance(columns, np.ndarray):
        return np.concatenate([run.max(axis=1) for run in _by_run(block @ columns.T, runs)])
    import torch

    cosines = torch.from_numpy(block).to(columns.device) @ columns.T
    return torch.cat([run.amax(dim=1) for run in _by_run(cosines, runs)]).cpu().numpy()


def _by_run(cosines: Any, runs: Mapping[int, int]) -> Iterator[Any]:
    """Yields the rows of an array or a tensor as [texts, length, columns], for each run of equally long texts."""
    start = 0
    for length, texts in runs.items():
        yield cosines[start : start + texts * length].reshape(texts, length, -1)
        start += texts * length


def all_columns(texts: Sequence[Tokens]) -> Floats:
    return np.concatenate([text.vectors for text in texts], dtype=np.float32)


def sampled_columns(texts: Sequence[Tokens], count: int, rng: np.random.Generator) -> Floats:
    """Returns a uniform sample of up to `count` of the texts' token vectors."""
    total = sum(map(len, texts))
    return _columns_at(texts, rng.choice(total, min(count, total), replace=False))


def stratified_columns(
    texts: Sequence[Tokens], strings: Sequence[str], count: int, rng: np.random.Generator
) -> Floats:
    """Samples token vectors so that each spelling gets its share to within one, which needs fewer columns."""
    numbers: dict[str, int] = {}
    spellings = [
        numbers.setdefault(string[start:end].lower(), len(numbers))
        for text, string in zip(texts, strings, strict=True)
        for start, end in text.offsets.tolist()
    ]
    places = (np.arange(count) * len(spellings) + rng.integers(len(spellings))) // count
    return _columns_at(texts, np.argsort(spellings, kind="stable")[places])


def _columns_at(texts: Sequence[Tokens], positions: Ints) -> Floats:
    drawn = np.zeros(sum(map(len, texts)), bool)
    drawn[positions] = True
    masks = by_text(drawn, texts)
    parts = [text.vectors[mask] for text, mask in zip(texts, masks, strict=True)]
    return np.concatenate(parts, dtype=np.float32)


def by_text(values: NDArray[Scalar], texts: Sequence[Tokens]) -> list[NDArray[Scalar]]:
    """Splits a last axis that runs over all the texts' tokens into one part for each text."""
    return np.split(values, np.cumsum([len(text) for text in texts])[:-1], axis=-1)
