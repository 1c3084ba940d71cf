"""Opening the file, and transactions. Each unit of work has its own connection."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.records import to_json
from verbicl_core.store.schema import APPLICATION_ID, migrations

_FAULTS = {
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full. Free some space; what was saved is safe.",
    sqlite3.SQLITE_READONLY: "is read-only, or its folder is. Copy it to a folder that you can write to.",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check that it exists and that you can write to its folder.",
    sqlite3.SQLITE_IOERR: "could not be read or written. Check the disk and its free space.",
    sqlite3.SQLITE_NOTADB: "is not a Verb-ICL project, or is damaged.",
    sqlite3.SQLITE_CORRUPT: "is damaged. Restore a backup.",
    sqlite3.SQLITE_BUSY: "is busy with another long write. Try again in a moment.",
}


@contextmanager
def _connected(path: Path) -> Iterator[Database]:
    try:
        with closing(
            sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=30)
        ) as connection:
            connection.execute("pragma foreign_keys = on")
            yield Database(connection, execute_plugins=False)
    except sqlite3.Error as error:
        if fault := _FAULTS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
            raise UserError(f"{path.name} {fault}") from error
        raise


@contextmanager
def reading(path: Path) -> Iterator[Database]:
    """One consistent view, however many queries it takes."""
    with _connected(path) as db:
        db.conn.execute("begin")
        yield db


@contextmanager
def writing(path: Path) -> Iterator[Database]:
    """All or nothing. The lock is taken at once, since a read that turns into a write fails without waiting."""
    with _connected(path) as db:
        db.conn.execute("begin immediate")
        yield db
        db.conn.commit()


def create(path: Path) -> None:
    path.touch(exist_ok=False)
    with _connected(path) as db:
        db.conn.execute(f"pragma application_id = {APPLICATION_ID}")
        db.enable_wal()
        migrations.apply(db)


def is_project(path: Path) -> bool:
    try:
        with _connected(path) as db:
            return bool(db.conn.execute("pragma application_id").fetchone()[0] == APPLICATION_ID)
    except UserError:
        return False


def prepare(path: Path) -> None:
    """Checks that the file is a project that this version can read, and migrates it after a backup."""
    with _connected(path) as db:
        if db.conn.execute("pragma application_id").fetchone()[0] != APPLICATION_ID:
            raise UserError(f"{path.name} is not a Verb-ICL project.")
        version = len(migrations.applied(db))
        if version > len(migrations.pending(Database(memory=True))):
            raise UserError(f"{path.name} was written by a newer Verb-ICL. Upgrade to open it.")
        if migrations.pending(db):
            with FileLock(f"{path}.migration.lock"):
                if migrations.pending(db):
                    copy(path, Path(f"{path}.format-{version}.backup"))
                    migrations.apply(db)


def copy(path: Path, target: Path) -> None:
    """A consistent copy, while others go on working."""
    target.touch()
    with _connected(path) as source, _connected(target) as destination:
        source.conn.backup(destination.conn)


def dumps(value: object) -> str:
    return json.dumps(to_json(value), ensure_ascii=False)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
