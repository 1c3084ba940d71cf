"""Names a whole text from the labelled texts that are close to it."""

from collections.abc import Mapping, Sequence

from verbicl_core.coverage import Encoder
from verbicl_core.coverage.sentences import sentence_vectors
from verbicl_core.evidence.ridge import Ridge

_SHARPNESS = 1.0


class Classifier:
    """Each name's `description` counts as one more example of it, which a rare name needs."""

    def __init__(
        self, seen: Sequence[tuple[str, str]], descriptions: Mapping[str, str], encoder: Encoder
    ) -> None:
        self._encoder = encoder
        examples = [*seen, *((description, name) for name, description in descriptions.items())]
        vectors = sentence_vectors(encoder.encode([text for text, _ in examples]))
        self._ridge = Ridge(vectors, [[name] for _, name in examples], _SHARPNESS)

    def scores(self, text: str) -> dict[str, float]:
        [scores] = self._ridge.scores(sentence_vectors(self._encoder.encode([text])))
        return dict(zip(self._ridge.names, scores.tolist(), strict=True))
