"""What the pages call each batch, the way to it, its gold menu, and the notices about work that people share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import streamlit as st

from pages.shared import safe
from pages.shared.session import current_project, go_to
from verbicl_core.workflow import jobs
from verbicl_core.workflow.accounts import public_url
from verbicl_core.workflow.job_kinds import SelectJob
from verbicl_core.workflow.label.assignment import batch_progress, has_hidden_picks, take_over
from verbicl_core.workflow.label.gold import gold_in, hide_gold, reveal
from verbicl_core.workflow.label.queue import Batch, Queue
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import Home
from verbicl_core.workflow.team.adjudication import awaiting_adjudication
from verbicl_core.workflow.team.inbox import Inbox, read_inbox
from verbicl_core.workflow.wording import counted

FIRST_PICKS = 32
_WATCH_SECONDS = 20


@dataclass(frozen=True)
class BatchText:
    """What the pages call a batch, and what they say that it is for."""

    name: str
    use: str


PURPOSES = {
    "demonstration": BatchText("Picks", "The model learns from these labels."),
    "reference": BatchText("Test set", "The model is scored against these labels."),
    "audit": BatchText("Audit", "Label this random sample to score the run. Try not to skip any."),
    "review": BatchText("Review", "Correct the predictions. The least sure come first."),
}


def start_picking(project: Project) -> None:
    """Starts to pick the first texts in the usual way, unless that is under way."""
    if not any(job.kind == SelectJob.kind for job in jobs.active_jobs(project)):
        jobs.submit(project, SelectJob(min(FIRST_PICKS, overview(project).pool.distinct)))


def batch_name(batch: Batch) -> str:
    return PURPOSES[batch.purpose].name + (f" of run {batch.run}" if batch.run else "")


def open_batch(path: Path, batch: Batch) -> NoReturn:
    go_to("label", path, batch=batch_name(batch))


def open_own_work(home: Home, path: Path) -> NoReturn:
    """Opens the first batch in which something waits for this person, or else their first page."""
    if batch := read_inbox(home.open(path)).batch:
        open_batch(path, batch)
    go_to("label", path)


def with_other_people(project: Project, batch: Batch) -> None:
    """Tells a reviewer who has finished their part what others still hold."""
    work = batch_progress(project, batch)
    if not (holders := [f"{each.name} has {each.waiting:,}" for each in work.people if each.waiting]):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        how = " To move them, split the work again on the Team page." if work.division else ""
        safe.info(f"Others still have texts to label: {', '.join(holders)}.{how}")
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
    caveat = (
        " Whoever labels a text after a reveal may have seen its gold, so the score trusts that label less."
    )
    caveat = caveat if batch.purpose == "audit" else ""
    # A new key closes the menu after each action.
    times = st.session_state.get(f"{key}_times", 0)
    if gold.hidden:
        with st.popover(title, icon=":material/visibility:", key=f"{key}_reveal_{times}").container(
            width=340
        ):
            others = f" Other people were to label {gold.with_others:,} of them." if gold.with_others else ""
            safe.caption(
                "Gold is the known answer that came with the file. To try the app without typing, use it as the "
                f"label of {counted(len(gold.hidden), 'text')}.{others} You can undo this.{caveat}"
            )
            offer(f"Reveal {counted(len(gold.hidden), 'label')}", reveal, gold.hidden)
    if gold.revealed:
        with st.popover("Undo reveal", icon=":material/undo:", key=f"{key}_undo_{times}").container(
            width=340
        ):
            safe.caption(f"The texts will need labels again. Labels that people made or edited stay.{caveat}")
            with st.container(horizontal=True):
                if gold.latest != gold.revealed:
                    offer(f"Hide the last {len(gold.latest):,}", hide_gold, gold.latest)
                offer(f"Hide {counted(len(gold.revealed), 'revealed label')}", hide_gold, gold.revealed)


def withheld(what: str) -> bool:
    """Returns whether `what` could give away an answer that this person has to give blind, and if so says that."""
    hidden = has_hidden_picks(current_project())
    if hidden:
        safe.info(f"{what} are hidden until you have labelled the texts that you share with other people.")
    return hidden


def corrections_notice(project: Project, queue: Queue) -> None:
    """Tells someone whose new answer is saved, but is not the label, what happens to it."""
    ids = set(awaiting_adjudication(project, queue.batch))
    if numbers := [str(entry.number) for entry in queue.entries if entry.example.id in ids]:
        which = f"texts {', '.join(numbers)}" if numbers[1:] else f"text {numbers[0]}"
        safe.warning(
            f"A reviewer had already settled {which}. Your change is saved and sent to the reviewers, "
            "but their label stands until they have looked at it."
        )
