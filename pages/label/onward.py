"""Where the Label page leads once a person's texts are labelled."""

from functools import partial

import streamlit as st

from pages.shared import layout
from pages.shared.batches import batch_name
from pages.shared.export import labelled_file_button
from pages.shared.session import can_see, request_page
from verbicl_core.workflow.label.assignment import waiting_counts
from verbicl_core.workflow.label.queue import DEMONSTRATIONS, Queue
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.team.adjudication import dispute_counts
from verbicl_core.workflow.wording import counted


def onward_buttons(project: Project, queue: Queue) -> None:
    """Leads to this batch's disputes, else to the next step, else to this person's other work."""
    batch, finished = queue.batch, not queue.count("Unlabelled")
    if finished and project.person.can("review") and (disputed := dispute_counts(project).get(batch)):
        to_disputes = partial(request_page, "team", of=batch_name(batch), view="Disputes")
        layout.onward(f"Settle {counted(disputed, 'dispute')}", on_click=to_disputes)
    elif queue.entries and batch.run and can_see("results"):
        layout.next_step("results", "Go to Results", primary=finished, run=batch.run)
    elif queue.entries and can_see("predict"):
        _after_labelling(project, queue)
    elif queue.entries and batch == DEMONSTRATIONS and can_see("notes"):
        layout.next_step("notes", "Go to Notes")
    elif finished and (waiting := waiting_counts(project)):
        other, count = next(iter(waiting.items()))
        # While the page's switch is drawn, the address can be changed only through it.
        turn_to = partial(st.session_state.update, batch=batch_name(other))
        layout.onward(f"Label {count:,} more in {batch_name(other)}", on_click=turn_to)


def _after_labelling(project: Project, queue: Queue) -> None:
    now = overview(project)
    if queue.batch != DEMONSTRATIONS:
        layout.next_step("predict", "Predict the test set", texts="test")
        return
    if now.next.page == "results" and now.next.run:  # The predictions are up to date with the labels.
        layout.next_step("results", "Go to Results", run=now.next.run)
    elif now.labelled < now.pool.examples:
        if now.next.action in ("notes", "review"):
            layout.next_step("notes", "Go to Notes", primary=False)
        # With a test set, it is worth seeing a score before the whole pool is paid for.
        layout.next_step("predict", "Go to Predict" if now.test.examples else "Predict the rest")
    else:
        labelled_file_button(project)
