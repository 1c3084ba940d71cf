"""A message and a way on, for a tab whose project has gone or whose action was refused."""

from pathlib import Path

import streamlit as st
from streamlit.runtime.scriptrunner import RerunData, get_script_run_ctx

from pages.shared import layout, safe
from pages.shared.session import current_home
from verbicl_core.errors import UserError
from verbicl_core.workflow.projects.home import ProjectGone

_KEY = "last_error"


def recover(error: Exception) -> bool:
    """Shows a UserError that a callback, a fragment or a dialog raises. It is Streamlit's `on_script_error` hook."""
    context = get_script_run_ctx()
    if not (isinstance(error, UserError) and context and context.script_requests):
        return False
    # A callback fails before anything is drawn, and a fragment cannot redraw the page around it.
    if not context.has_script_started or (context.fragment_ids_this_run and isinstance(error, ProjectGone)):
        st.session_state[_KEY] = str(error)
        # No public function does this: st.rerun() raises, which Streamlit treats as a failure of the hook.
        context.script_requests.request_rerun(
            RerunData(
                query_string=context.query_string,
                page_script_hash=context.page_script_hash,
                context_info=context.context_info,
            )
        )
    else:
        safe.error(str(error))
    return True


def last_error() -> str:
    """Returns why the action that led to this run was refused, if it was."""
    return str(st.session_state.pop(_KEY, ""))


def missing_project(file_name: str) -> None:
    """Draws a notice in place of the page, at its address, so that restoring the project brings the page back."""
    home, name = current_home(), Path(file_name).stem
    kept = home.moved_to(file_name)
    with st.container(border=True, horizontal_alignment="center"):
        if kept:
            layout.placeholder(f"“{name}” was deleted", "Restore it to carry on with all that was saved.")
        else:
            why = "It may have been deleted, or it may not be open to you."
            layout.placeholder("This is not among your projects", why)
        with st.container(horizontal=True, horizontal_alignment="center"):
            if kept:
                st.button("Restore it", type="primary", on_click=layout.callback(home.restore, kept))
            if st.button("Go to Projects", type="secondary" if kept else "primary"):
                st.switch_page("pages/projects/page.py")
        st.space("small")
