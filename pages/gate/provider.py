"""Sign-in through an OpenID Connect provider, by the routes and the [auth] secrets of `st.login`.

`st.login()` and `st.user` need a websocket, which a signed-out visitor is not given. So this module calls
the two functions behind them, and the gate exchanges Streamlit's cookie for one that an owner can revoke.
"""

import json
import time
from dataclasses import dataclass

import streamlit as st
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from streamlit.user_info import generate_login_redirect_url
from streamlit.web.server.starlette import starlette_auth_routes

from verbicl_core.errors import UserError

START_PATH = "/sign-in"
STREAMLIT_PATHS = ("/auth/login", "/oauth2callback")
_COOKIE = "_streamlit_user"
_SETTINGS = ("redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url")
_SHORTEST_SECRET = 32


@dataclass(frozen=True)
class Claims:
    email: str
    verified: bool


def is_set_up() -> bool:
    return st.secrets.load_if_toml_exists() and "auth" in st.secrets


def check(url: str) -> None:
    auth, place = st.secrets["auth"], "in the [auth] section of .streamlit/secrets.toml"
    if missing := [name for name in _SETTINGS if not auth.get(name)]:
        raise UserError(f"Set {', '.join(missing)} {place}.")
    if auth["redirect_uri"] != f"{url}/oauth2callback":
        raise UserError(f"Set redirect_uri to {url}/oauth2callback {place}.")
    if len(str(auth["cookie_secret"])) < _SHORTEST_SECRET:
        raise UserError(f"Set cookie_secret to {_SHORTEST_SECRET} or more random characters {place}.")


def start() -> Response:
    return RedirectResponse(generate_login_redirect_url("default"), 303, {"cache-control": "no-store"})


def claims(request: Request) -> Claims | None:
    """What the provider said of this visitor, if they have just come back from it."""
    if _COOKIE not in request.cookies or not is_set_up():
        return None
    signed = starlette_auth_routes._get_cookie_value_from_request(request, _COOKIE)
    said = json.loads(signed or "{}")
    if said.get("exp", 0) < time.time() or f"{said['origin']}/oauth2callback" != st.secrets.auth.redirect_uri:
        return None
    return Claims(str(said.get("email") or ""), said.get("email_verified") in (True, "true"))


def forgotten(request: Request, response: Response) -> Response:
    for name in request.cookies:
        if name.startswith(_COOKIE):  # its tokens too, and the parts of a long one
            response.delete_cookie(name)
    return response
