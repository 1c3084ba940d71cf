"""Data: the texts, the label names and the guidelines."""

import streamlit as st

from pages.widgets import layout, safe
from pages.widgets.data import add_styles
from pages.widgets.data.importer import ACCEPTED, importer
from pages.widgets.data.summary import show_summary
from pages.widgets.data.task_editor import task_editor, unsaved_changes
from pages.widgets.export import export_menu
from pages.widgets.session import current_project
from verbicl_core.workflow.data_summary import data_summary

OVERVIEW, TASK, IMPORT, EXPORT = VIEWS = "Overview", "Labels and guidelines", "Add a file", "Export"

project, state = current_project(), st.session_state
task, data = project.task, data_summary(project)
unnamed = any(not task.terms(each) for each in task.vocabularies) and task.limits_names

add_styles()
with st.container(horizontal=True, vertical_alignment="center"):
    layout.heading("Data", "Bring your texts, name the labels, and say how to use them.")
    onward = st.container(width="content")
notices = st.container()
with notices:
    if outcome := state.pop("outcome", None):
        (safe.error if outcome[0] == "error" else safe.success)(outcome[1])
    unsaved = unsaved_changes(project)

if state.pop("imported", False) or "data_view" not in state:
    state["data_view"] = IMPORT if "pool" not in data.splits else TASK if unnamed or unsaved else OVERVIEW
overview, labels, importing, exporting = st.tabs(VIEWS, key="data_view", on_change="rerun")
with overview:
    if data.splits:
        show_summary(data)
    else:
        safe.caption("Sizes, lengths and label counts appear here once you add a file.")
with labels:
    if unnamed and not unsaved:
        safe.info("Name the labels before you start. A definition helps both annotators and the model.")
    task_editor(project)
with importing:
    file = st.file_uploader(ACCEPTED, key=f"upload_{len(data.imports)}")
    if file and (do_import := importer(file, task.spec, "Import")):
        with notices, safe.showing_mistakes(), st.spinner("Importing…"):
            done = do_import(project)
            state.update(imported=True, outcome=("success", "\n".join([done.sentence, *done.remarks])))
            st.rerun()
if exporting.open:
    with exporting, st.container(width=640):
        export_menu(project)

if "pool" in data.splits:
    with onward:
        layout.next_step(
            "select", "Select examples", primary=not (unsaved or unnamed or (file and importing.open))
        )
