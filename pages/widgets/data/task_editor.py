"""Editing the label names, their definitions and the guidelines. A draft is kept in the project until it is saved."""

from dataclasses import replace

import streamlit as st

from pages.widgets import safe
from pages.widgets.data.parts import section
from verbicl_core.errors import UserError
from verbicl_core.records import Term, digest, to_json
from verbicl_core.tasks import Task, Vocabulary
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.vocabulary import Edit, apply_edit, draft_of, keep_draft, plan

_ROWS_WITHOUT_SCROLLING = 7


def task_editor(project: Project) -> None:
    task, draft = project.task, draft_of(project)
    # The fields are made anew whenever rows come or go, or the project's own wording changes.
    key = f"{st.session_state.get('task_fields', 0)}_{digest(to_json(task.spec))}"
    names, guidelines = st.columns([3, 2], gap="large")
    with names:
        for vocabulary in task.vocabularies:
            _terms(project, task, draft, vocabulary, f"{vocabulary}_{key}")
        safe.caption("Renaming updates every label. To merge two, give them the same name.")
    with guidelines:
        section("Guidelines", "Annotators and the model both see them.")
        field = f"guidelines_{key}"
        st.text_area(
            "Guidelines",
            task.spec.guidelines if draft.guidelines is None else draft.guidelines,
            height=300,
            key=field,
            placeholder="What to mark, what to leave, and how to settle the hard cases.",
            label_visibility="collapsed",
            on_change=lambda: keep_draft(
                project, replace(draft_of(project), guidelines=st.session_state[field])
            ),
        )


def unsaved_changes(project: Project) -> bool:
    """Says what the draft would do, and offers to save it. Returns whether there is one."""
    spec, draft, fault = project.settings.spec, draft_of(project), ""
    try:
        planned = plan(spec, draft)
        if planned.spec == spec and not planned.steps:
            return False
    except UserError as error:
        fault = str(error)
    with st.container(horizontal=True, vertical_alignment="center"):
        if fault:
            safe.error(fault)
        else:
            final = ["A merge cannot be undone."] if planned.merged else []
            safe.warning(
                " ".join(["Your changes are not in use until you save them.", *planned.steps, *final])
            )
        st.button("Discard", on_click=_start_again, args=(project, Edit()))
        st.button("Save changes", type="primary", disabled=bool(fault), on_click=_save, args=(project,))
    return True


def _save(project: Project) -> None:
    try:
        applied = apply_edit(project, draft_of(project))
    except UserError as error:
        st.session_state["outcome"] = "error", str(error)
    else:
        st.session_state["outcome"] = "success", "\n".join(["Saved.", *applied.remarks])
        _start_again(project, Edit())


def _start_again(project: Project, draft: Edit) -> None:
    keep_draft(project, draft)
    st.session_state["task_fields"] = st.session_state.get("task_fields", 0) + 1


def _terms(project: Project, task: Task, draft: Edit, vocabulary: Vocabulary, key: str) -> None:
    """A row is known by its present name, or by its place among the added ones."""
    changed = draft.changed.get(vocabulary, {})
    rows: dict[str | int, Term | None] = {t.name: changed.get(t.name, t) for t in task.terms(vocabulary)}
    rows |= enumerate(draft.added.get(vocabulary, ()))

    def with_row(row: str | int, term: Term | None) -> Edit:
        now = draft_of(project)
        if isinstance(row, str):
            return replace(
                now, changed={**now.changed, vocabulary: {**now.changed.get(vocabulary, {}), row: term}}
            )
        added = dict(enumerate(now.added.get(vocabulary, ()))) | {row: term}
        return replace(now, added={**now.added, vocabulary: tuple(filter(None, added.values()))})

    def edit(row: str | int, field: str) -> None:
        term = Term(st.session_state[f"name_{field}"], st.session_state[f"definition_{field}"])
        keep_draft(project, with_row(row, term))

    def remove(row: str | int) -> None:
        _start_again(project, with_row(row, None))

    def add() -> None:
        now, typed = draft_of(project), st.session_state[f"add_{key}"].split(",")
        terms = (*now.added.get(vocabulary, ()), *(Term(name.strip()) for name in typed if name.strip()))
        _start_again(project, replace(now, added={**now.added, vocabulary: terms}))

    section(task.vocabularies[vocabulary])
    tall = len(rows) > _ROWS_WITHOUT_SCROLLING
    with st.container(height=320 if tall else "content", border=False, gap="xsmall"):
        for number, (row, term) in enumerate(rows.items(), 1):
            if term is None:
                continue
            field, noun = f"{number}_{key}", f"{vocabulary.removesuffix('s')} {number}"
            with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
                for part, value in (("name", term.name), ("definition", term.definition)):
                    st.text_input(
                        f"{part.capitalize()} of {noun}",
                        value,
                        key=f"{part}_{field}",
                        placeholder="Name" if part == "name" else "What it means (optional)",
                        label_visibility="collapsed",
                        width=170 if part == "name" else "stretch",
                        on_change=edit,
                        args=(row, field),
                    )
                st.button("Remove", key=f"remove_{field}", type="tertiary", on_click=remove, args=(row,))
    st.text_input(
        f"Add {vocabulary}",
        key=f"add_{key}",
        placeholder="Add names, separated by commas",
        label_visibility="collapsed",
        icon=":material/add:",
        on_change=add,
    )
