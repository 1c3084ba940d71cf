"""The web app: its list of pages. Run it with `verbicl`."""

import streamlit as st

from pages.widgets import shell, startup


def main() -> None:
    steps = [
        st.Page("pages/steps/data.py", title="Data", icon=":material/database:"),
        st.Page("pages/steps/select.py", title="Select", icon=":material/filter_center_focus:"),
        st.Page("pages/steps/label.py", title="Label", icon=":material/stylus_note:"),
        st.Page("pages/steps/notes.py", title="Notes", icon=":material/rate_review:"),
        st.Page("pages/steps/predict.py", title="Predict", icon=":material/play_circle:"),
        st.Page("pages/steps/results.py", title="Results", icon=":material/monitoring:"),
    ]
    more = [
        st.Page("pages/more/experiments.py", title="Experiments", icon=":material/science:"),
        st.Page("pages/more/settings.py", title="Settings", icon=":material/settings:"),
    ]
    home = st.Page("pages/more/projects.py", title="Projects", icon=":material/folder_open:", default=True)
    shell.show(st.navigation([home, *steps, *more], position="hidden"), home, steps, more)


# Given a function, Streamlit does not route by the pages/ folder, which would break a new server's first link.
app = st.App(main, lifespan=startup.opening_a_tab)

if __name__ == "__main__":  # run as a script, as Streamlit's AppTest does
    main()
