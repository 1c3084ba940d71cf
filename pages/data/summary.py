"""The imported data at a glance."""

from collections.abc import Callable
from html import escape

import streamlit as st

from pages.shared import safe
from pages.shared.layout import section
from verbicl_core.errors import UserError
from verbicl_core.workflow.data.removal import describe_contents, remove_import
from verbicl_core.workflow.data.summary import DataSummary, Import, SplitSummary, import_line
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

_BARS = 12
_SPLIT_TITLES = {"pool": "Pool", "test": "Test set"}
_FACTS: dict[str, Callable[[SplitSummary], str]] = {
    "Texts": lambda split: f"{split.size.examples:,}",
    "With gold (a known answer, hidden from the model)": lambda split: f"{split.size.with_gold:,}",
    "Repeats of an earlier text": lambda split: f"{split.size.examples - split.size.distinct:,}",
    "Median length, in characters": lambda split: f"{split.median:,}",
    "Shortest and longest, in characters": lambda split: f"{split.shortest:,} to {split.longest:,}",
}


def show_summary(project: Project, data: DataSummary) -> None:
    sizes, names = st.columns(2, gap="large")
    with sizes:
        section("Sizes")
        head = "".join(f'<th scope="col">{_SPLIT_TITLES[name]}</th>' for name in data.splits)
        body = "".join(
            f'<tr><th scope="row">{title}</th>{"".join(f"<td>{fact(s)}</td>" for s in data.splits.values())}</tr>'
            for title, fact in _FACTS.items()
        )
        st.html(f'<table class="v-facts"><tr><td></td>{head}</tr>{body}</table>')
        if data.in_both_splits:
            safe.warning(
                f"The pool also has {counted(data.in_both_splits, 'text')} of the test set, so scores may be too high."
            )
        elif len(data.splits) == 2:
            safe.caption("No text is in both the pool and the test set.")
        elif "pool" in data.splits:
            safe.caption("The pool is the texts to be labelled. A test set is optional: it scores the model.")
        section("Imported files")
        _sources(project, data)
    with names:
        section("Labels in the pool", f"in {counted(data.labelled, 'text')}" if data.labelled else "")
        _distribution(data, project.task.empty_words)


def _sources(project: Project, data: DataSummary) -> None:
    with st.container(gap="xsmall"):
        if data.provenance:
            safe.caption(data.provenance)
        for each in data.imports:
            line, button = st.columns([5, 1], vertical_alignment="center")
            with line:
                safe.caption(import_line(each))
            with button:
                _remove_button(project, each)


def _remove_button(project: Project, entry: Import) -> None:
    key, state = f"remove_{entry.number}", st.session_state

    def remove() -> None:
        try:
            state["outcome"] = "success", remove_import(project, entry)
        except UserError as refusal:
            state[f"{key}_refusal"] = str(refusal)

    with st.popover("Remove", type="tertiary", key=f"{key}_popover"), st.container(width=360):
        safe.caption(
            f"This removes the texts, labels and label names that {entry.source or 'this import'} added, even "
            "those that a later file had too. Any label that it replaced is put back."
        )
        st.button(f"Remove {describe_contents(entry)}", key=key, on_click=remove)
        if refusal := state.pop(f"{key}_refusal", None):
            safe.error(refusal)


def _distribution(data: DataSummary, empty_words: str) -> None:
    if not data.labelled:
        safe.caption("The counts appear here as texts are labelled.")
        return
    bars = (
        f'<span>{escape(name)}</span><i style="width: {count / data.names[0][1]:.1%}"></i><span>{count:,}</span>'
        for name, count in data.names[:_BARS]
    )
    st.html(f'<div class="v-bars">{"".join(bars)}</div>')
    if rest := data.names[_BARS:]:
        with st.expander(f"{len(rest):,} more"):
            st.text(", ".join(f"{name} ({count:,})" for name, count in rest))
    if data.empty:
        safe.caption(f"Texts with {empty_words}: {data.empty:,}.")
