"""Select: pick the examples to label, see what they cover, and go on to the next round."""

from math import ceil

import streamlit as st

from pages.widgets import layout, safe
from pages.widgets.coverage import coverage_chart, pick_list
from pages.widgets.job_panel import job_panel
from pages.widgets.rounds import round_offer, score_chart
from pages.widgets.session import current_project
from verbicl_core.selection import SELECTORS
from verbicl_core.workflow import jobs
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.select import rounds, selecting
from verbicl_core.workflow.select.picks import coverage_record, effort_of, minutes_for, pace_source
from verbicl_core.workflow.wording import counted, duration

FIRST_BUDGET = 32
FIRST_MINUTES = 15
COLUMNS = {
    "sampled": "A random sample of the pool's tokens (fast)",
    "top-k": "The top K of each text, as in the paper",
    "all": "Every token (exact, for small pools)",
}

project = current_project()
now = overview(project)
layout.heading("Select", "Pick the few examples that show the most of your pool, so that every label counts.")
if not now.pool.examples:
    layout.empty_state(
        "Nothing to pick from yet", "The picks come from your pool of texts.", "data", "Add data"
    )

picks, effort = selecting.picked(project), effort_of(project)
minutes = minutes_for(picks, effort)
latest = jobs.latest_job(project, "select")
asked = latest.arguments if latest else {}
busy = any(job.kind in ("select", "next_round") for job in jobs.active_jobs(project))
with st.container(horizontal=True, vertical_alignment="bottom"):
    units = ["Examples", "Minutes"]
    by_time = st.selectbox("Budget in", units, int(bool(asked.get("minutes"))), width=125) == "Minutes"
    if by_time:
        suggested = min(
            ceil(max(asked.get("minutes") or 0, minutes)) or FIRST_MINUTES, selecting.MOST_MINUTES
        )
        amount = st.number_input(
            "Minutes to label, in all", 1, selecting.MOST_MINUTES, suggested, 5, width=170
        )
    else:
        suggested = max(asked.get("budget") or 0, len(picks)) or min(FIRST_BUDGET, now.pool.distinct)
        amount = st.number_input("Examples to label, in all", 1, None, suggested, step=8, width=170)
    methods = [key for key, each in SELECTORS.items() if not (by_time and each.needs_count)]
    method = st.selectbox(
        "Method",
        methods,
        methods.index(asked["method"]) if asked.get("method") in methods else 0,
        lambda key: SELECTORS[key].title,
        width=200,
    )
    with st.popover("Options", icon=":material/tune:"):
        seed = st.number_input("Seed", 0, None, asked.get("seed", 0))
        columns = st.selectbox(
            "Tokens to cover",
            COLUMNS,
            list(COLUMNS).index(asked.get("columns", "sampled")),
            COLUMNS.__getitem__,
            disabled=method != "coverage",
        )
        top_k = st.number_input("K", 1, 100, asked.get("top_k", 10), disabled=columns != "top-k")
        afresh = st.checkbox("Start again, keeping only the picks that are labelled")
    spent = amount <= (ceil(minutes) if by_time else len(picks)) and not afresh
    start = st.button(
        "Pick more" if picks and not afresh else "Pick examples",
        type="secondary" if picks else "primary",
        disabled=busy or spent,
        help="Raise the number to pick more." if spent else None,
    )
    if picks:
        st.space("stretch")
        if now.labelled < now.picked:
            layout.next_step("label", "Start labelling")
        else:
            layout.next_step("notes", "Go to Notes")
safe.caption(SELECTORS[method].summary)

if start:
    options = {"seed": seed, "columns": columns, "top_k": top_k, "afresh": afresh}
    jobs.submit(project, "select", **{"minutes" if by_time else "budget": amount}, method=method, **options)
    st.rerun()
job = job_panel(project, "select", "next_round")
for remark in job.result["remarks"] if job and job.state == "done" else []:
    safe.info(remark)

record, pool_run = coverage_record(project), rounds.latest_pool_run(project)
if picks or now.runs:
    left, right = st.columns([2, 3], gap="large")
    with left:
        views = ["Coverage"] * bool(record) + ["Rounds"] * bool(now.runs)
        tabs = st.tabs(views, default=views[-1] if pool_run else None, on_change="rerun") if views else []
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
            pick_list(picks, record, f"About {duration(60 * minutes)} to label, {pace_source(effort)}.")
elif not busy:
    with st.container(border=True):
        layout.placeholder(
            "Your picks will appear here",
            f"They come from your {counted(now.pool.distinct, 'distinct text')}. "
            "Start with 16 to 64; you can pick more at any time.",
        )
