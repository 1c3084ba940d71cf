"""Whether the app is shared, and at which address."""

import os
from pathlib import Path

from pydantic import HttpUrl, ValidationError

from verbicl_core.errors import UserError
from verbicl_core.store import people, settings

LOOPBACK = ("127.0.0.1", "localhost", "::1")
URL_VARIABLE = "VERBICL_URL"
HOW_TO_SHARE = "`verbicl app --url https://PUBLIC_ADDRESS`"


def public_url() -> str | None:
    """The address at which the team opens this app, or None when it has no sign-in."""
    given = os.environ.get(URL_VARIABLE)
    return checked_url(given) if given else None


def checked_url(url: str) -> str:
    """As a browser writes it in an Origin header."""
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
        settings.put(db, "url", url)


def url_for_links(home: Path, given: str | None = None) -> str:
    """The address given, or else the one at which this home folder was last shared."""
    with people.writing(home) as db:
        if given:
            settings.put(db, "url", checked_url(given))
        url: str | None = settings.get(db, "url")
    if url is None:
        raise UserError("A link needs the address at which people will open the app. Give it with --url.")
    return url
