"""The top of the page: which run, what its score comes to and the next step, or what to do when there is no score."""

from collections.abc import Sequence
from functools import partial
from html import escape
from typing import NoReturn

import streamlit as st

from pages.results import tabs
from pages.results.audit import audit_steps
from pages.shared import layout, safe
from pages.shared.batches import open_batch
from pages.shared.export import labelled_file_button
from verbicl_core.records import digest
from verbicl_core.reporting.report import takeaway_html
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import BaselineJob
from verbicl_core.workflow.label.queue import REFERENCE
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.predict.runs import Run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.comparisons import headline_run
from verbicl_core.workflow.results.development import Part, development_split, part_to_tune
from verbicl_core.workflow.results.report import report
from verbicl_core.workflow.results.run_costs import priced
from verbicl_core.workflow.results.summary import Summary
from verbicl_core.workflow.results.takeaway import takeaway
from verbicl_core.workflow.results.thresholds import review_of
from verbicl_core.workflow.select.picks import select_reference
from verbicl_core.workflow.wording import counted, money, run_title

_DEFAULT_REFERENCE_SIZE = 100
_REMARKS_SHOWN = 1
_STEP_TEXTS = {"predict": "pool", "test": "test"}
_STEP_LABELS = {"predict": "Predict the pool", "test": "Predict again", "review": "Review the notes"}


def choose_run(project: Project, runs: Sequence[Run]) -> Run:
    """Shows the choice of run. A newer result replaces an earlier choice, unless the address names a run."""
    by_id, default = {run.id: run for run in runs}, headline_run(project).id
    default = next((run.id for run in runs if str(run.id) == st.query_params.get("run")), default)
    # The box would go on showing a run's old name under an old key.
    key = f"results_run_{default}_{digest([run.name for run in runs])}"
    layout.on_edit(
        st.selectbox,
        "Run",
        by_id,
        list(by_id).index(default),
        lambda run_id: run_title(by_id[run_id]),
        key=key,
        take=lambda run_id: st.query_params.update(run=run_id),
        label_visibility="collapsed",
        # The choice of part needs room on the same line.
        width=220 if development_split(project).dev else 340,
    )
    return by_id[st.session_state[key]]


def choose_part(project: Project, run: Run) -> Part:
    """Starts those who make fixes on the development split, so that they do not study the test set's mistakes."""
    if part_to_tune(project, run) == "test":
        return "test"
    titles: dict[Part, str] = {"dev": "Development", "test": "Test"}
    return st.segmented_control(
        "Texts",
        titles,
        default="dev" if project.person.can("review") else "test",
        required=True,
        format_func=titles.__getitem__,
        key="part",
        bind="query-params",
        label_visibility="collapsed",
    )


def download(project: Project, summary: Summary) -> None:
    run_id, scoring = summary.score.run, summary.score.scoring
    st.download_button(
        "Save report",
        lambda: report(project, run_id, scoring, summary.score.part),
        f"{project.name} run {run_id}.html",
        "text/html",
        on_click="ignore",
        icon=":material/download:",
    )


def next_step(project: Project, view: str) -> None:
    """Draws a button to the project's next step. The audit's tab has its own steps, and some others a main button."""
    if not project.person.can("manage") or view == "audit":
        return
    step, primary = overview(project).next, view not in ("fixes", "student", "try")
    if step.action == "score" and step.otherwise:
        step = step.otherwise
    if step.run is None or step.page == "predict":
        label = _STEP_LABELS.get(step.action, f"Go to {step.page.capitalize()}")
        place = {"texts": _STEP_TEXTS[step.action]} if step.action in _STEP_TEXTS else {}
        layout.next_step(step.page, label, primary=primary, run=None, **place)
    elif step.action == "export":
        labelled_file_button(project, step.run, primary=primary)
    else:
        to_audit = partial(tabs.open_view, "audit", run=str(step.run))
        layout.onward("Audit the predictions", primary=primary, on_click=to_audit)


