"""Team: who works here."""

import streamlit as st

from pages.widgets import layout
from pages.widgets.session import current_home, open_project
from pages.widgets.team.people import colleagues, people

home, project = current_home(), open_project()
layout.heading("Team", "Who works here, and what each of them can do.")

tabs = {"People": lambda: people(home)} if home.person.can("manage") else {}
if project:
    tabs["On this project"] = lambda: colleagues(home, project)
if not tabs:
    st.switch_page("pages/more/projects.py")
for tab, view in zip(st.tabs(list(tabs), key="team_view", on_change="rerun"), tabs.values(), strict=True):
    if tab.open:
        with tab:
            view()
