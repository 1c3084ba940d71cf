"""Results: how good is it, did the notes help, and at what cost?"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import streamlit as st

from pages.widgets import layout
from pages.widgets.job_panel import job_panel
from pages.widgets.results import headline, views
from pages.widgets.results.trial import try_a_sentence
from pages.widgets.results.unscored import no_score
from pages.widgets.session import current_project
from verbicl_core.workflow.running import list_runs
from verbicl_core.workflow.scoring import NoGold
from verbicl_core.workflow.summary import summarise

project = current_project()
runs = list_runs(project)
headline.style()

run, summary = None, None
with st.container(horizontal=True, vertical_alignment="center"):
    layout.heading("Results", "The model against the test labels.")
    if runs:
        run = headline.choose_run(project, runs)
    if run and run.split == "test" and run.done:
        with suppress(NoGold):
            summary = summarise(project, run.id, headline.choose_scoring(project))
            headline.download(project, summary)

if summary is None:
    score, trial = st.tabs(["Score", "Try a sentence"], key="results_unscored", on_change="rerun")
    if trial.open:
        with trial:
            try_a_sentence(project, run)
    else:
        with score:
            no_score(project, run)
    st.stop()

# One container, so that the tabs keep their place whatever comes and goes above them.
with st.container():
    headline.cards(project, summary)
    job_panel(project, "baseline")

others = [each for each in runs if each.split == "test" and each.done and each.id != summary.score.run]
tabs: dict[str, Callable[[], None]] = {
    "Confusion": partial(views.confusion, project, summary, others),
    "Errors": partial(views.errors, summary),
    "Classes": partial(views.classes, summary),
    "Compare": partial(views.changes, project, summary, others),
    "Notes": partial(views.notes, summary),
    "Try a sentence": partial(try_a_sentence, project, run),
}
with st.container(key="results"):
    for tab, view in zip(
        st.tabs(list(tabs), key="results_view", on_change="rerun"), tabs.values(), strict=True
    ):
        if tab.open:
            with tab:
                view()
