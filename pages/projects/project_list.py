"""The projects in the home folder, each with its progress."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import streamlit as st

from pages.shared import layout, safe
from pages.shared.batches import open_own_work
from pages.shared.layout import card
from pages.shared.session import can_see, close_project, go_to, requested_project
from verbicl_core.errors import UserError
from verbicl_core.tasks import TASKS
from verbicl_core.workflow.projects.home import DELETED, Home, read_overview
from verbicl_core.workflow.team.inbox import read_inbox
from verbicl_core.workflow.wording import counted

_SHOWN, _ACROSS = 4, 2
_DELETED_A_PAGE = 8


def project_list(home: Home, files: Sequence[Path]) -> None:
    listing = st.container()
    every = len(files) > _SHOWN and st.toggle(f"Show all {len(files):,} projects", key="every_project")
    shown = files if every else files[:_SHOWN]
    for start in range(0, len(shown), _ACROSS):
        for column, path in zip(listing.columns(_ACROSS), shown[start : start + _ACROSS], strict=False):
            with column.container(
                border=True, horizontal=True, vertical_alignment="center", height="stretch"
            ):
                _project_card(home, path)


def _project_card(home: Home, path: Path) -> None:
    key = path.name.encode().hex()
    try:
        project = home.open(path)
        now, (waiting, disputed, unread, _) = read_overview(path), read_inbox(project)
    except UserError as error:
        card(path.stem, str(error))
        _more_menu(home, path, key, readable=False)
        return
    step, status = now.next.page, now.next.status
    if waiting:
        status = f"{counted(waiting, 'text')} waiting for you"
    elif not home.person.can("label"):
        status = f"{counted(now.runs, 'run')} finished" if now.runs else "no results yet"
    elif not can_see(step) or not home.person.can("see_results"):
        # A disputed text is not counted as labelled, so the count would tell an annotator whether others agree.
        status = "nothing to label"
    facts = [TASKS[now.task].title, counted(now.pool.examples, "text"), status]
    if disputed:
        facts.append(f"{counted(disputed, 'dispute')} to settle")
    if unread:
        facts.append(f"{counted(unread, 'flag')} to read")
    card(path.stem, " · ".join(facts))
    if st.button("Open", key=f"open_{key}", type="primary" if waiting else "secondary"):
        if waiting:
            open_own_work(home, path)
        go_to(step, path)
    _more_menu(home, path, key, readable=True)


def _more_menu(home: Home, path: Path, key: str, readable: bool) -> None:
    if not home.person.can("manage"):
        return
    with st.popover("More", type="tertiary", key=f"more_{key}"), st.container(width=320):
        if readable:
            form = st.form(f"rename_{key}", border=False)
            with form, st.container(horizontal=True, vertical_alignment="bottom"):
                name = st.text_input("Name", path.stem, key=f"name_{key}")
                renaming = st.form_submit_button("Rename")
            if renaming:
                with safe.showing_mistakes():
                    home.rename(path, name)
                    st.rerun()
        with st.container(horizontal=True, horizontal_alignment="distribute"):
            if readable:
                copy = partial(home.download, path)
                st.download_button("Download a copy", copy, path.name, key=f"copy_{key}", on_click="ignore")
            st.button("Delete", key=f"delete_{key}", on_click=_delete, args=(home, path))
        safe.caption("You can restore a deleted project from the foot of this page.")


def _delete(home: Home, path: Path) -> None:
    kept = home.delete(path)
    if requested_project() == path.name:
        close_project()
    st.session_state["deleted"] = kept


def just_deleted(home: Home) -> None:
    kept = st.session_state.pop("deleted", None)
    if name := kept and home.deleted().get(kept):
        with st.container(horizontal=True, vertical_alignment="center"):
            safe.success(f'"{name}" was deleted.')
            st.button("Undo", on_click=layout.callback(home.restore, kept))


def deleted_list(home: Home, deleted: Mapping[Path, str]) -> None:
    listing = st.container(gap="xsmall", width=640)
    start = layout.page_start(len(deleted), _DELETED_A_PAGE, "deleted_page")
    for kept, name in list(deleted.items())[start : start + _DELETED_A_PAGE]:
        with listing.container(border=True, horizontal=True, vertical_alignment="center"):
            saved = datetime.fromtimestamp(kept.stat().st_mtime, UTC)
            card(name, f"Last changed {saved:%Y-%m-%d %H:%M} UTC")
            key = f"restore_{kept.name.encode().hex()}"
            st.button("Restore", key=key, on_click=layout.callback(home.restore, kept))
    safe.caption(f"To remove a project for good, delete its file in {home.folder / DELETED}.")
