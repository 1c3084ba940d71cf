"""Which project this browser tab has open. The URL carries it, so a reload or a restart keeps it."""

from pathlib import Path
from typing import NoReturn

import streamlit as st

from verbicl_core import paths
from verbicl_core.workflow.home import project_files
from verbicl_core.workflow.project import Project


def open_path() -> Path | None:
    """Only a file that the home folder lists can be named."""
    name = st.query_params.get("project") or st.session_state.get("project_file")
    path = next((path for path in project_files(paths.home()) if path.name == name), None)
    if path and path.name != st.session_state.get("project_file"):
        # What the pages remember belongs to the project that was open before.
        st.session_state.clear()
        st.session_state["project_file"] = path.name
    if path and "project" not in st.query_params:
        st.query_params["project"] = path.name
    return path


def current_project() -> Project:
    """For a page that needs a project. Without one, the visitor is sent to choose."""
    path = open_path()
    if path is None:
        st.switch_page("pages/more/projects.py")
    return Project(path)


def go_to(step: str, path: Path | None = None) -> NoReturn:
    """Shows a step of the open project, or of the one at `path`."""
    name = path.name if path else st.session_state["project_file"]
    st.switch_page(f"pages/steps/{step}.py", query_params={"project": name})
