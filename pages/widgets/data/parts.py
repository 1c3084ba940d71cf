"""Small pieces of HTML that the Projects and Data pages share."""

from html import escape

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages import frontend


def section(title: str, aside: str = "") -> None:
    st.html(f'<h2 class="v-section">{escape(title)}<span>{escape(aside)}</span></h2>')


def card(title: str, text: str, above: str = "") -> None:
    small = f"<small>{escape(above)}</small>" if above else ""
    st.html(f'<div class="v-card">{small}<b>{escape(title)}</b><span>{escape(text)}</span></div>')


def handed_in_at_pauses() -> DeltaGenerator:
    """A place for a text area whose `on_change` is called while it is typed in, so that a reload loses nothing."""
    place = st.container(key="handed_in_at_pauses")
    st.components.v2.component("autosave", js=frontend.loader("data/autosave.js"))()
    return place
