"""Sign-in for a shared app. It lets only signed-in people through, and tells the pages who they are."""

import json
from functools import partial
from html import escape
from urllib.parse import parse_qs

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from pages import frontend
from pages.auth import oidc
from verbicl_core import paths
from verbicl_core.errors import UserError
from verbicl_core.records import digest, to_json
from verbicl_core.workflow import accounts
from verbicl_core.workflow.accounts import JOIN_PATH, Token, public_url
from verbicl_core.workflow.roles import Person

SIGN_OUT_PATH = "/sign-out"
# config.toml maps this into st.user, so that Streamlit never resumes one person's session for another.
_PERSON_HEADER = "x-verbicl-person"
_WHOAMI_PATH = "/whoami"
_HEALTH_PATH = "/_stcore/health"
_LONGEST_FORM = 2048
_NO_STORE = {"cache-control": "no-store"}


def person_digest(person: Person) -> str:
    """Returns a value that changes with the person's name, role or projects."""
    return digest(to_json(person))


class SignedInOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not (url := public_url()):
            return await self._app(scope, receive, send)
        cookie = _Cookie(HTTPConnection(scope), url)
        person = await cookie.person()
        if person:
            MutableHeaders(scope=scope)[_PERSON_HEADER] = json.dumps(to_json(person))
        if scope["type"] == "http":
            response = await _own_response(Request(scope, receive), cookie, person)
            return await (response or self._app)(scope, receive, send)
        if person is None:
            return await WebSocketClose()(scope, receive, send)

        async def receive_while_unchanged() -> Message:
            """Checks each message, since a callback or a fragment runs without the top of the script."""
            message = await receive()
            if message["type"] != "websocket.receive" or await cookie.person() == person:
                return message
            # When the tab tries to connect again, shell.js sees that the person has changed, and reloads it.
            await send({"type": "websocket.close"})
            return {"type": "websocket.disconnect", "code": 1000}

        return await self._app(scope, receive_while_unchanged, send)


class _Cookie:
    def __init__(self, request: HTTPConnection, url: str) -> None:
        self._secure = url.startswith("https:")
        # Cookies ignore ports, so each app on a host has its own name. The prefix bars sibling domains.
        self.name = f"{'__Host-' if self._secure else ''}verbicl-{digest(url)[:8]}"
        self._secret = request.cookies.get(self.name, "")

    async def person(self) -> Person | None:
        if not self._secret:
            return None
        return await run_in_threadpool(accounts.signed_in_as, paths.home(), self._secret)

    async def replace_session(self, token: Token | None) -> Response:
        """Ends this browser's session, starts the token's if there is one, and redirects to the first page."""
        if self._secret:
            await run_in_threadpool(accounts.sign_out, paths.home(), self._secret)
        response = RedirectResponse("/", 303, _NO_STORE)
        secret, expires = (token.secret, token.expires) if token else ("", 0)
        response.set_cookie(
            self.name, secret, expires=expires, secure=self._secure, httponly=True, samesite="lax"
        )
        return response


async def _own_response(request: Request, cookie: _Cookie, person: Person | None) -> ASGIApp | None:
    """Returns the response to a request that sign-in handles or refuses, or None to leave it to Streamlit."""
    path = request.scope["path"]
    if path == JOIN_PATH:
        return (
            await _join(request, cookie, person) if request.method == "POST" else _login_page(person=person)
        )
    if path == SIGN_OUT_PATH and request.method == "POST":
        return await cookie.replace_session(None)
    if path in (oidc.START_PATH, oidc.CALLBACK_PATH) and oidc.is_set_up():
        return oidc.flow(f"{cookie.name}-pending", partial(_finish_oidc, cookie, person))
    if path == _HEALTH_PATH:
        return None
    if person is None:
        return _login_page(401)
    if path == _WHOAMI_PATH:
        return PlainTextResponse(person_digest(person), headers=_NO_STORE)
    if path.startswith("/_stcore/upload_file") and not person.can("manage"):
        return PlainTextResponse("Only an owner can upload files.", 403)
    return None


async def _join(request: Request, cookie: _Cookie, person: Person | None) -> Response:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LONGEST_FORM:
            return _login_page(413, "That is too long to be an invite link.")
    [link, *_] = parse_qs(body.decode(errors="replace")).get("link", [""])
    try:
        token = await run_in_threadpool(accounts.sign_in_by_link, paths.home(), link)
    except UserError as error:
        return _login_page(403, str(error), person)
    return await cookie.replace_session(token)


async def _finish_oidc(cookie: _Cookie, person: Person | None, claims: oidc.Claims | None) -> Response:
    if claims is None:
        if person:  # The Back button brings up the provider's answer again.
            return RedirectResponse("/", 303, _NO_STORE)
        return _login_page(401, "The sign-in with your organisation did not go through. Please try again.")
    try:
        token = await run_in_threadpool(
            accounts.sign_in_by_email, paths.home(), claims.email, verified=claims.verified
        )
    except UserError as error:
        return _login_page(403, str(error))
    return await cookie.replace_session(token)


def _login_page(status: int = 200, problem: str = "", person: Person | None = None) -> HTMLResponse:
    """Builds the one page that a signed-out visitor sees. A `person` is signed in, and has opened a link anyway."""
    alert = f'<p role="alert">{escape(problem)}</p>' if problem else ""
    if person:
        other_way = f'<a class="button" href="/">Carry on as {escape(person.name)}</a>'
    elif oidc.is_set_up():
        other_way = f'<a class="button" href="{oidc.START_PATH}">Sign in with your organisation</a>'
    else:
        other_way = ""
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in · Verb-ICL</title>
<link rel="icon" href="data:,">
<style>{frontend.read("auth/login.css")}</style>
<main>
  <h1>Verb-ICL</h1>
  {alert}{other_way}
  <form method="post" action="{JOIN_PATH}">
    <label>Paste your invite link <input name="link" required autocomplete="off" spellcheck="false"></label>
    <button class="button">Sign in with the link</button>
  </form>
  <small>A link works once, and signs in the browser that uses it. An owner can make you another.</small>
</main>
<script type="module">{frontend.read("auth/login.js")}</script>
</html>"""
    return HTMLResponse(page, status, _NO_STORE)
