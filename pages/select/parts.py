"""The parts of the Select page: its controls, the list of picks, and the charts of coverage and of rounds."""

from collections.abc import Sequence
from math import ceil

import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.shared import layout, safe
from pages.shared.batches import FIRST_PICKS
from verbicl_core.records import Example, Json
from verbicl_core.reporting.markup import Mark, marked_text
from verbicl_core.selection import SELECTORS
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import NextRoundJob, SelectJob
from verbicl_core.workflow.predict.runs import Run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.rounds import DEFAULT_ROUND_SIZE, picked_after
from verbicl_core.workflow.results.scoring import Score
from verbicl_core.workflow.select.picks import MAX_MINUTES, CoverageRecord
from verbicl_core.workflow.wording import counted

_DEFAULT_MINUTES = 15
_COLUMNS = {
    "sampled": "A random sample of the pool's tokens (fast)",
    "top-k": "The top K of each text, as in the paper",
    "all": "Every token (exact, for small pools)",
}
_INDIGO, _GREY = "#6366f1", "#8b90a0"
_SERIES = {"test": ("Test set", _INDIGO), "pool": ("Audit", _GREY)}
_PICKS_PER_PAGE = 64


def pick_form(
    project: Project, row: DeltaGenerator, picked: int, minutes: float, distinct: int, busy: bool
) -> None:
    """Draws how many to pick and the button in the `row`, and the other controls here.

    There are `picked` texts so far, which take `minutes` to label, from a pool of `distinct` ones.
    """
    latest = jobs.latest_job(project, "select")
    previous = latest.arguments if latest else {}
    # A click on a button that has gone is dropped, so a second click cannot add to what the first one picked.
    version = f"{latest.id if latest else 0}_{picked}"
    with layout.advanced():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            units = ["Texts", "Minutes"]
            unit = st.segmented_control(
                "Count in", units, default=units[bool(previous.get("minutes"))], required=True
            )
            by_time = unit == "Minutes"
            methods = {
                key: each.title for key, each in SELECTORS.items() if not (by_time and each.needs_count)
            }
            method = layout.choose("Method", methods, previous.get("method"))
            options = _method_options(previous, method)
        safe.caption(SELECTORS[method].summary)
        afresh = bool(picked) and st.checkbox(
            "Start again, and keep only the picks that are labelled", key=f"afresh_{version}"
        )
    adding = bool(picked) and not afresh
    so_far = (minutes if by_time else picked) if adding else 0
    if by_time:
        label, maximum, step = "More minutes" if adding else "Minutes of labelling", MAX_MINUTES, 5
        suggested = _DEFAULT_MINUTES
    else:
        label, maximum, step = "More texts to label" if adding else "Texts to label", None, 8
        # A cancelled selection, or a method that waits for labels, has some of its budget left.
        left = (previous.get("budget") or 0) - so_far
        suggested = ceil(left) if left > 0 else DEFAULT_ROUND_SIZE if adding else min(FIRST_PICKS, distinct)
    amount = row.number_input(label, 1, maximum, suggested, step, width=170)
    exhausted = adding and picked >= distinct
    if row.button(
        "Pick more texts" if adding else "Pick texts",
        key=f"pick_{version}",
        type="secondary" if picked or (latest and latest.state != "done") else "primary",
        disabled=busy or exhausted,
        help="Every text in the pool is picked." if exhausted else None,
    ):
        reached = so_far + amount
        total: Json = {"minutes": min(reached, MAX_MINUTES)} if by_time else {"budget": reached}
        jobs.submit(project, SelectJob(**total, method=method, **options, afresh=afresh))
        st.rerun()


def _method_options(previous: dict[str, Json], method: str) -> dict[str, Json]:
    columns = layout.choose(
        "Tokens to cover", _COLUMNS, previous.get("columns"), disabled=method != "coverage"
    )
    top_k = st.number_input("K", 1, 100, previous.get("top_k", 10), disabled=columns != "top-k", width=90)
    seed = st.number_input("Seed", 0, None, previous.get("seed", 0), width=90)
    return {"seed": seed, "columns": columns, "top_k": top_k}


