"""Safe ways to show text that a user or a model wrote.

Most Streamlit elements read their text as Markdown, and fetch any image that it names. Such text goes
through these functions, `st.text`, `st.code`, a table or a select box's options, and nowhere else.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from html import escape

import streamlit as st

from verbicl_core.errors import UserError


def _notice(tone: str, message: str) -> None:
    role = "alert" if tone == "error" else "status"
    st.html(f'<div class="v-notice {tone}" role="{role}">{escape(message)}</div>')


error = partial(_notice, "error")
warning = partial(_notice, "warning")
info = partial(_notice, "info")
success = partial(_notice, "success")


def caption(message: str) -> None:
    st.html(caption_html(message))


def caption_html(message: str) -> str:
    return f'<div class="v-caption">{escape(message)}</div>'


def rows(entries: Iterable[tuple[str, str, str]]) -> None:
    """Draws a list. Each entry is a short lead, HTML from `reporting.markup`, and a short tail."""
    lines = (
        f"<div><span>{escape(a)}</span><div>{html}</div><span>{escape(b)}</span></div>"
        for a, html, b in entries
    )
    st.html(f'<div class="v-rows">{"".join(lines)}</div>')


@contextmanager
def showing_mistakes() -> Iterator[None]:
    """Shows a UserError in place, and lets the rest of the page be drawn."""
    try:
        yield
    except UserError as mistake:
        error(str(mistake))
