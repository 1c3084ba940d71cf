"""Prediction feedback: the labelled examples, split by whether the model's prior prediction was right."""

from dataclasses import dataclass, replace

from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.predictors.icl.priors import prior_labeller, with_priors
from verbicl_core.predictors.icl.recipe import Feedback, Recipe
from verbicl_core.records import Demonstration, Prediction, Progress, silent
from verbicl_core.workflow.predict.estimating import Forecast, forecast_priors
from verbicl_core.workflow.predict.keys import keyed
from verbicl_core.workflow.predict.labellers import build_labeller, labeller_of_run
from verbicl_core.workflow.predict.predicting import quick_labeller
from verbicl_core.workflow.predict.running import list_runs, predictions_of
from verbicl_core.workflow.project import Project


@dataclass(frozen=True)
class SubPools:
    """A demonstration's `prior` is None where the model gave no valid answer."""

    feedback: Feedback
    wrong: list[Demonstration]
    right: list[Demonstration]


def sub_pools(project: Project) -> SubPools | None:
    """None until prior predictions have been made from today's labels and model."""
    recipe, feedback = _with_feedback(project)
    labeller = build_labeller(project, recipe=recipe)
    if not (predicted := prior_predictions(project, labeller)):
        return None
    priors = {each.example_id: each.answer.label for each in predicted if each.answer}
    shown = with_priors(labeller, priors).demonstrations
    wrong, right = ([each for each in shown if (each.prior == each.label) == side] for side in (False, True))
    return SubPools(feedback, wrong, right)


def prior_predictions(project: Project, labeller: Labeller) -> list[Prediction]:
    """Those that this Labeller's feedback needs, once they have all been made."""
    project.person.require("see_results")
    if not (feedback := labeller.recipe.feedback):
        return []
    wanted = keyed(prior_labeller(labeller, feedback.priors))
    for run in list_runs(project, "priors"):
        if run.finished and not run.left and keyed(labeller_of_run(project, run.id)) == wanted:
            return [each for _, each in predictions_of(project, run.id)]
    return []


def make_priors(project: Project, progress: Progress = silent) -> None:
    quick_labeller(project, recipe=_with_feedback(project)[0], progress=progress)


def forecast_sub_pools(project: Project) -> Forecast:
    return forecast_priors(project, build_labeller(project, recipe=_with_feedback(project)[0]))


def _with_feedback(project: Project) -> tuple[Recipe, Feedback]:
    recipe = project.settings.recipe
    feedback = recipe.feedback or Feedback()
    return replace(recipe, feedback=feedback), feedback
