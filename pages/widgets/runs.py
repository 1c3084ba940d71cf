"""A run before, during and after: its forecast, its latest answers, and all of them."""

from collections.abc import Iterable

import streamlit as st

from pages.widgets import layout, safe
from verbicl_core.evaluation.markup import labelled
from verbicl_core.records import Example, Prediction
from verbicl_core.tasks import Task
from verbicl_core.workflow.predict import running
from verbicl_core.workflow.predict.estimating import Forecast
from verbicl_core.workflow.predict.running import Run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import STATUS_WORDS, duration, money, tally

_A_PAGE, _WHILE_RUNNING = 25, 8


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
            f"That may pass the cap of {money(cap)}. A job stops at its cap, and keeps what it has done."
        )
    if st.session_state.get("settings_unsaved"):
        safe.warning("Your changes in Settings are not saved yet, so they do not count here.")


def latest_answers(project: Project) -> None:
    if run := running.run_in_progress(project):
        newest = running.predictions_of(project, run.id, _WHILE_RUNNING, max(0, run.done - _WHILE_RUNNING))
        safe.caption(f"So far: {tally(run.statuses)}. You can close this tab; the run goes on.")
        _show(project.task, reversed(list(enumerate(newest, run.done - len(newest) + 1))))


def prediction_list(project: Project, run: Run) -> None:
    safe.caption(f"{tally(run.statuses).capitalize()}, in {duration(run.seconds)}.")
    listing = st.container()
    start = layout.page_start(run.done, _A_PAGE, f"page_of_{run.id}")
    with listing:
        _show(project.task, enumerate(running.predictions_of(project, run.id, _A_PAGE, start), start + 1))


def _show(task: Task, numbered: Iterable[tuple[int, tuple[Example, Prediction]]]) -> None:
    safe.rows(
        (
            str(number),
            labelled(task, example, each.answer.label if each.answer else None)
            + safe.caption_html(_aside(each)),
            "" if each.status == "ok" else STATUS_WORDS[each.status],
        )
        for number, (example, each) in numbered
    )


def _aside(prediction: Prediction) -> str:
    strays = prediction.answer.strays if prediction.answer else ()
    named = ", ".join(f'"{stray.text}" ({stray.type})' for stray in strays)
    left_out = f"Left out, as not in the text or of an unknown type: {named}." if strays else ""
    return f"{prediction.remark} {left_out}".strip()
