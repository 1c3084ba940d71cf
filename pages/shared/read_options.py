"""The controls that override how an upload is read. Each one that is left empty is recognised."""

from typing import Any

import streamlit as st

from verbicl_core.formats import FORMATS, Reading, ReadOptions
from verbicl_core.workflow.data.imports import Upload, numbered_names

_DELIMITERS = {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar"}
_HEADERS = {True: "Names the columns", False: "Is an example"}
_UNITS = {"code_points": "Code points", "utf16": "UTF-16 units"}
_ENCODINGS = ("utf-8", "utf-16", "cp1252", "latin-1", "mac-roman", "cp1251", "shift_jis", "gb18030")
_NO_COLUMN = {"": "(none)"}
_COLUMNS = ("text_column", "label_column", "id_column", "context_columns")
_LAYOUT = ("format", "header", "delimiter", "sheet", "encoding", "offset_unit", "annotator")


def chosen_options(key: str) -> tuple[ReadOptions, Upload | None]:
    """What the controls hold, with the file of labels if there is one. The file is read before they are drawn."""
    state = st.session_state
    chosen: dict[str, Any] = {name: state.get(f"{key}_{name}") for name in (*_COLUMNS, *_LAYOUT)}
    chosen["context_columns"] = (
        tuple(filter(None, chosen["context_columns"])) if chosen["context_columns"] else None
    )
    chosen |= {name: chosen[name] or None for name in ("sheet", "annotator")}
    labels = state.get(f"{key}_labels_file")
    return (
        ReadOptions(label_names=numbered_names(state.get(f"{key}_label_names", "")), **chosen),
        Upload(labels.name, labels.getvalue()) if labels else None,
    )


def option_controls(key: str, reading: Reading | None) -> None:
    state, found = st.session_state, reading.options if reading else ReadOptions()
    if reading:
        state[f"{key}_columns"] = reading.columns
    columns = {name: name for name in state.get(f"{key}_columns", [])}

    def forget_columns() -> None:
        for name in (*_COLUMNS, "columns"):
            state.pop(f"{key}_{name}", None)

    def choose(label: str, name: str, titles: dict[Any, str]) -> None:
        guess = getattr(found, name)
        st.selectbox(
            label,
            list(titles),
            index=None,
            format_func=titles.__getitem__,
            key=f"{key}_{name}",
            placeholder="Automatic" if guess is None else titles.get(guess, guess),
            on_change=None if name in _COLUMNS else forget_columns,
            # A file that could not be read has no columns to list.
            accept_new_options=name in _COLUMNS and not columns,
        )

    with st.container(horizontal=True, key="recognised"):
        choose("Format", "format", {name: each.title for name, each in FORMATS.items()})
        choose("Text column", "text_column", columns)
        choose("Label column", "label_column", _NO_COLUMN | columns)
        choose("Id column", "id_column", _NO_COLUMN | columns)

    def applies(name: str, *formats: str) -> bool:
        return reading is None or found.format in formats or state.get(f"{key}_{name}") not in (None, "")

    with st.expander("More ways to read this file"):
        with st.container(horizontal=True):
            st.multiselect(
                "Context columns",
                list(_NO_COLUMN | columns),
                format_func=(_NO_COLUMN | columns).__getitem__,
                key=f"{key}_context_columns",
                placeholder=", ".join(found.context_columns or ()) or "(none)",
            )
            if applies("header", "csv", "tsv", "xlsx"):
                choose("First row", "header", _HEADERS)
            if applies("delimiter", "csv", "tsv"):
                choose("Separator", "delimiter", _DELIMITERS)
            if found.format not in ("xlsx", "parquet"):
                choose("Encoding", "encoding", {name: name for name in _ENCODINGS})
        with st.container(horizontal=True):
            st.text_input(
                "Names for numbered labels", key=f"{key}_label_names", placeholder="0=negative, 1=positive"
            )
            if applies("sheet", "xlsx"):
                st.text_input("Sheet", key=f"{key}_sheet", placeholder=found.sheet, on_change=forget_columns)
            # Label Studio's CSV is read as any other, but can hold annotators who disagree.
            if applies("annotator", "label-studio", "prodigy", "doccano") or (reading and reading.problems):
                st.text_input(
                    "Only this annotator", key=f"{key}_annotator", placeholder="All, where they agree"
                )
            if applies(
                "offset_unit",
                "jsonl",
                "csv",
                "tsv",
                "xlsx",
                "parquet",
                "doccano",
                "label-studio",
                "prodigy",
                "spacy",
                "brat",
            ):
                choose("Span offsets count", "offset_unit", _UNITS)
        if applies("labels_file", "lines", "tsv", "csv"):
            st.file_uploader(
                "A file with a label for each line", key=f"{key}_labels_file", on_change=forget_columns
            )