def lead(project: Project, summary: Summary) -> None:
    with st.container(border=True, gap="xsmall", key="results_lead"):
        st.html(takeaway_html(takeaway(summary)))
        may_run = summary.lacks_baseline and project.person.can(jobs.ability_for("baseline"))
        if may_run and not any(job.kind == "baseline" for job in jobs.active_jobs(project)):
            with st.container(horizontal=True, vertical_alignment="center"):
                _offer_baseline(project, summary)
    # Those who set it see it in the audit's steps, which come first for them.
    review = None if project.person.can("review") else review_of(project, summary.score.run)
    if review and review.threshold.cut and not review.outdated:
        safe.success(review.threshold.summary)
    task = summary.evaluated.task
    scoring = [f"Scoring: {task.scorings[task.scoring]}."] if task.scoring != "strict" else []
    _remarks([*scoring, *summary.remarks])


def _remarks(remarks: Sequence[str]) -> None:
    """Shows what qualifies the score. A long list is folded, so that it does not push the charts out of sight."""
    lines = [f"<div>{escape(each)}</div>" for each in remarks]
    if len(lines) > _REMARKS_SHOWN + 1:
        more = f"<summary>{counted(len(lines) - _REMARKS_SHOWN, 'more warning')}</summary>"
        lines[_REMARKS_SHOWN:] = [f"<details>{more}{''.join(lines[_REMARKS_SHOWN:])}</details>"]
    if lines:
        st.html(f'<div class="v-notice warning v-remarks" role="status">{"".join(lines)}</div>')


def _offer_baseline(project: Project, summary: Summary) -> None:
    assert summary.prompted
    run, usage = summary.prompted.run, summary.score.usage if summary.score.audit else summary.prompted.usage
    if st.button(f"{'Finish the run' if summary.effect else 'Predict'} without {summary.ablation}"):
        jobs.submit(project, BaselineJob(run_id=run.id))
        st.rerun()
    if not summary.effect and run.done == run.size:
        usage = priced(project, run.model, usage)
        cost = f" and {money(usage.cost)}" if usage.cost else ""
        safe.caption(f"It takes about {counted(usage.calls, 'call')}{cost}.")


def no_score(project: Project, run: Run | None, reason: str) -> None:
    """Shows what to do next when there is no score. `reason` says why, where that is not just a lack of labels."""
    if run is None:
        _to_predict(
            "No results yet",
            "Predict some texts, and this page shows how good the predictions are and where they fail.",
        )
    if not run.done:
        _to_predict("No predictions yet", "This run has not predicted any text.")
    if run.split == "pool" and run.done < run.size:
        _to_predict(
            "This run is not finished", "Finish it, and then label a random sample of it to get a score."
        )
    if not project.person.can("review" if run.split == "pool" else "manage"):
        with st.container(border=True):
            layout.placeholder(
                "This run has no score yet",
                f"It has predicted {counted(run.done, 'text')}. The score appears here once the team has "
                "labelled a random sample of them.",
            )
        return
    if run.split == "pool":
        audit_steps(project, run, None, reason)
        return
    if reason:
        safe.info(reason)
        return
    with st.container(border=True, horizontal_alignment="center"):
        layout.placeholder(
            "The test set has no labels to score against",
            "Label a random sample of it, and the score appears here. "
            "With 100 texts, a score is good to about 10 points either way.",
        )
        test = overview(project).test
        maximum = test.examples - test.with_gold
        size = st.number_input("Texts to label", 1, maximum, min(maximum, _DEFAULT_REFERENCE_SIZE), width=160)
        if layout.onward("Label a sample"):
            select_reference(project, size)
            open_batch(project.path, REFERENCE)
        st.space("small")


def _to_predict(title: str, message: str) -> NoReturn:
    layout.empty_state(title, message, "predict", "Go to Predict")
