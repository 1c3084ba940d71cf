"""Experiments: compare ways of selecting and prompting, in simulation."""

from functools import partial

from pages.experiments.findings import earlier_experiments, partial_results
from pages.experiments.form import experiment_form
from pages.shared import layout
from pages.shared.job_panel import job_panel
from pages.shared.session import current_project
from verbicl_core.workflow import jobs
from verbicl_core.workflow.experiments.cells import list_experiments
from verbicl_core.workflow.experiments.dataset import lack_of_gold

project = current_project()
layout.heading(
    "Experiments",
    "Compare methods on data whose answers are already known. Your own labels and results stay as they are.",
)
if reason := lack_of_gold(project):
    layout.empty_state("Experiments need labelled data", reason, "data", "Import data")

latest = jobs.latest_job(project, "experiment")
if latest and latest.active:
    job_panel(project, "experiment", live=partial(partial_results, project, latest))
else:
    experiment_form(project)
    job_panel(project, "experiment")
    if listed := list_experiments(project):
        earlier_experiments(project, listed, offer_resume=latest is None or latest.state == "done")
    else:
        layout.placeholder(
            "No experiment yet", "Choose a question, check what it costs, and run it. The scores appear here."
        )
