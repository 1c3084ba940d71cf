"""The parts of the Projects and Data pages."""

import streamlit as st

from pages import frontend


def add_styles() -> None:
    st.html(f"<style>{frontend.read('data/data.css')}</style>")
