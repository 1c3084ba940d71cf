"""A run before, during and after: its forecast, its latest answers, and all of them."""

import streamlit as st

from pages.shared import layout, safe
from verbicl_core.models.spending import exact_money
from verbicl_core.reporting.markup import labelled
from verbicl_core.tasks import Task
from verbicl_core.workflow import jobs
from verbicl_core.workflow.predict import runs
from verbicl_core.workflow.predict.forecasts import Forecast
from verbicl_core.workflow.predict.runs import Run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.attribution import Attributed, attributed, stored_predictor
from verbicl_core.workflow.results.run_costs import time_taken
from verbicl_core.workflow.wording import (
    STATUS_WORDS,
    cascade_sentence,
    dropped_sentence,
    duration,
    label_in_words,
    money,
    tally,
)

_ROWS_PER_PAGE, _ROWS_WHILE_RUNNING = 25, 8
_ANSWERED_BY = {"llm": "by the model", "student": "by the student", "both": "by the model, corrected"}


def forecast_metrics(
    project: Project,
    expected: Forecast,
    *,
    with_student: bool = False,
    at_most: bool = False,
    batch: bool = False,
) -> None:
    """Shows the language model's part of some work. With `at_most`, the work may well need less."""
    about = "up to about" if at_most else "about"
    calls, tokens, cost, time = st.columns(4)
    calls.metric(
        "Calls, at most" if at_most else "Calls",
        f"{expected.calls:,}",
        help="Requests to the language model. One that it has answered before is not sent again.",
    )
    total = expected.input_tokens + expected.output_tokens
    unit = "Models are paid by the token, which is a short word or part of a long one."
    tokens.metric(f"Tokens, {about}", f"{round(total, 2 - len(str(total))):,}", help=unit)
    dollars = money(expected.cost)
    cost.metric(
        f"Cost, {about}" if dollars.startswith("$") else "Cost",
        dollars.capitalize().replace("$", r"\$"),
        help="This model has no listed price. Enter one in Settings." if expected.cost is None else None,
    )
    cap = project.settings.cap
    if batch:
        time.metric(
            "Time, at most" if cap is None else "Time for each batch, at most",
            "24 h",
            help="If the provider's queue is full, the texts go in several batches.",
        )
        if cap is not None and expected.cost:
            safe.caption(
                "A batch is only sent if the cap covers the most that it could cost, often ten times the forecast. "
                "Under a lower cap, the texts go in several batches, one after another."
            )
    else:
        time.metric(
            f"{'Language model’s time' if with_student else 'Time'}, {about}",
            duration(expected.seconds),
            help="From this project's earlier calls."
            if expected.measured
            else "A guess, until this model has been used.",
        )
    if cap is not None and expected.cost is None:
        safe.warning(
            "This cannot start yet, because the spending cap needs the model's price. Enter it in Settings."
        )
    elif cap is not None and expected.cost and expected.cost > cap:
        safe.warning(
            f"This may reach the spending cap of {exact_money(cap)}. If so, it stops and keeps its work."
        )
    if st.session_state.get("settings_unsaved"):
        safe.warning("Your changes in Settings are not saved yet, so they do not count here.")


def latest_answers(project: Project) -> None:
    """Shows the run that the active job is filling. Until the job has opened its run, there is none."""
    job = jobs.latest_job(project, "resume")
    run = runs.get_run(project, job.arguments["run_id"]) if job and job.active else None
    if run and run.done:
        safe.caption(f"So far: {tally(run.statuses)}. The run goes on if you close this tab.")
        start = max(0, run.done - _ROWS_WHILE_RUNNING)
        safe.rows(reversed(_rows(project, run, _ROWS_WHILE_RUNNING, start)))


def prediction_list(project: Project, run: Run) -> None:
    time = time_taken(project, run)
    shared = f" {cascade_sentence(run.cascade)}" if run.cascade and run.done == run.size else ""
    safe.caption(f"{tally(run.statuses).capitalize()}, in {time}.{shared}")
    if run.stale:
        safe.caption("The label names have changed since this run. Scores and downloads use the new ones.")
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
        html += safe.caption_html(f"Corrected by the student. The model said: {own}")
    if found.dropped:
        html += safe.caption_html(dropped_sentence(found.dropped))
    return html


def _rows(project: Project, run: Run, count: int, start: int) -> list[tuple[str, str, str]]:
    predictor, rows = stored_predictor(project, run.id), []
    for number, (example, each) in enumerate(runs.predictions_of(project, run.id, count, start), start + 1):
        found = attributed(predictor, example, each)
        html = answer_html(predictor.task, found) + safe.caption_html(each.remark)
        tail = _ANSWERED_BY[found.answered_by] if found.answered_by else STATUS_WORDS[each.status]
        rows.append((str(number), html, tail))
    return rows
