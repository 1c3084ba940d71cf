"""Prediction feedback: the two sub-pools that its demonstrations are drawn from."""

from collections.abc import Sequence

import streamlit as st

from pages.shared import layout, safe
from pages.shared.batches import withheld
from pages.shared.job_panel import job_panel
from pages.shared.runs import forecast_metrics
from verbicl_core.records import Answer, Demonstration
from verbicl_core.reporting import markup
from verbicl_core.tasks import Task
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import PriorsJob
from verbicl_core.workflow.notes.feedback import forecast_sub_pools, sub_pools
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import model_location, short_name

_A_PAGE = 20


def feedback_view(project: Project) -> None:
    if withheld("Prior predictions"):
        return
    safe.caption(
        "With prediction feedback, each example in a prompt shows what the model once predicted for it, and "
        "whether that was right. Turn it on under Advanced on Predict."
    )
    job, model = job_panel(project, "priors"), project.settings.model
    if job and job.active:
        return
    pools = sub_pools(project)
    if pools is None:
        layout.trial_model_notice(model)
        with st.container(border=True):
            safe.caption(f"{short_name(model)}, {model_location(model)}, predicts each labelled text once.")
            forecast_metrics(project, forecast_sub_pools(project))
            if st.button("Make prior predictions", type="primary"):
                jobs.submit(project, PriorsJob())
                st.rerun()
        return
    left, right = st.columns(2, border=True)
    with left:
        _pool(project.task, "Wrong", pools.wrong, pools.feedback.when_wrong)
    with right:
        _pool(project.task, "Right", pools.right, pools.feedback.when_right)


def _pool(task: Task, title: str, members: Sequence[Demonstration], feedback: str) -> None:
    st.subheader(f"{title}: {len(members):,}", anchor=False)
    safe.caption(f"Shown with: “{feedback}”" if members else "Prompts will draw only on the other group.")
    listing = st.container()
    start = layout.page_start(len(members), _A_PAGE, f"page_of_{title}")
    with listing:
        safe.rows(
            (str(number), _picture(task, each), "")
            for number, each in enumerate(members[start : start + _A_PAGE], start + 1)
        )


def _picture(task: Task, shown: Demonstration) -> str:
    if shown.prior == shown.label:
        return markup.labelled(task, shown.example, shown.label)
    return markup.comparison(
        task, shown.example, shown.label, None if shown.prior is None else Answer(shown.prior)
    )
