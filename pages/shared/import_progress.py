"""Running an import behind the page, and showing how far it has got."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from verbicl_core.records import Progress
from verbicl_core.workflow.wording import progress_line

_POLL_SECONDS = 0.2


@dataclass
class _RunningImport:
    future: Future[Any] = field(init=False)
    latest: tuple[str, int, int] = ("Importing", 0, 0)

    def report(self, stage: str, done: int, total: int) -> None:
        self.latest = stage, done, total


def start_import(key: str, work: Callable[[Progress], object]) -> None:
    """Starts the work in a thread, since any click may cut the page's script short. It must not call Streamlit."""
    # Streamlit can stop a script at any use of its state, so nothing is started until the state holds it.
    st.session_state[key] = running = _RunningImport()
    threads = ThreadPoolExecutor(1)
    running.future = threads.submit(work, running.report)
    threads.shutdown(wait=False)
    st.rerun()


def finished_import(key: str) -> Future[Any] | None:
    """Shows the progress of any work under this key until it ends. The caller deletes the key once it is dealt with."""
    place = st.empty()  # It is always there, so that what follows does not move.
    running: _RunningImport | None = st.session_state.get(key)
    if running is None:
        return None
    while wait([running.future], _POLL_SECONDS).not_done:
        stage, done, total = running.latest
        place.progress(done / max(total, 1), progress_line(stage, done, total) if total else f"{stage}…")
    place.empty()
    return running.future


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yields a function that draws progress. Nothing shows until it is called, which a small file never does."""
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
