"""What an experiment found: its table, curves, published figures and exports."""

from collections.abc import Sequence
from datetime import datetime

import streamlit as st

from pages.shared import layout, safe
from verbicl_core.workflow import jobs
from verbicl_core.workflow.experiments.cells import Started, list_experiments
from verbicl_core.workflow.experiments.forecasts import forecast_experiment
from verbicl_core.workflow.experiments.presets import title_of
from verbicl_core.workflow.experiments.published import Beside, beside_published
from verbicl_core.workflow.experiments.report import as_csv, as_markdown, curves
from verbicl_core.workflow.experiments.tables import GUIDE, Findings, Table, findings
from verbicl_core.workflow.job_kinds import ExperimentJob
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

_ROW_PIXELS, _MOST_ROWS = 30, 14


def partial_results(project: Project, job: jobs.Job) -> None:
    """Shows the results so far, once the worker has begun this job's experiment."""
    newest = list_experiments(project)[:1]
    if newest and newest[0].at >= job.at:
        # This line also makes room for the table's toolbar, which would otherwise cover Cancel.
        safe.caption("The results so far. The experiment goes on if you close this tab.")
        _table(findings(project, newest[0]).summary)


@st.fragment
def earlier_experiments(project: Project, listed: Sequence[Started], offer_resume: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = dict(enumerate(map(_name, listed)))
        index = layout.choose(
            "Experiment", names, key=f"experiment_{listed[0].at}", label_visibility="collapsed"
        )
        started = listed[index]
        found = findings(project, started)
        published = beside_published(project, found)
        left = len(started.experiment.cells) - sum(each.final for each in found.results.values())
        resumable = left and (offer_resume or index)
        if resumable and st.button(f"Finish {counted(left, 'cell')}", icon=":material/replay:"):
            jobs.submit(project, ExperimentJob(experiment=started.experiment))
            st.rerun()
        for label, name, data in (
            ("Save CSV", "experiment.csv", lambda: as_csv(found)),
            ("Save Markdown", "experiment.md", lambda: as_markdown(found, published)),
        ):
            st.download_button(label, data, name, icon=":material/download:", on_click="ignore")
    if resumable:
        with safe.showing_mistakes():
            safe.caption(forecast_experiment(project, started.experiment).sentence)
    for remark in found.remarks:
        safe.warning(remark)
    if found.best:
        safe.info(found.best)
    _views(found, published)
    safe.caption(found.caption)


def _views(found: Findings, published: Sequence[Beside]) -> None:
    figure = curves(found)
    offered = {"Table": True, "Curves": figure is not None, "Published figures": published, "Each seed": True}
    names = [name for name, there in offered.items() if there]
    tabs = dict(zip(names, st.tabs(names), strict=True))
    with tabs["Table"]:
        _table(found.summary)
        safe.caption(GUIDE)
    if figure is not None:
        alt = "Mean score over seeds, with its standard deviation. The Table tab has the figures."
        tabs["Curves"].plotly_chart(figure, height=270, config={"displayModeBar": False}, alt=alt)
    if published:
        with tabs["Published figures"]:
            titled = {each.title: each for each in published}
            shown = titled[st.selectbox("Published table", list(titled), label_visibility="collapsed")]
            safe.caption(shown.caveat)
            _table(shown.table)
    with tabs["Each seed"]:
        _table(
            [{name: value for name, value in row.items() if name not in found.fixed} for row in found.cells]
        )


def _table(table: Table) -> None:
    height = _ROW_PIXELS * min(len(table), _MOST_ROWS) + 36
    st.dataframe(table, hide_index=True, row_height=_ROW_PIXELS, height=height, placeholder="")


def _name(started: Started) -> str:
    when = datetime.fromisoformat(started.at).astimezone()
    experiment = started.experiment
    return f"{title_of(experiment.preset)}: {counted(len(experiment.cells), 'cell')}, {when:%d %b %H:%M:%S}"
