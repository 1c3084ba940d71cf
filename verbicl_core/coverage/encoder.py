"""The encoder that turns texts into token vectors, its cache on disk, and the default model for a language."""

import hashlib
import random
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from verbicl_core import hub, paths
from verbicl_core.coverage.tokens import Tokens, batches, sentence_vectors
from verbicl_core.records import EncoderSettings, Progress, digest, silent

if TYPE_CHECKING:
    from verbicl_core.coverage.network import Network

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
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
_CHARACTERS_PER_STEP = 30_000

MAX_CACHE_BYTES = 2 * 2**30
_RECENT_BYTES = 4 * 2**20

_SCHEMA = "CREATE TABLE IF NOT EXISTS tokens (key BLOB UNIQUE, width INTEGER, vectors BLOB, offsets BLOB)"
_BYTES_USED = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DROP_OLDEST = "DELETE FROM tokens WHERE rowid IN (SELECT rowid FROM tokens ORDER BY rowid LIMIT 16)"

_LANGUAGE_SAMPLE = 400
_CHARACTERS_READ = 500
_FOREIGN_SHARE = 0.05
# Terse English often looks a little more like some other language, but seldom this many times more.
_CLEAR_ODDS = 50

_networks: dict[str, "Network"] = {}
# A tokenizer serves one thread at a time.
_one_at_a_time = Lock()
keeps_texts = ContextVar("keeps_texts", default=True)


@contextmanager
def keeping_no_texts() -> Iterator[None]:
    """Stops this thread storing what it learns of texts, for a server, whose texts are others' and never end.

    Vectors then stay off the disk, and only the newest few stay in memory.
    """
    earlier = keeps_texts.set(False)
    try:
        yield
    finally:
        keeps_texts.reset(earlier)


class Encoder:
    """Encodes texts, from the cache where it can. The model loads at the first cache miss, and stays loaded."""

    def __init__(
        self,
        settings: EncoderSettings,
        progress: Progress = silent,
        *,
        quick: bool = False,
        pooled: bool = False,
    ) -> None:
        """With `pooled`, each text is one token, the mean of its own, which takes far less room."""
        self.settings = settings
        self.layer = BEST_LAYERS.get(Path(settings.name).name) if settings.layer is None else settings.layer
        self._progress = progress
        self._quick, self._pooled = quick, pooled
        self._id = digest([_CACHE_VERSION, settings.name, self.layer, _file_stamps(settings.name)])
        if quick:
            self._id += " quick"
        cache_id = f"{self._id} pooled" if pooled else self._id
        self._cache = VectorCache(paths.cache() / "vectors" / "tokens.sqlite", cache_id)
        self._recent = _RecentVectors(cache_id)

    def quick(self) -> "Encoder":
        """Returns the same model in 8-bit integers where the CPU allows. Its vectors differ, so are cached apart."""
        return Encoder(self.settings, self._progress, quick=True, pooled=self._pooled)

    def encode(self, texts: Sequence[str]) -> list[Tokens]:
        distinct, store = dict.fromkeys(texts), self._cache if keeps_texts.get() else self._recent
        known = store.read(distinct)
        missing = sorted((text for text in distinct if text not in known), key=len)
        for step in batches(missing, len, _CHARACTERS_PER_STEP):
            network = self._network()
            self._progress("Encoding texts", len(known), len(distinct))
            with _one_at_a_time:
                encoded = network.encode(step)
            fresh = dict(zip(step, map(_mean, encoded) if self._pooled else encoded, strict=True))
            store.write(fresh)
            known |= fresh
        return [known[text] for text in texts]

    def _network(self) -> "Network":
        if self._id not in _networks:
            from verbicl_core.coverage.network import Network

            folder = hub.fetch(self.settings.name, self._progress)
            _networks[self._id] = Network(self.settings.name, folder, self.layer, self._quick)
        return _networks[self._id]


def _mean(tokens: Tokens) -> Tokens:
    return Tokens(sentence_vectors([tokens]).astype(np.float16), np.zeros((1, 2), np.int32))


