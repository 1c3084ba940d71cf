"""The home folder's own file: its people, the hashes of their tokens, its public URL, and its moved projects.

No project file holds any of these.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sqlite_utils import Database

from verbicl_core.store import database
from verbicl_core.store.database import dumps, now

FILE_NAME = "people.sqlite"

TokenKind = Literal["link", "session"]

# The file's `user_version` counts the scripts that it has had. A released script is never edited.
MIGRATIONS = (
    """
    create table people (
        key text primary key, name text not null, role text not null, email text unique, projects text not null
    );
    create table tokens (
        hash text primary key,
        kind text not null,
        person text not null references people on delete cascade,
        expires text not null
    );
    create table settings (name text primary key, value text not null)
    """,
    """
    alter table people add column revoked integer not null default 0;
    update people set revoked = 1 where key in (
        select entry.value from settings, json_each(settings.value) entry where settings.name = 'revoked'
    );
    create table moves (id integer primary key, place text not null unique, names text not null, people text not null);
    insert into moves (place, names, people)
        select entry.key, json_extract(entry.value, '$.names'), json_extract(entry.value, '$.people')
        from settings, json_each(settings.value) entry where name = 'moves' order by entry.id;
    create table public_url (id integer primary key check (id = 1), url text not null);
    insert into public_url select 1, json_extract(value, '$') from settings where name = 'url';
    drop table settings
    """,
)


@dataclass(frozen=True)
class PersonRow:
    """A stored person. `key` is the normalised name, by which people are told apart.

    A person is `revoked` from when an owner ends their access until their next link or sign-in.
    """

    key: str
    name: str
    role: str
    email: str | None = None
    projects: tuple[str, ...] | None = None
    revoked: bool = False


@dataclass(frozen=True)
class MoveHistory:
    """A project's earlier file `names`, oldest first. A deleted one keeps the `people` who were limited to it."""

    names: tuple[str, ...] = ()
    people: tuple[str, ...] = ()


@contextmanager
def reading(home: Path) -> Iterator[Database]:
    path = _touch(home)
    with database.reading(path) as db:
        if _version(db, path) == len(MIGRATIONS):
            yield db
            return
    with writing(home) as db:
        yield db


@contextmanager
def writing(home: Path) -> Iterator[Database]:
    """Opens a write transaction, which first creates the file or migrates it after a backup."""
    path = _touch(home)
    with database.writing(path) as db:
        if (version := _version(db, path)) < len(MIGRATIONS):
            if version:
                database.copy(path, Path(f"{path}.format-{version}.backup"))
            for statement in ";".join(MIGRATIONS[version:]).split(";"):
                db.execute(statement)
            db.execute(f"pragma user_version = {len(MIGRATIONS)}")
        yield db


def _touch(home: Path) -> Path:
    path = home / FILE_NAME
    if not path.exists():
        home.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
    return path


def _version(db: Database, path: Path) -> int:
    version: int = db.execute("pragma user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise database.newer(path)
    return version


def _people(db: Database, clause: str, *values: object) -> list[PersonRow]:
    query = f"select key, name, role, email, projects, revoked from people {clause}"
    return [database.record(PersonRow, row, "projects") for row in db.query(query, values)]


def listed(db: Database) -> list[PersonRow]:
    return _people(db, "order by key")


def with_key(db: Database, key: str) -> PersonRow | None:
    return next(iter(_people(db, "where key = ?", key)), None)


def with_email(db: Database, email: str) -> PersonRow | None:
    return next(iter(_people(db, "where email = ?", email)), None)


def with_token(db: Database, kind: TokenKind, hashed: str) -> PersonRow | None:
    clause = "join tokens on person = key where hash = ? and kind = ? and expires > ?"
    return next(iter(_people(db, clause, hashed, kind, now())), None)


def put(db: Database, row: PersonRow) -> None:
    db.execute(
        """insert into people values (?, ?, ?, ?, ?, ?) on conflict (key) do update
        set role = excluded.role, email = excluded.email, projects = excluded.projects, revoked = excluded.revoked""",
        [row.key, row.name, row.role, row.email, dumps(row.projects), row.revoked],
    )


def remove(db: Database, key: str) -> None:
    db.execute("delete from people where key = ?", [key])


def add_token(db: Database, kind: TokenKind, hashed: str, key: str, expires: str) -> None:
    db.execute("delete from tokens where expires <= ?", [now()])
    db.execute("insert into tokens values (?, ?, ?, ?)", [hashed, kind, key, expires])


def drop_token(db: Database, hashed: str) -> None:
    db.execute("delete from tokens where hash = ?", [hashed])


def drop_tokens(db: Database, kind: TokenKind, key: str) -> None:
    db.execute("delete from tokens where kind = ? and person = ?", [kind, key])


def expiries(db: Database, kind: TokenKind) -> dict[str, str]:
    """Returns when each person's last valid token of this kind expires."""
    query = "select person, max(expires) from tokens where kind = ? and expires > ? group by person"
    return dict(db.execute(query, [kind, now()]))


def url(db: Database) -> str | None:
    """Returns the address at which the home folder was last shared."""
    return next((url for (url,) in db.execute("select url from public_url")), None)


def set_url(db: Database, url: str) -> None:
    db.execute("insert or replace into public_url values (1, ?)", [url])


def moves(db: Database) -> dict[str, MoveHistory]:
    """Returns each moved project's history by its path in the home folder, the latest move last."""
    rows = db.query("select place, names, people from moves order by id")
    return {row["place"]: database.record(MoveHistory, row, "names", "people") for row in rows}


def add_move(db: Database, old: str, new: str, history: MoveHistory) -> None:
    db.execute("delete from moves where place in (?, ?)", [old, new])
    query = "insert into moves (place, names, people) values (?, ?, ?)"
    db.execute(query, [new, dumps(history.names), dumps(history.people)])
