"""The components for reviewing notes and for adding one's own."""

from collections.abc import Mapping, Sequence

import streamlit as st

from pages.notes.card_data import card_data
from pages.shared import layout, safe
from pages.shared.components import Component
from verbicl_core.records import Json, digest, from_json, to_json
from verbicl_core.reporting import markup
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import CheckNoteJob, RewriteNoteJob, TryNoteJob
from verbicl_core.workflow.label.assignment import blinded_texts
from verbicl_core.workflow.label.outbox import Action
from verbicl_core.workflow.notes import review
from verbicl_core.workflow.notes.cards import Card
from verbicl_core.workflow.notes.review import Review
from verbicl_core.workflow.notes.review_jobs import forecast_trial, untried
from verbicl_core.workflow.notes.writer import writer_of
from verbicl_core.workflow.predict.forecasts import forecast_sentence
from verbicl_core.workflow.predict.predictors import build_predictor, require_labels
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import short_name

_COMPONENT = Component("note_review", "notes/review.js", ("notes/review.css",))
_KEY = "notes"
_OWN_NOTE = Component("own_note", "notes/own_note.js", ("notes/review.css",))
_OWN_NOTE_KEY = "own-note"
_POLL_SECONDS = 0.7


def review_notes(
    project: Project, cards: Sequence[Card], latest: Mapping[int, jobs.Job], busy: bool, shows_tools: bool
) -> None:
    data = card_data(review.labels_seen(project), cards) | {
        "guidelines": project.task.spec.guidelines.splitlines(),
        "canPromote": project.person.can("manage"),
        "canTryAll": bool(untried(cards)) and not busy,
        "trialCost": _trial_cost(project),
        "advanced": shows_tools,
        "me": project.author,
        "writer": short_name(writer_of(project)),
        "grades": review.GRADES,
        "longest": review.LONGEST_NOTE,
        "markupStyles": markup.CSS,
        "jobs": {i: {"kind": j.kind, "active": j.active, "failure": j.message} for i, j in latest.items()},
    }
    _COMPONENT.show(project, _KEY, data, lambda action: _apply(project, action))
    if waited_for := {job.id for job in latest.values() if job.active}:
        _redraw_when_one_ends(project, waited_for)


def _trial_cost(project: Project) -> str:
    """Forecasts a card's trial once for each state of the labels and settings, and not after every verdict."""
    settings, labelled = project.settings, len(review.labels_seen(project).texts)
    key = f"trial_cost_{digest(to_json([settings, labelled]))}"
    if key not in st.session_state:
        st.session_state[key] = forecast_sentence(forecast_trial(project, 1)) if labelled > 1 else ""
    return str(st.session_state[key])


def dialog_request(project: Project) -> dict[str, Json]:
    """Returns a `key` that is new each time, with the `example` whose label to fix, or none to try all the cards."""
    return _COMPONENT.view(project, _KEY)


@st.fragment(run_every=_POLL_SECONDS)
def _redraw_when_one_ends(project: Project, job_ids: set[int]) -> None:
    if job_ids - {job.id for job in jobs.active_jobs(project)}:
        st.rerun()


def _apply(project: Project, action: Action) -> None:
    key = action["key"]
    match action["kind"]:
        case "review":
            keyed = (each | {"key": f"{key}:{each['note_id']}"} for each in action["reviews"])
            review.apply_reviews(project, [from_json(Review, each) for each in keyed])
        case "own":
            _add_own_note(project, action)
        case "rewrite":
            note, revision, whole = action["note"], action["revision"], bool(action.get("whole"))
            jobs.submit(project, RewriteNoteJob(note, revision, action["text"], key, whole))
        case "try_note":
            jobs.submit(project, TryNoteJob(action["note"]))
        case "check":
            jobs.submit(project, CheckNoteJob(action["note"]))


def _add_own_note(project: Project, action: Action) -> bool:
    example, text, label = action["example"], action["text"], action["label"]
    return review.add_note(
        project, example, text, beside=action.get("note"), seen_label=label, key=action["key"]
    )


def own_note_button(project: Project) -> None:
    if st.button("Add a note", icon=":material/add:"):
        _own_note_dialog(project)


@st.dialog("Add a note of your own", width="medium")
def _own_note_dialog(project: Project) -> None:
    def add(action: Action) -> None:
        if _add_own_note(project, action):
            st.session_state["own_note_added"] = True

    if st.session_state.pop("own_note_added", False):
        st.rerun()
    hidden, labelled = blinded_texts(project), require_labels(build_predictor(project)).demonstrations
    shown = {each.example.id: each for each in labelled if each.example.fingerprint not in hidden}
    if not shown:
        safe.info("Label the texts that you share with other people first.")
        return
    drafted = _OWN_NOTE.view(project, _OWN_NOTE_KEY).get("example")
    titles = {name: f"{name}: {each.example.text[:200]}" for name, each in shown.items()}
    chosen = shown[layout.choose("Show the note with this example", titles, drafted)]
    st.html(markup.labelled(project.task, chosen.example, chosen.label))
    data = {"example": chosen.example.id, "label": digest(chosen.label), "asked": drafted}
    _OWN_NOTE.show(project, _OWN_NOTE_KEY, data | {"longest": review.LONGEST_NOTE}, add)
