"""The bar above a finished sample: how it was made, and a tour from its picks to its mistakes.

The address holds the tour's stop, so reloading and going back keep the place, and any other link leaves the tour.
"""

from dataclasses import dataclass, field
from html import escape

import streamlit as st

from pages.shared import session
from pages.shared.samples import start_empty
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.datasets import Sample
from verbicl_core.workflow.projects.finished import finished_sample
from verbicl_core.workflow.results.default_runs import result_runs
from verbicl_core.workflow.wording import counted

_STOP = "tour"


@dataclass(frozen=True)
class Stop:
    """A page, the `place` in it as its address gives that, and what the tour says there."""

    page: str
    title: str
    text: str
    place: dict[str, str] = field(default_factory=dict)


def sample_bar(project: Project, page: str) -> None:
    """Draws the tour's stop if the address names one on this page. Otherwise only Results has a bar."""
    wanted = st.query_params.get(_STOP)
    if not (wanted or page == "results") or not (sample := finished_sample(project)):
        return
    stops = _stops(project)
    at = next((at for at, stop in enumerate(stops) if (str(at + 1), stop.page) == (wanted, page)), None)
    if at is None and page != "results":
        return
    with st.container(horizontal=True, vertical_alignment="center", key="sample_bar"):
        if at is None:
            _say("A finished sample.", sample.provenance)
        else:
            _say(f"{at + 1} of {len(stops)}: {stops[at].title}.", stops[at].text)
        if at:
            _link(project, "Back", stops[at - 1], at)
        else:
            st.empty()  # The next link keeps its place, and so the keyboard's focus.
        if at is None:
            _link(project, "Take the tour", stops[0], 1, key="tour_next")
            _start_again(project, sample)
        elif at + 1 < len(stops):
            _link(project, "Next", stops[at + 1], at + 2, key="tour_next")
            _link(project, "Leave the tour", key="tour_leave")
        else:
            _link(project, "End the tour", key="tour_next")
            _start_again(project, sample)


def _stops(project: Project) -> list[Stop]:
    """Lists the stops on the pages that this person may see."""
    now = overview(project)
    pool_runs = [run for run in result_runs(project) if run.split == "pool"]
    stops = [
        Stop(
            "select",
            "The picks",
            f"Nobody has to label all {counted(now.pool.examples, 'text')}. Verb-ICL picked the "
            f"{now.picked:,} that together show the most of their wording.",
            {"view": "coverage"},
        ),
        Stop(
            "label",
            "The labels",
            "A person labels each pick on this page. This sample came with its labels, and is model-labelled.",
            {"text": "1"},
        ),
        Stop(
            "notes",
            "The notes",
            "The language model tried the picks, and its mistakes became notes that it reads next time. A reviewer "
            "accepts, rewords or rejects each. Here a larger model did that.",
        ),
        Stop(
            "results",
            "The score",
            "Some texts with known answers were kept apart as a test. The language model took it with the notes "
            "and without them. The student, a small model that learns from the labels, took it too.",
            {"view": "overview"},
        ),
        *(
            Stop(
                "results",
                "The audit",
                "The student then labelled all the other texts. Checking a random sample of its predictions "
                "shows how far they can be trusted.",
                {"run": str(run.id), "view": "audit"},
            )
            for run in pool_runs[-1:]
        ),
        Stop(
            "results",
            "The mistakes",
            "Every mistake can be read beside the right answer. They show what to do next: label more texts, "
            "add a note or connect a stronger model.",
            {"view": "mistakes"},
        ),
    ]
    return [stop for stop in stops if session.can_see(stop.page)]


def _say(title: str, text: str) -> None:
    st.html(f'<div class="v-tour" role="status"><b>{escape(title)}</b> {escape(text)}</div>')


def _link(
    project: Project, label: str, stop: Stop | None = None, number: int = 0, key: str | None = None
) -> None:
    """Links to a stop, or else to Results. A button would not do, since an editor's event can cut its run short."""
    page, place = (stop.page, stop.place | {_STOP: str(number)}) if stop else ("results", {})
    query = {"project": project.path.name, **place}
    with st.container(width="content", key=key):
        st.page_link(f"pages/{page}/page.py", label=label, query_params=query)


def _start_again(project: Project, sample: Sample) -> None:
    if not project.person.can("manage"):
        return
    about = "Opens a new project with the same texts and no labels. This one stays as it is."
    if st.button("Start again", key="start_again", help=about):
        start_empty(sample)
    session.forget_created()
