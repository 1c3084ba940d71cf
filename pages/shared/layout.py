"""The headings, cards, buttons and fields that the pages are made of."""

from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from math import ceil
from typing import Any, Literal, NoReturn

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.elements.lib.mutable_expander_container import ExpanderContainer

from pages import frontend
from pages.shared import safe
from pages.shared.session import can_see, request_page
from verbicl_core.errors import UserError
from verbicl_core.models.spending import parse_dollars
from verbicl_core.records import DEFAULT_MODEL, TRIAL_MODEL_NOTICE, ModelSettings, T


def heading(title: str, lead: str) -> None:
    st.html(f'<div class="v-heading"><h1>{escape(title)}</h1><p>{escape(lead)}</p></div>')


def onward(label: str, *, primary: bool = True, **options: Any) -> bool:
    kind: Literal["primary", "secondary"] = "primary" if primary else "secondary"
    return st.button(label, type=kind, icon=":material/arrow_forward:", icon_position="right", **options)


def next_step(step: str, label: str, *, primary: bool = True, run: int | None = None, **place: str) -> None:
    if can_see(step):
        place |= {"run": str(run)} if run else {}
        onward(label, primary=primary, on_click=partial(request_page, step, **place))


def advanced(**options: Any) -> ExpanderContainer:
    """Returns the one place on a page for the controls that a newcomer can ignore."""
    return st.expander("Advanced", type="compact", **options)


def placeholder(title: str, message: str) -> None:
    st.html(f'<div class="v-empty"><b>{escape(title)}</b><p>{escape(message)}</p></div>')


def empty_box(title: str, message: str) -> None:
    with st.container(border=True):
        placeholder(title, message)


def empty_state(title: str, message: str, step: str, label: str) -> NoReturn:
    """Says what will appear here, offers the step that leads to it, and ends the page."""
    with st.container(border=True, horizontal_alignment="center"):
        placeholder(title, message)
        next_step(step, label)
        st.space("small")
    st.stop()


def page_start(count: int, size: int, key: str | None = None) -> int:
    """Draws a pager unless the list fits on one page, and returns where the chosen page begins."""
    return (st.pagination(ceil(count / size), key=key) - 1) * size if count > size else 0


def stepper(count: int, key: str) -> int:
    """Draws a narrow control for going through a few things one by one, and returns the index."""
    if count < 2:
        return 0
    place = st.pagination(count, max_visible_pages=1, key=key)
    st.text(f"of {count:,}", width="content")
    return min(place, count) - 1


def trial_model_notice(model: ModelSettings) -> None:
    if model.name == DEFAULT_MODEL:
        with st.container(horizontal=True, vertical_alignment="center"):
            safe.info(TRIAL_MODEL_NOTICE)
            if can_see("settings"):
                st.page_link(
                    "pages/settings/page.py", label="Connect a stronger model", icon=":material/cable:"
                )


def choose(label: str, titles: Mapping[T, str], chosen: object = None, **options: Any) -> T:
    """Draws a select box of the titles, and returns the key of one. It starts at `chosen`, or else the first."""
    keys = list(titles)
    start = next((index for index, key in enumerate(keys) if key == chosen), 0)
    key: T = st.selectbox(label, keys, start, titles.__getitem__, **options)
    return key


def kept(key: str) -> dict[str, Any]:
    """Returns arguments for a field that keeps its value while it is not drawn."""
    return {"key": key, "persist_state": "session"}


def emptiable(key: str, start: float | None) -> dict[str, Any]:
    """Returns arguments for a number field that outlives its page. One that is given a `value` cannot be emptied."""
    st.session_state.setdefault(key, start)
    return kept(key) | {"value": None}


def callback(step: Callable[..., object], *arguments: object) -> Callable[[], None]:
    """Returns a widget's callback that takes this step. The shell shows any refusal."""

    def take() -> None:
        step(*arguments)

    return take


def on_edit(
    draw: Callable[..., object], *arguments: object, key: str, take: Callable[[Any], object], **options: Any
) -> None:
    """Draws a control, and calls `take` with each value that a person gives it.

    Streamlit alone would also call it when a tab that is behind sends the value of a control that has just gone.
    """
    last = st.session_state.get(key)

    def changed() -> None:
        nonlocal last
        if (now := st.session_state[key]) != last:
            last = now
            take(now)

    draw(*arguments, key=key, on_change=changed, **options)
    last = st.session_state[key]


def section(title: str, aside: str = "") -> None:
    st.html(f'<h2 class="v-section">{escape(title)}<span>{escape(aside)}</span></h2>')


def card(title: str, text: str, above: str = "") -> None:
    small = f"<small>{escape(above)}</small>" if above else ""
    st.html(f'<div class="v-card">{small}<b>{escape(title)}</b><span>{escape(text)}</span></div>')


def autosaving() -> DeltaGenerator:
    """Returns a place for a text area whose changes are sent during typing, so that a reload loses nothing."""
    place = st.container(key="autosaving")
    st.components.v2.component("autosave", js=frontend.loader("data/autosave.js"))()
    return place


def add_styles() -> None:
    st.html(f"<style>{frontend.read('data/data.css')}</style>")


def dollars_input(
    label: str, start: float | None, errors: list[str], key: str, **options: Any
) -> float | None:
    """Returns the typed sum, or None for an empty field. A bad one is added to `errors`, and gives `start`.

    It is a text field, because a number field drops a decimal comma and so makes 50 of 0,50.
    """
    shown = "" if start is None else f"{start:.10f}".rstrip("0").rstrip(".")
    typed = st.text_input(label, shown, **kept(key), **options).strip()
    if typed == shown:
        return start
    try:
        return parse_dollars(typed) if typed else None
    except UserError as error:
        errors.append(str(error))
        safe.error(str(error))
        return start
