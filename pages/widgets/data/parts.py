"""Small pieces of HTML that the Projects and Data pages share."""

from html import escape

import streamlit as st


def section(title: str, aside: str = "") -> None:
    st.html(f'<h2 class="v-section">{escape(title)}<span>{escape(aside)}</span></h2>')


def card(title: str, text: str, above: str = "") -> None:
    small = f"<small>{escape(above)}</small>" if above else ""
    st.html(f'<div class="v-card">{small}<b>{escape(title)}</b><span>{escape(text)}</span></div>')
