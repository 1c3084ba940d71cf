"""The app's JavaScript and CSS, and the route that serves the modules to the browser as they are written.

Each address holds a digest of all the modules, so a browser may keep them for good, and an upgrade changes every
address at once. They are served from memory, so that an upgrade under a running app never mixes two versions.
"""

import json
from functools import cache
from pathlib import Path, PurePosixPath

import streamlit as st
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from verbicl_core.records import digest

FOLDER = Path(__file__).parent
_MODULES = {
    file.relative_to(FOLDER).as_posix(): file.read_text(encoding="utf-8") for file in FOLDER.rglob("*.js")
}
_VERSION = digest(sorted(_MODULES.items()))[:12]


@cache
def read(*names: str) -> str:
    """Returns the text of these files, one after another, for styles and scripts that go into a page."""
    return "\n".join((FOLDER / name).read_text(encoding="utf-8") for name in names)


def loader(module: str) -> str:
    """Returns the `js` of a Streamlit component whose function is this module's default export.

    Streamlit runs that text from a blob: address, against which no relative import can be resolved.
    """
    address = f"new URL({json.dumps(f'{_prefix()}/{module}')}, location.origin)"
    return f"const module = await import({address});\nexport default module.default;"


def route() -> Route:
    return Route(f"{_prefix()}/{{module:path}}", _serve)


def _prefix() -> str:
    return str(PurePosixPath("/", st.get_option("server.baseUrlPath").strip("/"), "frontend", _VERSION))


async def _serve(request: Request) -> Response:
    if (source := _MODULES.get(request.path_params["module"])) is None:
        return PlainTextResponse("There is no such module.", 404)
    headers = {"cache-control": "private, max-age=31536000, immutable"}
    return Response(source, headers=headers, media_type="text/javascript")
