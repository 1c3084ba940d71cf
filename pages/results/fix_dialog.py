"""The dialog on one mistake: correct its gold, write a note, or edit the guidelines."""

from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

import streamlit as st

from pages.results import tabs
from pages.shared import safe
from pages.shared.batches import withheld
from pages.shared.label_editor import embedded_editor
from verbicl_core.errors import ConflictError
from verbicl_core.records import digest
from verbicl_core.workflow.label.queue import label_summary
from verbicl_core.workflow.notes.review import LONGEST_NOTE
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import fixes
from verbicl_core.workflow.results.comparisons import answers_html
from verbicl_core.workflow.results.evaluation import EvaluatedRun

_OPEN, _SAVED = "results_fixing", "results_fix_saved"
_HOST_CHARACTERS = 90


@dataclass
class _Opened:
    """`key` makes a second click on Save harmless. `guidelines` are those that this person has been shown."""

    run_id: int
    example_id: str
    guidelines: str | None = None
    key: str = field(default_factory=lambda: uuid4().hex)


def open_fix(run_id: int, example_id: str) -> None:
    st.session_state[_OPEN] = _Opened(run_id, example_id)


def fix_dialog(project: Project) -> None:
    """Shows the dialog from when a mistake is chosen until a fix is saved or it is closed."""
    if opened := st.session_state.get(_OPEN):
        _dialog(project, opened)


def saved_notice() -> None:
    """Says once what was saved, and leads on to a rerun where that can show something."""
    message, to_rerun, changed = st.session_state.pop(_SAVED, ("", False, False))
    if message:
        # The notice is out of sight when the list is scrolled. A toast reads Markdown, so it holds nobody's words.
        saved = "Saved. You can try it on the Fixes tab." if to_rerun else "Saved, and scored again."
        st.toast(saved if changed else "There was no change to save.")
        with st.container(horizontal=True, vertical_alignment="center"):
            safe.success(message)
            if to_rerun and tabs.asked_view() != "fixes":
                st.button("Try the fix", on_click=tabs.open_view, args=("fixes",))


def _close() -> None:
    st.session_state.pop(_OPEN, None)


def _saved(message: str, to_rerun: bool = True, changed: bool = True) -> None:
    _close()
    st.session_state[_SAVED] = message, to_rerun and changed, changed
    st.rerun()


# Escape or a click outside would throw away what has been typed.
@st.dialog("Fix this mistake", width="large", dismissible=False)
def _dialog(project: Project, opened: _Opened) -> None:
    with safe.showing_mistakes():
        evaluated, _ = fixes.scored_example(project, opened.example_id, opened.run_id)
        st.html(answers_html(opened.example_id, {"Model": evaluated}))
        titles = ["Write a note", "Edit the guidelines", "Correct the label"]
        note, guidelines, gold = st.tabs(titles, key=f"fix_{opened.key}", on_change="rerun")
        # The editor takes the focus when it appears, so it comes last and is drawn only once it is chosen.
        if gold.open:
            with gold:
                _gold(project, opened, evaluated)
        with note, safe.showing_mistakes():
            _note(project, opened, evaluated)
        with guidelines, safe.showing_mistakes():
            _guidelines(project, opened, evaluated)
    if st.button("Close without saving", type="tertiary", icon=":material/close:"):
        _close()
        st.rerun()


def _gold(project: Project, opened: _Opened, evaluated: EvaluatedRun) -> None:
    safe.caption(
        "You have seen the prediction, so the audit will treat the corrected label as in doubt."
        if evaluated.sample
        else "If the label is wrong, correct it. Every run is scored again, and the old label is kept."
    )
    queue = fixes.gold_queue(project, opened.example_id, opened.run_id)
    key = f"gold-{digest([queue.batch.id, opened.example_id])}"
    if embedded_editor(
        project, queue, opened.example_id, key, partial(fixes.save_correction, project, run_id=opened.run_id)
    ):
        _saved(f"Corrected the label of text {opened.example_id}. The scores use it now.", to_rerun=False)


def _note(project: Project, opened: _Opened, evaluated: EvaluatedRun) -> None:
    if withheld("Notes"):
        return
    hosts = {
        each.example.id: f"{each.example.text[:_HOST_CHARACTERS]} → {label_summary(evaluated.task, each.label)}"
        for each in fixes.note_hosts(project, opened.example_id, opened.run_id)
    }
    if not hosts:
        safe.info("A note goes with a labelled example, and there is none. Edit the guidelines instead.")
        return
    with st.form(f"note_{opened.key}", border=False):
        hint = "A rule that would help on other texts too"
        text = st.text_area("Note", max_chars=LONGEST_NOTE, placeholder=hint, height=80)
        host = st.selectbox("Show the note with this example", hosts, format_func=hosts.__getitem__)
        safe.caption(f"The model gets only your note, never this text or its label. {_caveat(evaluated)}")
        if st.form_submit_button("Save note", type="primary"):
            fixes.note_mistake(project, opened.example_id, text, opened.run_id, host=host, key=opened.key)
            _saved("The note is saved and accepted. You can edit or reject it on the Notes page.")


def _guidelines(project: Project, opened: _Opened, evaluated: EvaluatedRun) -> None:
    if not project.person.can("manage"):
        safe.info("Only an owner can edit the guidelines. You can write a note.")
        return
    if opened.guidelines is None:
        opened.guidelines = project.task.spec.guidelines
    with st.form(f"guidelines_{opened.key}", border=False):
        st.session_state.setdefault(f"guidelines_text_{opened.key}", opened.guidelines)
        text = st.text_area("Guidelines", key=f"guidelines_text_{opened.key}", height=200)
        safe.caption(f"People who label and the language model all see these. {_caveat(evaluated)}")
        if not st.form_submit_button("Save guidelines", type="primary"):
            return
        try:
            changed = fixes.edit_guidelines(
                project, opened.example_id, text, opened.run_id, seen=opened.guidelines
            )
        except ConflictError as conflict:
            opened.guidelines = project.task.spec.guidelines
            safe.warning(f"{conflict} Save again to replace these:\n{opened.guidelines}")
        else:
            _saved(
                "The guidelines are saved." if changed else "The guidelines are unchanged.", changed=changed
            )


def _caveat(evaluated: EvaluatedRun) -> str:
    sentences = ["The student reads no notes or guidelines."] if evaluated.run.cascade else []
    if evaluated.part == "test":
        sentences.append("Later scores will warn that a fix came from this test text.")
    return " ".join(sentences)
