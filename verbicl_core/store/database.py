"""Connections, transactions, migrations and whole-file operations.

Each unit of work has a connection to itself. Structured values are stored as JSON text.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from urllib.parse import quote

from sqlite_utils import Database, Migrations

from verbicl_core.errors import UserError
from verbicl_core.files import reporting_unwritable
from verbicl_core.paths import SIDE_FILES
from verbicl_core.records import Json, T, from_json, to_json

APPLICATION_ID = 0x5649434C  # "VICL"
_TIMEOUT_SECONDS = 30
_MOVE_SECONDS = 5
_POLL_SECONDS = 0.0005
_DAMAGED = "is damaged. Restore a backup."
_MESSAGES = {
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full. Free some space; what was saved is safe.",
    sqlite3.SQLITE_READONLY: "is read-only, or its folder is. Copy it to a folder that you can write to.",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check that it exists and that you can write to its folder.",
    sqlite3.SQLITE_IOERR: "could not be read or written. Check the disk and its free space.",
    sqlite3.SQLITE_NOTADB: "is not a Verb-ICL project, or is damaged. If it was one, restore a backup.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_BUSY: "is busy with another long write. Try again in a moment.",
}

# Each file's lock is held by the one thread of this process that is next to write.
_next_in_line: dict[Path, Lock] = {}
# The connections that wait to be used again, for each file that is kept open.
_idle: dict[Path, list[Database]] = {}


class StorageError(UserError):
    """The file cannot be used just now. A browser keeps its unsent work, and sends it again later."""


def _open(path: Path, timeout: float) -> sqlite3.Connection:
    # The whole path is escaped, since SQLite refuses the host that `as_uri` makes of a Windows network share.
    uri = f"file:{quote(os.fsencode(path.absolute()), safe='')}?mode=rw"
    return sqlite3.connect(uri, uri=True, timeout=timeout, check_same_thread=False)


@contextmanager
def kept_open(path: Path) -> Iterator[None]:
    """Reuses this process's connections to the file, since opening one takes far longer than a small query."""
    own: list[Database] = []
    if _idle.setdefault(path, own) is not own:
        yield
        return
    try:
        yield
    finally:
        del _idle[path]
        with suppress(IndexError):
            while True:
                own.pop().close()


@contextmanager
def _borrowed(path: Path) -> Iterator[Database]:
    with ExitStack() as closer:
        try:
            db = _idle[path].pop()
            closer.callback(db.close)
        except (KeyError, IndexError):
            connection = closer.enter_context(closing(_open(path, _TIMEOUT_SECONDS)))
            connection.execute("pragma foreign_keys = on")
            db = Database(connection, execute_plugins=False)
        yield db
        if (idle := _idle.get(path)) is not None:
            db.conn.rollback()
            closer.pop_all()
            idle.append(db)


@contextmanager
def _connected(path: Path) -> Iterator[Database]:
    try:
        with _borrowed(path) as db:
            yield db
    except (sqlite3.Error, json.JSONDecodeError) as error:
        # SQLite checks the structure of a page, but not the text on it.
        garbled = isinstance(error, json.JSONDecodeError) or str(error).startswith("Could not decode")
        if message := _DAMAGED if garbled else _MESSAGES.get(_code(error)):
            raise StorageError(f"{path.name} {message}") from error
        raise


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def reading(path: Path) -> Iterator[Database]:
    """Opens a read transaction, which gives one consistent view however many queries it takes."""
    with _connected(path) as db:
        db.conn.execute("begin")
        yield db


@contextmanager
def writing(path: Path) -> Iterator[Database]:
    """Opens a write transaction, which is committed unless the block raises.

    The lock is taken at once, since a read that turns into a write fails without waiting.
    """
    with _connected(path) as db:
        db.conn.execute("pragma synchronous = full")
        _begin_immediate(db.conn, path)
        if not path.exists():
            # It was moved while this waited, so the write would go to a log that nothing reads.
            raise StorageError(f"{path.name} was renamed or deleted.")
        yield db
        db.conn.commit()


