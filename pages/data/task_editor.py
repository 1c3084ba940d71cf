"""The editor for label names, definitions and guidelines. Its draft is kept in the project until it is saved."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import streamlit as st

from pages.data.field_types import Change, schema_file, type_details, type_menu
from pages.shared import safe
from pages.shared.layout import autosaving, on_edit, section
from pages.shared.session import request_page, turn, wait_for_turn
from verbicl_core.errors import UserError
from verbicl_core.records import Term, digest, to_json
from verbicl_core.tasks import Task, Vocabulary
from verbicl_core.tasks.fields.edits import with_renames
from verbicl_core.tasks.fields.values import TEXT, type_of
from verbicl_core.workflow.data import task_edits
from verbicl_core.workflow.data.summary import values_in_use
from verbicl_core.workflow.data.task_edits import Edit
from verbicl_core.workflow.project import Project

_ROWS_WITHOUT_SCROLLING = 7
_ENDS = {"heads": "From", "tails": "To"}


@dataclass
class _Fields:
    """The draft that this tab's fields show. They are made anew with each `version`."""

    draft: Edit | None = None
    version: int = 0


def _fields() -> _Fields:
    fields: _Fields = st.session_state.setdefault("task_fields", _Fields())
    return fields


def task_editor(project: Project) -> None:
    task, fields = project.task, _fields()
    with turn():
        # Rows have come or gone, or another tab has changed the draft.
        if (draft := task_edits.load_draft(project)) != fields.draft:
            fields.draft, fields.version = draft, fields.version + 1
    key = f"{fields.version}_{digest(to_json(task.spec))}"
    _save_bar(project, task, draft)
    names, guidelines = st.columns([2, 1] if task.has_schema else [3, 2], gap="large")
    with names:
        for vocabulary in task.vocabularies:
            _term_rows(project, task, draft, vocabulary, f"{vocabulary}_{key}")
        if task.has_schema:
            schema_file(task, project.name, key, partial(_reset_draft, project))
    with guidelines:
        section("Guidelines", "People and the model both read them.")
        on_edit(
            autosaving().text_area,
            "Guidelines",
            task.spec.guidelines if draft.guidelines is None else draft.guidelines,
            height=300,
            key=f"guidelines_{key}",
            placeholder="Say what to label, what to leave out, and how to decide the hard cases.",
            label_visibility="collapsed",
            take=lambda typed: _store_change(project, task, partial(replace, guidelines=typed)),
        )


def unsaved_task_notice(project: Project) -> None:
    """Warns of an unsaved draft. It is for every other page, since none of them uses the draft."""
    if not task_edits.has_unsaved_changes(project):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        safe.warning("Your changes to the labels and guidelines are not saved yet, so nothing uses them.")
        st.button("Show them", key="show_task_draft", on_click=request_page, args=("data",))
        # A change of names rewrites labels, so it is saved only where its steps are shown.
        if task_edits.is_wording_only(project):
            st.button(
                "Save them", key="save_task_draft", type="primary", on_click=_save_wording, args=(project,)
            )


def _save_wording(project: Project) -> None:
    if task_edits.is_wording_only(project):
        task_edits.apply_edit(project, task_edits.load_draft(project))
        _reset_draft(project, Edit())


def save_if_safe(project: Project) -> bool:
    """Saves the draft and returns True, unless it has a mistake, or a merge or conflict that needs confirming."""
    _save(project, set(), {})
    if task_edits.has_unsaved_changes(project):
        st.session_state.pop("data_view")
        st.session_state.setdefault(
            "outcome", ("error", "Please read what these changes will do, and then save them.")
        )
        return False
    st.session_state.pop("outcome")
    return True


def _save_bar(project: Project, task: Task, draft: Edit) -> None:
    """Draws the status and the buttons. They always show, so that the fields do not move under the pointer."""
    unsaved, theirs = task_edits.has_unsaved_changes(project), task_edits.conflicting_edits(project)
    merged: set[str] = set()
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, key="save_bar"):
        with safe.showing_mistakes():
            planned = task_edits.plan(task.spec, draft)
            if unsaved:
                merged = planned.merged
                final = ["A merge cannot be undone."] if merged else []
                safe.warning(" ".join(["Not saved yet.", *planned.steps, *final]))
            elif task_edits.lacks_names(task):
                safe.info(
                    "Add the label names before you start. A definition helps both people and the model."
                )
            else:
                safe.caption("Changing a name changes every label. To merge two names, make them the same.")
        if not unsaved and (discarded := st.session_state.get("discarded_draft")):
            st.button("Undo discard", on_click=_reset_draft, args=(project, discarded))
        st.button("Discard", disabled=not unsaved, on_click=_discard, args=(project,))
        label = "Replace their changes" if theirs else "Save changes"
        save = partial(_save, project, merged, theirs)
        st.button(label, key="save_task", type="primary" if unsaved else "secondary", on_click=save)
    for part, text in theirs.items():
        safe.info(f"While you were editing, someone else saved this as {part}:\n{text}")


def _save(project: Project, merges_shown: set[str], theirs_shown: dict[str, str]) -> None:
    """Saves the draft, unless it has a merge or a conflict that has not been shown yet."""
    wait_for_turn()
    draft = task_edits.load_draft(project)
    try:
        unseen_merges = task_edits.plan(project.settings.spec, draft).merged - merges_shown
        if unseen_merges or task_edits.conflicting_edits(project) != theirs_shown:
            return
        applied = task_edits.apply_edit(project, draft)
    except UserError as error:
        st.session_state["outcome"] = "error", str(error)
    else:
        _reset_draft(project, Edit())
        st.session_state["outcome"] = "success", "\n".join(["Saved.", *applied.remarks])


