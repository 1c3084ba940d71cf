"""The Progress and Agreement tabs: who has done how much, how a batch is split, and how far people agree."""

from html import escape

import streamlit as st

from pages.shared import layout, safe
from verbicl_core.workflow import accounts
from verbicl_core.workflow.label.assignment import AssignmentPlan, batch_progress, split_batch
from verbicl_core.workflow.label.queue import Batch
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.team.adjudication import agreement_on
from verbicl_core.workflow.wording import duration

_USUAL_OVERLAP = 0.2


def progress(project: Project, batch: Batch) -> None:
    work = batch_progress(project, batch)
    if (team := accounts.active_annotators(project.path)) and len(team) > 1:
        with st.container(border=True):
            safe.caption(work.summary)
            _split_form(project, batch, team, work.division)
    if not work.people:
        layout.empty_box("Nobody has labelled here yet", "Each person’s progress and pace will appear here.")
        return
    rows = [
        {
            "Person": each.name,
            "Progress": each.labelled / max(1, each.labelled + each.waiting),
            "Labelled": each.labelled,
            "Waiting": each.waiting,
            "Seconds a text": each.seconds_each,
            "Time left": duration(each.waiting * each.seconds_each)
            if each.waiting and each.seconds_each
            else "",
            "Last label, UTC": (each.last_at or "")[:16].replace("T", " "),
        }
        for each in work.people
    ]
    formats = {
        "Progress": st.column_config.ProgressColumn(min_value=0, max_value=1, format="percent", step=0.01),
        "Labelled": st.column_config.NumberColumn(alignment="left"),
        "Waiting": st.column_config.NumberColumn(alignment="left"),
        "Seconds a text": st.column_config.NumberColumn(format="%.1f", alignment="left"),
    }
    st.dataframe(rows, hide_index=True, column_config=formats, placeholder="")


def _split_form(project: Project, batch: Batch, team: list[str], plan: AssignmentPlan | None) -> None:
    everyone = accounts.people_on(project.path, project.person)
    annotators = [each.name for each in everyone if not each.can("review")]
    usual = plan or AssignmentPlan(tuple(annotators), _USUAL_OVERLAP if len(annotators) > 1 else 0.0, 2)
    with (
        st.form(f"split_{batch.id}", border=False, enter_to_submit=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        people = st.multiselect(
            "Split the work between", team, [name for name in usual.people if name in team]
        )
        why = "Several people label each shared text, which shows how far they agree."
        percent = st.number_input(
            "Shared texts, %", 0, 100, round(100 * usual.overlap), 5, width=150, help=why
        )
        each = st.number_input("People on each", 2, None, max(2, usual.each), width=120)
        splitting = st.form_submit_button("Split again" if plan else "Split the work", type="primary")
        ending = plan and st.form_submit_button("End the split")
    if splitting and not people:
        safe.error("Choose the people to split it between.")
    elif splitting or ending:
        with safe.showing_mistakes():
            names, overlap = (people, percent / 100) if splitting else ([], 0.0)
            split_batch(project, names, overlap, each, batch)
            st.session_state[f"ended_{batch.id}"] = plan if ending else None
            st.rerun()
    if not plan and (ended := st.session_state.pop(f"ended_{batch.id}", None)):
        with st.container(horizontal=True, vertical_alignment="center"):
            safe.success("The split has ended.")
            undo = layout.callback(split_batch, project, ended.people, ended.overlap, ended.each, batch)
            st.button("Undo", on_click=undo)


def agreement(project: Project, batch: Batch) -> None:
    found = agreement_on(project, batch)
    measure = found.overall.measure
    if not found.pairs:
        why = "Agreement is measured on texts that several people label. Split the work, under Progress, to share some."
        layout.empty_box("No shared texts yet", why)
        return
    with st.container(border=True):
        st.metric(measure, found.overall.figure)
        safe.caption(f"{found.overall.guide} {found.summary}")
    safe.rows(
        (
            str(number),
            escape(" and ".join(pair.people)),
            f"{pair.agreement.figure}, with {pair.agreement.identical:,} of {pair.agreement.shared:,} labels the same",
        )
        for number, pair in enumerate(found.pairs, 1)
    )