def _begin_immediate(connection: sqlite3.Connection, path: Path) -> None:
    """Polls for the write lock. SQLite's own waiting sleeps ever longer, which starves whoever has waited longest."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    connection.execute("pragma busy_timeout = 0")
    with _next_in_line.setdefault(path, Lock()):
        while not connection.in_transaction:
            try:
                connection.execute("begin immediate")
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(_POLL_SECONDS)
    connection.execute(f"pragma busy_timeout = {_TIMEOUT_SECONDS * 1000}")


# The file format is the scripts in migrations/, in order. A released script is never edited.
migrations = Migrations("verbicl")


def _register(name: str, script: Path) -> None:
    @migrations(name=name)
    def apply(db: Database) -> None:
        if script.suffix == ".py":
            import_module(f"{__package__}.migrations.{script.stem}").migrate(db)
            return
        # One statement at a time, because executescript() would commit the migration's transaction.
        for statement in script.read_text(encoding="utf-8").split(";\n"):
            db.execute(statement)


_SCRIPTS = {
    script.stem.partition("_")[2]: script
    for script in sorted(Path(__file__).with_name("migrations").glob("[0-9]*.*"))
}
NAMES = frozenset(_SCRIPTS)

for _name, _script in _SCRIPTS.items():
    _register(_name, _script)


def _has_foreign_logic(db: Database) -> bool:
    """Returns whether the file has a trigger, a virtual table, or a view that stands in for one of our tables."""
    computed = db.execute(
        "select lower(type), lower(name) from sqlite_master where type != 'index' and sql not like 'create table %'"
    )
    return any(kind != "view" or name in _our_names() for kind, name in computed)


@cache
def _our_names() -> set[str]:
    db = Database(memory=True)
    migrations.apply(db)
    return {name for (name,) in db.execute("select lower(name) from sqlite_master")}


def create(path: Path) -> None:
    """Makes an empty project file, and leaves nothing if it fails."""
    with reporting_unwritable(path):
        path.touch(exist_ok=False)
    try:
        with _connected(path) as db:
            db.conn.executescript(f"begin; pragma application_id = {APPLICATION_ID}")
            migrations.apply(db)
            db.conn.commit()
            db.enable_wal()
    except BaseException:
        path.unlink()
        raise


def is_project(path: Path) -> bool:
    try:
        with _connected(path) as db:
            return bool(db.conn.execute("pragma application_id").fetchone()[0] == APPLICATION_ID)
    except UserError:
        return False


def prepare(path: Path) -> None:
    """Checks that the file is a project that this version can read, and migrates it after a backup."""
    with reading(path) as db:
        if _format(db, path) == len(NAMES):
            return
    # Under the write lock, so that the backup misses nothing and only one process migrates.
    with writing(path) as db:
        if (version := _format(db, path)) < len(NAMES):
            copy(path, Path(f"{path}.format-{version}.backup"))
            migrations.apply(db)


def _format(db: Database, path: Path) -> int:
    """Returns how many migrations the file has had."""
    if db.conn.execute("pragma application_id").fetchone()[0] != APPLICATION_ID:
        raise UserError(f"{path.name} is not a Verb-ICL project.")
    if _has_foreign_logic(db):
        raise altered(path)
    applied = {each.name for each in migrations.applied(db)}
    if not applied <= NAMES:
        raise newer(path)
    return len(applied)


def altered(path: Path) -> UserError:
    return UserError(
        f"{path.name} was altered outside Verb-ICL, in a way that could change its data. Ask for a clean copy."
    )


def newer(path: Path) -> UserError:
    return UserError(f"{path.name} was written by a newer Verb-ICL. Upgrade to open it.")


def copy(path: Path, target: Path) -> None:
    """Makes a consistent copy while others go on working. A damaged file is refused, so that no bad copy is trusted."""
    with reading(path) as source:
        if source.conn.execute("pragma quick_check(1)").fetchone()[0] != "ok":
            raise UserError(f"{path.name} {_DAMAGED}")
        with reporting_unwritable(target), TemporaryDirectory(dir=target.parent, prefix=".") as folder:
            unfinished = Path(folder, target.name)
            unfinished.touch(path.stat().st_mode & 0o666 | 0o600)  # as private as the project
            with _connected(unfinished) as destination:
                source.conn.backup(destination.conn)
            unfinished.replace(target)


def move(path: Path, target: Path) -> None:
    """Renames the file at a moment when nobody else has it open, so that no save is left behind in its log."""
    with reporting_unwritable(target):
        target.parent.mkdir(exist_ok=True)
        with closing(_open(path, _MOVE_SECONDS)) as connection:
            try:
                connection.execute("pragma user_version").fetchone()
                connection.execute("pragma locking_mode = exclusive")
                connection.executescript("begin exclusive; commit; pragma wal_checkpoint(truncate)")
            except sqlite3.DatabaseError as error:  # A damaged file can still be moved, with its log.
                if _code(error) == sqlite3.SQLITE_BUSY:
                    raise UserError(f"{path.name} is in use just now. Try again in a moment.") from error
            if os.name == "nt":  # Windows itself refuses to rename a file that anyone has open.
                connection.close()
            path.rename(target)
            for side in SIDE_FILES:
                with suppress(FileNotFoundError):
                    Path(f"{path}{side}").rename(f"{target}{side}")


def checkpoint_wal(path: Path) -> None:
    """Moves the log's writes into the file before it is moved. On a full disk, closing the file does not."""
    with _connected(path) as db:
        db.conn.execute("pragma wal_checkpoint(truncate)").fetchone()


def dumps(value: object) -> str:
    return json.dumps(to_json(value), ensure_ascii=False)


def record(kind: type[T], row: dict[str, Json], *json_columns: str) -> T:
    """Builds a record from a row whose columns are named after its fields."""
    return from_json(kind, row | {name: json.loads(row[name]) for name in json_columns})


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
