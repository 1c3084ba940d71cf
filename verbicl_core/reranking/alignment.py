"""Which words call for which symbols: IBM Model 1, in both directions."""

from collections.abc import Sequence

import numpy as np

from verbicl_core.coverage.tokens import Floats

_ROUNDS = 8
_UNSEEN_WORD, _UNSEEN_SYMBOL = 1e-3, 1e-2


class Alignment:
    def __init__(self, seen: Sequence[tuple[Sequence[str], Sequence[str]]]) -> None:
        """`seen` holds each labelled text's words with its form's symbols."""
        self._words = {word: at for at, word in enumerate(sorted({w for words, _ in seen for w in words}))}
        self._symbols = {name: at for at, name in enumerate(sorted({s for _, names in seen for s in names}))}
        pairs = [self._known(words, names) for words, names in seen]
        self._word_given = _translation(pairs, len(self._words), len(self._symbols))
        self._symbol_given = _translation([(b, a) for a, b in pairs], len(self._symbols), len(self._words))

    def fit(self, words: Sequence[str], symbols: Sequence[str]) -> float:
        """How well the symbols account for the words, and the words for the symbols, as a log-probability."""
        known_words, known_symbols = self._known(words, symbols)
        explained = self._word_given[np.ix_(known_words, [*known_symbols, -1])].mean(axis=1)
        called_for = self._symbol_given[np.ix_(known_symbols, [*known_words, -1])].max(axis=1)
        return float(np.log(explained + _UNSEEN_WORD).sum() + np.log(called_for + _UNSEEN_SYMBOL).sum())

    def _known(self, words: Sequence[str], symbols: Sequence[str]) -> tuple[list[int], list[int]]:
        return (
            [self._words[word] for word in words if word in self._words],
            [self._symbols[name] for name in symbols if name in self._symbols],
        )


def _translation(pairs: list[tuple[list[int], list[int]]], targets: int, sources: int) -> Floats:
    """P(target | source) by expectation maximisation. The last column is for targets that nothing calls for."""
    table = np.ones((targets, sources + 1))
    for _ in range(_ROUNDS):
        counts = np.full_like(table, 1e-3)
        for own_targets, own_sources in pairs:
            cells = np.ix_(own_targets, [*own_sources, -1])
            np.add.at(counts, cells, table[cells] / table[cells].sum(axis=1, keepdims=True))
        table = counts / counts.sum(axis=0)
    return table
