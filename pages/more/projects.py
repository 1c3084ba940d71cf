"""Projects: carry on with one, or start another."""

import streamlit as st

from pages.widgets import layout
from pages.widgets.data import add_styles, starting
from pages.widgets.data.parts import section
from pages.widgets.data.project_list import project_list
from verbicl_core import paths
from verbicl_core.workflow.home import project_files

add_styles()
layout.heading(
    "Projects", "Label a few well-chosen texts. A language model learns from them and labels the rest."
)
# An upload's preview needs the whole screen.
with st.container():
    if not st.session_state.get("first_file"):
        if files := project_files(paths.home()):
            project_list(files)
        section(
            "Try a sample", "Each comes with model-written labels, so you can see the whole loop in minutes."
        )
        starting.sample_cards()

own_file, data_set, project_file = st.tabs(
    ["Start from your own file", "A published data set", "A project file"]
)
with own_file:
    starting.from_own_file()
with data_set:
    starting.from_catalogue()
with project_file:
    starting.from_project_file()
