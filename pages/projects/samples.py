"""The samples, each of which opens finished or empty."""

import streamlit as st

from pages.shared import safe
from pages.shared.layout import card
from pages.shared.samples import start_empty
from pages.shared.session import current_home, go_to
from verbicl_core.reporting import markup
from verbicl_core.tasks import TASKS, task_for
from verbicl_core.workflow.projects.datasets import DEFAULT_SAMPLE, Sample, sample_named, samples
from verbicl_core.workflow.projects.finished import open_finished

_ACROSS = 3


def first_sample() -> None:
    """Draws the sample that a newcomer should see first."""
    _sample(sample_named(DEFAULT_SAMPLE), leads=True)


def other_samples() -> None:
    others = [sample for sample in samples().values() if sample.name != DEFAULT_SAMPLE]
    others.sort(key=lambda sample: list(TASKS).index(sample.spec.kind))
    for start in range(0, len(others), _ACROSS):
        for column, sample in zip(st.columns(_ACROSS), others[start : start + _ACROSS], strict=False):
            with column, st.container(border=True, height="stretch"):
                _sample(sample)


def _sample(sample: Sample, leads: bool = False) -> None:
    with st.container(height="stretch", gap="small", key=f"sample_{sample.name}"):
        card(sample.title, sample.summary, "" if leads else TASKS[sample.spec.kind].title)
        with st.container(height="stretch"):
            preview = markup.labelled(task_for(sample.spec), *sample.preview)
            st.html(f'<div class="v-sample">{preview}</div>')
        with st.container(horizontal=True, vertical_alignment="center"):
            finished = st.button(
                "See it finished", key=f"finished_{sample.name}", type="primary" if leads else "secondary"
            )
            empty = st.button("Try it yourself", key=f"try_{sample.name}", type="tertiary")
        with safe.showing_mistakes():
            if finished:
                go_to("results", open_finished(current_home(), sample.name).path)
            if empty:
                start_empty(sample)
