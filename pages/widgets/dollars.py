"""A field for a sum of money."""

from typing import Any

import streamlit as st

from pages.widgets import safe
from verbicl_core.errors import UserError
from verbicl_core.models.spending import parse_dollars


def dollars_input(
    label: str, start: float | None, mistakes: list[str], key: str, **options: Any
) -> float | None:
    """The typed sum, or None if the field is empty. What cannot be read is added to `mistakes`, and gives `start`.

    It is a text field, because a number field drops a decimal comma and so makes 50 of 0,50.
    """
    shown = "" if start is None else f"{start:.10f}".rstrip("0").rstrip(".")
    typed = st.text_input(label, shown, key=key, persist_state="session", **options).strip()
    if typed == shown:
        return start
    try:
        return parse_dollars(typed) if typed else None
    except UserError as mistake:
        mistakes.append(str(mistake))
        safe.error(str(mistake))
        return start
