"""What the page says when there is no score to show."""

from typing import NoReturn

import streamlit as st

from pages.widgets import layout
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.running import Run
from verbicl_core.workflow.selecting import select_reference

_USUAL_REFERENCE = 100


def no_score(project: Project, run: Run | None) -> None:
    test = overview(project).test
    if run is None:
        _to_predict(
            "No results yet", "Predict the test set to see how good the model is, and whether the notes help."
        )
    if not run.done:
        _to_predict("No predictions yet", "This run has not answered any example.")
    if run.split == "pool" and test.examples:
        _to_predict(
            "This run labelled the pool",
            "It has nothing to be scored against. Predict the test set for a score.",
        )
    if run.split == "pool":
        message = "It has nothing to be scored against. For a score, import some other texts as a test set."
        layout.empty_state("This run labelled the pool", message, "data", "Go to Data")
    with st.container(border=True, horizontal_alignment="center"):
        layout.placeholder(
            "This run’s examples have no labels to score against",
            "Label a random sample of the test set, and the score appears here. "
            "With 100 examples, a score is good to about 10 points either way.",
        )
        most = test.examples - test.with_gold
        size = st.number_input("Examples to label", 1, most, min(most, _USUAL_REFERENCE), width=160)
        if st.button(
            "Label a sample", type="primary", icon=":material/arrow_forward:", icon_position="right"
        ):
            select_reference(project, size)
            st.switch_page(
                "pages/steps/label.py", query_params={"project": project.path.name, "batch": "Test set"}
            )
        st.space("small")


def _to_predict(title: str, message: str) -> NoReturn:
    layout.empty_state(title, message, "predict", "Go to Predict")
