"""The parts of the Projects and Data pages."""

from pathlib import Path

import streamlit as st


def add_styles() -> None:
    st.html(f"<style>{Path(__file__).with_name('data.css').read_text(encoding='utf-8')}</style>")
