"""The ways to start a project: one's own file, a project file, or a public data set."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.shared import layout, safe
from pages.shared.batches import FIRST_PICKS, start_picking
from pages.shared.import_progress import finished_import, progress_bar, start_import
from pages.shared.importer import (
    PendingImport,
    importer,
    uploader,
)
from pages.shared.layout import card
from pages.shared.session import create_once, current_home, current_person, go_to
from verbicl_core import paths
from verbicl_core.records import Progress, TaskSpec, Term
from verbicl_core.tasks import TASKS, Task, Vocabulary, task_for
from verbicl_core.workflow.accounts import public_url
from verbicl_core.workflow.data.imports import kind_of_upload
from verbicl_core.workflow.data.task_edits import Edit, lacks_names, plan
from verbicl_core.workflow.projects import datasets
from verbicl_core.workflow.projects.home import Home, build_project, name_from


def from_own_file() -> None:
    file = uploader("first_file", hides_label=bool(st.session_state.get("first_file")))
    if file is None:
        return
    running = f"creating_{file.file_id}"
    if finished := finished_import(running):
        with safe.showing_mistakes():
            if finished.exception():
                del st.session_state[running]
            path, report, page = finished.result()
            _open_new(path, report, page, keeping=running)
    guess_key = f"kind_guess_{file.file_id}"
    if guess_key not in st.session_state:
        with safe.showing_mistakes(), st.spinner("Reading the file…"):
            st.session_state[guess_key] = kind_of_upload(paths.home(), file.upload())
    if guess_key not in st.session_state:
        return
    kind_column, name_column = st.columns([5, 3], gap="medium")
    with (kind_row := kind_column.container(horizontal=True, vertical_alignment="bottom")):
        titles = {kind: f"{each.title}: {each.summary}" for kind, each in TASKS.items()}
        usual = st.session_state[guess_key] or "classify"
        kind = layout.choose("Task", titles, usual, key=f"kind_{file.file_id}")
    name = name_column.text_input("Project name", name_from(file.files[0].name), key=f"name_{file.file_id}")
    spec = _spec_for(kind, file.file_id, kind_row)
    if not (spec and (pending := importer(file, spec))):
        return
    if TASKS[kind].has_schema and not (spec.labels or pending.has_labels):  # It is a blank form to fill in.
        spec = TaskSpec(kind, tuple(map(Term, pending.label_columns)))
    with pending.card:
        typed = {} if pending.has_labels else _ask_names(task_for(spec), file.file_id)
    if pending.button("Create project", _what_follows(TASKS[kind], pending, typed)):
        with pending.card, safe.showing_mistakes():
            start_import(running, partial(_create, current_home(), name, _with_names(spec, typed), pending))


def _spec_for(kind: str, key: str, row: DeltaGenerator) -> TaskSpec | None:
    """Asks for the schema of a kind that has one. Returns None while the one that was given cannot be used."""
    if not TASKS[kind].has_schema:
        return TaskSpec(kind)
    menu = row.popover("Use a schema").container(width=480)
    if not (file := menu.file_uploader("A JSON Schema of the fields, if you have one", key=f"schema_{key}")):
        return TaskSpec(kind)
    with safe.showing_mistakes():
        terms, description = task_for(TaskSpec(kind)).read_schema(file.getvalue())
        return TaskSpec(kind, terms, guidelines=description)
    return None


def _ask_names(task: Task, key: str) -> dict[Vocabulary, str]:
    """Asks for the label names that labelling needs. Whoever has none yet goes on to the Data page."""
    asked = task.vocabularies if lacks_names(task) else {}
    hint = "Type their names, separated by commas"
    return {
        each: st.text_input(title, key=f"{each}_{key}", placeholder=hint) for each, title in asked.items()
    }


def _what_follows(kind: type[Task], pending: PendingImport, typed: Mapping[Vocabulary, str]) -> str:
    if pending.use == "labels":
        return "A model will learn from these labels, and label the rest."
    then = f"You will label up to {FIRST_PICKS} well-chosen texts, and a model will label the rest."
    later = "have them proposed from your texts" if kind.takes_proposals else "add them later"
    return then if all(typed.values()) else f"{then} If you have no names yet, you can {later}."


def _with_names(spec: TaskSpec, typed: Mapping[Vocabulary, str]) -> TaskSpec:
    added = {vocabulary: tuple(map(Term, names.split(","))) for vocabulary, names in typed.items()}
    return plan(spec, Edit(added=added)).spec


def _create(
    home: Home, name: str, spec: TaskSpec, pending: PendingImport, progress: Progress
) -> tuple[Path, str, str]:
    """Makes the project, and starts to pick if labelling can begin. Returns its path, its report and its page."""
    path = home.new_path(name)
    with build_project(path, spec, author=home.person.name) as project:
        result = pending.run(project, progress)
    project = home.open(path)
    if pending.use == "labels" or not result.added_to.get("pool") or lacks_names(project.task):
        return path, result.report, "data"
    start_picking(project)
    return path, result.report, "label"


def _open_new(path: Path, report: str, page: str, keeping: str) -> None:
    """Opens the new project with its report. The finished work is kept, so that a late click finds it done."""
    for key in set(st.session_state) - {keeping}:
        st.session_state.pop(key, None)
    st.session_state.update(project_file=path.name, outcome=("success", report))
    go_to(page, path)


def from_project_file() -> None:
    file = st.file_uploader(
        "A .verbicl file or a backup, from a colleague or another machine.", key="project_upload"
    )
    if file and public_url():
        safe.caption("Everyone who has all projects will see it, and can label its texts.")
    if file and st.button("Open this project", type="primary"):
        with safe.showing_mistakes():
            upload = partial(current_home().upload, file.name, file.getvalue())
            go_to("data", create_once(file.file_id, upload))


def from_catalogue() -> None:
    listed = datasets.data_sets()
    choice, about = st.columns(2, gap="large")
    with choice:
        data = listed[st.selectbox("Data set", list(listed), format_func=lambda name: listed[name].title)]
        with st.container(horizontal=True, vertical_alignment="bottom"):
            folder = st.text_input(
                "Folder with its files", placeholder="Leave empty to download them from GitHub"
            ).strip()
            pressed = st.button("Open data set")
    with about, st.container(gap="xsmall"):
        sizes = ", ".join(f"{rows:,} {part}" for part, rows in data.parts.items())
        card(data.title, f"{data.summary} {data.remark}", f"{TASKS[data.kind].title} · {sizes}")
        safe.caption(f"{data.credit}. Licence: {data.licence}")
    if pressed:
        with safe.showing_mistakes(), st.spinner("Fetching and checking the files…"):
            go_to("select", create_once(data.name, partial(_from_data_set, data, folder)))


def _from_data_set(data: datasets.DataSet, folder: str) -> Path:
    path, source = current_home().new_path(data.title), Path(folder) if folder else None
    with progress_bar() as progress:
        datasets.create_from_data_set(
            path, data.name, source, author=current_person().name, progress=progress
        )
    return path
