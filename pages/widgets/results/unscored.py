"""What the page says when there is no score to show."""

from typing import NoReturn

import streamlit as st

from pages.widgets import layout, safe
from pages.widgets.batches import open_batch
from pages.widgets.results.audit import audit_steps
from verbicl_core.workflow.label.label_queue import REFERENCE
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.predict.running import Run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.select.selecting import select_reference
from verbicl_core.workflow.wording import counted

_USUAL_REFERENCE = 100


def no_score(project: Project, run: Run | None, reason: str) -> None:
    """`reason` says why there is no score, where that is not just a lack of labels."""
    if run is None:
        _to_predict(
            "No results yet",
            "Once the model has labelled some texts, this page shows how good it is and whether the notes help.",
        )
    if not run.done:
        _to_predict("No predictions yet", "This run has not answered any example.")
    if run.split == "pool" and run.done < run.size:
        _to_predict(
            "This run is not finished", "Once it is, a random sample of it can be labelled for a score."
        )
    if not project.person.can("review" if run.split == "pool" else "manage"):
        with st.container(border=True):
            layout.placeholder(
                "This run has no score yet",
                f"The model has labelled {counted(run.done, 'text')}. The score appears here once the team has "
                "labelled a random sample of them.",
            )
        return
    if run.split == "pool":
        audit_steps(project, run, None, reason)
        return
    if reason:
        safe.info(reason)
        return
    with st.container(border=True, horizontal_alignment="center"):
        layout.placeholder(
            "This run’s examples have no labels to score against",
            "Label a random sample of the test set, and the score appears here. "
            "With 100 examples, a score is good to about 10 points either way.",
        )
        reference_control(project)
        st.space("small")


def reference_control(project: Project) -> None:
    test = overview(project).test
    most = test.examples - test.with_gold
    size = st.number_input("Examples to label", 1, most, min(most, _USUAL_REFERENCE), width=160)
    if layout.onward("Label a sample"):
        select_reference(project, size)
        open_batch(project.path, REFERENCE)


def _to_predict(title: str, message: str) -> NoReturn:
    layout.empty_state(title, message, "predict", "Go to Predict")
