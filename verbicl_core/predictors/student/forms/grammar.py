"""Which production may come next: counts in three contexts, smoothed through contexts that take the same ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from verbicl_core.coverage.tokens import Floats
from verbicl_core.predictors.student.forms.productions import CHILD, COPY, END, LIST, Production
from verbicl_core.records import Fragment

# A form as the numbers of its productions, each with the words that it copies.
Path = tuple[tuple[int, Fragment | None], ...]
FEATURES = ("place", "after", "lineage", "new after", "new lineage")
_SMOOTHING = 3.0


class Hole(NamedTuple):
    """Holds the next gap to fill, and through `rest` all those after it.

    `place` is a symbol's argument, `after` the production just before, and `lineage` adds the place above.
    """

    place: str
    after: str
    lineage: str
    repeats: bool
    rest: "Hole | None"


ROOT = Hole("root", "root", "root", False, None)


class Grammar:
    def __init__(
        self,
        productions: Sequence[Production],
        paths: Sequence[Sequence[int]],
        weights: Sequence[float],
        values: dict[str, list[int]],
    ) -> None:
        """Counts the paths, which give productions by number. `values` lists those that copied each run of words."""
        from scipy.sparse import coo_array

        self.productions, self.paths, self.weights, self.values = productions, paths, weights, values
        self.numbers = {production: at for at, production in enumerate(productions)}
        self.symbols = sorted({each.name for each in productions})
        self.symbol_of = np.array([self.symbols.index(each.name) for each in productions])
        self.copies = np.array([COPY in each.gaps for each in productions])
        self.longest_path = max(map(len, paths))
        self.longest_value = max((len(value.split()) for value in values), default=0)
        uses = np.bincount(np.concatenate(paths), minlength=len(productions))
        forms = np.bincount(np.concatenate([np.unique(path) for path in paths]), minlength=len(productions))
        self.repeats = np.log((uses - forms + 0.2) / (uses + 2))
        self._features: dict[tuple[object, ...], Floats] = {}
        self._contexts: list[dict[str, int]] = [{}, {}, {}]
        rows = []
        for path in paths:
            hole: Hole | None = ROOT
            for production in path:
                assert hole
                contexts = zip(self._contexts, (hole.place, hole.after, hole.lineage), strict=True)
                rows.append([known.setdefault(context, len(known)) for known, context in contexts])
                hole = self.advance(hole, production)
        cells = np.repeat(weights, [len(path) for path in paths])
        self._counts = [
            coo_array((cells, (row, np.concatenate(paths))), (row.max() + 1, len(productions))).tocsr()
            for row in np.array(rows).T
        ]
        self._totals = self._counts[0].sum(axis=0) + 1e-3
        # A sparse matrix takes longer to sum or transpose than to multiply by.
        self._walks = [(counts, counts.sum(axis=1), counts.T) for counts in self._counts]

    def advance(self, hole: Hole, at: int) -> Hole | None:
        """Fills the hole with a production, and returns the next hole, or None once the form is whole."""
        production, rest = self.productions[at], hole.rest
        if hole.repeats and production != END:
            # A list's lineage also tells whether it holds nothing yet, one item, or more.
            lineage = hole.lineage if hole.lineage.endswith("++") else f"{hole.lineage}+"
            rest = Hole(hole.place, f"{at} next", lineage, True, rest)
        for position, gap in reversed(list(enumerate(production.gaps))):
            if gap in (CHILD, LIST):
                place = f"{production.name} {position} {gap}"
                rest = Hole(place, f"{at} {position}", f"{place} in {hole.place}", gap == LIST, rest)
        return rest

    def features(self, hole: Hole) -> Floats:
        """Returns a row for each production, with a column for each of FEATURES."""
        if hole[:3] not in self._features:
            place, after, lineage = (
                _row(counts, known[context]) if context in known else np.zeros(len(self._totals))
                for counts, known, context in zip(self._counts, self._contexts, hole[:3], strict=False)
            )
            by_place = _smoothed(place, self._kin(place, 0))
            by_after = _smoothed(after, (self._kin(after, 1) + by_place) / 2)
            by_lineage = _smoothed(lineage, by_place)
            columns = [*np.log([by_place, by_after, by_lineage]), after == 0, lineage == 0]
            self._features[hole[:3]] = np.stack(columns, axis=1)
        return self._features[hole[:3]]

    def _kin(self, seen: Floats, level: int) -> Floats:
        """Walks from the productions seen here to the contexts that took them, and on to what else those took."""
        (counts, sizes, transposed), walks = self._walks[level], [seen / max(seen.sum(), 1e-9)]
        for _ in range(2):
            walks.append(transposed @ (counts @ (walks[-1] / self._totals) / sizes))
        return np.asarray(0.6 * walks[1] + 0.39 * walks[2] + 0.01 / len(seen))


def _row(counts: Any, at: int) -> Floats:
    """Returns one row of a CSR matrix as an array, many times faster than indexing does."""
    row, cells = np.zeros(counts.shape[1]), slice(*counts.indptr[at : at + 2])
    row[counts.indices[cells]] = counts.data[cells]
    return row


def _smoothed(counts: Floats, prior: Floats) -> Floats:
    return np.asarray((counts + _SMOOTHING * prior) / (counts.sum() + _SMOOTHING))
