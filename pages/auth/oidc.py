"""Sign-in through an OpenID Connect provider, with Authlib and the [auth] secrets that `st.login` documents.

`st.login()` itself needs a websocket, which a signed-out visitor is not given, and its cookie cannot be revoked.
"""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import httpx2
import streamlit as st
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from joserfc.errors import JoseError
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import request_response
from starlette.types import ASGIApp

from verbicl_core.errors import UserError

START_PATH = "/sign-in"
CALLBACK_PATH = "/oauth2callback"
_CLIENT_SETTINGS = ("client_id", "client_secret", "server_metadata_url")
_SHORTEST_SECRET = 32
_SECONDS_TO_SIGN_IN = 3600
# ValueError is for a reply that is not JSON, and RuntimeError for metadata that lacks an address.
_FAILURES = (AuthlibBaseError, JoseError, httpx2.HTTPError, ValueError, RuntimeError)


@dataclass(frozen=True)
class Claims:
    email: str
    verified: bool


def is_set_up() -> bool:
    try:
        return "auth" in st.secrets
    except FileNotFoundError:
        return False


def check(url: str) -> None:
    """Refuses an [auth] section that is incomplete, or that does not fit the app's address."""
    auth, place = st.secrets["auth"], "in the [auth] section of .streamlit/secrets.toml"
    needed = ("redirect_uri", "cookie_secret", *_CLIENT_SETTINGS)
    if missing := [name for name in needed if not auth.get(name)]:
        raise UserError(f"Set {', '.join(missing)} {place}.")
    if auth["redirect_uri"] != f"{url}{CALLBACK_PATH}":
        raise UserError(f"Set redirect_uri to {url}{CALLBACK_PATH} {place}.")
    if len(str(auth["cookie_secret"])) < _SHORTEST_SECRET:
        raise UserError(f"Set cookie_secret to {_SHORTEST_SECRET} or more random characters {place}.")


def flow(cookie_name: str, finish: Callable[[Claims | None], Awaitable[Response]]) -> ASGIApp:
    """Returns the app that answers START_PATH and CALLBACK_PATH.

    `finish` gets what the provider said of the visitor, or None if the sign-in failed. Between the two requests, a
    signed cookie holds the state, the nonce and the PKCE verifier, which ties the sign-in to one browser.
    """
    auth = st.secrets["auth"].to_dict()

    async def respond(request: Request) -> Response:
        try:
            if request.scope["path"] == START_PATH:
                return await _redirect_to_provider(request, auth)
            info = (await _client(auth).authorize_access_token(request)).get("userinfo") or {}
        except _FAILURES as error:
            logging.getLogger(__name__).warning("A sign-in through the provider failed: %r", error)
            return await finish(None)
        verified = info.get("email_verified") in (True, "true")
        return await finish(Claims(str(info.get("email") or ""), verified))

    return SessionMiddleware(
        request_response(respond),
        secret_key=str(auth["cookie_secret"]),
        session_cookie=cookie_name,
        max_age=_SECONDS_TO_SIGN_IN,
        https_only=auth["redirect_uri"].startswith("https:"),
    )


def _client(auth: dict[str, Any]) -> Any:
    options = {"scope": "openid email profile", "prompt": "select_account", **auth.get("client_kwargs", {})}
    return OAuth().register(
        "provider", client_kwargs=options, **{name: auth[name] for name in _CLIENT_SETTINGS}
    )


async def _redirect_to_provider(request: Request, auth: dict[str, Any]) -> Response:
    client = _client(auth)
    if "S256" in ((await client.load_server_metadata()).get("code_challenge_methods_supported") or []):
        client.client_kwargs["code_challenge_method"] = "S256"
    response: Response = await client.authorize_redirect(request, auth["redirect_uri"])
    response.headers["cache-control"] = "no-store"
    return response
