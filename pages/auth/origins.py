"""The Host and Origin checks that keep other sites out, whether or not the app has sign-in."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from verbicl_core.workflow.accounts import HOW_TO_SHARE, LOOPBACK, public_url

_PROXY_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via")
_RESPONSE_HEADERS = {
    "content-security-policy": "frame-ancestors 'none'",
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
}


class OwnPagesOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_RESPONSE_HEADERS)
                if scope["path"].startswith("/media/"):  # downloads, which a proxy must not keep
                    headers["cache-control"] = "private"
                elif headers.get("content-type", "").startswith("text/html"):
                    # Otherwise Back would bring up the app's page without asking whether it is still allowed.
                    headers["cache-control"] = "no-store"
            await send(message)

        url = public_url()
        if reason := _refusal_reason(HTTPConnection(scope), url):
            refusal = PlainTextResponse(reason, 403) if scope["type"] == "http" else WebSocketClose()
            return await refusal(scope, receive, send_guarded)
        if url:
            # Given an Origin that is not the Host, Streamlit would ask an outside service for its own address.
            MutableHeaders(scope=scope)["host"] = urlsplit(url).netloc
        return await self._app(scope, receive, send_guarded)


def _refusal_reason(request: HTTPConnection, url: str | None) -> str | None:
    headers = request.headers
    if url is None:
        proxied = any(name.startswith(_PROXY_HEADERS) for name in headers)
        if proxied or request.scope["server"][0] not in LOOPBACK:
            return (
                f"This app has no sign-in, so it answers this machine only. To share it, run {HOW_TO_SHARE}."
            )
    host = headers.get("host", "")
    # A proxy may name the app by its loopback address. Any other name is a site that has pointed itself here.
    if _host_name(host) not in (*LOOPBACK, *([urlsplit(url).hostname] if url else [])):
        return f"This app does not answer to that name. To give it one, run {HOW_TO_SHARE}."
    own = url or f"{'https' if request.url.is_secure else 'http'}://{host}"
    from_other_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    following_a_link = request.scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
    if headers.get("origin", own) != own or (from_other_site and not following_a_link):
        return f"Only the app's own pages can use it. Open it at {own}."
    return None


def _host_name(host: str) -> str | None:
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return None
    return parts.hostname if parts.netloc == host and "@" not in host else None
