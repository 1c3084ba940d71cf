"""Invite links, and the sign-ins that they are exchanged for. Only a token's hash is stored."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.store import people
from verbicl_core.store.people import TokenKind
from verbicl_core.workflow.roles import Person
from verbicl_core.workflow.teamwork.team import person_of, row_named

JOIN_PATH = "/join"
LINK_DAYS = 7
# A provider is asked again soon, since that is where an organisation closes an account.
_SESSION_DAYS, _PROVIDER_SESSION_DAYS = 90, 1


@dataclass(frozen=True)
class Token:
    secret: str
    expires: datetime


def make_link(home: Path, by: Person, name: str, url: str, days: float = LINK_DAYS) -> str:
    """A link that signs this person in once. It replaces their unused one."""
    by.require("manage")
    with people.writing(home) as db:
        key = row_named(db, name).key
        people.drop_tokens(db, "link", key)
        # A browser never sends what follows "#", so no log and no chat app's preview gets the token.
        return f"{url}{JOIN_PATH}#{_issue(db, 'link', key, days).secret}"


def sign_in_by_link(home: Path, link: str) -> Token:
    hashed = _hash(link.strip().rpartition("#")[2])
    with people.writing(home) as db:
        row = people.with_token(db, "link", hashed)
        if row is None:
            raise UserError("This link was used, revoked or cut short, or has expired. Ask for a new one.")
        people.drop_token(db, hashed)
        return _issue(db, "session", row.key, _SESSION_DAYS)


def sign_in_by_email(home: Path, email: str, *, verified: bool) -> Token:
    """For an address that the identity provider has just given."""
    if not (email and verified):
        raise UserError("Your provider gave no verified email address. Verify it there, or ask for a link.")
    with people.writing(home) as db:
        # Lower-casing turns a few other letters into ASCII ones.
        row = people.with_email(db, email.lower()) if email.isascii() else None
        if row is None:
            raise UserError(f"{email} is not in this team. Ask an owner to add it.")
        return _issue(db, "session", row.key, _PROVIDER_SESSION_DAYS)


def signed_in_as(home: Path, secret: str) -> Person | None:
    with people.reading(home) as db:
        row = people.with_token(db, "session", _hash(secret))
    return person_of(row) if row else None


def sign_out(home: Path, secret: str) -> None:
    with people.writing(home) as db:
        people.drop_token(db, _hash(secret))


def revoke(home: Path, by: Person, name: str) -> None:
    """Ends the person's link and all their sign-ins. They keep their role, and their unfinished work goes to others."""
    by.require("manage")
    with people.writing(home) as db:
        key = row_named(db, name).key
        people.drop_tokens(db, "link", key)
        people.drop_tokens(db, "session", key)
        people.set_revoked(db, key, True)


def _issue(db: Database, kind: TokenKind, key: str, days: float) -> Token:
    token = Token(secrets.token_urlsafe(32), datetime.now(UTC) + timedelta(days=days))
    people.add_token(db, kind, _hash(token.secret), key, token.expires.isoformat(timespec="milliseconds"))
    people.set_revoked(db, key, False)
    return token


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
