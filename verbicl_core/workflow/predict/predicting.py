"""Predict: label the test set or the rest of the pool."""

from dataclasses import replace

from verbicl_core import hub
from verbicl_core.errors import UserError
from verbicl_core.models import identified
from verbicl_core.prompting.fitting import fitted, needs_fitting
from verbicl_core.prompting.labeller import Labeller
from verbicl_core.prompting.priors import prior_labeller, with_priors
from verbicl_core.prompting.recipe import Recipe
from verbicl_core.records import ModelSettings, Progress, Split, digest, silent
from verbicl_core.store import fits
from verbicl_core.store.runs import Run
from verbicl_core.workflow.jobs import NextStep
from verbicl_core.workflow.predict.keys import keyed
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
    return complete_run(project, opened.arguments["run_id"], concurrency, progress)


def open_prediction(
    project: Project,
    split: Split = "test",
    limit: int | None = None,
    model: ModelSettings | None = None,
    recipe: Recipe | None = None,
    concurrency: int | None = None,
    progress: Progress = silent,
) -> NextStep:
    """Freezes the run. From here a job resumes that run, however the labels change while it waits."""
    project.person.require("manage")
    targets = targets_of(project, split, limit)
    run = open_run(project, ready_labeller(project, model, recipe, concurrency, progress), targets, "predict")
    return NextStep("resume", {"run_id": run.id, "concurrency": concurrency})


def ready_labeller(
    project: Project,
    model: ModelSettings | None = None,
    recipe: Recipe | None = None,
    concurrency: int | None = None,
    progress: Progress = silent,
) -> Labeller:
    """The project's Labeller, tried on its own labels first if its recipe weighs their evidence."""
    labeller = quick_labeller(project, model, recipe, concurrency, progress)
    if not needs_fitting(labeller):
        return labeller
    key = _fit_key(project, labeller)
    with project.read() as db:
        earlier = fits.get(db, key)
    if earlier:
        return replace(labeller, weights=earlier[0], trial=earlier[1])
    ready = fitted(labeller, project.replies, concurrency or project.settings.concurrency, progress)
    # The trial's replies may have shown that another model now stands behind the name.
    key = _fit_key(project, labeller)
    with project.write() as db:
        fits.put(db, key, ready.weights, ready.trial)
    return ready


def _fit_key(project: Project, labeller: Labeller) -> str:
    revision = identified(labeller.model, project.replies).revision
    return digest([keyed(labeller), revision, hub.folder_state(labeller.encoder.name)])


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
    if not labeller.task.choices:
        raise UserError("Prediction feedback is for classification. Use notes for this task.")
    shown = [each.example for each in labeller.demonstrations]
    run, predicted = run_to_end(
        project, prior_labeller(labeller, feedback.priors), shown, "priors", concurrency, progress
    )
    if failed := run.statuses.get("failed"):
        raise UserError(f"No reply came for {failed:,} of the prior predictions. Run this again to retry.")
    return with_priors(labeller, {i: each.answer.label for i, each in predicted.items() if each.answer})