def _discard(project: Project) -> None:
    wait_for_turn()
    if task_edits.has_unsaved_changes(project):
        draft = task_edits.load_draft(project)
        _reset_draft(project, Edit())
        st.session_state["discarded_draft"] = draft


def _reset_draft(project: Project, draft: Edit) -> None:
    task_edits.store_draft(project, draft)
    st.session_state.pop("discarded_draft", None)
    _fields().draft = None


def _change_rows(project: Project, change: Callable[[Edit], Edit]) -> None:
    """Keeps a change after which the fields are made anew."""
    with turn():
        _reset_draft(project, change(task_edits.load_draft(project)))


def _store_change(project: Project, task: Task, change: Callable[[Edit], Edit]) -> None:
    """Keeps a field's new value. The fields stay as they are, unless another tab has changed the draft too."""
    fields = _fields()
    with turn():
        before = task_edits.load_draft(project)
        task_edits.store_draft(project, change(before), task.spec)
        if before == fields.draft:
            fields.draft = task_edits.load_draft(project)


def _limit_fields(
    task: Task, draft: Edit, term: Term, noun: str, key: str, edit: Callable[[object], None]
) -> None:
    """Draws the entity types that a relation type may link from and to."""
    added = (each.name for each in draft.added.get("labels", ()))
    names = list(dict.fromkeys([*task.allowed(), *added, *term.heads, *term.tails]))
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
        for part, word in _ENDS.items():
            st.text(word, width="content")
            on_edit(
                st.multiselect,
                f"Entity types that {noun} links {word.lower()}",
                names,
                getattr(term, part),
                key=f"{part}_{key}",
                placeholder="Any entity type",
                label_visibility="collapsed",
                take=edit,
            )


def _rows(task: Task, draft: Edit, vocabulary: Vocabulary) -> dict[str | int, Term | None]:
    """Returns the draft's terms, each keyed by its present name, or by its place among the added ones."""
    changed = draft.changed.get(vocabulary, {})
    rows: dict[str | int, Term | None] = {t.name: changed.get(t.name, t) for t in task.terms(vocabulary)}
    rows.update(enumerate(draft.added.get(vocabulary, ())))
    return rows


def _term_rows(project: Project, task: Task, draft: Edit, vocabulary: Vocabulary, key: str) -> None:
    """Draws a row for each term."""
    rows = _rows(task, draft, vocabulary)

    def with_row(row: str | int, term: Term | None, now: Edit) -> Edit:
        if isinstance(row, str):
            terms = {**now.changed.get(vocabulary, {}), row: term}
            return replace(now, changed={**now.changed, vocabulary: terms})
        added = dict(enumerate(now.added.get(vocabulary, ()))) | {row: term}
        return replace(now, added={**now.added, vocabulary: tuple(filter(None, added.values()))})

    def drafted(row: str | int, now: Edit) -> Term:
        return _rows(task, now, vocabulary).get(row) or Term("")

    def edit(row: str | int, row_key: str, _: object) -> None:
        name, definition = (st.session_state[f"{part}_{row_key}"] for part in ("name", "definition"))
        heads, tails = (st.session_state.get(f"{part}_{row_key}", ()) for part in _ENDS)
        term = partial(Term, name, definition, heads, tails)
        _store_change(project, task, lambda now: with_row(row, term(drafted(row, now).type), now))

    def retype(row: str | int, change: Change) -> None:
        def retyped(now: Edit) -> Edit:
            term = drafted(row, now)
            type_ = with_renames(saved, type_of(term), change(type_of(term)))
            return with_row(row, replace(term, type=type_), now)

        saved = next((type_of(t) for t in task.terms(vocabulary) if t.name == row), TEXT)
        _change_rows(project, retyped)

    def remove(row: str | int) -> None:
        _change_rows(project, partial(with_row, row, None))

    def add(typed: str) -> None:
        def with_names(now: Edit) -> Edit:
            return replace(now, added={**now.added, vocabulary: (*now.added.get(vocabulary, ()), *new)})

        new = [Term(name.strip()) for name in typed.split(",") if name.strip()]
        _change_rows(project, with_names)

    section(task.vocabularies[vocabulary])
    tall = len(rows) > _ROWS_WITHOUT_SCROLLING and not task.has_schema
    with st.container(height=320 if tall else "content", border=False, gap="xsmall"):
        for number, (row, term) in enumerate(rows.items(), 1):
            if term is None:
                continue
            row_key, noun = f"{number}_{key}", f"{vocabulary.removesuffix('s')} {number}"
            with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
                for part, value in (("name", term.name), ("definition", term.definition)):
                    on_edit(
                        st.text_input,
                        f"{part.capitalize()} of {noun}",
                        value,
                        key=f"{part}_{row_key}",
                        placeholder="Name" if part == "name" else "What it means (optional)",
                        label_visibility="collapsed",
                        width=170 if part == "name" else "stretch",
                        live=part == "definition" and "800ms",
                        take=partial(edit, row, row_key),
                    )
                    if task.has_schema and part == "name":
                        in_use = partial(values_in_use, project, str(row))
                        type_menu(type_of(term), noun, row_key, partial(retype, row), in_use)
                st.button("Remove", key=f"remove_{row_key}", type="tertiary", on_click=remove, args=(row,))
            type_details(type_of(term), noun, row_key, partial(retype, row))
            if vocabulary == "relations":
                _limit_fields(task, draft, term, noun, row_key, partial(edit, row, row_key))
    on_edit(
        st.text_input,
        f"Add {vocabulary}",
        key=f"add_{key}",
        placeholder="Add names, separated by commas",
        label_visibility="collapsed",
        icon=":material/add:",
        take=add,
    )
