"""The people who share a home folder, their sign-ins, and the address at which they open the app.

`by` is who asks, and a command asks as `local_user()`. Only a token's hash is stored.
"""

import getpass
import hashlib
import os
import re
import secrets
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NoReturn

from pydantic import HttpUrl, ValidationError
from sqlite_utils import Database

from verbicl_core import paths
from verbicl_core.errors import UserError
from verbicl_core.records import from_json
from verbicl_core.store import people
from verbicl_core.store.people import PersonRow, TokenKind
from verbicl_core.workflow.roles import ABILITIES, Person, Role

LONGEST_NAME = 60
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+")
LOOPBACK = ("127.0.0.1", "localhost", "::1")
URL_VARIABLE = "VERBICL_URL"
HOW_TO_SHARE = "`verbicl app --url https://PUBLIC_ADDRESS`"
JOIN_PATH = "/join"
LINK_DAYS = 7
# A provider is asked again soon, since that is where an organisation closes an account.
_SESSION_DAYS, _PROVIDER_SESSION_DAYS = 90, 1


@dataclass(frozen=True)
class Token:
    secret: str
    expires: datetime


@dataclass(frozen=True)
class Member:
    """A person as an owner sees them. `link_until` is when their unused link expires."""

    person: Person
    email: str | None
    signed_in: bool
    link_until: str | None
    revoked: bool = False

    @property
    def status(self) -> str:
        if self.revoked:
            return "Revoked until they sign in again" if self.email else "Revoked; needs a new link"
        if self.link_until:
            return f"{'Signed in; spare link' if self.signed_in else 'Invited; link'} lasts to {self.link_until[:10]}"
        return "Signed in" if self.signed_in else "Signed out" if self.email else "Needs a new link"


def local_user() -> Person:
    """Returns whoever is at this machine's own terminal, or uses the app without sign-in."""
    chosen = paths.config() / "name.txt"
    name = chosen.read_text(encoding="utf-8").strip() if chosen.is_file() else ""
    return Person(name or getpass.getuser(), "owner")


def set_own_name(name: str) -> None:
    name = _checked_name(name)
    paths.config().mkdir(parents=True, exist_ok=True)
    (paths.config() / "name.txt").write_text(name, encoding="utf-8")


def members(home: Path, by: Person) -> list[Member]:
    by.require("manage")
    with people.reading(home) as db:
        links, sessions = people.expiries(db, "link"), people.expiries(db, "session")
        return [
            Member(_person(row), row.email, row.key in sessions, links.get(row.key), row.revoked)
            for row in people.listed(db)
        ]


def people_on(project: Path, by: Person) -> list[Person]:
    """Returns the people who can open this project."""
    by.require("review")
    with people.reading(project.parent) as db:
        return [person for person in map(_person, people.listed(db)) if person.can_open(project)]


def active_annotators(project: Path) -> list[str] | None:
    """Returns the names of those who can label in this project, or None if its folder has no team.

    Someone whose access is revoked is not among them, so what they had left goes to the others.
    """
    if not (project.parent / people.FILE_NAME).exists():
        return None
    with people.reading(project.parent) as db:
        everyone = people.listed(db)
    active = [_person(row) for row in everyone if not row.revoked]
    names = [each.name for each in active if each.can("label") and each.can_open(project)]
    return names if everyone else None


def annotators_named(project: Path, by: Person, names: Sequence[str]) -> list[str]:
    """Returns the names as the team spells them, and refuses anyone who cannot label in this project."""
    by.require("review")
    known = {_key(name): name for name in active_annotators(project) or ()}
    for name in names:
        if _key(name) not in known:
            raise UserError(
                f'Nobody called "{name}" can label in this project. It must be in the team\'s home folder, '
                "where `verbicl people` lists them, and their access must not be revoked."
            )
    return [known[_key(name)] for name in names]


