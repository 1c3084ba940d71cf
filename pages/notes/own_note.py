"""A reviewer's own note on any labelled example, whether or not the model got it wrong."""

import streamlit as st

from pages.shared import layout, safe
from pages.shared.components import Component
from verbicl_core.records import digest
from verbicl_core.reporting import markup
from verbicl_core.workflow.label.assignment import blinded_texts
from verbicl_core.workflow.label.outbox import Action
from verbicl_core.workflow.notes import review
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.project import Project

_COMPONENT = Component("own_note", "notes/own_note.js", ("notes/review.css",))
_KEY = "own-note"


def own_note_button(project: Project) -> None:
    if st.button("Add a note", icon=":material/add:"):
        _dialog(project)


@st.dialog("Add a note of your own", width="medium")
def _dialog(project: Project) -> None:
    def add(action: Action) -> None:
        example, text, label = action["example"], action["text"], action["label"]
        if review.add_note(project, example, text, seen_label=label, key=action["key"]):
            st.session_state["own_note_added"] = True

    if st.session_state.pop("own_note_added", False):
        st.rerun()
    hidden, labelled = blinded_texts(project), build_predictor(project).demonstrations
    shown = {each.example.id: each for each in labelled if each.example.fingerprint not in hidden}
    if not shown:
        safe.info("Label the examples that you share with other people first.")
        return
    drafted = _COMPONENT.view(project, _KEY).get("example")
    titles = {name: f"{name}: {each.example.text[:200]}" for name, each in shown.items()}
    chosen = shown[layout.choose("Example", titles, drafted)]
    st.html(markup.labelled(project.task, chosen.example, chosen.label))
    data = {"example": chosen.example.id, "label": digest(chosen.label), "asked": drafted}
    _COMPONENT.show(project, _KEY, data | {"longest": review.LONGEST_NOTE}, add)
