"""Data: the texts, the label names and the guidelines."""

from functools import partial

import streamlit as st

from pages.data import proposals
from pages.data.summary import show_summary
from pages.data.task_editor import save_if_safe, task_editor
from pages.shared import layout, safe
from pages.shared.batches import start_picking
from pages.shared.export import export_menu
from pages.shared.import_progress import finished_import, start_import
from pages.shared.importer import importer, outcome_of, uploader
from pages.shared.layout import add_styles
from pages.shared.session import current_project, go_to
from verbicl_core.workflow.data.summary import data_summary
from verbicl_core.workflow.data.task_edits import has_unsaved_changes, lacks_names
from verbicl_core.workflow.overview import overview

OVERVIEW, TASK, IMPORT, EXPORT = VIEWS = "Overview", "Labels and guidelines", "Add a file", "Export"

project, state = current_project(), st.session_state

add_styles()
with st.container(horizontal=True, vertical_alignment="center"):
    layout.heading("Data", "Your texts, the label names, and the guidelines for using them.")
    onward = st.container(width="content")
notices = st.container()
with notices:
    if finished := finished_import("running_import"):
        try:
            state["outcome"] = outcome_of(finished)
            if not finished.exception():
                state.update(imported=True, leaves_import=True, uploads=state.get("uploads", 0) + 1)
        finally:
            del state["running_import"]

task, data = project.task, data_summary(project)
unnamed, unsaved = lacks_names(task), has_unsaved_changes(project)
if (state.get("leaves_import") and state.get("data_view") == IMPORT) or "data_view" not in state:
    state["data_view"] = IMPORT if "pool" not in data.splits else TASK if unnamed or unsaved else OVERVIEW
can_propose = task.takes_proposals and "pool" in data.splits
views = [*VIEWS[:2], *([proposals.VIEW] if can_propose else []), *VIEWS[2:]]
summary, labels, *proposing, importing, exporting = st.tabs(views, key="data_view", on_change="rerun")
state.pop("leaves_import", None)
with notices:
    # This follows the tabs, or a tab that is clicked on seeing it would be switched back.
    if outcome := state.get("outcome"):
        (safe.error if outcome[0] == "error" else safe.success)(outcome[1])
    if unsaved and not labels.open:
        safe.warning("Your changes to the labels and guidelines are not saved yet.")
with summary:
    if data.splits:
        show_summary(project, data)
    else:
        safe.caption("Add a file, and a summary of its texts and labels appears here.")
if proposing and proposing[0].open:
    with proposing[0]:
        proposals.proposals_view(project)
with labels:
    with st.container():
        if can_propose and unnamed:
            proposals.offer(project)
    task_editor(project)
with importing:
    file = uploader(f"upload_{state.get('uploads', 0)}")
    pending = importer(file, task.spec, bool(data.splits)) if file else None
    if pending and pending.button("Import"):
        start_import("running_import", partial(pending.run, project))
if exporting.open:
    with exporting, st.container(width=640):
        export_menu(project, primary=True)

# These are dropped only here, since a second click may cut the script short before they have been shown.
if state.pop("imported", False):
    st.rerun()  # The sidebar was drawn before the import ended.
if state.get("outcome") is outcome:
    state.pop("outcome", None)

if "pool" in data.splits:
    upcoming = overview(project).next
    is_first = upcoming.action in ("name", "select")
    page = "label" if is_first or upcoming.page == "data" else upcoming.page
    action = "start labelling" if is_first else f"go to {page.capitalize()}"
    is_busy = (
        unsaved
        or unnamed
        or (file and importing.open)
        or exporting.open
        or state["data_view"] == proposals.VIEW
    )
    label = f"Save and {action}" if unsaved else action[0].upper() + action[1:]
    with onward:
        if layout.onward(label, primary=not is_busy, key="onward"):
            if unsaved and not save_if_safe(project):
                st.rerun()
            if is_first and not overview(project).picked:
                start_picking(project)
            go_to(page, None, **({"run": str(upcoming.run)} if upcoming.run else {}))
