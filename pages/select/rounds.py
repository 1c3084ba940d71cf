"""The offer of a next round, and the score after each round."""

from collections.abc import Sequence

import plotly.graph_objects as go
import streamlit as st

from pages.select.picks import OTHER, OURS, show_shares
from pages.shared import safe
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import NextRoundJob
from verbicl_core.workflow.predict.runs import Run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import rounds
from verbicl_core.workflow.wording import counted, short_name

_SERIES = {"test": ("Test set", OURS), "pool": ("Audit", OTHER)}


def round_offer(project: Project, run: Run | None, busy: bool) -> None:
    if run is None:
        safe.caption(
            "Predict the pool, and you can pick a next round from the texts that the model is unsure of."
        )
        return
    made = len(rounds.picked_after(project, run.id))
    safe.caption(
        f"Run {run.id} has led to {counted(made, 'pick')}. Once they are labelled, predict again."
        if made
        else f"Label next the texts that run {run.id} was least sure of, and that are least like your labels."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        count = st.number_input("Texts to add", 1, None, rounds.DEFAULT_ROUND_SIZE, step=8, width=150)
        if st.button(
            "Add to this round" if made else "Pick the next round", key=f"round_{made}", disabled=busy
        ):
            jobs.submit(project, NextRoundJob(count=made + count, run_id=run.id))
            st.rerun()


def score_chart(points: Sequence[rounds.RoundScore]) -> None:
    if not points:
        safe.caption(
            "The score after each round appears here once a run has a test set or an audit to judge it."
        )
        return
    figure = go.Figure()
    for split, (name, colour) in _SERIES.items():
        if scores := {each.run.label_count: each.score for each in points if each.run.split == split}:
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
        xaxis_tickvals=[each.run.label_count for each in points],
    )
    last = points[-1]
    safe.caption(f"{last.score.title} by round, using {short_name(last.run.model)}, with 95% intervals.")
    show_shares(figure, "Labels", 290, "The score against the number of labels.")
