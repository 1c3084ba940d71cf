"""Which helps this model: notes, prediction feedback, both or neither? Leave-one-out on the labels says."""

from dataclasses import dataclass, replace

from verbicl_core.errors import UserError
from verbicl_core.metrics.scores import Estimate, difference, estimate, metric_title
from verbicl_core.predictors.fit import FEWEST_LABELS, Priors, Reranking, fit, leave_one_out
from verbicl_core.predictors.icl.recipe import Feedback, Recipe
from verbicl_core.records import ModelSettings, Outcome, Progress, digest, silent, to_json
from verbicl_core.workflow.predict.forecasts import Forecast, forecast
from verbicl_core.workflow.predict.predictors import build_predictor, require_labels
from verbicl_core.workflow.predict.runs import ProjectFits
from verbicl_core.workflow.project import Project

NO_NOTES, NEITHER = "No notes", "Neither"
NOTES, FEEDBACK, BOTH = "Notes", "Prediction feedback", "Both"


@dataclass(frozen=True)
class ScoredRecipe:
    """A recipe with its score. `behind` is the best recipe's score minus this one's, and None for the best."""

    name: str
    recipe: Recipe
    score: Estimate
    behind: Estimate | None

    @property
    def clearly_behind(self) -> bool:
        return self.behind is not None and self.behind.interval[0] > 0


@dataclass(frozen=True)
class RecipeCheck:
    """The recipes' scores, the best first. `basis` changes with the labels, the notes and the model."""

    metric: str
    examples: int
    recipes: list[ScoredRecipe]
    verdict: str
    basis: str

    def __repr__(self) -> str:
        return f"<RecipeCheck: {self.verdict}>"


def check_recipes(
    project: Project,
    model: ModelSettings | None = None,
    recipe: Recipe | None = None,
    concurrency: int | None = None,
    progress: Progress = silent,
) -> RecipeCheck:
    """Scores the model's own answers under each recipe. Of two that score the same, the simpler is ahead."""
    project.person.require("manage")
    task, recipes, basis = project.task, recipes_to_try(project, model, recipe), basis_of(project, model)
    if len(recipes) < 2:
        raise UserError(
            f"There is nothing to compare yet. The check needs {FEWEST_LABELS} labels. Unless the task is "
            "classification, it needs some accepted notes too."
        )
    rows: dict[str, list[list[Outcome]]] = {}
    for name, each in recipes.items():
        context = project.context(concurrency, progress).with_prefix(f"{name}. ")
        predictor = fit(
            build_predictor(project, model, replace(each, rerank=False)), context, ProjectFits(project)
        )
        trial = leave_one_out(predictor, context)
        rows[name] = [
            task.compare(one.demonstration.example, one.demonstration.label, one.answer(predictor.task))
            for one in trial
        ]
    metric, labels = task.metrics[0], task.allowed()
    scores = {name: estimate(metric, own, labels) for name, own in rows.items()}
    best, *others = sorted(scores, key=lambda name: -scores[name].value)
    gaps = {name: difference(metric, rows[best], rows[name], labels) for name in others}
    tried = [ScoredRecipe(name, recipes[name], scores[name], gaps.get(name)) for name in (best, *others)]
    return RecipeCheck(metric_title(task), len(rows[best]), tried, _verdict(tried, len(rows[best])), basis)


def recipes_to_try(
    project: Project, model: ModelSettings | None = None, recipe: Recipe | None = None
) -> dict[str, Recipe]:
    """Returns the project's recipe with and without each aid that it could use, the simplest first."""
    recipe = recipe or project.settings.recipe
    plain = replace(recipe, notes="none", feedback=None)
    noted = replace(plain, notes="inline" if recipe.notes == "none" else recipe.notes)
    predictor = require_labels(build_predictor(project, model, noted))
    if len(predictor.demonstrations) < FEWEST_LABELS or not recipe.shots:
        return {}
    without = NEITHER if predictor.task.takes_feedback else NO_NOTES
    recipes = {without: plain} | ({NOTES: noted} if predictor.note_count else {})
    if predictor.task.takes_feedback:
        feedback = recipe.feedback or Feedback()
        recipes[FEEDBACK] = replace(plain, feedback=feedback)
        recipes |= {BOTH: replace(noted, feedback=feedback)} if predictor.note_count else {}
    return recipes


def forecast_check(
    project: Project, model: ModelSettings | None = None, recipe: Recipe | None = None
) -> Forecast:
    workloads = []
    for name, each in recipes_to_try(project, model, recipe).items():
        predictor = build_predictor(project, model, each)
        workloads += Reranking().estimate(predictor)
        if each.feedback and name == FEEDBACK:  # Both recipes with feedback share these calls.
            workloads += Priors(each.feedback).estimate(predictor)
    return forecast(project, workloads)


def basis_of(project: Project, model: ModelSettings | None = None) -> str:
    """Hashes what a check depends on, so that a page can tell when its result is out of date."""
    predictor = build_predictor(project, model, Recipe())
    return digest(to_json([predictor.spec, predictor.demonstrations, predictor.model.name]))


def in_points(found: Estimate, sign: str = "") -> str:
    value, low, high = (f"{100 * each:{sign}.1f}" for each in (found.value, *found.interval))
    return f"{value} ({low} to {high})"


def _verdict(tried: list[ScoredRecipe], examples: int) -> str:
    best, *others = tried
    worse = [f'"{each.name}"' for each in others if each.clearly_behind]
    if len(worse) == len(others):
        return f'"{best.name}" works best for this model, by more than noise.'
    if worse:
        return f'"{best.name}" beats {" and ".join(worse)}. Its lead over the rest is within noise.'
    return (
        f"The differences are within noise on {examples:,} labels, so this is no reason to change the recipe."
    )
