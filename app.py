"""The web app and its list of pages. Run it with `verbicl`."""

import streamlit as st

from pages import auth, frontend
from pages.shared.session import MORE, STEPS
from pages.shell import recovery, shell, startup


def _page(name: str) -> st.Page:
    return st.Page(
        f"pages/{name}/page.py", title=name.capitalize(), url_path=name, default=name == "projects"
    )


def main() -> None:
    home, steps, more = _page("projects"), [_page(name) for name in STEPS], [_page(name) for name in MORE]
    shell.show(st.navigation([home, *steps, *more], position="hidden"), home, steps, more)


# Given a function, Streamlit does not route by the pages/ folder, which would break a new server's first link.
app = st.App(
    main,
    routes=[frontend.route()],
    lifespan=startup.lifespan,
    middleware=auth.MIDDLEWARE,
    on_script_error=recovery.recover,
)

if __name__ == "__main__":  # run as a script, as Streamlit's AppTest does
    main()
else:
    startup.refuse_if_unsafe()
