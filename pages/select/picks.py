"""The controls that start a selection, and what the picks cover: the curve, and each pick's new words."""

from collections.abc import Sequence
from math import ceil

import plotly.graph_objects as go
import streamlit as st

from pages.shared import layout, safe
from verbicl_core.records import Example, Json
from verbicl_core.reporting.markup import Mark, marked_text
from verbicl_core.selection import SELECTORS
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import SelectJob
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.rounds import DEFAULT_ROUND_SIZE
from verbicl_core.workflow.select.picks import MAX_MINUTES, CoverageRecord
from verbicl_core.workflow.wording import counted

_FIRST_BUDGET, _USUAL_MINUTES = 32, 15
_COLUMNS = {
    "sampled": "A random sample of the pool's tokens (fast)",
    "top-k": "The top K of each text, as in the paper",
    "all": "Every token (exact, for small pools)",
}
OURS, OTHER = "#6366f1", "#8b90a0"
_PICKS_A_PAGE = 64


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
        label, most, step = "More minutes" if adding else "Minutes of labelling", MAX_MINUTES, 5
        suggested = _USUAL_MINUTES
    else:
        label, most, step = "More examples" if adding else "Examples to label", None, 8
        # A cancelled selection, or a method that waits for labels, has some of its budget left.
        left = (asked.get("budget") or 0) - so_far
        suggested = ceil(left) if left > 0 else DEFAULT_ROUND_SIZE if adding else min(_FIRST_BUDGET, distinct)
    amount = amount_place.number_input(label, 1, most, suggested, step, width=170)
    exhausted = adding and picked >= distinct
    if button_place.button(
        "Pick more" if adding else "Pick examples",
        key=f"pick_{turn}",
        type="secondary" if picked else "primary",
        disabled=busy or exhausted,
        help="Every text in the pool is picked." if exhausted else None,
    ):
        total: Json = (
            {"minutes": min(so_far + amount, MAX_MINUTES)} if by_time else {"budget": so_far + amount}
        )
        jobs.submit(project, SelectJob(**total, method=method, **options, afresh=afresh))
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


def coverage_chart(record: CoverageRecord) -> None:
    safe.caption(record.summary)
    figure = go.Figure()
    counts = record.minutes or list(range(1, len(record.curve) + 1))
    mode = "lines" if len(counts) > 8 else "lines+markers"
    figure.add_scatter(
        x=counts, y=record.curve, name="Your picks", mode=mode, line={"color": OURS, "width": 3}
    )
    figure.add_scatter(
        x=counts,
        y=record.random_curve,
        name="Random picks",
        mode=mode,
        line={"color": OTHER, "dash": "dot"},
    )
    figure.update_layout(
        legend={"x": 1, "y": 0.02, "xanchor": "right", "yanchor": "bottom"},
        hovermode="x unified",
        xaxis_hoverformat=".1f" if record.minutes else "d",
    )
    show_shares(figure, "Minutes of labelling" if record.minutes else "Examples picked", 340, record.summary)
    safe.caption(
        "Coverage is how close each word of the pool is, on average, to its nearest word in a pick. "
        f"Encoder: {record.encoder.rpartition('/')[2]}."
    )


def show_shares(figure: go.Figure, across: str, height: int, alt: str) -> None:
    figure.update_layout(
        height=height,
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        xaxis={"title": across, "fixedrange": True},
        yaxis={"tickformat": ".0%", "hoverformat": ".1%", "fixedrange": True},
    )
    st.plotly_chart(figure, config={"displayModeBar": False}, alt=alt)


def pick_list(picks: Sequence[Example], record: CoverageRecord | None, time: str) -> None:
    st.subheader(f"{counted(len(picks), 'pick')}, in order", anchor=False)
    safe.caption(f"{time} Highlights are newly covered words.")
    listing = st.container(height=440, border=False)
    start = layout.page_start(len(picks), _PICKS_A_PAGE)
    new_words = record.new_words if record else {}
    with listing:
        safe.rows(
            (
                str(number),
                marked_text(pick.text, [Mark(new_words.get(pick.id, []))]),
                " · ".join(pick.context.values())[:30],
            )
            for number, pick in enumerate(picks[start : start + _PICKS_A_PAGE], start + 1)
        )
