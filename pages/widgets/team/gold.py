"""Revealing a batch's gold after a confirmation, and taking it back."""

from collections.abc import Callable

import streamlit as st

from pages.widgets import safe
from verbicl_core.workflow.label.label_queue import Batch
from verbicl_core.workflow.label.revealing import gold_in, hide_gold, reveal
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted


def gold_menu(project: Project, batch: Batch, title: str = "Reveal all gold") -> None:
    """Draws nothing for someone who may not reveal, or where there is no gold to reveal or to take back."""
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
        with (
            st.popover(title, icon=":material/visibility:", key=f"{key}_reveal_{times}"),
            st.container(width=340),
        ):
            others = f" Other people were to label {gold.with_others:,} of them." if gold.with_others else ""
            safe.caption(
                "For a simulation: the labels that came with the pool fill "
                f"{counted(len(gold.hidden), 'unlabelled example')}.{others} You can undo this.{caveat}"
            )
            offer(f"Reveal {counted(len(gold.hidden), 'label')}", reveal, gold.hidden)
    if gold.revealed:
        with (
            st.popover("Undo reveal", icon=":material/undo:", key=f"{key}_undo_{times}"),
            st.container(width=340),
        ):
            safe.caption(
                f"The examples wait to be labelled again. Labels that people made or edited stay.{caveat}"
            )
            with st.container(horizontal=True):
                if gold.latest != gold.revealed:
                    offer(f"Hide the last {len(gold.latest):,}", hide_gold, gold.latest)
                offer(f"Hide {counted(len(gold.revealed), 'revealed label')}", hide_gold, gold.revealed)
