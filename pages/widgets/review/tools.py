"""What is done to all the notes at once, and the line that sums them up."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from verbicl_core.formats import TABLE_FORMATS, write_table
from verbicl_core.records import Json
from verbicl_core.workflow import jobs
from verbicl_core.workflow.notes import noting, reviewing
from verbicl_core.workflow.notes.note_counts import count_notes
from verbicl_core.workflow.notes.reviewing import Note
from verbicl_core.workflow.predict.running import Run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted, short_name

_TABLES = {"notes": reviewing.note_records, "history": reviewing.note_history_records}


def wrong_in(project: Project, run: Run) -> int:
    """Counted once, since the page is drawn again after every verdict."""
    key = f"wrong_in_{run.id}_{run.finished}"
    if key not in st.session_state:
        st.session_state[key] = noting.count_wrong(project, run.id)
    return int(st.session_state[key])


def summary(project: Project, run: Run | None, notes: Sequence[Note]) -> str:
    parts = [count_notes(project).sentence]
    if run:
        answered = counted(run.size - run.statuses.get("failed", 0), "example")
        parts.insert(0, f"{short_name(run.model)} got {wrong_in(project, run):,} of {answered} wrong.")
    if checks := [note.fixes for note in notes if note.fixes is not None]:
        parts.append(f"{sum(checks):,} of {len(checks):,} checked fixed the mistake.")
    return " ".join(parts)


def more_menu(project: Project) -> None:
    with st.popover("More", key="more_on_notes", width="content"):
        if st.button("Check all notes", icon=":material/fact_check:"):
            jobs.submit(project, "check_all")
            st.rerun()
        st.caption(
            "Asks the model about each mistake again, with its note: a call a note.  \n"
            "A note that quotes the answer passes trivially. Nothing is filtered."
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            format = st.selectbox("Download as", TABLE_FORMATS, index=1, format_func=str.upper, width=110)
            for name, records in _TABLES.items():
                st.download_button(
                    name.capitalize(),
                    partial(_table, project, format, records),
                    f"{project.name}-{name}.{format}",
                    icon=":material/download:",
                    on_click="ignore",
                )


def _table(project: Project, format: str, records: Callable[[Project], list[dict[str, Json]]]) -> bytes:
    return write_table(format, records(project)).data
