"""The review component: a list of notes, and a card for the one at hand."""

from collections.abc import Sequence

import streamlit as st

from pages.widgets.components import Component
from pages.widgets.review.cards import cards
from verbicl_core.evaluation import markup
from verbicl_core.records import Json, from_json
from verbicl_core.workflow import jobs
from verbicl_core.workflow.label.receipts import Action
from verbicl_core.workflow.notes import reviewing
from verbicl_core.workflow.notes.noting import writer_of
from verbicl_core.workflow.notes.reviewing import Note, Review
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import short_name

_COMPONENT = Component("note_review", "notes/review.js", ("notes/review.css", "notes/card.css"))
_KEY = "notes"
_POLL_SECONDS = 0.7


def review_desk(project: Project, notes: Sequence[Note]) -> None:
    latest = reviewing.note_jobs(project)
    data = cards(project.task, notes) | {
        "me": project.author,
        "writer": short_name(writer_of(project)),
        "grades": reviewing.GRADES,
        "longest": reviewing.LONGEST_NOTE,
        "markupStyles": markup.CSS,
        "jobs": {i: {"kind": j.kind, "active": j.active, "failure": j.message} for i, j in latest.items()},
    }
    _COMPONENT.show(project, _KEY, data, lambda action: _apply(project, action))
    if waited_for := {job.id for job in latest.values() if job.active}:
        _redraw_when_one_ends(project, waited_for)


def relabel_request(project: Project) -> dict[str, Json]:
    """The `example` whose label the reviewer last asked to fix, with a `key` that is new for each asking."""
    return _COMPONENT.view(project, _KEY)


@st.fragment(run_every=_POLL_SECONDS)
def _redraw_when_one_ends(project: Project, job_ids: set[int]) -> None:
    if job_ids - {job.id for job in jobs.active_jobs(project)}:
        st.rerun()


def _apply(project: Project, action: Action) -> None:
    key, note_id = action["key"], action.get("note")
    match action["kind"]:
        case "review":
            keyed = (each | {"key": f"{key}:{each['note_id']}"} for each in action["reviews"])
            reviewing.review(project, [from_json(Review, each) for each in keyed])
        case "own":
            example, text, label = action["example"], action["text"], action["label"]
            reviewing.add_note(project, example, text, beside=note_id, seen_label=label, key=key)
        case "rewrite":
            jobs.submit(
                project, "rewrite", note_id=note_id, revision=action["revision"], wish=action["text"], key=key
            )
        case "check":
            jobs.submit(project, "check", note_id=note_id)
