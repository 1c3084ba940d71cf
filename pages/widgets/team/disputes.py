"""Adjudication: the answers to one disputed example, side by side."""

from html import escape

import streamlit as st

from pages.widgets import layout, safe
from pages.widgets.editors import single_editor
from verbicl_core.errors import UserError
from verbicl_core.evaluation import markup
from verbicl_core.evaluation.markup import Mark
from verbicl_core.records import Label, digest
from verbicl_core.tasks import Task
from verbicl_core.workflow.label.label_queue import Batch
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.teamwork.adjudicating import Dispute, disputes_in, take_answer
from verbicl_core.workflow.wording import counted

_ACROSS = 3


def disputes(project: Project, batch: Batch) -> None:
    found, task = disputes_in(project, batch), project.task
    with st.container():
        if refusal := st.session_state.pop("dispute_refusal", None):
            safe.error(refusal)
    if not found:
        with st.container(border=True):
            layout.placeholder(
                "Nothing to settle", "Examples that people label differently will appear here."
            )
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        safe.caption(f"{counted(len(found), 'example')} to settle. None has a label until then.")
        dispute = found[layout.stepper(len(found), f"dispute_{batch.id}")]
        key = f"settle-{digest([batch.id, dispute.example.id])}"
        st.space("small")
        editing = st.toggle("Edit the label", key=f"{key}-editing")
    if editing:
        single_editor(project, dispute.example.id, key, batch)
    else:
        _side_by_side(project, task, batch, dispute)


def _side_by_side(project: Project, task: Task, batch: Batch, dispute: Dispute) -> None:
    answers = sorted(dispute.answers, key=lambda answer: answer.author)

    def take(number: int) -> None:
        try:
            take_answer(project, dispute, answers[number], batch)
        except UserError as error:
            st.session_state["dispute_refusal"] = str(error)

    if dispute.flag:
        for thread in dispute.flag.threads:
            safe.warning("Flagged by " * bool(thread.asker) + thread.signed)
    if not task.marks_text:
        st.html(markup.labelled(task, dispute.example, None))
    for number, answer in enumerate(answers):
        if number % _ACROSS == 0:
            columns = st.columns(min(_ACROSS, len(dispute.answers)), border=True)
        with columns[number % _ACROSS]:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.html(f'<div class="v-person"><b>{escape(answer.author)}</b></div>')
                st.button("Take this", key=f"take_{answer.key}", on_click=take, args=(number,))
            st.html(_answer_html(task, dispute, answer.label))
    safe.caption("Blue is what the answers do not share.")
    if task.spec.guidelines:
        st.subheader("Guidelines", anchor=False)
        st.text(task.spec.guidelines)


def _answer_html(task: Task, dispute: Dispute, label: Label) -> str:
    """What is not in every answer stands out."""
    lines, labels, text = task.outline(label), [each.label for each in dispute.answers], ""
    if task.marks_text:
        agreed = set.intersection(*(set(task.items(each)) for each in labels))
        marks = [Mark(i.fragments, i.type, "right" if i in agreed else "wanted") for i in task.items(label)]
        text = markup.marked_text(dispute.example.text, marks)
        if len(lines) == len(marks) > 0:  # the outline would only repeat the marks
            return text
    common = set.intersection(*({line.strip() for line in task.outline(each)} for each in labels))
    rows = "".join(
        f'<div class="{"wanted" * (line.strip() not in common)}">{escape(line)}</div>' for line in lines
    )
    return f'{text}<div class="v-tree">{rows}</div>' if lines else text + safe.caption_html("Nothing marked")
