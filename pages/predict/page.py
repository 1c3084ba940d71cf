"""Predict: start a run, watch its predictions come in, and download the labelled file."""

from collections.abc import Iterator, Mapping

import streamlit as st

from pages.predict.batch import batch_panel
from pages.predict.form import start_form, texts_to_predict
from pages.shared import layout, safe
from pages.shared.export import export_menu, labelled_file_button
from pages.shared.job_panel import job_panel
from pages.shared.runs import latest_answers, prediction_list
from pages.shared.session import current_project, go_to
from verbicl_core.records import Split, from_json
from verbicl_core.workflow import jobs
from verbicl_core.workflow.export.own_file import missing_rows_remarks
from verbicl_core.workflow.job_kinds import PredictJob, ResumeRunJob
from verbicl_core.workflow.overview import NextStep, Overview, overview
from verbicl_core.workflow.predict.runs import Run, get_run, list_runs
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.audits import sample_of
from verbicl_core.workflow.results.counterparts import pair_of
from verbicl_core.workflow.results.default_runs import result_runs
from verbicl_core.workflow.wording import counted, model_location, run_title, short_name

RUN_JOBS = ("predict", "resume", "baseline", "pair")


def what_resumes(job: jobs.Job) -> str:
    """Describes a stopped job with a student. It may have begun on Results, with other choices than the form's."""
    request = from_json(PredictJob, job.arguments)
    texts = "the test set" if request.split == "test" else "the pool"
    if request.agreement:
        return f"Resume goes on with {texts}, to match the language model on {request.agreement:.0%} of it."
    if request.llm_share and request.llm_share < 1:
        return f"Resume goes on with {texts}, and sends the language model at most {request.llm_share:.0%} of it."
    return f"Resume goes on with {texts}, by the student alone." if request.llm_share == 0 else ""


def students_run(project: Project, job: jobs.Job | None) -> Run | None:
    """Returns the student's finished run, if this job goes on to ask the language model only for a comparison."""
    if job is None or job.kind not in ("predict", "resume"):
        return None
    own = result_runs(project, with_baselines=False)
    if job.kind == "predict":
        compares = job.arguments.get("llm_share", 1) is None and not job.arguments.get("agreement")
        since = (run for run in own if run.cascade and run.split == "test" and (run.finished or "") >= job.at)
        return next(since, None) if compares else None
    run = get_run(project, job.arguments["run_id"])
    student = None if run.id in {each.id for each in own} else pair_of(project, run).student
    return student if student in own and student.finished else None


def while_running(project: Project) -> None:
    run = students_run(project, jobs.latest_job(project, *RUN_JOBS))
    if run is None:
        latest_answers(project)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        safe.success(
            "The student has finished. The language model is now answering the same texts, to compare."
        )
        if layout.onward("See results"):
            go_to("results", run=str(run.id))
    prediction_list(project, run)


def run_to_show(project: Project, runs: Mapping[int, Run], job: jobs.Job | None) -> int:
    """Returns the id of the run that the last job worked on, or else of the newest."""
    batch = jobs.latest_job(project, "batch")
    if student := students_run(project, job):
        return student.id
    if batch and batch.arguments["run_id"] in runs and not (job and job.id > batch.id):
        return int(batch.arguments["run_id"])
    if job and job.kind == "resume" and job.state != "done" and job.arguments["run_id"] in runs:
        return int(job.arguments["run_id"])
    if job and job.kind in ("predict", "resume") and job.state == "done":
        return int(job.result["id"])
    return max((run.id for run in result_runs(project, with_baselines=False) if run.done), default=max(runs))


def open_actions(step: NextStep | None) -> Iterator[str]:
    while step:
        yield step.action
        step = step.otherwise


