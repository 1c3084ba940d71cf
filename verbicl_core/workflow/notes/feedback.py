"""Prediction feedback: the labelled examples, split by whether the model's prior prediction was right."""

from dataclasses import dataclass
from operator import attrgetter

from verbicl_core.predictors.fit import Priors
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Feedback
from verbicl_core.records import Demonstration, Progress, silent
from verbicl_core.workflow.predict.forecasts import Forecast, forecast
from verbicl_core.workflow.predict.predictors import build_predictor, require_labels
from verbicl_core.workflow.predict.runs import ProjectFits, list_runs, predictions_of, predictor_of_run
from verbicl_core.workflow.project import Project


@dataclass(frozen=True)
class SubPools:
    """The demonstrations by their prior prediction, which is None where the model gave no valid answer."""

    feedback: Feedback
    wrong: list[Demonstration]
    right: list[Demonstration]


def sub_pools(project: Project) -> SubPools | None:
    """Returns the sub-pools, or None until prior predictions have been made from today's labels and model."""
    stage, predictor = _stage(project), _predictor(project)
    wanted, inputs = stage.prior_predictor(predictor), attrgetter("spec", "demonstrations", "recipe")
    for run in list_runs(project, "priors"):
        if not run.finished or run.left or not run.model.same_model(wanted.model):
            continue
        if inputs(predictor_of_run(project, run.id)) == inputs(wanted):
            predicted = {example.id: each for example, each in predictions_of(project, run.id)}
            shown = stage.attach(predictor, predicted).demonstrations
            wrong = [each for each in shown if each.prior != each.label]
            return SubPools(stage.feedback, wrong, [each for each in shown if each.prior == each.label])
    return None


def make_priors(project: Project, progress: Progress = silent) -> None:
    _stage(project).run(_predictor(project), project.context(progress=progress), ProjectFits(project))


def forecast_sub_pools(project: Project) -> Forecast:
    return forecast(project, _stage(project).estimate(_predictor(project)))


def _predictor(project: Project) -> InContextPredictor:
    return require_labels(build_predictor(project))


def _stage(project: Project) -> Priors:
    return Priors(project.settings.recipe.feedback or Feedback())
