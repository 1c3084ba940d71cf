"""The controls that start a selection. The number asked for is how many to add."""

from math import ceil

import streamlit as st

from verbicl_core.records import Json
from verbicl_core.selection import SELECTORS
from verbicl_core.workflow import jobs
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.select.rounds import USUAL_ROUND
from verbicl_core.workflow.select.selecting import MOST_MINUTES

_FIRST_BUDGET, _USUAL_MINUTES = 32, 15
_COLUMNS = {
    "sampled": "A random sample of the pool's tokens (fast)",
    "top-k": "The top K of each text, as in the paper",
    "all": "Every token (exact, for small pools)",
}


def pick_form(project: Project, picked: int, minutes: float, distinct: int, busy: bool) -> str:
    """Draws into a horizontal container, and returns the chosen method.

    There are `picked` texts so far, which take `minutes` to label, from a pool of `distinct` ones.
    """
    latest = jobs.latest_job(project, "select")
    asked = latest.arguments if latest else {}
    # A click on a button that has gone is dropped, so a second click cannot add to what the first one picked.
    turn = f"{latest.id if latest else 0}_{picked}"
    amount_place, button_place = st.container(width="content"), st.container(width="content")
    with st.popover("Options", icon=":material/tune:", type="tertiary"):
        units = ["Examples", "Minutes"]
        usual_unit = units[bool(asked.get("minutes"))]
        by_time = st.segmented_control("Count in", units, default=usual_unit, required=True) == "Minutes"
        methods = [key for key, each in SELECTORS.items() if not (by_time and each.needs_count)]
        usual = methods.index(asked["method"]) if asked.get("method") in methods else 0
        method = st.selectbox("Method", methods, usual, lambda key: SELECTORS[key].title)
        options = _method_options(asked, method)
        afresh = bool(picked) and st.checkbox(
            "Start again, keeping only the picks that are labelled", key=f"afresh_{turn}"
        )
    adding = bool(picked) and not afresh
    so_far = (minutes if by_time else picked) if adding else 0
    if by_time:
        label, most, step = "More minutes" if adding else "Minutes of labelling", MOST_MINUTES, 5
        suggested = _USUAL_MINUTES
    else:
        label, most, step = "More examples" if adding else "Examples to label", None, 8
        # A cancelled selection, or a method that waits for labels, has some of its budget left.
        left = (asked.get("budget") or 0) - so_far
        suggested = ceil(left) if left > 0 else USUAL_ROUND if adding else min(_FIRST_BUDGET, distinct)
    amount = amount_place.number_input(label, 1, most, suggested, step, width=170)
    exhausted = adding and picked >= distinct
    if button_place.button(
        "Pick more" if adding else "Pick examples",
        key=f"pick_{turn}",
        type="secondary" if picked else "primary",
        disabled=busy or exhausted,
        help="Every text in the pool is picked." if exhausted else None,
    ):
        total = {"minutes": min(so_far + amount, MOST_MINUTES)} if by_time else {"budget": so_far + amount}
        jobs.submit(project, "select", **total, method=method, **options, afresh=afresh)
        st.rerun()
    return method


def _method_options(asked: dict[str, Json], method: str) -> dict[str, Json]:
    columns = st.selectbox(
        "Tokens to cover",
        _COLUMNS,
        list(_COLUMNS).index(asked.get("columns", "sampled")),
        _COLUMNS.__getitem__,
        disabled=method != "coverage",
    )
    with st.container(horizontal=True):
        top_k = st.number_input("K", 1, 100, asked.get("top_k", 10), disabled=columns != "top-k")
        seed = st.number_input("Seed", 0, None, asked.get("seed", 0))
    return {"seed": seed, "columns": columns, "top_k": top_k}
