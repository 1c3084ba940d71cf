"""A progress bar for work that the page waits on."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from verbicl_core.records import Progress
from verbicl_core.workflow.wording import progress_line


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Shows nothing until the work reports, which a small file never does."""
    place, shown = st.empty(), None

    def show(stage: str, done: int, total: int) -> None:
        nonlocal shown
        if total and shown != (now := (stage, 100 * done // total)):
            shown = now
            place.progress(now[1], progress_line(stage, done, total))

    try:
        yield show
    finally:
        place.empty()
