"""Results: how good a run is, whether the notes helped, and where it fails."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from pages import frontend
from pages.results import advanced, headline, tabs, views
from pages.results.audit import audit_steps
from pages.results.compare import compare_view
from pages.results.fix_dialog import fix_dialog, saved_notice
from pages.results.rerun import fixes_view
from pages.results.try_sentence import try_a_text
from pages.results.who_answers import who_answers
from pages.shared import layout
from pages.shared.job_panel import job_panel
from pages.shared.session import current_project
from verbicl_core.reporting.report import CARD_CSS
from verbicl_core.workflow.results.default_runs import result_runs
from verbicl_core.workflow.results.evaluation import AllLeaked, AwaitingAnswers, EmptyPart, NoGold
from verbicl_core.workflow.results.summary import summarise
from verbicl_core.workflow.results.takeaway import cost_sentence

project = current_project()
runs = result_runs(project)
st.html(f"<style>{frontend.read('results/results.css')}{CARD_CSS}</style>")

run, summary, reason = None, None, ""
with (header := st.container(horizontal=True, vertical_alignment="center")):
    title = st.container()
    if runs:
        run = headline.choose_run(project, runs)
        part = headline.choose_part(project, run)
    if run and run.done:
        try:
            summary = summarise(project, run.id, advanced.chosen_scoring(project), part)
        except NoGold as error:
            reason = str(error) if isinstance(error, AwaitingAnswers | AllLeaked | EmptyPart) else ""
    with title:
        layout.heading("Results", cost_sentence(summary) if summary else "See how good the predictions are.")
    if summary:
        headline.download(project, summary)
    elif run:
        advanced.rename(project, run)

reviews = project.person.can("review")
trial = {"try": partial(try_a_text, project, run)} if project.person.can("spend") else {}
if run is None or summary is None:
    no_score = partial(headline.no_score, project, run, reason)
    if trial:
        tabs.show({"score": no_score, **trial})
    else:
        no_score()
    st.stop()

# These share one container, so that the tabs keep their place whatever comes and goes above them.
with st.container(gap="xsmall"):
    headline.lead(project, summary)
    job_panel(project, "baseline")
    saved_notice()

audit = {"audit": partial(audit_steps, project, run, summary)} if run.split == "pool" else {}
offered: dict[str, Callable[[], None]] = {
    # It comes first for those who have steps to take in it.
    **(audit if reviews else {}),
    "overview": partial(views.confusion, project, summary),
    "mistakes": partial(views.mistakes, summary),
    "names": partial(views.label_names, summary),
    "notes": partial(views.notes, summary),
    **({"fixes": partial(fixes_view, project, summary)} if reviews else {}),
    **(audit or {"student": partial(who_answers, project, summary)}),
    "compare": partial(compare_view, project, summary),
    **trial,
    "advanced": partial(advanced.advanced_view, project, summary),
}
with header:
    headline.next_step(project, tabs.open_among(offered))
tabs.show(offered)
fix_dialog(project)
