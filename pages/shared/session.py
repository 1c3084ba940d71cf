"""Who is at this browser tab, and which project it has open. The URL carries that, so a reload keeps it."""

import json
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import NoReturn

import streamlit as st

from verbicl_core import paths
from verbicl_core.records import from_json
from verbicl_core.workflow import accounts
from verbicl_core.workflow.accounts import public_url
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import Home, identity
from verbicl_core.workflow.roles import Ability, Person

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
# This outlives the opening of a project, since a second click may arrive after that.
_MADE = "made_projects"


def current_person() -> Person:
    """In a shared app the gate says who, and starts the tab again if their role changes."""
    if public_url() is None:
        return accounts.local_user()
    return from_json(Person, json.loads(str(st.user["person"])))


def current_home() -> Home:
    return Home(paths.home(), current_person())


def can_see(page: str) -> bool:
    return current_person().can((STEPS | MORE)[page])


def requested_project() -> str | None:
    """The file name of the project that this tab means to have open."""
    return st.query_params.get("project") or st.session_state.get("project_file")


def open_project() -> Project | None:
    """Only a file that the home folder lists for this person can be named. A renamed one is followed."""
    home, name, state = current_home(), requested_project(), st.session_state
    if name is None:
        return None
    files, before = home.files(), state.get("project_identity")
    # The file that is open comes first, since another may have taken its name.
    still_open = (path for path in files if name == state.get("project_file") and identity(path) == before)
    path = next(chain(still_open, (path for path in files if path.name == name)), None) or home.moved_to(name)
    if path is None or path not in files:
        return None
    file = identity(path)
    if file != before if before else path.name != state.get("project_file"):
        # What the pages remember belongs to the project that was open before.
        for key in set(state) - {_MADE}:
            del state[key]
    state.update(project_file=path.name, project_identity=file)
    if st.query_params.get("project") != path.name:
        st.query_params["project"] = path.name
    return home.open(path)


def close_project() -> None:
    st.query_params.pop("project", None)
    for key in ("project_file", "project_identity"):
        st.session_state.pop(key, None)


def current_project() -> Project:
    """For a page that needs a project. Without one, the visitor is sent to choose."""
    project = open_project()
    if project is None:
        st.switch_page("pages/projects/page.py")
    return project


def go_to(page: str, path: Path | None = None, **place: str) -> NoReturn:
    """Shows a page of the open project, or of the one at `path`. Someone who cannot see it gets their first step."""
    name = path.name if path else st.session_state["project_file"]
    page = next(each for each in (page, *STEPS) if can_see(each))
    st.switch_page(f"pages/{page}/page.py", query_params={"project": name, **place})


def create_once(what: str, make: Callable[[], Path]) -> Path:
    """Makes a project. A second click cuts the first run short but not its work, so it gets that same project."""
    lock, made = st.session_state.setdefault(_MADE, {}).setdefault(what, (Lock(), []))
    with lock:
        if not (made and made[-1].exists()):
            made.append(make())
        return Path(made[-1])


def forget_created() -> None:
    """For a page that was drawn to its end with no click, after which a click asks for a new project."""
    st.session_state[_MADE] = {}


def request_page(page: str, **place: str) -> None:
    """A button's callback. An editor's event can cut a script short, so the wish stands until the page is reached."""
    st.session_state["heading_for"] = page, place


def follow_page_request(current: str) -> None:
    page, place = st.session_state.get("heading_for", (current, {}))
    if page != current and can_see(page):
        go_to(page, None, **place)
    st.session_state.pop("heading_for", None)
