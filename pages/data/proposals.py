"""Classes proposed from the pool: asking for them, and editing, merging and accepting them."""

from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from typing import Any

import streamlit as st

from pages.shared import layout, safe
from pages.shared.job_panel import job_panel
from verbicl_core.errors import UserError
from verbicl_core.records import DEFAULT_MODEL
from verbicl_core.tasks import quoted
from verbicl_core.workflow import jobs, proposals
from verbicl_core.workflow.job_kinds import ProposeClassesJob
from verbicl_core.workflow.predict.forecasts import forecast_sentence, model_download_sentence
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.proposals import FEWEST_CLASSES, KEEP, LEAVE_OUT, MOST_CLASSES, ClassEdit, Proposal
from verbicl_core.workflow.wording import model_location, short_name

VIEW = "Propose classes"
_METHOD = (
    "A small model on this machine groups your texts by topic, and names each group after its typical words. "
    "You then edit, merge and accept them. It costs nothing."
)
_TEXTS_SHOWN = 3


def offer(project: Project) -> None:
    """Offers a proposal to someone who has no names yet."""

    def show() -> None:
        st.session_state["data_view"] = VIEW
        if not proposals.latest_proposal(project):
            _start(project)

    st.button("Propose classes from the texts", icon=":material/bubble_chart:", on_click=show)


def proposals_view(project: Project) -> None:
    with st.container():
        job = job_panel(project, ProposeClassesJob.kind)
    if job and job.active:
        return
    if latest := proposals.latest_proposal(project):
        _review(project, *latest)
        return
    with st.container(border=True, horizontal_alignment="center"):
        layout.placeholder("Find the classes in your texts", f"{_METHOD} {proposals.encoder_notice(project)}")
        st.button("Propose classes", type="primary", on_click=_start, args=(project,))
        st.space("small")


def _start(project: Project, count: int | None = None, ask_model: bool = False) -> None:
    # A quick job can end before the page is drawn without the menus, which would leave them open.
    st.session_state["count_menu"] = st.session_state["naming_menu"] = False
    if not any(job.kind == ProposeClassesJob.kind for job in jobs.active_jobs(project)):
        jobs.submit(project, ProposeClassesJob(count, ask_model))


def _review(project: Project, number: int, proposal: Proposal) -> None:
    key, edits = f"proposal_{project.uid}_{number}", proposals.load_edits(project, number, proposal)
    with st.container(horizontal=True, vertical_alignment="center"):
        source = "by the language model" if proposal.model else "after their typical words"
        about = f"{len(proposal.classes)} groups in {proposal.sampled:,} texts, named {source}."
        safe.caption(" ".join([about, *proposal.remarks]))
        _count_menu(project, proposal, key)
        _naming_menu(project, proposal)
        accepting = st.container(width="content")
    known = {name.casefold() for name in project.task.allowed()}
    new = None
    with st.container(), safe.showing_mistakes():
        new = [t for t in proposals.merged(proposals.edited_classes(edits)) if t.name.casefold() not in known]
    with accepting:
        if known and new == []:
            layout.next_step("predict", "Predict with these classes")
        else:
            label = (
                f"Accept {len(new)} {'class' if len(new) == 1 else 'classes'}"
                if new
                else "Accept the classes"
            )
            arguments = project, number, proposal
            st.button(label, type="primary", disabled=not new, on_click=_accept, args=arguments, key="accept")
    store = partial(proposals.store_edit, project, number)
    for at, each in enumerate(edits):
        _card(proposal, edits, at, f"{key}_{at}", each.name.strip().casefold() in known, partial(store, at))


def _count_menu(project: Project, proposal: Proposal, key: str) -> None:
    count = max(FEWEST_CLASSES, len(proposal.classes))
    menu = st.popover("More or fewer", key="count_menu", on_change="rerun")
    with menu, st.form(f"{key}_count_form", border=False, width=300):
        st.number_input("Number of classes", FEWEST_CLASSES, MOST_CLASSES, count, key=f"{key}_count")
        safe.caption("A new proposal replaces this one, and your edits to it. Accepted classes stay.")
        st.form_submit_button(
            "Propose again", on_click=lambda: _start(project, st.session_state[f"{key}_count"])
        )


def _naming_menu(project: Project, proposal: Proposal) -> None:
    menu = st.popover("Name with the model", key="naming_menu", on_change="rerun")
    if not menu.open:
        return
    model = project.settings.models[-1]
    with menu, st.container(width=380), safe.showing_mistakes():
        safe.caption(
            f"{short_name(model)}, {model_location(model)}, reads the typical texts of each group, and replaces "
            f"the names and definitions. {forecast_sentence(proposals.forecast_naming(project, proposal))} "
            f"{model_download_sentence(model)}"
        )
        if model.name == DEFAULT_MODEL:
            safe.caption(
                "The built-in model is small, so its names may be no better. Connect another in Settings."
            )
        st.button("Name the classes", type="primary", on_click=_start, args=(project, proposal.count, True))


def _accept(project: Project, number: int, proposal: Proposal) -> None:
    try:
        edits = proposals.load_edits(project, number, proposal)
        added = proposals.accept_classes(project, proposals.edited_classes(edits))
    except UserError as error:
        st.session_state["outcome"] = "error", str(error)
        return
    if added:
        names = quoted(term.name for term in added)
        st.session_state["outcome"] = "success", f"Added {names}. Predict can label with them now."


def _card(
    proposal: Proposal,
    edits: Sequence[ClassEdit],
    at: int,
    key: str,
    is_known: bool,
    store: Callable[[str, str | int], None],
) -> None:
    def stored(part: str) -> dict[str, Any]:
        return {"key": f"{key}_{part}", "on_change": lambda: store(part, st.session_state[f"{key}_{part}"])}

    proposed, edit, goes_to = proposal.classes[at], edits[at], proposals.destination(edits, at)
    is_kept = goes_to == at
    # The options keep the proposed names, so that typing a name never resets a choice.
    fates = {KEEP: "Keep", LEAVE_OUT: "Leave out"}
    fates |= {n: f"Merge into {n + 1}: {each.name}" for n, each in enumerate(proposal.classes) if n != at}
    with st.container(border=True):
        fields, texts = st.columns(2, gap="medium")
        with fields, st.container(gap="xsmall"):
            with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
                st.text(str(at + 1), width=24)
                st.text_input(
                    f"Name of proposed class {at + 1}",
                    edit.name,
                    label_visibility="collapsed",
                    disabled=not is_kept,
                    **stored("name"),
                )
                layout.choose(
                    f"What to do with proposed class {at + 1}",
                    fates,
                    edit.fate,
                    label_visibility="collapsed",
                    width=230,
                    **stored("fate"),
                )
            st.text_area(
                f"Definition of proposed class {at + 1}",
                edit.definition,
                height=68,
                placeholder="What it means (optional)",
                label_visibility="collapsed",
                disabled=goes_to is None or (is_known and is_kept),
                **stored("definition"),
            )
        with texts:
            state = " The project has this class now." if is_known and is_kept else ""
            typical = "".join(f'<li dir="auto">{escape(t)}</li>' for t in proposed.texts[:_TEXTS_SHOWN])
            caption = safe.caption_html(f"{proposed.share:.0%} of the texts.{state}")
            st.html(f'{caption}<ul class="v-typical">{typical}</ul>')
