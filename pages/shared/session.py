"""Who is at this browser tab, and which project it has open. The URL carries that, so a reload keeps it."""

import json
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import NoReturn
from weakref import WeakValueDictionary

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from verbicl_core import paths
from verbicl_core.records import from_json
from verbicl_core.workflow import accounts
from verbicl_core.workflow.accounts import public_url
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import Home, identity
from verbicl_core.workflow.roles import Ability, Person

# These are the pages after Projects, each with the ability that opens it.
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
_CREATED = "made_projects"
# Holds the share that was chosen on the curve in Results, until Predict takes it over.
CHOSEN_SHARE = "chosen_share"
# These are not in the session's state, since any use of that stops a run that has been overtaken.
_TURNS: WeakValueDictionary[object, Lock] = WeakValueDictionary()


def current_person() -> Person:
    """Returns who is at this tab. In a shared app, sign-in says who, and restarts the session if their role changes."""
    if public_url() is None:
        return accounts.local_user()
    return from_json(Person, json.loads(str(st.user["person"])))


def current_home() -> Home:
    return Home(paths.home(), current_person())


def can_see(page: str) -> bool:
    return current_person().can((STEPS | MORE)[page])


def requested_project() -> str | None:
    """Returns the file name of the project that this tab means to have open."""
    return st.query_params.get("project") or st.session_state.get("project_file")


def open_project() -> Project | None:
    """Returns the tab's project, if the home folder lists it for this person. A renamed one is followed."""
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
        for key in set(state) - {_CREATED}:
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
    """Returns the tab's project, or else sends the visitor to choose one."""
    project = open_project()
    if project is None:
        st.switch_page("pages/projects/page.py")
    return project


def go_to(page: str, path: Path | None = None, **place: str) -> NoReturn:
    """Shows a page of the open project, or of the one at `path`. Someone who cannot see it gets their first step."""
    name = path.name if path else st.session_state["project_file"]
    page = next(each for each in (page, *STEPS) if can_see(each))
    st.switch_page(f"pages/{page}/page.py", query_params={"project": name, **place})


def turn() -> Lock:
    """Returns the lock that this tab's edits are stored under. Streamlit starts a run before the last has ended."""
    context = get_script_run_ctx()
    return _TURNS.setdefault(context and context.session_id, Lock())


def wait_for_turn() -> None:
    """Lets an overtaken run finish storing its edit, so that what is read next has it."""
    with turn():
        pass


def create_once(what: str, make: Callable[[], Path]) -> Path:
    """Makes a project. A second click cuts the first run short but not its work, so it gets that same project."""
    lock, made = st.session_state.setdefault(_CREATED, {}).setdefault(what, (Lock(), []))
    with lock:
        if not (made and made[-1].exists()):
            made.append(make())
        return Path(made[-1])


def forget_created() -> None:
    """Lets the next click make a new project. Call it when a page was drawn to its end with no click."""
    st.session_state[_CREATED] = {}


def request_page(page: str, **place: str) -> None:
    """Asks for a page, from a button's callback. An editor's event can cut a run short, so the request is kept."""
    st.session_state["requested_page"] = page, place


def follow_page_request(current: str) -> None:
    page, place = st.session_state.get("requested_page", (current, {}))
    if page != current and can_see(page):
        go_to(page, None, **place)
    st.session_state.pop("requested_page", None)
