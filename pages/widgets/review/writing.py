"""Having notes written, and fixing a label."""

import streamlit as st

from pages.widgets import layout, safe
from pages.widgets.editors import single_editor
from pages.widgets.runs import forecast_metrics
from verbicl_core.workflow import jobs
from verbicl_core.workflow.notes import noting
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import short_name, whereabouts


def write_form(project: Project, primary: bool = True) -> None:
    """Says which models will be asked and what that takes, and starts the job."""
    model, writer = project.settings.model, noting.writer_of(project)
    for each in {model.name: model, writer.name: writer}.values():
        layout.trial_model_notice(each)
    who = "It also" if writer == model else f"{short_name(writer)}, {whereabouts(writer)},"
    safe.caption(
        f"{short_name(model)}, {whereabouts(model)}, predicts each labelled example from the others. "
        f"{who} writes a note on each mistake."
    )
    figures = st.container()
    with st.container(horizontal=True):
        start = st.button(
            "Write notes",
            type="primary" if primary else "secondary",
            icon=":material/edit_note:",
            key="start_notes",
        )
        with st.popover("Options", type="tertiary", icon=":material/tune:"):
            zero_shot = st.checkbox(
                "Find mistakes with no examples shown", help="Zero-shot: the model has only the instructions."
            )
            label_free = st.checkbox(
                "Hide the labels from the writer", help="It then criticises every prediction on its own."
            )
    with figures:
        forecast_metrics(project, noting.forecast_notes(project, zero_shot))
    if start:
        jobs.submit(project, "notes", model=model, writer=writer, zero_shot=zero_shot, label_free=label_free)
        st.rerun()


@st.dialog("Write notes", width="large")
def write_again(project: Project) -> None:
    st.caption(
        "Notes that anyone has edited, graded or given a verdict are kept. The others may be replaced."
    )
    with safe.showing_mistakes():
        write_form(project)


def fix_label(project: Project, example_id: str, asking: str) -> None:
    """Open until the label is saved or the dialog is dismissed."""

    def close() -> None:
        st.session_state["label_fixed"] = asking

    @st.dialog("Fix the label", width="large", on_dismiss=close)
    def dialog() -> None:
        st.caption("The notes on this example will need a new verdict.")
        if single_editor(project, example_id, f"fix-{example_id}"):
            close()
            st.rerun()

    if st.session_state.get("label_fixed") != asking:
        dialog()
