"""The page's tabs. The address names the open one, so that a link, a reload and Back all keep it."""

from collections.abc import Callable, Collection, Mapping

import streamlit as st

TITLES = {
    "overview": "Confusion matrix",
    "mistakes": "Mistakes",
    "names": "Label names",
    "notes": "Notes",
    "fixes": "Fixes",
    "student": "Student or model",
    "audit": "Audit",
    "compare": "Compare runs",
    "try": "Try a text",
    "advanced": "Advanced",
    "score": "Score",
}
_KEY, _IN_ADDRESS = "results_view", "results_view_in_address"


def open_view(view: str, **place: str) -> None:
    """Opens a tab from a button's callback. `place` may name another `run`."""
    st.query_params.update(view=view, **place)


def asked_view() -> str:
    return st.query_params.get("view", "")


def open_among(views: Collection[str]) -> str:
    """Returns the view that the address names, or else the first."""
    return next((view for view in views if view == asked_view()), next(iter(views)))


def show(views: Mapping[str, Callable[[], None]]) -> None:
    """Draws the tabs, and the open one's view alone."""
    names = {TITLES[view]: view for view in views}
    asked = asked_view()
    if asked in views:
        st.session_state[_KEY] = TITLES[asked]
    elif st.session_state.get(_IN_ADDRESS):
        st.session_state[_KEY] = next(iter(names))
    st.session_state[_IN_ADDRESS] = asked in views
    with st.container(key="results"):
        tabs = st.tabs(list(names), key=_KEY, on_change=lambda: open_view(names[st.session_state[_KEY]]))
        for tab, draw in zip(tabs, views.values(), strict=True):
            if tab.open:
                with tab:
                    draw()