def _file_stamps(name: str) -> list[tuple[str, int]]:
    """Returns a local model's file times, so that a retrained model misses the cache. A hub name has none."""
    files = Path(name).expanduser().glob("*")
    return sorted((str(file.resolve()), file.stat().st_mtime_ns) for file in files if file.is_file())


class VectorCache:
    """Stores one encoder's vectors in a SQLite file that all encoders and processes share.

    The oldest vectors are evicted first. Errors are ignored, because a miss only means encoding the text again.
    """

    def __init__(self, path: Path, encoder_id: str, max_bytes: int = MAX_CACHE_BYTES) -> None:
        self._path = path
        self._encoder_id = encoder_id
        self._max_bytes = max_bytes

    def read(self, texts: Iterable[str]) -> dict[str, Tokens]:
        found = {}
        with suppress(sqlite3.Error, OSError), self._open() as db:
            for text in texts:
                query = "SELECT width, vectors, offsets FROM tokens WHERE key = ?"
                for width, vectors, offsets in db.execute(query, [self._key(text)]):
                    found[text] = Tokens(
                        np.frombuffer(vectors, np.float16).reshape(-1, width),
                        np.frombuffer(offsets, np.int32).reshape(-1, 2),
                    )
        return found

    def write(self, encoded: Mapping[str, Tokens]) -> None:
        rows = (
            (self._key(text), tokens.vectors.shape[1], tokens.vectors.tobytes(), tokens.offsets.tobytes())
            for text, tokens in encoded.items()
        )
        with suppress(sqlite3.Error, OSError), self._open() as db:
            db.executemany("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?)", rows)
            while db.execute(_BYTES_USED).fetchone()[0] > self._max_bytes:
                if not db.execute(_DROP_OLDEST).rowcount:
                    break

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self._encoder_id}\n{text}".encode(errors="surrogatepass")).digest()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        # Vectors give away much of their text, so the folder is private.
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as db, db:
                db.execute(_SCHEMA)
                yield db
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self._path.unlink()
            raise


class _RecentVectors:
    """Keeps the vectors that were used last in memory, since one prediction may read a text several times."""

    _kept: ClassVar[dict[tuple[str, str], Tokens]] = {}
    _bytes = 0
    _lock = Lock()

    def __init__(self, encoder_id: str) -> None:
        self._encoder_id = encoder_id

    def read(self, texts: Iterable[str]) -> dict[str, Tokens]:
        with self._lock:
            keys = [key for text in texts if (key := (self._encoder_id, text)) in self._kept]
            for key in keys:
                self._kept[key] = self._kept.pop(key)
            return {key[1]: self._kept[key] for key in keys}

    def write(self, encoded: Mapping[str, Tokens]) -> None:
        with self._lock:
            for text, tokens in encoded.items():
                if self._kept.setdefault((self._encoder_id, text), tokens) is tokens:
                    _RecentVectors._bytes += len(text) + tokens.vectors.nbytes
            while _RecentVectors._bytes > _RECENT_BYTES:
                oldest = next(iter(self._kept))
                _RecentVectors._bytes -= len(oldest[1]) + self._kept.pop(oldest).vectors.nbytes


def choose_encoder(texts: Sequence[str]) -> EncoderSettings:
    """Returns the multilingual encoder if one in twenty of a fixed sample is clearly not English."""
    sample = random.Random(0).sample(range(len(texts)), min(_LANGUAGE_SAMPLE, len(texts)))
    foreign = sum(is_foreign(texts[index]) for index in sample)
    return EncoderSettings(MULTILINGUAL if foreign and foreign >= _FOREIGN_SHARE * len(sample) else ENGLISH)


def is_foreign(text: str, odds: float = _CLEAR_ODDS) -> bool:
    """Says whether the text is so many times likelier to be in some other language than in English."""
    ranking = _identifier().rank(text[:_CHARACTERS_READ])
    return bool(ranking[0][1] > odds * dict(ranking)["en"])


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # type: ignore[import-untyped]

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
