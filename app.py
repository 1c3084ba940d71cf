"""The web app: its pages, the checks that a request passes first, and its start-up. Run it with `verbicl`."""

import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware

from pages import frontend
from pages.auth import oidc
from pages.auth.origins import OwnPagesOnly
from pages.auth.sign_in import SignedInOnly
from pages.shared.session import MORE, STEPS
from pages.shell import shell
from verbicl_core import paths
from verbicl_core.errors import UserError
from verbicl_core.workflow.accounts import prepare_to_serve, public_url


def _page(name: str) -> st.Page:
    return st.Page(
        f"pages/{name}/page.py", title=name.capitalize(), url_path=name, default=name == "projects"
    )


def main() -> None:
    home, steps, more = _page("projects"), [_page(name) for name in STEPS], [_page(name) for name in MORE]
    shell.show(st.navigation([home, *steps, *more], position="hidden"), home, steps, more)


def _refuse_if_unsafe() -> None:
    """Exits if the server would be open to others without sign-in, however it was started.

    In the lifespan hook, the message would be lost in a traceback.
    """
    try:
        url = public_url()
        prepare_to_serve(paths.home(), st.get_option("server.address"), url)
        if url and oidc.is_set_up():
            oidc.check(url)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


@asynccontextmanager
async def _lifespan(app: st.App) -> AsyncIterator[None]:
    """Prints the app's address and opens a tab.

    It replaces Streamlit's welcome, which may ask an outside service for this machine's address.
    """
    host, shared = st.get_option("server.address") or "::", public_url()
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    here = f"{scheme}://{f'[{host}]' if ':' in host else host}:{st.get_option('server.port')}"
    address = f"{shared}, with sign-in. Listening on {here}." if shared else here
    print(f"Verb-ICL is at {address}", flush=True)
    if not (shared or st.get_option("server.headless")):
        threading.Thread(target=webbrowser.open, args=[here], daemon=True).start()
    yield


# Given a function, Streamlit does not route by the pages/ folder, which would break a new server's first link.
app = st.App(
    main,
    routes=[frontend.route()],
    lifespan=_lifespan,
    middleware=[Middleware(OwnPagesOnly), Middleware(SignedInOnly)],
    on_script_error=shell.recover,
)

if __name__ == "__main__":  # run as a script, as Streamlit's AppTest does
    main()
else:
    _refuse_if_unsafe()
