"""The choice of OpenAI's Batch API, and a batch's status while it waits."""

from dataclasses import replace

import streamlit as st

from pages.shared import layout, safe
from pages.shared.job_panel import job_panel
from verbicl_core.models.servers import may_take_batches
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import BatchJob, PredictJob
from verbicl_core.workflow.predict.batches import queue_finishing, waiting_runs
from verbicl_core.workflow.predict.forecasts import Forecast
from verbicl_core.workflow.predict.prediction import forecast_prediction
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import money

_HELP = (
    "This uses OpenAI's Batch API, at half the price. The first few calls, which try the model or teach the student, "
    "are at the full price."
)


def choose_batch(project: Project, request: PredictJob) -> tuple[PredictJob, Forecast]:
    """Offers a batch where the server may take one. Returns the request as chosen, with its forecast."""
    ordinary = forecast_prediction(project, request)
    if not may_take_batches(project.settings.model):
        return request, ordinary
    if (latest := jobs.latest_job(project, BatchJob.kind)) and latest.active:
        safe.caption("While the batch waits, a run on other texts makes ordinary calls, at the full price.")
        return request, ordinary
    as_batch = replace(request, batch=True)
    in_batch = forecast_prediction(project, as_batch)
    with st.container(horizontal=True, vertical_alignment="center"):
        label = "Send as a batch, and wait up to 24 hours"
        chosen = st.checkbox(label, help=_HELP, **layout.kept("as_a_batch"))
        if ordinary.cost and money(in_batch.cost) != money(ordinary.cost):
            safe.caption(f"That costs {money(in_batch.cost)} instead of {money(ordinary.cost)}.")
        elif ordinary.cost != 0:
            safe.caption("A batch is billed at half the price.")
    return (as_batch, in_batch) if chosen else (request, ordinary)


def batch_panel(project: Project) -> set[int]:
    """Shows the batch that is awaited, and any that nothing awaits. Returns the ids of their runs."""
    job = job_panel(project, BatchJob.kind, live=lambda: _while_waiting(project))
    if job and job.active:
        return {job.arguments["run_id"], *(each.run for each in waiting_runs(project))}
    stopped = job.arguments["run_id"] if job and job.state != "done" else None
    waiting = waiting_runs(project)
    for each in waiting:
        with st.container(horizontal=True, vertical_alignment="center"):
            safe.info(each.sentence)
            waits = each.run != stopped and st.button("Wait for the batch", key=f"wait_for_batch_{each.run}")
            cancels = st.button("Cancel the batch", key=f"cancel_batch_{each.run}")
        if waits or cancels:
            queue_finishing(project, each, cancels)
            st.rerun()
    return {each.run for each in waiting}


def _while_waiting(project: Project) -> None:
    job = jobs.latest_job(project, BatchJob.kind)
    if job and job.arguments["cancels"]:
        safe.caption("What the provider has answered is paid for, and will be kept.")
    elif job:
        safe.caption(
            f"Run {job.arguments['run_id']} goes as a batch, which can take up to 24 hours. Once it is sent, you "
            "can close the app. Its answers are collected when you next open this project."
        )
