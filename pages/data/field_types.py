"""The controls that say what a field holds, and those for a whole schema as a file."""

import csv
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from pages.shared import safe
from pages.shared.layout import on_edit
from verbicl_core.errors import UserError
from verbicl_core.records import Term, ValueKind, ValueType
from verbicl_core.tasks import Task
from verbicl_core.tasks.fields.edits import with_kind
from verbicl_core.tasks.fields.lists import as_list
from verbicl_core.tasks.fields.values import shown, type_of
from verbicl_core.workflow.data.task_edits import Edit, schema_edit

_ONE: dict[ValueKind, str] = {
    "text": "Text",
    "choice": "One choice",
    "number": "Number",
    "integer": "Whole number",
    "boolean": "Yes or no",
    "date": "Date",
    "time": "Time",
    "datetime": "Date and time",
}
_MANY: dict[ValueKind, str] = {
    "choice": "Several choices",
    "text": "List of texts",
    "number": "List of numbers",
    "integer": "List of whole numbers",
    "date": "List of dates",
    "record": "List of records",
}

# This takes a type as it is now, and returns it changed.
Change = Callable[[ValueType], ValueType]


def type_menu(
    type_: ValueType,
    noun: str,
    key: str,
    store: Callable[[Change], None],
    in_use: Callable[[], Sequence[str]] | None = None,
) -> None:
    """Draws the menu of types. A new choice starts from the values `in_use`, and a record's field has none."""
    titles = {(kind, False): title for kind, title in _ONE.items()}
    if in_use:
        titles |= {(kind, True): title for kind, title in _MANY.items()}
    now = (type_.kind, type_.many)
    titles.setdefault(now, f"List: {_ONE.get(type_.kind)}")

    def change(chosen: tuple[ValueKind, bool], before: ValueType) -> ValueType:
        after = with_kind(before, *chosen)
        if not in_use or after.kind != "choice" or after.choices:
            return after
        is_split = after.many and not before.many
        used = (each for value in in_use() for each in (as_list(value, after) if is_split else [value]))
        return replace(after, choices=tuple(dict.fromkeys(map(str.strip, used))))

    on_edit(
        st.selectbox,
        f"Type of {noun}",
        list(titles),
        list(titles).index(now),
        titles.__getitem__,
        key=f"type_{key}",
        label_visibility="collapsed",
        width=170,
        take=lambda value: store(partial(change, value)),
    )


def type_details(type_: ValueType, noun: str, key: str, store: Callable[[Change], None]) -> None:
    """Draws a field's choices or its records' fields, set in under its row."""
    if type_.kind not in ("choice", "record"):
        return
    with st.container(horizontal=True, gap="xsmall"):
        st.space(24)
        with st.container(gap="xsmall"):
            (_choices if type_.kind == "choice" else _record_fields)(type_, noun, key, store)


def _names(line: str) -> list[str]:
    return list(
        dict.fromkeys(filter(None, map(str.strip, next(csv.reader([line], skipinitialspace=True), []))))
    )


def _choices(type_: ValueType, noun: str, key: str, store: Callable[[Change], None]) -> None:
    def change(typed: str, before: ValueType) -> ValueType:
        known = {shown(choice): choice for choice in before.choices}
        return replace(before, choices=tuple(known.get(name, name) for name in _names(typed)))

    def quoted(name: str) -> str:
        csv.writer(cell := io.StringIO()).writerow([name])
        return cell.getvalue().strip()

    on_edit(
        st.text_input,
        f"Choices of {noun}",
        ", ".join(quoted(shown(choice)) for choice in type_.choices),
        key=f"choices_{key}",
        placeholder="The choices, separated by commas",
        label_visibility="collapsed",
        take=lambda value: store(partial(change, value)),
    )


def _record_fields(type_: ValueType, noun: str, key: str, store: Callable[[Change], None]) -> None:
    for at, term in enumerate(type_.fields):
        _record_field(term, f"part {at + 1} of {noun}", f"{at}_{key}", store)

    def add(typed: str, before: ValueType) -> ValueType:
        new = (Term(name, type=ValueType("text")) for name in _names(typed))
        return replace(before, fields=(*before.fields, *new))

    on_edit(
        st.text_input,
        f"Add parts to {noun}",
        key=f"add_part_{key}",
        placeholder="Add the fields of each record, separated by commas",
        label_visibility="collapsed",
        icon=":material/add:",
        take=lambda value: store(partial(add, value)),
    )


def _record_field(term: Term, noun: str, key: str, store: Callable[[Change], None]) -> None:
    def put(change: Callable[[Term], Term | None]) -> None:
        def of_record(record: ValueType) -> ValueType:
            fields = (change(each) if each.name == term.name else each for each in record.fields)
            return replace(record, fields=tuple(filter(None, fields)))

        store(of_record)

    def rename(typed: str) -> None:
        put(lambda each: replace(each, name=" ".join(typed.split())))

    def retype(change: Change) -> None:
        put(lambda each: replace(each, type=change(type_of(each))))

    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
        on_edit(
            st.text_input,
            f"Name of {noun}",
            term.name,
            key=f"part_{key}",
            label_visibility="collapsed",
            width=170,
            take=rename,
        )
        type_menu(type_of(term), noun, f"part_{key}", retype)
        if type_of(term).kind == "choice":
            _choices(type_of(term), noun, f"part_{key}", retype)
        st.button("Remove", key=f"remove_part_{key}", type="tertiary", on_click=put, args=(lambda _: None,))


def schema_file(task: Task, name: str, key: str, use: Callable[[Edit], None]) -> None:
    """Draws the upload of a JSON Schema, which becomes a draft to look over, and the download of the saved one."""

    def read(file: UploadedFile | None) -> None:
        if file:
            try:
                use(schema_edit(task, file.getvalue()))
            except UserError as error:
                st.session_state["outcome"] = "error", str(error)

    with st.expander("JSON Schema", expanded=not task.spec.labels):
        safe.caption(
            "Upload a JSON Schema, such as pydantic's, to replace these fields. You see the changes before you save."
        )
        on_edit(
            st.file_uploader, "JSON Schema file", key=f"schema_{key}", label_visibility="collapsed", take=read
        )
        if task.spec.labels:
            schema = json.dumps(task.label_schema, indent=2, ensure_ascii=False)
            st.download_button("Download the saved schema", schema, f"{name}.schema.json", "application/json")
