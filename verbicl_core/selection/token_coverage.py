"""Verb-ICL's selector, which picks the texts that together best cover the pool's tokens, and a bag-of-words version."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from verbicl_core.coverage.greedy import FacilityLocation, SetCover, lazy_greedy
from verbicl_core.coverage.matrix import (
    all_columns,
    by_text,
    coverage_matrix,
    sampled_columns,
    stratified_columns,
)
from verbicl_core.coverage.tokens import Floats, Tokens, batches, best_first
from verbicl_core.coverage.words import words
from verbicl_core.errors import UserError
from verbicl_core.selection.pool import Pool, RandomStream

SAMPLED_COLUMNS = 8192
# Past this many tokens the matrix is slow, and a smaller draw that is spread evenly does about as well.
STRATIFIED_FROM = 32_768
STRATIFIED_COLUMNS = 4608
# Any text is a faint match for every token. Counting that for each second would reward shortness alone.
CLOSE_MATCH = 0.5
MAX_MATRIX_BYTES = 4 * 10**9
_COLUMNS_PER_BLOCK = 4096


def coverage(pool: Pool) -> Iterator[int]:
    if pool.job.columns == "sampled":
        columns = drawn_columns(pool.tokens, pool.texts, pool.job.seed)
        matrix = coverage_matrix(pool.tokens, columns, pool.progress)
    else:
        matrix = _paper_matrix(pool)
    covered = FacilityLocation(matrix, CLOSE_MATCH) if pool.job.effort else FacilityLocation(matrix)
    return lazy_greedy(covered, pool.free, pool.chosen, pool.costs)


def drawn_columns(tokens: Sequence[Tokens], texts: Sequence[str], seed: int) -> Floats:
    rng = RandomStream.COLUMNS.rng(seed)
    if sum(map(len, tokens)) > STRATIFIED_FROM:
        return stratified_columns(tokens, texts, STRATIFIED_COLUMNS, rng)
    return sampled_columns(tokens, SAMPLED_COLUMNS, rng)


def _paper_matrix(pool: Pool) -> Floats:
    """Builds the matrix with every token as a column, or with the K of each text that the pool covers best."""
    # A word is about one token or more, so counting words refuses most pools before any is encoded.
    _width(pool, (len(words(text)) for text in pool.texts))
    matrix = np.empty((len(pool), _width(pool, map(len, pool.tokens))), np.float32)
    done = 0
    for texts in batches(pool.tokens, len, _COLUMNS_PER_BLOCK):
        pool.progress("Measuring coverage", done, matrix.shape[1])
        for block in by_text(coverage_matrix(pool.tokens, all_columns(texts)), texts):
            if pool.job.columns == "top-k":
                block = block[:, best_first(block.sum(axis=0, dtype=np.float64))[: pool.job.top_k]]
            matrix[:, done : done + block.shape[1]] = block
            done += block.shape[1]
    return matrix


def _width(pool: Pool, lengths: Iterable[int]) -> int:
    """Returns how many columns texts of these lengths give, and raises UserError if the matrix would be too large."""
    job = pool.job
    width = sum(min(length, job.top_k) if job.columns == "top-k" else length for length in lengths)
    size = 4 * len(pool) * width
    if size > MAX_MATRIX_BYTES:
        raise UserError(
            f"With {job.columns} columns, {len(pool):,} texts need about {size / 1e9:.1f} GB of memory, "
            f"and the limit is {MAX_MATRIX_BYTES / 1e9:g} GB. Choose sampled columns, which fit any pool."
        )
    return width


def bag_of_words(pool: Pool) -> Iterator[int]:
    """Covers a word only with a text that contains it, and weighs each word by its count in the pool."""
    bags = [[text[start:end].casefold() for start, end in words(text)] for text in pool.texts]
    counts = Counter(word for bag in bags for word in bag)
    numbers = {word: number for number, word in enumerate(counts)}
    sets = [np.unique(np.array([numbers[word] for word in bag], int)) for bag in bags]
    covered = SetCover(sets, np.array(list(counts.values()), float))
    return lazy_greedy(covered, pool.free, pool.chosen, pool.costs)
