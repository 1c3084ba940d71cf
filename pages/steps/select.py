"""Select: pick the examples to label, and see what they cover."""

import streamlit as st

from pages.widgets import layout, safe
from pages.widgets.coverage import coverage_chart, pick_list
from pages.widgets.job_panel import job_panel
from pages.widgets.session import current_project
from verbicl_core.selection import SELECTORS
from verbicl_core.workflow import jobs, selecting
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.wording import counted

FIRST_BUDGET = 32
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

picks = selecting.picked(project)
latest = jobs.latest_job(project, "select")
asked = latest.arguments if latest else {}
with st.container(horizontal=True, vertical_alignment="bottom"):
    suggested = max(asked.get("budget", 0), len(picks)) or min(FIRST_BUDGET, now.pool.distinct)
    budget = st.number_input("Examples to label, in all", 1, None, suggested, step=8, width=190)
    methods = list(SELECTORS)
    method = st.selectbox(
        "Method",
        methods,
        methods.index(asked.get("method", "coverage")),
        lambda key: SELECTORS[key].title,
        width=230,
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
    start = st.button(
        "Pick more" if picks and not afresh else "Pick examples",
        type="secondary" if picks else "primary",
        disabled=bool(latest and latest.active) or (budget <= len(picks) and not afresh),
        help="Raise the number to pick more." if budget <= len(picks) and not afresh else None,
    )
    if picks:
        st.space("stretch")
        layout.next_step("label", "Start labelling")
safe.caption(SELECTORS[method].summary)

if start:
    options = {"seed": seed, "columns": columns, "top_k": top_k, "afresh": afresh}
    jobs.submit(project, "select", budget=budget, method=method, **options)
    st.rerun()
job = job_panel(project, "select")
for remark in job.result["remarks"] if job and job.state == "done" else []:
    safe.info(remark)

record = selecting.coverage_record(project)
if picks:
    left, right = st.columns([2, 3], gap="large")
    with left:
        coverage_chart(record)
    with right:
        pick_list(picks, record)
elif not (job and job.active):
    with st.container(border=True):
        layout.placeholder(
            "Your picks will appear here",
            f"They come from your {counted(now.pool.distinct, 'distinct text')}. "
            "Start with 16 to 64; you can pick more at any time.",
        )