def outcome_bar(project: Project, run: Run, now: Overview, is_stopped: bool, is_waiting: bool) -> bool:
    """Says what a run has done, and offers what follows. Returns whether that is the page's next step."""
    # The overview asks for another run once the labels or notes have changed.
    is_current = ("test" if run.split == "test" else "predict") not in open_actions(now.next)
    is_whole = run.size >= texts_to_predict(now).get(run.split, 0)
    unusable = run.done - run.statuses.get("ok", 0)
    done = f"Run {run.id} has predicted {counted(run.size, 'text')}"
    since = "" if is_current or not is_whole else " Your labels or notes have changed since."
    with st.container(horizontal=True, vertical_alignment="center"):
        if run.left:
            safe.info(f"Run {run.id} has predicted {run.size - run.left:,} of {counted(run.size, 'text')}.")
            can_finish = not (is_stopped or is_waiting)
            if can_finish and st.button(
                f"Predict the last {run.left:,}", type="primary", icon=":material/replay:"
            ):
                jobs.submit(project, ResumeRunJob(run_id=run.id))
                st.rerun()
            if run.split == "test":
                layout.next_step("results", "See results", primary=False, run=run.id)
            elif run.finished:  # Only calls that failed are left, and they may fail again.
                labelled_file_button(project, run.id, primary=False)
            return can_finish
        if run.split == "test":
            safe.success(f"{done} of the test set.{since}")
            layout.next_step("results", "See results", primary=not since, run=run.id)
            return not since
        safe.success(f"{done}{'' if is_whole else ' of the pool'}.{since}")
        is_audited = (audit := sample_of(project, run.id)) and not audit.waiting
        layout.next_step(
            "results", "See results" if is_audited else "Audit the predictions", primary=False, run=run.id
        )
        labelled_file_button(project, run.id, primary=is_whole and is_current)
    if unusable:
        safe.caption(
            f"The model gave no usable answer for {counted(unusable, 'text')}. The file leaves those blank."
        )
    for remark in missing_rows_remarks(project):
        safe.caption(remark)
    return is_whole and is_current


project = current_project()
now, model = overview(project), project.settings.model
layout.heading("Predict", "A model learns from your labels, and labels the other texts.")
if not now.labelled and not project.task.is_described:
    layout.empty_state(
        "Nothing to learn from yet",
        "Label some texts first. To try without any labels, add the label names on the Data page.",
        "label",
        "Label texts",
    )

# Each part has a container that is always there, so that the others keep their places.
with st.container():
    with st.container():
        in_batch = batch_panel(project)
    job = job_panel(project, *RUN_JOBS, live=lambda: while_running(project))
    is_stopped = bool(job and not job.active and job.state != "done")
    if job and is_stopped and job.kind == "predict" and (said := what_resumes(job)):
        safe.caption(said)
    st.empty()  # It takes the place of the progress bar as soon as the job has ended.
if job and job.active:
    st.stop()

outcome, form = st.container(), st.container()
started = {run.id: run for run in list_runs(project)}
runs, has_next = {run.id: run for run in started.values() if run.done}, False
if runs:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        titles = {each: run_title(run) for each, run in runs.items()}
        run = runs[layout.choose("Predictions", titles, run_to_show(project, runs, job))]
        if (menu := st.popover("Other downloads", icon=":material/download:", on_change="rerun")).open:
            with menu:
                export_menu(project, run.id)
    prediction_list(project, run)
    is_the_stopped = bool(job and is_stopped and job.arguments.get("run_id") == run.id)
    with outcome:
        has_next = outcome_bar(project, run, now, is_the_stopped, run.id in in_batch)
        asks_another = (run.model.name, run.model.base_url) != (model.name, model.base_url)
        if run.left and not is_the_stopped and asks_another and (run.cascade is None or run.cascade.asked):
            safe.info(
                f"Finishing it asks the run's own model, {short_name(run.model)}, {model_location(run.model)}."
            )
with form:
    if texts_to_predict(now):
        usual: Split = started[max(started)].split if started and now.next.action != "test" else "test"
        usual = next((each for each in texts_to_predict(now) if each == st.query_params.get("texts")), usual)
        batch = jobs.latest_job(project, "batch")
        is_under_way = is_stopped or in_batch or (batch and batch.state != "done")
        waiting = {each.split for each in started.values() if each.id in in_batch}
        start_form(project, now, job, usual, waiting, primary=not (has_next or is_under_way))
        if not (runs or is_under_way):
            then = (
                "A run on the test set gives a score, and one on the pool" if now.test.examples else "The run"
            )
            layout.empty_box(
                "Predictions will appear here", f"{then} gives you your labelled file to download."
            )
    elif not has_next:
        with st.container(border=True, horizontal_alignment="center"):
            layout.placeholder("Every text has a label", "There is nothing left to predict.")
            labelled_file_button(project)
            st.space("small")
