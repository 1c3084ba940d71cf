"""Who is at this browser tab, and which project it has open. The URL carries that, so a reload keeps it."""

import json
from pathlib import Path
from typing import NoReturn

import streamlit as st

from verbicl_core import paths
from verbicl_core.records import from_json
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import Home
from verbicl_core.workflow.roles import Ability, Person
from verbicl_core.workflow.teamwork import team
from verbicl_core.workflow.teamwork.sharing import public_url

# Each page after Projects, with what it takes to open it.
STEPS: dict[str, Ability] = {
    "data": "manage",
    "select": "manage",
    "label": "label",
    "notes": "review",
    "predict": "manage",
    "results": "see_results",
}
MORE: dict[str, Ability] = {"experiments": "manage", "team": "review", "settings": "manage"}


def current_person() -> Person:
    """In a shared app the gate says who, and starts the tab again if their role changes."""
    if public_url() is None:
        return team.alone()
    return from_json(Person, json.loads(str(st.user["person"])))


def current_home() -> Home:
    return Home(paths.home(), current_person())


def can_see(page: str) -> bool:
    return current_person().can((STEPS | MORE)[page])


def open_project() -> Project | None:
    """Only a file that the home folder lists for this person can be named."""
    home, name = current_home(), st.query_params.get("project") or st.session_state.get("project_file")
    path = next((path for path in home.files() if path.name == name), None)
    if path is None:
        return None
    if path.name != st.session_state.get("project_file"):
        # What the pages remember belongs to the project that was open before.
        st.session_state.clear()
        st.session_state["project_file"] = path.name
    if "project" not in st.query_params:
        st.query_params["project"] = path.name
    return home.open(path)


def current_project() -> Project:
    """For a page that needs a project. Without one, the visitor is sent to choose."""
    project = open_project()
    if project is None:
        st.switch_page("pages/more/projects.py")
    return project


def go_to(page: str, path: Path | None = None, **place: str) -> NoReturn:
    """Shows a page of the open project, or of the one at `path`. Someone who cannot see it gets their first step."""
    name = path.name if path else st.session_state["project_file"]
    page = next(each for each in (page, *STEPS) if can_see(each))
    folder = "steps" if page in STEPS else "more"
    st.switch_page(f"pages/{folder}/{page}.py", query_params={"project": name, **place})


def head_for(page: str, **place: str) -> None:
    """A button's callback. An editor's event can cut a script short, so the wish stands until the page is reached."""
    st.session_state["heading_for"] = page, place


def keep_heading(current: str) -> None:
    page, place = st.session_state.get("heading_for", (current, {}))
    if page != current and can_see(page):
        go_to(page, None, **place)
    st.session_state.pop("heading_for", None)
