"""The Disputes tab, which shows the answers to one disputed example side by side."""

from functools import partial
from html import escape

import streamlit as st

from pages.shared import layout, safe
from pages.shared.label_editor import single_editor
from verbicl_core.records import Label, digest
from verbicl_core.reporting import markup
from verbicl_core.reporting.markup import Mark
from verbicl_core.tasks import Task
from verbicl_core.workflow.label.queue import Batch
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.team import adjudication
from verbicl_core.workflow.wording import counted

_ACROSS = 3


def disputes(project: Project, batch: Batch) -> None:
    found, task, state = adjudication.disputes_in(project, batch), project.task, st.session_state
    # One container, so that the editor below keeps its place.
    with st.container():
        _last_ruling(batch)
    if again := state.get(f"reconsidering_{batch.id}"):
        safe.caption(f"The text with the ID {again} is settled. Keep its label, or take another answer.")
        _side_by_side(project, task, batch, adjudication.settled_dispute(project, again, batch))
        return
    if not found:
        layout.empty_box("Nothing to settle", "Texts that people label differently will appear here.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        about = st.container()
        dispute = found[layout.stepper(len(found), f"dispute_{batch.id}")]
        key = f"settle-{digest([batch.id, dispute.example.id])}"
        st.space("small")
        editing = st.toggle("Edit the label", key=f"{key}-editing")
    with about:
        status = (
            "got another answer after it was settled. It keeps the settled label for now."
            if dispute.reopened
            else "has no label until you choose one."
        )
        safe.caption(
            f"{counted(len(found), 'text')} to settle. This one, with the ID {dispute.example.id}, {status}"
        )
    if editing:
        single_editor(project, dispute.example.id, key, batch)
    else:
        _side_by_side(project, task, batch, dispute)


def _last_ruling(batch: Batch) -> None:
    """Says what was just settled and offers the way back, since the next dispute looks much like the last."""
    if last := st.session_state.pop(f"settled_{batch.id}", None):
        example_id, message = last
        with st.container(horizontal=True, vertical_alignment="center"):
            safe.success(message)
            reconsider = partial(st.session_state.update, {f"reconsidering_{batch.id}": example_id})
            st.button("Change it", on_click=reconsider)


def _side_by_side(project: Project, task: Task, batch: Batch, dispute: adjudication.Dispute) -> None:
    rulings = [row for row in dispute.answers if row.source == "adjudicated"][-1:]
    given = [row for row in dispute.answers if row.source != "adjudicated"]
    answers, text = [*rulings, *sorted(given, key=lambda row: row.author)], dispute.example.text
    # Answers that are the same get one spelling, so that only real differences stand out.
    canonical = [
        next(one.label for one in answers if task.same(text, one.label, each.label)) for each in answers
    ]

    def take(answer: adjudication.LabelRow) -> None:
        st.session_state.pop(f"reconsidering_{batch.id}", None)
        adjudication.adjudicate_with(project, dispute, answer, batch)
        taken = f"is settled. Answer taken: {_source_name(answer)}"
        how = "keeps its label" if answer in rulings else taken
        st.session_state[f"settled_{batch.id}"] = (
            dispute.example.id,
            f"The text with the ID {dispute.example.id} {how}.",
        )

    if dispute.flag:
        for thread in dispute.flag.threads:
            safe.warning(f"Flagged by {thread.transcript}" if thread.asker else thread.transcript)
    if not task.marks_text:
        st.html(markup.labelled(task, dispute.example, None))
    for number, answer in enumerate(answers):
        if number % _ACROSS == 0:
            columns = st.columns(min(_ACROSS, len(answers)), border=True)
        with columns[number % _ACROSS]:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.html(f'<div class="v-person"><b>{escape(_source_name(answer))}</b></div>')
                verb = "Keep this label" if answer in rulings else "Take this label"
                st.button(verb, key=f"take_{answer.key}", on_click=take, args=(answer,))
            st.html(_answer_html(task, text, canonical[number], canonical))
    safe.caption("The differences are in blue.")
    if task.spec.guidelines:
        st.subheader("Guidelines", anchor=False)
        st.text(task.spec.guidelines)


def _source_name(answer: adjudication.LabelRow) -> str:
    names = {"adjudicated": f"Settled by {answer.author}", "revealed": "Revealed gold"}
    return names.get(answer.source, answer.author)


def _answer_html(task: Task, words: str, label: Label, labels: list[Label]) -> str:
    """Renders one answer, and highlights what is not in all the `labels`."""
    lines, text = task.outline(label), ""
    if task.marks_text:
        agreed = set.intersection(*(set(task.items(each)) for each in labels))
        marked = list(filter(task.is_mark, task.items(label)))
        marks = [Mark(i.fragments, i.type, "right" if i in agreed else "wanted") for i in marked]
        text = markup.marked_text(words, marks)
        if others := [item for item in task.items(label) if not task.is_mark(item)]:
            return text + markup.tree([("" if i in agreed else "wanted", task.item_line(i)) for i in others])
        if len(lines) == len(marks) > 0:  # the outline would only repeat the marks
            return text
    common = set.intersection(*({line.strip() for line in task.outline(each)} for each in labels))
    toned = [("" if line.strip() in common else "wanted", line) for line in lines]
    return text + (markup.tree(toned) if lines else safe.caption_html(task.empty_words.capitalize()))
