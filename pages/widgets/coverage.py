"""What the picks cover: the curve against random picks, and each pick's new words."""

from collections.abc import Sequence

import plotly.graph_objects as go
import streamlit as st

from pages.widgets import layout, safe
from verbicl_core.evaluation.markup import Mark, marked_text
from verbicl_core.records import Example
from verbicl_core.workflow.selecting import CoverageRecord
from verbicl_core.workflow.wording import counted

_PICKS_A_PAGE = 64


def coverage_chart(record: CoverageRecord | None) -> None:
    if record is None:
        return
    st.subheader("Coverage of the pool", anchor=False)
    safe.caption(record.summary)
    figure = go.Figure()
    counts = list(range(1, len(record.curve) + 1))
    mode = "lines" if len(counts) > 8 else "lines+markers"
    figure.add_scatter(
        x=counts, y=record.curve, name="Your picks", mode=mode, line={"color": "#6366f1", "width": 3}
    )
    figure.add_scatter(
        x=counts,
        y=record.random_curve,
        name="Random picks",
        mode=mode,
        line={"color": "#8b90a0", "dash": "dot"},
    )
    figure.update_layout(
        height=340,
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        legend={"x": 1, "y": 0.02, "xanchor": "right", "yanchor": "bottom"},
        xaxis={"title": "Examples picked", "fixedrange": True},
        yaxis={"tickformat": ".0%", "hoverformat": ".1%", "fixedrange": True},
        hovermode="x unified",
    )
    st.plotly_chart(figure, config={"displayModeBar": False}, alt=record.summary)
    safe.caption(
        "Coverage is how close each word of the pool is, on average, to its nearest word in a pick. "
        f"Encoder: {record.encoder.rpartition('/')[2]}."
    )


def pick_list(picks: Sequence[Example], record: CoverageRecord | None) -> None:
    st.subheader(f"{counted(len(picks), 'pick')}, in order", anchor=False)
    safe.caption("Highlighted words are what each pick newly covers.")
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
