"""Texts to token vectors, from the cache where possible."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from verbicl_core import hub, paths
from verbicl_core.coverage.cache import VectorCache
from verbicl_core.coverage.tokens import Tokens, batches
from verbicl_core.records import EncoderSettings, Progress, digest, silent

if TYPE_CHECKING:
    from verbicl_core.coverage.network import Network

# The layers that BERTScore's authors found to agree best with people.
BEST_LAYERS = {
    "bert-base-multilingual-cased": 9,
    "bert-base-uncased": 9,
    "deberta-base-mnli": 9,
    "deberta-large-mnli": 18,
    "distilbert-base-uncased": 5,
    "distilroberta-base": 5,
    "mpnet-base": 8,
    "roberta-base": 10,
    "roberta-large": 17,
    "xlm-roberta-base": 9,
}
# Raise it whenever the same text and model would give other vectors.
_CACHE_VERSION = 1
_CHARACTERS_A_STEP = 30_000

_networks: dict[str, "Network"] = {}


class Encoder:
    """Cheap to make: the model loads when a text is first missing from the cache, and then stays."""

    def __init__(
        self, settings: EncoderSettings, progress: Progress = silent, *, quick: bool = False
    ) -> None:
        self.settings = settings
        self.layer = BEST_LAYERS.get(Path(settings.name).name) if settings.layer is None else settings.layer
        self._progress = progress
        self._quick = quick
        self._id = digest([_CACHE_VERSION, settings.name, self.layer, _file_stamps(settings.name)])
        self._id += " quick" * quick
        self._cache = VectorCache(paths.cache() / "vectors" / "tokens.sqlite", self._id)

    def quick(self) -> "Encoder":
        """The same model in 8-bit integers, where the CPU can. Its vectors differ a little, so are cached apart."""
        return Encoder(self.settings, self._progress, quick=True)

    def encode(self, texts: Sequence[str]) -> list[Tokens]:
        distinct = dict.fromkeys(texts)
        known = self._cache.read(distinct)
        missing = sorted((text for text in distinct if text not in known), key=len)
        for step in batches(missing, len, _CHARACTERS_A_STEP):
            network = self._network()
            self._progress("Encoding texts", len(known), len(distinct))
            fresh = dict(zip(step, network.encode(step), strict=True))
            self._cache.write(fresh)
            known |= fresh
        return [known[text] for text in texts]

    def _network(self) -> "Network":
        if self._id not in _networks:
            from verbicl_core.coverage.network import Network

            folder = hub.fetch(self.settings.name, self._progress)
            _networks[self._id] = Network(self.settings.name, folder, self.layer, self._quick)
        return _networks[self._id]


def _file_stamps(name: str) -> list[tuple[str, int]]:
    """Nothing for a hub name. A folder's model may be trained again, which must not meet old vectors."""
    files = Path(name).expanduser().glob("*")
    return sorted((str(file.resolve()), file.stat().st_mtime_ns) for file in files if file.is_file())
