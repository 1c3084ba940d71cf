"""Select: pick the examples to label, see what they cover, and go on to the next round."""

import streamlit as st

from pages.select.parts import coverage_chart, pick_form, pick_list, round_offer, score_chart
from pages.shared import layout, safe
from pages.shared.job_panel import job_panel
from pages.shared.session import current_project
from verbicl_core.workflow import jobs
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.results import rounds
from verbicl_core.workflow.select.picks import (
    coverage_record,
    effort_of,
    imported_count,
    minutes_for,
    pace_source,
    picked,
)
from verbicl_core.workflow.wording import counted, duration

project = current_project()
now = overview(project)
layout.heading("Select", "Pick a few texts that stand for the whole pool, so that every label counts.")
if not now.pool.examples:
    layout.empty_state("Nothing to pick from yet", "Add a file of texts first.", "data", "Add a file")

picks, effort = picked(project), effort_of(project)
minutes = minutes_for(picks, effort)
busy = any(job.kind in ("select", "next_round") for job in jobs.active_jobs(project))
with st.container(gap="xsmall"):
    row = st.container(horizontal=True, vertical_alignment="bottom")
    pick_form(project, row, len(picks), minutes, now.pool.distinct, busy)
if picks:
    with row:
        st.space("stretch")
        if now.labelled + now.disputed < now.picked or now.next.page == "select":
            layout.next_step("label", "Start labelling")
        else:
            layout.next_step(now.next.page, f"Go to {now.next.page.capitalize()}", run=now.next.run)
if imported := imported_count(project):
    safe.caption(
        f"New picks are chosen to differ from the {counted(imported, 'text')} that you imported with labels."
    )

job = job_panel(project, "select", "next_round")
for remark in job.result["remarks"] if job and job.state == "done" else []:
    safe.info(remark)

record, pool_run = coverage_record(project), rounds.latest_pool_run(project)
if picks or now.runs:
    left, right = st.columns([2, 3], gap="large")
    with left:
        views = ["Coverage"] if record else []
        if now.runs:
            views.append("Rounds")
        usual = "Rounds" if pool_run and st.query_params.get("view") != "coverage" else None
        tabs = st.tabs(views, default=usual if usual in views else None, on_change="rerun") if views else []
        shown = next((view for view, tab in zip(views, tabs, strict=True) if tab.open), None)
        if shown == "Rounds":
            with tabs[-1]:
                round_offer(project, pool_run, busy)
                score_chart(rounds.scores_by_round(project))
        elif record:
            with tabs[0]:
                coverage_chart(record)
    with right:
        if picks:
            pick_list(
                picks, record, f"They take about {duration(60 * minutes)} to label, {pace_source(effort)}."
            )
elif not busy:
    layout.empty_box(
        "Your picks will appear here",
        f"The pool has {counted(now.pool.distinct, 'different text')}. "
        "Between 16 and 64 picks is a good start, and you can pick more at any time.",
    )
