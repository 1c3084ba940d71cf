"""Who may ask: anyone with the token or, where there is none, only programs on this machine."""

import hmac
import os
import re
from base64 import b64decode
from contextlib import suppress

from starlette.datastructures import Headers

from verbicl_core.errors import UserError
from verbicl_core.server.messages import Refusal

TOKEN_VARIABLE = "VERBICL_TOKEN"
HOW_TO_SET = (
    f"Set {TOKEN_VARIABLE} to a long random string, such as what "
    '`python -c "import secrets; print(secrets.token_urlsafe())"` prints.'
)
_TOKEN = re.compile(r"[!-~]{16,}")
_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_PROXY_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via")


def token_from_environment() -> str | None:
    """Returns the token, if one is set. It is never an option, since others on a machine can read a command line."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if token and not _TOKEN.fullmatch(token):
        raise UserError(f"A token needs 16 or more ASCII characters, with no spaces. {HOW_TO_SET}")
    return token or None


def check_access(headers: Headers, token: str | None) -> None:
    """Raises Refusal unless a request with these headers may be answered."""
    host = headers.get("host", "")
    # A browser adds this to another site's post, along with any password that it has remembered for us.
    if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
        raise Refusal("forbidden", "Pages of other sites may not use this server. Call it from a program.")
    if token:
        if not hmac.compare_digest(_offered(headers), token.encode()):
            how = (
                'Send the token as "Authorization: Bearer TOKEN", or as the password of basic authentication.'
            )
            raise Refusal("no_token", how, {"www-authenticate": 'Bearer, Basic realm="Verb-ICL"'})
    # Any other name belongs to a proxy, or to a site that has pointed itself at this machine.
    elif not _LOOPBACK_HOST.fullmatch(host) or any(name.startswith(_PROXY_HEADERS) for name in headers):
        raise Refusal(
            "forbidden",
            "This server has no token, so it answers only this machine, at localhost or 127.0.0.1. "
            f"To reach it any other way, start it with {TOKEN_VARIABLE} set.",
        )


def _offered(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(value).partition(b":")[2]
    return value.strip().encode() if scheme.lower() == "bearer" else b""
