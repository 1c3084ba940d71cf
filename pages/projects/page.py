"""Projects: carry on with one, or start another."""

import streamlit as st

from pages.projects import new_project, samples
from pages.projects.project_list import deleted_list, just_deleted, project_list
from pages.shared import layout
from pages.shared.batches import open_own_work
from pages.shared.layout import add_styles, section
from pages.shared.session import current_home, forget_created

home = current_home()
files = home.files()
add_styles()
if not home.person.can("manage"):
    if len(files) == 1 and "project_file" not in st.session_state:
        open_own_work(home, files[0])
    layout.heading("Projects", "These are the projects that you can open.")
    project_list(home, sorted(files))
    if not files:
        layout.empty_box("You have no project yet", "It will appear here when an owner adds you to one.")
    st.stop()

layout.heading(
    "Projects", "You label a few well-chosen texts, and a model learns from them and labels the rest."
)
# An upload's preview needs the whole screen. The uploader keeps its place among the elements, so it keeps its file.
is_previewing = bool(st.session_state.get("first_file"))
with st.container():
    just_deleted(home)
    if files and not is_previewing:
        project_list(home, files)

with st.container(horizontal=True, key="ways_in"):
    if is_previewing:
        st.empty()
    else:
        with st.container(border=True, height="stretch", key="way_sample"):
            section("See a finished sample", "It opens at once, and downloads nothing.")
            samples.first_sample()
    with st.container(border=not is_previewing, height="stretch", key="way_own"):
        section("Label your own texts")
        new_project.from_own_file()

if not is_previewing:
    section("More samples", "There is one for each kind of task. Their texts and labels are a model's work.")
    samples.other_samples()
    section("Other ways to start")
    deleted, titles = home.deleted(), ["A public data set", "A project file"]
    data_set, project_file, *for_deleted = st.tabs([*titles, "Deleted projects"] if deleted else titles)
    with data_set:
        new_project.from_catalogue()
    with project_file:
        new_project.from_project_file()
    for tab in for_deleted:
        with tab:
            deleted_list(home, deleted)
forget_created()
