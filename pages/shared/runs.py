"""A run before, during and after: its forecast, its latest answers, and all of them."""

import streamlit as st

from pages.shared import layout, safe
from verbicl_core.models.spending import exact_money
from verbicl_core.reporting.markup import labelled
from verbicl_core.tasks import Task
from verbicl_core.workflow import jobs
from verbicl_core.workflow.predict import runs
from verbicl_core.workflow.predict.forecasts import Forecast
from verbicl_core.workflow.predict.runs import Run, predictor_of_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.attribution import Attributed, attributed
from verbicl_core.workflow.wording import (
    STATUS_WORDS,
    dropped_sentence,
    duration,
    label_in_words,
    money,
    tally,
)

_ROWS_PER_PAGE, _ROWS_WHILE_RUNNING = 25, 8


def forecast_metrics(project: Project, expected: Forecast) -> None:
    calls, tokens, cost, time = st.columns(4)
    calls.metric(
        "Calls",
        f"{expected.calls:,}",
        help="At most. A reply that was stored earlier is not asked for again.",
    )
    total = expected.input_tokens + expected.output_tokens
    tokens.metric("Tokens, about", f"{round(total, 2 - len(str(total))):,}")
    cost.metric(
        "Cost, about" if expected.cost else "Cost",
        money(expected.cost).capitalize().replace("$", r"\$"),
        help="This model has no listed price. Enter one in Settings." if expected.cost is None else None,
    )
    basis = (
        "From this project's earlier calls."
        if expected.measured
        else "A guess, until this model has been used."
    )
    time.metric("Time, about", duration(expected.seconds), help=basis)
    cap = project.settings.cap
    if cap is not None and expected.cost and expected.cost > cap:
        safe.warning(
            f"That may pass the cap of {exact_money(cap)}. A job stops at its cap, and keeps what it has done."
        )
    if st.session_state.get("settings_unsaved"):
        safe.warning("Your changes in Settings are not saved yet, so they do not count here.")


def latest_answers(project: Project) -> None:
    """Shows the run that the active job is filling. Until the job has opened its run, there is none."""
    job = jobs.latest_job(project, "resume")
    run = runs.get_run(project, job.arguments["run_id"]) if job and job.active else None
    if run and run.done:
        safe.caption(f"So far: {tally(run.statuses)}. You can close this tab; the run goes on.")
        start = max(0, run.done - _ROWS_WHILE_RUNNING)
        safe.rows(reversed(_rows(project, run, _ROWS_WHILE_RUNNING, start)))


def prediction_list(project: Project, run: Run) -> None:
    safe.caption(f"{tally(run.statuses).capitalize()}, in {duration(run.seconds)}.")
    listing = st.container()
    start = layout.page_start(run.done, _ROWS_PER_PAGE, f"page_of_{run.id}")
    with listing:
        safe.rows(_rows(project, run, _ROWS_PER_PAGE, start))


def answer_html(task: Task, found: Attributed) -> str:
    """Renders an answer, with the model's own below it where the learners changed it, and anything that was dropped."""
    example, prediction = found.example, found.prediction
    html = labelled(task, example, prediction.answer.label if prediction.answer else None)
    if found.changed:
        own = label_in_words(task, found.own.label) if found.own else "nothing usable"
        html += safe.caption_html(f"Changed by the small learners. The model said: {own}")
    if found.dropped:
        html += safe.caption_html(dropped_sentence(found.dropped))
    return html


def _rows(project: Project, run: Run, count: int, start: int) -> list[tuple[str, str, str]]:
    predictor, rows = predictor_of_run(project, run.id), []
    for number, (example, each) in enumerate(runs.predictions_of(project, run.id, count, start), start + 1):
        html = answer_html(predictor.task, attributed(predictor, example, each)) + safe.caption_html(
            each.remark
        )
        rows.append((str(number), html, "" if each.status == "ok" else STATUS_WORDS[each.status]))
    return rows