def add_person(
    home: Path,
    by: Person,
    name: str,
    role: Role,
    projects: Sequence[str] | None = None,
    email: str | None = None,
) -> Person:
    """Adds a person to the team. With an `email`, they can sign in through the identity provider."""
    by.require("manage")
    name = _checked_name(name)
    with people.writing(home) as db:
        if same := people.with_key(db, _key(name)):
            raise UserError(f'"{same.name}" is in the team already. Give each person their own name.')
        return _save_person(db, PersonRow(_key(name), name, role), role, projects, email)


def change_person(
    home: Path, by: Person, name: str, role: Role, projects: Sequence[str] | None, email: str | None
) -> Person:
    by.require("manage")
    with people.writing(home) as db:
        row = _row_named(db, name)
        if role != "owner":
            _keep_an_owner(db, row)
        if row.email and row.email != _checked_email(email):
            people.drop_tokens(db, "session", row.key)
        return _save_person(db, row, role, projects, email)


def remove_person(home: Path, by: Person, name: str) -> None:
    """Removes a person. Their work stays in the projects, under their name."""
    by.require("manage")
    with people.writing(home) as db:
        row = _row_named(db, name)
        _keep_an_owner(db, row)
        people.remove(db, row.key)


def find_member(home: Path, by: Person, name: str) -> Member | None:
    return next((each for each in members(home, by) if _key(each.person.name) == _key(name)), None)


def member_named(home: Path, by: Person, name: str) -> Member:
    return find_member(home, by, name) or _refuse_unknown(name)


def _row_named(db: Database, name: str) -> PersonRow:
    return people.with_key(db, _key(name)) or _refuse_unknown(name)


def _person(row: PersonRow) -> Person:
    return from_json(Person, {"name": row.name, "role": row.role, "projects": row.projects})


def _save_person(
    db: Database, row: PersonRow, role: Role, projects: Sequence[str] | None, email: str | None
) -> Person:
    if role not in ABILITIES:
        raise UserError(f'There is no role "{role}". Choose from {", ".join(ABILITIES)}.')
    if role == "owner" and projects is not None:
        raise UserError("An owner has every project. Choose another role to limit someone to a few.")
    email = _checked_email(email)
    if email and (holder := people.with_email(db, email)) and holder.key != row.key:
        raise UserError(f'{email} is the address of "{holder.name}". Give each person their own.')
    limit = None if projects is None else tuple(sorted(set(projects)))
    people.put(db, row := replace(row, role=role, email=email, projects=limit))
    return _person(row)


def _refuse_unknown(name: str) -> NoReturn:
    raise UserError(f'Nobody in the team is called "{name}". `verbicl people` lists the names.')


def _keep_an_owner(db: Database, leaving: PersonRow) -> None:
    if [row for row in people.listed(db) if row.role == "owner"] == [leaving]:
        raise UserError(f'"{leaving.name}" is the only owner. Make someone else an owner first.')


def _checked_name(name: str) -> str:
    name = " ".join(name.split())
    # Some scripts are spelt with the two joiners.
    visible = name.replace("\N{ZERO WIDTH NON-JOINER}", "").replace("\N{ZERO WIDTH JOINER}", "")
    if not (visible and visible.isprintable() and len(name) <= LONGEST_NAME):
        raise UserError(f"Give a name of 1 to {LONGEST_NAME} visible characters.")
    return name


def _checked_email(email: str | None) -> str | None:
    email = (email or "").strip()
    if email and not (email.isascii() and _EMAIL.fullmatch(email)):
        raise UserError("The email address must look like name@example.org, in ASCII letters.")
    return email.lower() or None


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def make_link(home: Path, by: Person, name: str, url: str, days: float = LINK_DAYS) -> str:
    """Returns a link that signs this person in once. It replaces their unused one."""
    by.require("manage")
    with people.writing(home) as db:
        row = _row_named(db, name)
        people.drop_tokens(db, "link", row.key)
        # A browser never sends what follows "#", so no log and no chat app's preview gets the token.
        return f"{url}{JOIN_PATH}#{_issue_token(db, 'link', row, days).secret}"


