"""The web app: its list of pages. Run it with `verbicl`."""

import streamlit as st

from pages import frontend, gate
from pages.widgets import recovery, shell, startup
from pages.widgets.session import MORE, STEPS


def main() -> None:
    steps = [st.Page(f"pages/steps/{name}.py", title=name.capitalize()) for name in STEPS]
    more = [st.Page(f"pages/more/{name}.py", title=name.capitalize()) for name in MORE]
    home = st.Page("pages/more/projects.py", title="Projects", default=True)
    shell.show(st.navigation([home, *steps, *more], position="hidden"), home, steps, more)


# Given a function, Streamlit does not route by the pages/ folder, which would break a new server's first link.
app = st.App(
    main,
    routes=[frontend.route()],
    lifespan=startup.announcing,
    middleware=gate.MIDDLEWARE,
    on_script_error=recovery.recover,
)

if __name__ == "__main__":  # run as a script, as Streamlit's AppTest does
    main()
else:
    startup.refuse_if_unsafe()