def coverage_chart(record: CoverageRecord) -> None:
    safe.caption(record.summary)
    figure = go.Figure()
    counts = record.minutes or list(range(1, len(record.curve) + 1))
    mode = "lines" if len(counts) > 8 else "lines+markers"
    for name, curve, line in (
        ("Your picks", record.curve, {"color": _INDIGO, "width": 3}),
        ("Random picks", record.random_curve, {"color": _GREY, "dash": "dot"}),
    ):
        figure.add_scatter(x=counts, y=curve, name=name, mode=mode, line=line)
    figure.update_layout(
        legend={"x": 1, "y": 0.02, "xanchor": "right", "yanchor": "bottom"},
        hovermode="x unified",
        xaxis_hoverformat=".1f" if record.minutes else "d",
    )
    x_title = "Minutes of labelling" if record.minutes else "Texts picked"
    _show_percent_chart(figure, x_title, 340, record.summary)
    safe.caption(
        "Coverage is how closely the picks' words match all the words of the pool in meaning, "
        f"as judged by {record.encoder.rpartition('/')[2]}."
    )


def _show_percent_chart(figure: go.Figure, x_title: str, height: int, alt: str) -> None:
    figure.update_layout(
        height=height,
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        xaxis={"title": x_title, "fixedrange": True},
        yaxis={"tickformat": ".0%", "hoverformat": ".1%", "fixedrange": True},
    )
    st.plotly_chart(figure, config={"displayModeBar": False}, alt=alt)


def round_offer(project: Project, run: Run | None, busy: bool) -> None:
    if run is None:
        safe.caption(
            "Once you have predicted the pool, you can pick the texts that the model was least sure of."
        )
        return
    picked = len(picked_after(project, run.id))
    safe.caption(
        f"You have picked {counted(picked, 'text')} since run {run.id}. Label them, and predict again."
        if picked
        else f"A new round picks texts that run {run.id} was unsure of, and that are unlike those you have labelled."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        count = st.number_input("Texts to add", 1, None, DEFAULT_ROUND_SIZE, step=8, width=150)
        label = "Add to this round" if picked else "Pick the next round"
        if st.button(label, key=f"round_{picked}", disabled=busy):
            jobs.submit(project, NextRoundJob(count=picked + count, run_id=run.id))
            st.rerun()


def score_chart(points: Sequence[tuple[Run, Score]]) -> None:
    if not points:
        safe.caption("Each round's score appears here, once a test set or an audit gives one.")
        return
    figure = go.Figure()
    for split, (name, colour) in _SERIES.items():
        if scores := {run.label_count: score for run, score in points if run.split == split}:
            figure.add_scatter(
                x=list(scores),
                y=[each.value for each in scores.values()],
                error_y={
                    "array": [each.interval[1] - each.value for each in scores.values()],
                    "arrayminus": [each.value - each.interval[0] for each in scores.values()],
                    "thickness": 1.5,
                },
                customdata=[[each.run, *each.interval] for each in scores.values()],
                hovertemplate="Run %{customdata[0]}: %{y:.1%} (%{customdata[1]:.1%} to %{customdata[2]:.1%})",
                name=name,
                mode="lines+markers",
                line={"color": colour},
                marker={"size": 8},
            )
    figure.update_layout(
        showlegend=True,
        legend={"orientation": "h", "x": 1, "y": 1, "xanchor": "right", "yanchor": "bottom"},
        xaxis_tickvals=[run.label_count for run, _ in points],
    )
    _, score = points[-1]
    safe.caption(f"{score.title} after each round, with its likely range.")
    _show_percent_chart(figure, "Labels", 290, "The score against the number of labels.")


def pick_list(picks: Sequence[Example], record: CoverageRecord | None, time: str) -> None:
    st.subheader(counted(len(picks), "pick"), anchor=False)
    safe.caption(f"{time} The highlights show what each adds to those above it.")
    listing = st.container(height=400, border=False)
    start = layout.page_start(len(picks), _PICKS_PER_PAGE)
    new_words = record.new_words if record else {}
    rows = []
    for number, pick in enumerate(picks[start : start + _PICKS_PER_PAGE], start + 1):
        text = marked_text(pick.text, [Mark(new_words.get(pick.id, []))])
        rows.append((str(number), text, " · ".join(pick.context.values())[:30]))
    with listing:
        safe.rows(rows)