def sign_in_by_link(home: Path, link: str) -> Token:
    hashed = _hash(link.strip().rpartition("#")[2])
    with people.writing(home) as db:
        row = people.with_token(db, "link", hashed)
        if row is None:
            raise UserError("This link was used, revoked or cut short, or has expired. Ask for a new one.")
        people.drop_token(db, hashed)
        return _issue_token(db, "session", row, _SESSION_DAYS)


def sign_in_by_email(home: Path, email: str, *, verified: bool) -> Token:
    """Starts a session for the address that the identity provider has just given."""
    if not (email and verified):
        raise UserError("Your provider gave no verified email address. Verify it there, or ask for a link.")
    with people.writing(home) as db:
        # Lower-casing turns a few other letters into ASCII ones.
        row = people.with_email(db, email.lower()) if email.isascii() else None
        if row is None:
            raise UserError(f"{email} is not in this team. Ask an owner to add it.")
        return _issue_token(db, "session", row, _PROVIDER_SESSION_DAYS)


def signed_in_as(home: Path, secret: str) -> Person | None:
    with people.reading(home) as db:
        row = people.with_token(db, "session", _hash(secret))
    return _person(row) if row else None


def sign_out(home: Path, secret: str) -> None:
    with people.writing(home) as db:
        people.drop_token(db, _hash(secret))


def revoke(home: Path, by: Person, name: str) -> None:
    """Ends the person's link and all their sign-ins. They keep their role, and their unfinished work goes to others."""
    by.require("manage")
    with people.writing(home) as db:
        row = _row_named(db, name)
        people.drop_tokens(db, "link", row.key)
        people.drop_tokens(db, "session", row.key)
        people.put(db, replace(row, revoked=True))


def _issue_token(db: Database, kind: TokenKind, row: PersonRow, days: float) -> Token:
    token = Token(secrets.token_urlsafe(32), datetime.now(UTC) + timedelta(days=days))
    people.add_token(db, kind, _hash(token.secret), row.key, token.expires.isoformat(timespec="milliseconds"))
    people.put(db, replace(row, revoked=False))
    return token


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def public_url() -> str | None:
    """Returns the address at which the team opens this app, or None when it has no sign-in."""
    given = os.environ.get(URL_VARIABLE)
    return checked_url(given) if given else None


def checked_url(url: str) -> str:
    """Returns the address as a browser writes it in an Origin header."""
    refusal = UserError("The app's address must be a URL with no path, such as https://label.example.org.")
    try:
        parsed = HttpUrl(url)
    except ValidationError:
        raise refusal from None
    if parsed.path != "/" or any(sign in url for sign in "@?#"):
        raise refusal
    return str(parsed).removesuffix("/")


def prepare_to_serve(home: Path, host: str | None, url: str | None) -> None:
    """Refuses to let others reach an app that has no sign-in, or that nobody could sign in to."""
    if url is None:
        if host not in LOOPBACK:
            raise UserError(
                f"Without sign-in, the app listens on this machine only. To share it, run {HOW_TO_SHARE}."
            )
        return
    with people.writing(home) as db:
        if not any(row.role == "owner" for row in people.listed(db)):
            raise UserError(
                f"Nobody could sign in yet. Make the first owner's link with `verbicl invite YOUR_NAME --url {url}`"
                ", and with the same --home if you gave one."
            )
        people.set_url(db, url)


def url_for_links(home: Path, given: str | None = None) -> str:
    """Returns the given address, or else the one at which this home folder was last shared."""
    with people.writing(home) as db:
        if given:
            people.set_url(db, checked_url(given))
        url = people.url(db)
    if url is None:
        raise UserError("A link needs the address at which people will open the app. Give it with --url.")
    return url
