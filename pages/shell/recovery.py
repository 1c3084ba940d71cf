"""A message and a way on, for a tab whose project has gone or whose action was refused."""

from pathlib import Path

import streamlit as st
from streamlit.runtime.scriptrunner import RerunData, get_script_run_ctx

from pages.shared import layout, safe
from pages.shared.session import current_home
from verbicl_core.errors import UserError
from verbicl_core.workflow.projects.home import ProjectGone

_KEY = "last_mistake"


def recover(error: Exception) -> bool:
    """Streamlit's hook for what a callback, a fragment or a dialog raises outside the shell's own handling."""
    run = get_script_run_ctx()
    if not (isinstance(error, UserError) and run and run.script_requests):
        return False
    # A callback fails before anything is drawn, and a fragment cannot redraw the page around it.
    if not run.has_script_started or (run.fragment_ids_this_run and isinstance(error, ProjectGone)):
        st.session_state[_KEY] = str(error)
        # This is what st.rerun() asks for. The hook may not call that, since it raises.
        run.script_requests.request_rerun(
            RerunData(
                query_string=run.query_string,
                page_script_hash=run.page_script_hash,
                context_info=run.context_info,
            )
        )
    else:
        safe.error(str(error))
    return True


def last_mistake() -> str:
    """Why the action that led to this run was refused, if it was."""
    return str(st.session_state.pop(_KEY, ""))


def missing_project(file_name: str) -> None:
    """Takes the place of the page, at its address, so that restoring the project brings the page back."""
    home, name = current_home(), Path(file_name).stem
    kept = home.moved_to(file_name)
    with st.container(border=True, horizontal_alignment="center"):
        if kept:
            layout.placeholder(f"“{name}” was deleted", "Restore it to carry on with all that was saved.")
        else:
            layout.placeholder(
                "This is not among your projects",
                "It may have been deleted, or it may not be open to you.",
            )
        with st.container(horizontal=True, horizontal_alignment="center"):
            if kept:
                st.button("Restore it", type="primary", on_click=layout.callback(home.restore, kept))
            if st.button("Go to Projects", type="secondary" if kept else "primary"):
                st.switch_page("pages/projects/page.py")
        st.space("small")
