"""What the pages call each batch, the way to it, its gold menu, and the notices about work that people share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

import streamlit as st

from pages.shared import layout, safe
from pages.shared.session import can_see, current_project, go_to, request_page
from verbicl_core.workflow.accounts import public_url
from verbicl_core.workflow.label.assignment import batch_progress, has_hidden_picks, take_over, waiting_counts
from verbicl_core.workflow.label.gold import gold_in, hide_gold, reveal
from verbicl_core.workflow.label.queue import Batch, Queue
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import Home
from verbicl_core.workflow.team.adjudication import awaiting_adjudication, dispute_counts
from verbicl_core.workflow.team.inbox import Inbox, read_inbox
from verbicl_core.workflow.wording import counted

_WATCH_SECONDS = 20


@dataclass(frozen=True)
class BatchText:
    """What the pages say of a batch. `step` is the page to go on to when it is done."""

    name: str
    use: str
    step: str


PURPOSES = {
    "demonstration": BatchText("Picks", "The model learns from these labels.", "notes"),
    "reference": BatchText("Test set", "Runs are scored against these labels.", "predict"),
    "audit": BatchText("Audit", "A blind sample for a score. Each skip makes it less certain.", "results"),
    "review": BatchText("Review", "The predictions, least sure first.", "results"),
}


def batch_name(batch: Batch) -> str:
    return PURPOSES[batch.purpose].name + (f" of run {batch.run}" if batch.run else "")


def open_batch(path: Path, batch: Batch) -> NoReturn:
    go_to("label", path, batch=batch_name(batch))


def open_own_work(home: Home, path: Path) -> NoReturn:
    """Opens the first batch in which something waits for this person, or else their first page."""
    if batch := read_inbox(home.open(path)).batch:
        open_batch(path, batch)
    go_to("label", path)


def onward_button(project: Project, queue: Queue) -> None:
    """Draws a button to this batch's disputes, else to the next step, else to this person's other work."""
    batch, step, finished = queue.batch, PURPOSES[queue.batch.purpose].step, not queue.count("Unlabelled")
    if finished and project.person.can("review") and (disputed := dispute_counts(project).get(batch)):
        to_disputes = partial(request_page, "team", of=batch_name(batch), view="Disputes")
        layout.onward(f"Settle {counted(disputed, 'dispute')}", on_click=to_disputes)
    elif can_see(step) and queue.entries:
        layout.next_step(step, f"Go to {step.capitalize()}", primary=finished, run=batch.run)
    elif finished and (waiting := waiting_counts(project)):
        other, count = next(iter(waiting.items()))
        # While the page's switch is drawn, the address can be changed only through it.
        turn_to = partial(st.session_state.update, batch=batch_name(other))
        layout.onward(f"{count:,} more in {batch_name(other)}", on_click=turn_to)


def with_other_people(project: Project, batch: Batch) -> None:
    """Tells a reviewer who has finished their part what others still hold."""
    work = batch_progress(project, batch)
    if not (holders := [f"{each.name} has {each.waiting:,}" for each in work.people if each.waiting]):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        how = " To move them, split the batch again on the Team page." if work.division else ""
        safe.info(f"Others still have examples to label: {', '.join(holders)}.{how}")
        if not work.division:
            st.button("Take them over", on_click=take_over, args=(project, batch))


def watch_for_work(project: Project) -> None:
    """Announces new work.

    It waits for a click, since drawing the page claims examples for someone who may have gone.
    """

    before: Inbox | None = None

    @st.fragment(run_every=_WATCH_SECONDS)
    def watch() -> None:
        nonlocal before
        now = read_inbox(project)
        before = before or now
        if now.to_label > before.to_label or now.to_read > before.to_read:
            with st.container(horizontal=True, vertical_alignment="center"):
                safe.info("There is something new for you.")
                if st.button("Show it", type="primary"):
                    st.rerun()

    if public_url() is not None:
        watch()


def gold_menu(project: Project, batch: Batch, title: str = "Reveal all gold") -> None:
    """Draws the menus that reveal gold and take it back, where this person may and there is any."""
    if not project.person.can("review"):
        return
    gold, key = gold_in(project, batch), f"gold_{batch.id}"

    def offer(label: str, step: Callable[[Project, list[str], Batch], int], ids: list[str]) -> None:
        # A callback runs first, so an event from the editor cannot cut the click short.
        def act() -> None:
            step(project, ids, batch)
            st.session_state[f"{key}_times"] = times + 1

        st.button(label, type="primary" if step is reveal else "secondary", on_click=act)

    # Results shows an audit's gold beside the predictions, and hiding it again does not make people forget.
    caveat = " A label typed after a reveal is not blind, so the score treats it as in doubt."
    caveat = caveat if batch.purpose == "audit" else ""
    # A new key closes the menu after each action.
    times = st.session_state.get(f"{key}_times", 0)
    if gold.hidden:
        with st.popover(title, icon=":material/visibility:", key=f"{key}_reveal_{times}").container(
            width=340
        ):
            others = f" Other people were to label {gold.with_others:,} of them." if gold.with_others else ""
            safe.caption(
                "For a simulation: the labels that came with the pool fill "
                f"{counted(len(gold.hidden), 'unlabelled example')}.{others} You can undo this.{caveat}"
            )
            offer(f"Reveal {counted(len(gold.hidden), 'label')}", reveal, gold.hidden)
    if gold.revealed:
        with st.popover("Undo reveal", icon=":material/undo:", key=f"{key}_undo_{times}").container(
            width=340
        ):
            safe.caption(
                f"The examples wait to be labelled again. Labels that people made or edited stay.{caveat}"
            )
            with st.container(horizontal=True):
                if gold.latest != gold.revealed:
                    offer(f"Hide the last {len(gold.latest):,}", hide_gold, gold.latest)
                offer(f"Hide {counted(len(gold.revealed), 'revealed label')}", hide_gold, gold.revealed)


def withheld(what: str) -> bool:
    """Returns whether `what` could give away an answer that this person has to give blind, and if so says that."""
    hidden = has_hidden_picks(current_project())
    if hidden:
        safe.info(f"{what} are hidden until you have labelled the examples that you share with other people.")
    return hidden


def corrections_notice(project: Project, queue: Queue) -> None:
    """Tells someone whose new answer is saved, but is not the label, what happens to it."""
    ids = set(awaiting_adjudication(project, queue.batch))
    if numbers := [str(entry.number) for entry in queue.entries if entry.example.id in ids]:
        which = f"examples {', '.join(numbers)}" if numbers[1:] else f"example {numbers[0]}"
        safe.warning(
            f"A reviewer had already settled {which}. Your change is saved and sent to the reviewers, "
            "but their label stands until they have looked at it."
        )
