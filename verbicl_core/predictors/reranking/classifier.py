"""Names a whole text from the labelled texts that are close to it."""

from collections.abc import Mapping, Sequence

import numpy as np

from verbicl_core.coverage import Tokens
from verbicl_core.coverage.tokens import Floats, unit
from verbicl_core.predictors.reranking.ridge import Ridge
from verbicl_core.records import Item

_SHARPNESS = 1.0
_MUTED = 0.15


class Classifier:
    """Each name's description counts as one more example of it, which a rare name needs."""

    def __init__(self, seen: Sequence[tuple[Floats, str]], descriptions: Mapping[str, Tokens]) -> None:
        examples = [*seen, *((mean_pool(tokens), name) for name, tokens in descriptions.items())]
        self._ridge = Ridge(
            np.stack([each for each, _ in examples]), [[name] for _, name in examples], _SHARPNESS
        )

    def scores(self, vector: Floats) -> dict[str, float]:
        [scores] = self._ridge.scores(vector[None])
        return dict(zip(self._ridge.names, scores.tolist(), strict=True))


def mean_pool(tokens: Tokens, values: Sequence[Item] = ()) -> Floats:
    """A text as one vector. Its values count for little, since what is asked shows in the words around them."""
    weights, starts = np.ones(len(tokens), np.float32), tokens.offsets[:, 0]
    for start, end in (fragment for value in values for fragment in value.fragments):
        weights[(start <= starts) & (starts < end)] = _MUTED
    return unit(weights @ tokens.vectors.astype(np.float32))
