"""The home folder's own file: its people, and the hashes of their links and sign-ins. No project holds these."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Literal

from sqlite_utils import Database

from verbicl_core.store import database, settings

FILE_NAME = "people.sqlite"

TokenKind = Literal["link", "session"]

_VERSION = 1
_SCHEMA = f"""
create table if not exists people (
    key text primary key, name text not null, role text not null, email text unique, projects text not null
);
create table if not exists tokens (
    hash text primary key,
    kind text not null,
    person text not null references people on delete cascade,
    expires text not null
);
create table if not exists settings (name text primary key, value text not null);
pragma user_version = {_VERSION}
"""


@dataclass(frozen=True)
class PersonRow:
    """`key` is the name in the form by which names are told apart."""

    key: str
    name: str
    role: str
    email: str | None
    projects: tuple[str, ...] | None


@contextmanager
def reading(home: Path) -> Iterator[Database]:
    with database.reading(path := _prepared(home)) as db:
        yield _of_this_version(db, path)


@contextmanager
def writing(home: Path) -> Iterator[Database]:
    with database.writing(path := _prepared(home)) as db:
        yield _of_this_version(db, path)


def _of_this_version(db: Database, path: Path) -> Database:
    if db.execute("pragma user_version").fetchone()[0] > _VERSION:
        raise database.newer(path)
    return db


def _prepared(home: Path) -> Path:
    path = home / FILE_NAME
    if not path.exists():
        home.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
    if not path.stat().st_size:
        with database.writing(path) as db:
            for statement in _SCHEMA.split(";"):
                db.execute(statement)
    return path


def _people(db: Database, clause: str, *values: object) -> list[PersonRow]:
    found = []
    for *fields, stored in db.execute(f"select people.* from people {clause}", values):
        projects = json.loads(stored)
        key, name, role, email = fields
        found.append(PersonRow(key, name, role, email, None if projects is None else tuple(projects)))
    return found


def listed(db: Database) -> list[PersonRow]:
    return _people(db, "order by key")


def with_key(db: Database, key: str) -> PersonRow | None:
    return next(iter(_people(db, "where key = ?", key)), None)


def with_email(db: Database, email: str) -> PersonRow | None:
    return next(iter(_people(db, "where email = ?", email)), None)


def with_token(db: Database, kind: TokenKind, hashed: str) -> PersonRow | None:
    clause = "join tokens on person = key where hash = ? and kind = ? and expires > ?"
    return next(iter(_people(db, clause, hashed, kind, database.now())), None)


def put(db: Database, row: PersonRow) -> None:
    db.execute(
        """insert into people values (?, ?, ?, ?, ?) on conflict (key)
        do update set role = excluded.role, email = excluded.email, projects = excluded.projects""",
        [*astuple(row)[:-1], database.dumps(row.projects)],
    )


def remove(db: Database, key: str) -> None:
    db.execute("delete from people where key = ?", [key])
    set_revoked(db, key, False)


def revoked(db: Database) -> set[str]:
    """The keys of those whose access an owner has ended, and who have had no link or sign-in since."""
    return set(settings.get(db, "revoked", []))


def set_revoked(db: Database, key: str, is_revoked: bool) -> None:
    settings.put(db, "revoked", sorted(revoked(db) | {key} if is_revoked else revoked(db) - {key}))


def add_token(db: Database, kind: TokenKind, hashed: str, key: str, expires: str) -> None:
    db.execute("delete from tokens where expires <= ?", [database.now()])
    db.execute("insert into tokens values (?, ?, ?, ?)", [hashed, kind, key, expires])


def drop_token(db: Database, hashed: str) -> None:
    db.execute("delete from tokens where hash = ?", [hashed])


def drop_tokens(db: Database, kind: TokenKind, key: str) -> None:
    db.execute("delete from tokens where kind = ? and person = ?", [kind, key])


def expiries(db: Database, kind: TokenKind) -> dict[str, str]:
    """When each person's last live token of this kind runs out."""
    query = "select person, max(expires) from tokens where kind = ? and expires > ? group by person"
    return dict(db.execute(query, [kind, database.now()]))
