"""The Label page, for the picks, the test texts that have no gold, an audit, a review, or doubted labels."""

from typing import Any

import streamlit as st

from pages.label.onward import onward_buttons
from pages.label.student import curve_menu, failure_notice, suggestions_menu, watch_refresh
from pages.label.suspects import VIEWS, check_again_menu, corrected_menu, lead, suspects_view
from pages.shared import layout, safe
from pages.shared.batches import (
    PURPOSES,
    batch_name,
    corrections_notice,
    gold_menu,
    watch_for_work,
    with_other_people,
)
from pages.shared.job_panel import job_panel
from pages.shared.label_editor import queue_editor
from pages.shared.session import current_project
from verbicl_core.records import Split
from verbicl_core.workflow.accounts import public_url
from verbicl_core.workflow.label.annotations import queued_in, without_gold
from verbicl_core.workflow.label.checking import labelled_splits
from verbicl_core.workflow.label.queue import (
    DEMONSTRATIONS,
    REFERENCE,
    Batch,
    batches_of_runs,
    read_queue,
)
from verbicl_core.workflow.label.refresh import refresh_if_due
from verbicl_core.workflow.label.verdicts import read_suspects
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.select.picks import select_reference
from verbicl_core.workflow.wording import counted

FIRST_REFERENCE_SIZE = 100
MOST_IN_A_ROW = 3


def choose_work(offered: list[Batch], checkable: list[Split]) -> Batch | Split:
    """Returns a batch to label, or a split whose labels to check."""
    named: dict[str, Batch | Split] = {batch_name(batch): batch for batch in offered}
    named |= {VIEWS[split]: split for split in checkable}
    if len(named) == 1:
        return offered[0]
    common: dict[str, Any] = {"label_visibility": "collapsed", "key": "batch", "bind": "query-params"}
    title, names = "What to label", list(named)
    if len(named) > MOST_IN_A_ROW:
        return named[st.selectbox(title, names, width=200, **common)]
    return named[st.segmented_control(title, names, default=names[0], required=True, **common)]


def reference_size(project: Project, queued: int, most: int) -> None:
    with st.form("reference", border=False):
        usual = min(most, queued + FIRST_REFERENCE_SIZE)
        size = st.number_input("Test texts to label", queued + 1, most, usual, width=200)
        if st.form_submit_button("Pick them at random", type="primary"):
            select_reference(project, size)
            st.rerun()


project = current_project()
lacking_gold, manages = without_gold(project), project.person.can("manage")
head = st.container(horizontal=True, vertical_alignment="center", key="label_head")
with head:
    title = st.container()
    fixed_batches = [DEMONSTRATIONS, REFERENCE] if lacking_gold else [DEMONSTRATIONS]
    can_check = project.person.can("review") and project.task.reranker
    # The pool's check is offered before there is a label, or the page would shift at the first save.
    checkable = (
        [each for each in VIEWS if each == "pool" or each in labelled_splits(project)] if can_check else []
    )
    batch = choose_work([*fixed_batches, *batches_of_runs(project)], checkable)

if not isinstance(batch, Batch):
    suspects = read_suspects(project, batch)
    with title:
        layout.heading("Label", lead(suspects))
    if suspects.check:
        with head:
            check_again_menu(project, suspects)
            if manages:
                corrected_menu(project, suspects)
    suspects_view(project, suspects)
    st.stop()

with head:
    size = queued_in(project, batch)
    # In a team, an owner with nothing to label still decides on suggestions and watches the curve.
    learns = batch == DEMONSTRATIONS and size > 0
    # This is read first, or a refresh that ended in between would leave old suggestions with nothing watching.
    refresh = refresh_if_due(project) if learns else None
    queue, for_scoring = read_queue(project, batch), batch == REFERENCE
    with title:
        layout.heading("Label", PURPOSES[batch.purpose].use)
    finished = queue.entries and not queue.count("Unlabelled")
    queued = size if manages else 0
    if for_scoring and 0 < queued < lacking_gold:
        with st.popover("Label more", icon=":material/add:"):
            reference_size(project, queued, lacking_gold)
    if learns and manages and (not finished or public_url()):
        suggestions_menu(project, queue, refresh)
    if learns and queue.task.reranker and project.person.can("review"):
        curve_menu(project, refresh)
    if queue.entries:
        gold_menu(project, batch)
    # A review may rightly stop at any point.
    if finished or batch.purpose == "review" or not (queue.entries or manages):
        onward_buttons(project, queue)

# One container, so that the editor keeps its place whatever comes and goes above it.
with st.container():
    if not queue.count("Unlabelled"):
        if project.person.can("review"):
            with_other_people(project, batch)
        watch_for_work(project)
    picking = (
        job_panel(project, "select", "suggestions") if queue.entries or not (queued or for_scoring) else None
    )
    if queue.entries:
        corrections_notice(project, queue)
    failure_notice(project, refresh)

if not queue.entries and (queued or not manages):
    with st.container(border=True):
        unqueued = for_scoring and not size
        why = (
            "An owner has not picked the test texts yet."
            if unqueued
            else "No text is waiting for you. Other people may have the rest."
        )
        layout.placeholder("Nothing to label", why)
    watch_refresh(project, refresh)
    st.stop()
if not queue.entries and for_scoring:
    with st.container(border=True):
        safe.caption(
            f"{counted(lacking_gold, 'test text')} came with no label. Label some, to score the model on them."
        )
        reference_size(project, 0, lacking_gold)
    st.stop()
if not queue.entries and picking and picking.state != "done":
    if picking.active:
        layout.empty_box("Picking the texts to label", "The first one will appear here in a moment.")
        if outcome := st.session_state.get("outcome"):  # A new project comes straight from its import.
            safe.caption(outcome[1])
    else:
        layout.empty_box("No texts are picked yet", "Press Resume to go on picking them.")
    st.stop()
if not queue.entries:
    layout.empty_state(
        "Nothing to label yet",
        "The texts that are picked for you to label will appear here.",
        "select",
        "Pick texts",
    )

queue_editor(project, queue)
watch_refresh(project, refresh)
