"""Predict: label the test set or the rest of the pool."""

from verbicl_core.errors import UserError
from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.predictors.icl.priors import prior_labeller, with_priors
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import ModelSettings, Progress, Split, silent
from verbicl_core.store.runs import Run
from verbicl_core.workflow.job_kinds import ResumeRunJob
from verbicl_core.workflow.predict.fit import fit
from verbicl_core.workflow.predict.labellers import build_labeller
from verbicl_core.workflow.predict.running import complete_run, open_run, run_to_end
from verbicl_core.workflow.predict.targets import targets_of
from verbicl_core.workflow.project import Project


def predict(
    project: Project,
    split: Split = "test",
    limit: int | None = None,
    model: ModelSettings | None = None,
    recipe: Recipe | None = None,
    concurrency: int | None = None,
    progress: Progress = silent,
) -> Run:
    """Asked again with nothing changed, it resumes or returns the same run."""
    opened = open_prediction(project, split, limit, model, recipe, concurrency, progress)
    return complete_run(project, opened.run_id, concurrency, progress)


def open_prediction(
    project: Project,
    split: Split = "test",
    limit: int | None = None,
    model: ModelSettings | None = None,
    recipe: Recipe | None = None,
    concurrency: int | None = None,
    progress: Progress = silent,
) -> ResumeRunJob:
    """Freezes the run. From here a job resumes that run, however the labels change while it waits."""
    project.person.require("manage")
    targets = targets_of(project, split, limit)
    run = open_run(project, ready_labeller(project, model, recipe, concurrency, progress), targets, "predict")
    return ResumeRunJob(run.id, concurrency)


def ready_labeller(
    project: Project,
    model: ModelSettings | None = None,
    recipe: Recipe | None = None,
    concurrency: int | None = None,
    progress: Progress = silent,
) -> Labeller:
    """The project's Labeller, tried on its own labels first if its recipe weighs their evidence."""
    return fit(project, quick_labeller(project, model, recipe, concurrency, progress), concurrency, progress)


def quick_labeller(
    project: Project,
    model: ModelSettings | None = None,
    recipe: Recipe | None = None,
    concurrency: int | None = None,
    progress: Progress = silent,
) -> Labeller:
    """One whose model's answers stand, with prior predictions made first if its recipe shows them."""
    labeller = build_labeller(project, model, recipe)
    if not (feedback := labeller.recipe.feedback) or not labeller.demonstrations:
        return labeller
    if not labeller.task.takes_feedback:
        raise UserError("Prediction feedback is for classification. Use notes for this task.")
    shown = [each.example for each in labeller.demonstrations]
    run, predicted = run_to_end(
        project, prior_labeller(labeller, feedback.priors), shown, "priors", concurrency, progress
    )
    if failed := run.statuses.get("failed"):
        raise UserError(f"No reply came for {failed:,} of the prior predictions. Run this again to retry.")
    return with_priors(labeller, {i: each.answer.label for i, each in predicted.items() if each.answer})
