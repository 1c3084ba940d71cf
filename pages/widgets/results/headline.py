"""The top of the page: which run, and the three answers about it."""

from collections.abc import Sequence

import streamlit as st

from pages import frontend
from pages.widgets import safe
from verbicl_core.evaluation.report import CARD_CSS, card_html
from verbicl_core.workflow import jobs
from verbicl_core.workflow.predict.running import Run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.comparing import leading_run
from verbicl_core.workflow.results.reporting import report
from verbicl_core.workflow.results.run_costs import priced
from verbicl_core.workflow.results.summary import Summary
from verbicl_core.workflow.results.thresholding import review_of
from verbicl_core.workflow.wording import counted, money, run_title


def style() -> None:
    st.html(f"<style>{frontend.read('results/results.css')}{CARD_CSS}</style>")


def choose_run(project: Project, runs: Sequence[Run]) -> Run:
    """A newer result takes the place of what was chosen before it, unless the address names a run."""
    by_id, leading = {run.id: run for run in runs}, leading_run(project).id
    leading = next((run.id for run in runs if str(run.id) == st.query_params.get("run")), leading)
    key = f"results_run_{leading}"
    chosen = st.selectbox(
        "Run",
        by_id,
        list(by_id).index(leading),
        lambda run_id: run_title(by_id[run_id]),
        key=key,
        on_change=lambda: st.query_params.update(run=st.session_state[key]),
        label_visibility="collapsed",
        width=430,
    )
    return by_id[chosen]


def choose_scoring(project: Project) -> str:
    scorings = project.task.scorings
    if len(scorings) == 1:
        return "strict"
    return st.selectbox(
        "Scoring",
        scorings,
        format_func=lambda name: f"{name.capitalize()} scoring",
        key="results_scoring",
        label_visibility="collapsed",
        width=155,
    )


def download(project: Project, summary: Summary) -> None:
    run_id, scoring = summary.score.run, summary.score.scoring
    st.download_button(
        "Report",
        lambda: report(project, run_id, scoring),
        f"{project.name} run {run_id}.html",
        "text/html",
        on_click="ignore",
        icon=":material/download:",
    )


def cards(project: Project, summary: Summary) -> None:
    with st.container(key="results_cards"):
        columns = st.columns(3, border=True)
    for column, card in zip(columns, summary.cards, strict=True):
        column.html(card_html(card))
    may_run = summary.lacks_baseline and project.person.can(jobs.ability_for("baseline"))
    if may_run and not any(job.kind == "baseline" for job in jobs.active_jobs(project)):
        with columns[1], st.container(horizontal=True, vertical_alignment="center"):
            _offer_baseline(project, summary)
    # Those who set it see it in the audit's steps, which come first for them.
    review = None if project.person.can("review") else review_of(project, summary.score.run)
    if review and review.threshold.cut and not review.outdated:
        safe.success(review.threshold.in_brief)
    if summary.remarks:
        safe.warning("\n".join(summary.remarks))
    task = summary.judged.task
    if task.scoring != "strict":
        safe.caption(f"{task.scorings[task.scoring]}.")


def _offer_baseline(project: Project, summary: Summary) -> None:
    run, usage = summary.judged.run, summary.score.usage if summary.score.audit else summary.judged.usage
    label = f"{'Finish the run' if summary.effect else 'Run'} without {summary.aid}"
    if st.button(label, type="secondary" if summary.score.audit else "primary"):
        jobs.submit(project, "baseline", run_id=run.id)
        st.rerun()
    if not summary.effect and run.done == run.size:
        usage = priced(project, run.model, usage)
        safe.caption(counted(usage.calls, "call") + (f", {money(usage.cost)}" if usage.cost else ""))
