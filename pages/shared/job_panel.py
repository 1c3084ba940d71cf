"""A job's progress, with cancel and resume."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import streamlit as st

from pages.shared import safe
from pages.shared.layout import dollars_input
from verbicl_core.models.spending import exact_money
from verbicl_core.workflow import jobs
from verbicl_core.workflow.jobs import Job
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import duration, model_location, progress_line, short_name

_POLL_SECONDS = 0.7


def job_panel(project: Project, *kinds: str, live: Callable[[], None] | None = None) -> Job | None:
    """Shows and returns the latest job of these kinds. `live` draws partial results under the bar.

    The page is drawn again when the job ends. A job that is done shows nothing.
    """
    job = jobs.latest_job(project, *kinds)
    if job and job.active:
        _progress(project, job.id, kinds, live)
    elif job and job.state != "done" and project.person.can(jobs.ability_for(job.kind)):
        _stopped(project, job)
    return job


def _stopped(project: Project, job: Job) -> None:
    cap, errors = None, list[str]()
    alignment: Literal["center", "bottom"] = "center" if job.cap_reached is None else "bottom"
    with st.container(horizontal=True, vertical_alignment=alignment, wrap=False):
        if job.cap_reached is not None:
            cap = _at_the_cap(project, job, job.cap_reached, errors)
        elif job.state == "failed":
            safe.error(job.message)
        else:
            safe.info("Cancelled. The work that was finished is kept.")
        resumes = st.button("Resume", type="primary", icon=":material/replay:", key=f"resume_{job.id}")
    if jobs.has_outdated_model(project, job):
        models = dict.fromkeys(
            f"{short_name(each)}, {model_location(each)}" for each in project.settings.models
        )
        safe.caption(
            f"The model has changed in Settings, so Resume starts again with {' and '.join(models)}."
        )
    if resumes and not errors:
        jobs.resume(project, job, cap)
        st.rerun()


def _at_the_cap(project: Project, job: Job, reached: float, errors: list[str]) -> float | None:
    """Returns the cap to resume with, or None to keep the job's own or else the project's."""
    saved = project.settings.cap
    if job.cap is None and (saved is None or saved > reached):
        now = "has been removed" if saved is None else f"is now {exact_money(saved)}"
        safe.info(f"This stopped at the spending cap, and its work is kept. The cap {now}.")
        return None
    if not project.person.can("manage"):
        safe.warning(f"{job.message} An owner can raise the cap.")
        return None
    safe.warning(job.message)
    higher = max(2 * reached, 0.01, saved or 0)
    return dollars_input("New cap for this job, in dollars", higher, errors, f"cap_{job.id}", width=200)


@st.fragment(run_every=_POLL_SECONDS)
def _progress(project: Project, job_id: int, kinds: tuple[str, ...], live: Callable[[], None] | None) -> None:
    active = jobs.active_jobs(project)
    job = next((job for job in active if job.id == job_id and job.kind in kinds), None)
    if job is None:
        st.rerun()
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
            with st.container(gap="xsmall"):
                st.text(_status_line(job, active))
                st.progress(min(1.0, job.done / job.total) if job.total else 0.0)
            if project.person.can(jobs.ability_for(job.kind)):
                cancel = partial(jobs.cancel, project, job.id)
                st.button(
                    "Cancel", key=f"cancel_{job.id}", disabled=job.state == "cancelling", on_click=cancel
                )
        if live:
            live()


def _status_line(job: Job, active: list[Job]) -> str:
    if job.state == "cancelling":
        return "Stopping…"
    if job.state == "queued" or not job.stage:
        behind = any(other.id < job.id and other.lane == job.lane for other in active)
        return "Waiting for another job to finish…" if behind else "Starting…"
    left = f", about {duration(job.seconds_left)} left" if job.seconds_left else ""
    return progress_line(job.stage, job.done, job.total) + left
