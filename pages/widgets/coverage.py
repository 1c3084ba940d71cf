"""What the picks cover: the curve against random picks, and each pick's new words."""

from collections.abc import Sequence

import plotly.graph_objects as go
import streamlit as st

from pages.widgets import layout, safe
from verbicl_core.evaluation.markup import Mark, marked_text
from verbicl_core.records import Example
from verbicl_core.workflow.select.picks import CoverageRecord
from verbicl_core.workflow.wording import counted

OURS, OTHER = "#6366f1", "#8b90a0"
_PICKS_A_PAGE = 64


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
