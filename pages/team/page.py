"""The Team page, which shows who works here, how much they have labelled, and where they disagree."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from pages.shared import layout
from pages.shared.batches import batch_name
from pages.shared.session import current_home, open_project
from pages.team.disputes import disputes
from pages.team.people import colleagues, people
from pages.team.progress import agreement, progress
from verbicl_core.workflow.label.queue import DEMONSTRATIONS, batches_with_work
from verbicl_core.workflow.team.adjudication import dispute_counts

home, project = current_home(), open_project()
header = st.container(horizontal=True, vertical_alignment="center")
with header:
    layout.heading("Team", "Who works here, how much they have labelled, and where they disagree.")

tabs: dict[str, Callable[[], None]] = {"People": partial(people, home)} if home.person.can("manage") else {}
if project:
    named = {batch_name(batch): batch for batch in batches_with_work(project)}
    chosen = batch_name(next(iter(dispute_counts(project)), DEMONSTRATIONS))
    if len(named) > 1:
        chosen = header.selectbox(
            "Which texts",
            list(named),
            list(named).index(chosen),
            label_visibility="collapsed",
            width=200,
            key="of",
            bind="query-params",
        )
    for title, of_batch in {"Progress": progress, "Agreement": agreement, "Disputes": disputes}.items():
        tabs[title] = partial(of_batch, project, named[chosen])
    tabs["On this project"] = partial(colleagues, home, project)
if not tabs:
    st.switch_page("pages/projects/page.py")
shown = st.tabs(list(tabs), key="view", on_change="rerun", bind="query-params")
for tab, view in zip(shown, tabs.values(), strict=True):
    if tab.open:
        with tab:
            view()
