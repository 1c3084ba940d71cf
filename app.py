"""The web app: its list of pages. Run it with `verbicl`."""

import streamlit as st

from pages.widgets import shell, startup

STEPS = ("data", "select", "label", "notes", "predict", "results")


def main() -> None:
    steps = [st.Page(f"pages/steps/{name}.py", title=name.capitalize()) for name in STEPS]
    more = [st.Page(f"pages/more/{name}.py", title=name.capitalize()) for name in ("experiments", "settings")]
    home = st.Page("pages/more/projects.py", title="Projects", default=True)
    shell.show(st.navigation([home, *steps, *more], position="hidden"), home, steps, more)


# Given a function, Streamlit does not route by the pages/ folder, which would break a new server's first link.
app = st.App(main, lifespan=startup.opening_a_tab)

if __name__ == "__main__":  # run as a script, as Streamlit's AppTest does
    main()
