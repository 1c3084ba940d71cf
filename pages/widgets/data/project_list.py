"""The projects in the home folder, each with where it stands."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from pages.widgets.data.parts import card
from pages.widgets.session import go_to
from verbicl_core.errors import UserError
from verbicl_core.tasks import TASKS
from verbicl_core.workflow.home import standing_of
from verbicl_core.workflow.overview import Overview
from verbicl_core.workflow.wording import counted

_SHOWN, _ACROSS = 4, 2


def project_list(files: Sequence[Path]) -> None:
    listing = st.container()
    every = len(files) > _SHOWN and st.toggle(f"Show all {len(files):,}", key="every_project")
    shown = files if every else files[:_SHOWN]
    for start in range(0, len(shown), _ACROSS):
        for column, path in zip(listing.columns(_ACROSS), shown[start : start + _ACROSS], strict=False):
            with (
                column,
                st.container(border=True, horizontal=True, vertical_alignment="center", height="stretch"),
            ):
                _project(path)


def _project(path: Path) -> None:
    try:
        now = standing_of(path)
    except UserError as error:
        card(path.stem, str(error))
        return
    step, standing = _next_step(now)
    card(path.stem, f"{TASKS[now.task].title} · {counted(now.pool.examples, 'text')} · {standing}")
    if st.button("Open", key=f"open_{path.name.encode().hex()}"):
        go_to(step, path)


def _next_step(now: Overview) -> tuple[str, str]:
    if not now.pool.examples:
        return "data", "waiting for a file"
    if not now.picked:
        return "select", "ready to select"
    if now.labelled < now.picked:
        return "label", f"{now.labelled:,} of {now.picked:,} labelled"
    if waiting := now.notes.get("pending", 0) + now.notes.get("stale", 0):
        return "notes", f"{counted(waiting, 'note')} to review"
    if now.runs:
        return "results" if now.test.examples else "predict", f"{counted(now.runs, 'run')} finished"
    return ("predict", "ready to predict") if now.notes else ("notes", f"{now.labelled:,} labelled")
