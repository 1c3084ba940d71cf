"""The controls around the review: having notes written, fixing a label, and acting on all the notes at once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import streamlit as st

from pages.shared import layout, safe
from pages.shared.label_editor import single_editor
from pages.shared.runs import forecast_metrics
from verbicl_core.formats import TABLE_FORMATS, write_table
from verbicl_core.predictors.icl.notes.checks import MOST_TRIED
from verbicl_core.predictors.icl.notes.mistakes import by_convention
from verbicl_core.predictors.icl.notes.per_convention import words_conventions
from verbicl_core.records import Json, from_json
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import CheckAllNotesJob, NotesJob, TryAllNotesJob
from verbicl_core.workflow.notes import review
from verbicl_core.workflow.notes.cards import Card
from verbicl_core.workflow.notes.review_jobs import forecast_trial, untried
from verbicl_core.workflow.notes.writer import count_wrong, forecast_notes, writer_of
from verbicl_core.workflow.predict.runs import Run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted, model_location, short_name

# This key is set while the page shows prediction feedback in place of the notes.
FEEDBACK = "notes_feedback"
_WRITING = {
    "notes_each_mistake": (
        "One note for each mistake",
        "As in the paper. There are many more notes to review.",
    ),
    "notes_zero_shot": (
        "Find mistakes with no examples shown",
        "Zero-shot: the model has only the instructions.",
    ),
    "notes_label_free": (
        "Hide the labels from the writer",
        "It then criticises every prediction on its own.",
    ),
}
_TABLES = {"notes": review.note_records, "history": review.note_history_records}


def write_form(project: Project, primary: bool = True) -> None:
    """Says which models will be asked and what that takes, and starts the job."""
    model, writer = project.settings.model, writer_of(project)
    each_mistake, zero_shot, label_free = (bool(st.session_state.get(key)) for key in _WRITING)
    for each in {model.name: model, writer.name: writer}.values():
        layout.trial_model_notice(each)
    who = "It then" if writer == model else f"Then {short_name(writer)}, {model_location(writer)},"
    if each_mistake or label_free or not by_convention(project.settings.recipe):
        writing = f"{who} writes a note on each mistake."
    elif words_conventions(writer):
        writing = f"{who} writes a note on each kind of mistake that it repeats."
    else:
        writing = "Each kind of mistake that it repeats gets a note from a template."
    safe.caption(
        f"{short_name(model)}, {model_location(model)}, predicts each labelled text with the others as examples. "
        f"{writing} You review the notes before they are used."
    )
    preset = "paper" if each_mistake else None
    forecast_metrics(project, forecast_notes(project, zero_shot, label_free, preset))
    kind: Literal["primary", "secondary"] = "primary" if primary else "secondary"
    if st.button("Write notes", type=kind, icon=":material/edit_note:", key="start_notes"):
        jobs.submit(project, NotesJob(model, writer, zero_shot, label_free, preset))
        st.rerun()


@st.dialog("Write notes", width="large")
def write_again(project: Project) -> None:
    safe.caption("Notes that anyone has reviewed are kept. The others may be replaced.")
    with safe.showing_mistakes():
        write_form(project)


@st.dialog("Try the notes on your other labels", width="large")
def try_all(project: Project, cards: Sequence[Card]) -> None:
    safe.caption(
        f"For each of {counted(len(untried(cards)), 'card')}, the model answers up to {MOST_TRIED} other labelled "
        "texts with the note and without it. The cards that fix the most then come first."
    )
    with safe.showing_mistakes():
        forecast_metrics(project, forecast_trial(project, len(untried(cards))), at_most=True)
        if st.button("Try the notes", type="primary"):
            jobs.submit(project, TryAllNotesJob())
            st.rerun()


def fix_label(project: Project, example_id: str, asking: str) -> None:
    """Shows the label's editor until the label is saved or the dialog is dismissed."""

    def close() -> None:
        st.session_state["label_fixed"] = asking

    @st.dialog("Correct the label", width="large", on_dismiss=close)
    def dialog() -> None:
        st.caption("You will need to review the notes on this text again.")
        if single_editor(project, example_id, f"fix-{example_id}"):
            close()
            st.rerun()

    if st.session_state.get("label_fixed") != asking:
        dialog()


def wrong_in(project: Project, run: Run) -> int:
    """Counts the run's wrong texts once, since the page is drawn again after every verdict."""
    key = f"wrong_in_{run.id}_{run.finished}"
    if key not in st.session_state:
        st.session_state[key] = count_wrong(project, run.id)
    return int(st.session_state[key])


def lead(project: Project, run: Run | None, cards: Sequence[Card]) -> str:
    """Says where the review stands, in cards, as the sidebar does."""
    parts = []
    if run:
        answered = counted(run.size - run.statuses.get("failed", 0), "labelled text")
        parts.append(f"The model got {wrong_in(project, run):,} of {answered} wrong.")
    if cards:
        reviewed = sum(not card.awaits_verdict for card in cards)
        parts.append(f"{reviewed:,} of {counted(len(cards), 'card')} reviewed.")
    return " ".join(parts) or "Notes are short rules that help the language model to avoid its mistakes."


def gaps(job: jobs.Job) -> str:
    """Says what the cards do not show about the job that wrote them."""
    request, done, parts = from_json(NotesJob, job.arguments), job.result, []
    writer = request.writer or request.model
    if writer and words_conventions(writer) and 0 < done["written"] == done["by_rule"]:
        parts.append(f"Templates worded the new notes, as {short_name(writer)} gave none that could be used.")
    if one_offs := done.get("one_offs"):
        parts.append(f"{counted(one_offs, 'mistake')} got no card, as a note would only repeat the label.")
    return " ".join(parts)


def advanced_menu(project: Project, cards: Sequence[Card]) -> bool:
    """Draws the page's Advanced menu, and returns whether the cards are to show all their tools."""
    with st.popover("Advanced", key="advanced_on_notes", width="content").container(width=380, gap="xsmall"):
        shows_tools = bool(cards) and st.toggle(
            "Show tools to grade, split and check notes", **layout.kept("notes_tools")
        )
        safe.caption("When notes are written")
        for key, (label, meaning) in _WRITING.items():
            st.checkbox(label, help=meaning, **layout.kept(key))
        if project.task.takes_feedback:
            show_feedback = partial(st.session_state.update, {FEEDBACK: True})
            st.button("See prediction feedback", on_click=show_feedback)
        if cards:
            _check_all(project, cards)
            _downloads(project)
    return shows_tools


def _check_all(project: Project, cards: Sequence[Card]) -> None:
    if st.button("Check all notes", icon=":material/fact_check:"):
        jobs.submit(project, CheckAllNotesJob())
        st.rerun()
    checks = [note.fixes for card in cards for note in card.notes if note.fixes is not None]
    so_far = f" So far, {sum(checks):,} of {len(checks):,} are fixed." if checks else ""
    safe.caption(f"This asks the model about each mistake again with its note, at one call each.{so_far}")


def _downloads(project: Project) -> None:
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
