"""What the pages call each batch, and the way to it."""

from dataclasses import dataclass
from typing import NoReturn

import streamlit as st

from pages.widgets.session import can_see
from verbicl_core.workflow.label.label_queue import Batch
from verbicl_core.workflow.project import Project


@dataclass(frozen=True)
class Wording:
    """`step` is the page to go on to when the batch is done."""

    name: str
    use: str
    step: str


PURPOSES = {
    "demonstration": Wording("Picks", "The model learns from these labels.", "notes"),
    "reference": Wording("Test set", "Runs are scored against these labels.", "predict"),
    "audit": Wording("Audit", "A blind sample for a score. Each skip makes it less certain.", "results"),
    "review": Wording("Review", "The model’s answers, least sure first.", "results"),
}


def batch_name(batch: Batch) -> str:
    return PURPOSES[batch.purpose].name + (f" of run {batch.run}" if batch.run else "")


def open_batch(project: Project, batch: Batch) -> NoReturn:
    st.switch_page(
        "pages/steps/label.py", query_params={"project": project.path.name, "batch": batch_name(batch)}
    )


def onward_button(project: Project, batch: Batch, *, primary: bool) -> None:
    step, arrow = PURPOSES[batch.purpose].step, ":material/arrow_forward:"
    label = f"Go to {step.capitalize()}"
    if can_see(step) and st.button(
        label, type="primary" if primary else "secondary", icon=arrow, icon_position="right"
    ):
        run = {"run": str(batch.run)} if batch.run else {}
        st.switch_page(f"pages/steps/{step}.py", query_params={"project": project.path.name} | run)
