"""The Label page's view for checking labels: starting a check, and going through what it doubts."""

import streamlit as st

from pages.shared import layout, safe
from pages.shared.export import export_menu
from pages.shared.job_panel import job_panel
from pages.shared.label_editor import suspects_editor
from verbicl_core.records import Split
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import CheckLabelsJob
from verbicl_core.workflow.label.checking import check_notice, forecast_asking, labelled_splits
from verbicl_core.workflow.label.verdicts import SuspectQueue
from verbicl_core.workflow.predict.forecasts import forecast_sentence
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted, short_name

VIEWS: dict[Split, str] = {"pool": "Check labels", "test": "Check test labels"}
_ASKED = 50
_METHOD = (
    "The student, a small model on this machine, predicts each text without seeing its label or gold, and lists "
    "those that it disagrees with. It is free."
)
_TEST_CAVEAT = (
    "Judge each label by the guidelines. Taking suggestions unread would make the student's score too high."
)


def lead(queue: SuspectQueue) -> str:
    if queue.check is None:
        return "Find the labels that are likeliest to be wrong."
    return f"{counted(queue.check.checked, 'label')} checked. Those likeliest to be wrong come first."


def check_again_menu(project: Project, queue: SuspectQueue) -> None:
    menu = st.popover("Check again", icon=":material/refresh:", key="label_check", on_change="rerun")
    if menu.open:
        with menu, st.container(width=380):
            safe.caption("A new check learns from your corrections, and skips what you have decided.")
            _start_form(project, queue.batch.split)


def corrected_menu(project: Project, queue: SuspectQueue) -> None:
    menu = st.popover(
        "Export",
        type="secondary" if queue.count("To review") else "primary",
        icon=":material/download:",
        key="label_export",
        on_change="rerun",
    )
    if menu.open:
        with menu, st.container(width=640):
            export_menu(project, first="corrected")


def suspects_view(project: Project, queue: SuspectQueue) -> None:
    split = queue.batch.split
    # One container, so that the editor keeps its place whatever comes and goes above it.
    with st.container():
        job = job_panel(project, CheckLabelsJob.kind)
        if split == "test" and queue.entries:
            safe.caption(_TEST_CAVEAT)
    if queue.entries:
        suspects_editor(project, queue)
    elif job and job.active:
        return
    elif split not in labelled_splits(project):
        layout.empty_box(
            "No labels to check yet", "Label some texts first. A check then finds any that look wrong."
        )
    elif queue.check:
        layout.empty_box("No label looks wrong", "The student agrees with all the labels that it checked.")
    else:
        with st.container(border=True, horizontal_alignment="center"):
            layout.placeholder("Look for wrong labels", _METHOD)
            with st.container(width=380, horizontal_alignment="center"):
                _start_form(project, split)
            st.space("small")


def _start_form(project: Project, split: Split) -> None:
    with safe.showing_mistakes():
        if notice := check_notice(project, split):
            safe.caption(notice)
        asks = st.checkbox(
            f"Also ask the language model about the {_ASKED} likeliest", key="label_check_asks"
        )
        if asks:
            cost = forecast_sentence(forecast_asking(project, split, _ASKED))
            safe.caption(f"{short_name(project.settings.model)} gives a second opinion. {cost}")
        request = CheckLabelsJob(split, _ASKED if asks else 0)
        st.button("Check the labels", type="primary", on_click=_start, args=(project, request))


def _start(project: Project, request: CheckLabelsJob) -> None:
    jobs.submit(project, request)
    st.session_state["label_check"] = False
