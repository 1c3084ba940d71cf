"""Token vectors on disk. Whatever goes wrong here costs only time: the text is encoded again."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from verbicl_core.coverage.tokens import Tokens

MAX_BYTES = 2 * 2**30

_SCHEMA = "CREATE TABLE IF NOT EXISTS tokens (key BLOB UNIQUE, width INTEGER, vectors BLOB, offsets BLOB)"
_BYTES_USED = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DROP_OLDEST = "DELETE FROM tokens WHERE rowid IN (SELECT rowid FROM tokens ORDER BY rowid LIMIT 16)"


class VectorCache:
    """One encoder's view of a SQLite file that all encoders and processes share. The oldest go first."""

    def __init__(self, path: Path, encoder_id: str, max_bytes: int = MAX_BYTES) -> None:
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
