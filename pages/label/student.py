"""The student's parts of the Label page: the menus for suggestions and the learning curve, and their refresh."""

from functools import partial
from html import escape

import streamlit as st

from pages.shared import layout, safe
from verbicl_core.reporting.figures import learning_figure
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import RefreshJob, SuggestionsJob
from verbicl_core.workflow.jobs import Job
from verbicl_core.workflow.label.learning_curve import CAVEAT, FIRST_POINT, STAGE, stored_curve
from verbicl_core.workflow.label.queue import Queue
from verbicl_core.workflow.label.refresh import (
    cancel_refresh,
    download_notice,
    request_refresh,
    turn_suggestions,
)
from verbicl_core.workflow.label.suggestions import FEWEST_LABELS, forecast_suggestions
from verbicl_core.workflow.predict.forecasts import forecast_sentence
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted, progress_line, short_name

_POLL_SECONDS = 1.5


def suggestions_menu(project: Project, queue: Queue, refresh: Job | None) -> None:
    menu = st.popover("Suggestions", icon=":material/lightbulb:", key="label_suggestions", on_change="rerun")
    # The page is drawn again at every save, so a closed menu works nothing out.
    if not menu.open:
        return
    on, has_student = project.settings.suggestions, queue.task.reranker is not None
    download = download_notice(project) if has_student else ""
    with menu, st.container(width=380):
        layout.on_edit(
            st.toggle,
            "Suggest a label for each text",
            on,
            key="label_suggesting",
            take=partial(turn_suggestions, project),
        )
        if has_student:
            safe.caption(
                f"The student, a small model on this machine, starts to suggest once there are {FEWEST_LABELS} "
                f"labels, and improves with more. It is free. {download}"
            )
        safe.caption(
            "People tend to accept suggestions, so there are none in the test set, in audits, or for texts "
            "that several people label."
        )
        if on:
            _progress(project, refresh)
        if on and not (has_student and stored_curve(project).labels >= FEWEST_LABELS):
            with safe.showing_mistakes():
                _offer_model(project, has_student)


def _offer_model(project: Project, has_student: bool) -> None:
    why = "The student has too few labels so far." if has_student else "This kind of task has no student."
    cost = forecast_sentence(forecast_suggestions(project))
    safe.info(f"{why} You can ask {short_name(project.settings.model)} instead. {cost}")
    st.button("Ask the language model", on_click=_ask_model, args=(project,))


def _ask_model(project: Project) -> None:
    jobs.submit(project, SuggestionsJob())
    st.session_state["label_suggestions"] = False


def curve_menu(project: Project, refresh: Job | None) -> None:
    menu = st.popover("Learning curve", icon=":material/show_chart:", key="label_curve", on_change="rerun")
    if not menu.open:
        return
    curve = stored_curve(project)
    with menu, st.container(width=460):
        if curve.points:
            _lead(curve.sentence, curve.details)
            figure = learning_figure({each.labels: each.score for each in curve.points}, curve.title)
            alt = f"{curve.title} against the number of labels. {curve.details}"
            st.plotly_chart(figure, config={"displayModeBar": False}, alt=alt)
            safe.caption(f"This is the student's score on labels that it did not learn from. {CAVEAT}")
        elif curve.labels < FIRST_POINT:
            _lead(curve.sentence, f"The curve starts at {FIRST_POINT} labels, and you have {curve.labels}.")
        else:
            _lead(
                "Would more labels help?",
                "See how the student, a small model on this machine, improves with more labels. It is free.",
            )
        _progress(project, refresh)
        # With suggestions on, a cancelled refresh would start again at once.
        if refresh and refresh.active and not project.settings.suggestions:
            st.button("Cancel", on_click=cancel_refresh, args=(project,))
        if refresh and refresh.state == "failed":
            safe.warning(refresh.message)
        if curve.labels >= FIRST_POINT and not (curve.current or (refresh and refresh.active)):
            if notice := download_notice(project):
                safe.caption(notice)
            title = (
                f"Update the curve for {counted(curve.labels, 'label')}" if curve.points else "Draw the curve"
            )
            st.button(title, on_click=request_refresh, args=(project,))


def _lead(sentence: str, details: str) -> None:
    st.html(f"<b>{escape(sentence)}</b>{safe.caption_html(details)}")


def _progress(project: Project, refresh: Job | None) -> None:
    @st.fragment(run_every=_POLL_SECONDS)
    def bar() -> None:
        job = jobs.latest_job(project, RefreshJob.kind)
        if job and job.active:
            line = progress_line(job.stage or "Starting the student", job.done, job.total)
            st.progress(min(1.0, job.done / job.total) if job.total else 0.0)
            safe.caption(line)

    if refresh and refresh.active:
        bar()


def failure_notice(project: Project, refresh: Job | None) -> None:
    """Says why the student has stopped, to those who may start it again."""
    if refresh and refresh.state == "failed" and refresh.message and project.settings.suggestions:
        with st.container(horizontal=True, vertical_alignment="center"):
            safe.warning(refresh.message)
            st.button("Start the student", on_click=request_refresh, args=(project,))


def watch_refresh(project: Project, refresh: Job | None) -> None:
    """Draws the page again whenever a running refresh has stored something. It takes up no room."""

    def stored(job: Job | None) -> object:
        return job and (job.id, job.active, job.done if job.stage == STAGE else None)

    @st.fragment(run_every=_POLL_SECONDS)
    def watch() -> None:
        jobs.active_jobs(project)  # This starts the worker again if it has died.
        if stored(jobs.latest_job(project, RefreshJob.kind)) != stored(refresh):
            st.rerun()

    if refresh and refresh.active:
        with st.container(key="label_watch"):
            watch()
