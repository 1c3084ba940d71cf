"""Which helps this model: notes, prediction feedback, both or neither? Leave-one-out on the labels says."""

from dataclasses import dataclass, replace

from verbicl_core.errors import UserError
from verbicl_core.metrics.scores import Estimate, difference, estimate, metric_title
from verbicl_core.predictors.icl.fitting import FEWEST_LABELS, leave_one_out
from verbicl_core.predictors.icl.recipe import Feedback, Recipe
from verbicl_core.records import ModelSettings, Outcome, Progress, digest, silent, to_json
from verbicl_core.workflow.predict.estimating import Forecast, forecast_priors, forecast_trial
from verbicl_core.workflow.predict.labellers import build_labeller
from verbicl_core.workflow.predict.predicting import quick_labeller
from verbicl_core.workflow.project import Project

NO_NOTES, NEITHER = "No notes", "Neither"
NOTES, FEEDBACK, BOTH = "Notes", "Prediction feedback", "Both"


@dataclass(frozen=True)
class Tried:
    """`behind` is the best recipe's score minus this one's, and None for the best."""

    name: str
    recipe: Recipe
    score: Estimate
    behind: Estimate | None

    @property
    def clearly_behind(self) -> bool:
        return self.behind is not None and self.behind.interval[0] > 0


@dataclass(frozen=True)
class RecipeCheck:
    """The best recipe comes first. `basis` changes with the labels, the notes and the model."""

    metric: str
    examples: int
    recipes: list[Tried]
    verdict: str
    basis: str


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
            f"There is nothing to compare yet. The check needs {FEWEST_LABELS} labels, and accepted notes "
            "unless the task is classification."
        )
    rows: dict[str, list[list[Outcome]]] = {}
    for name, each in recipes.items():

        def stage(doing: str, done: int, total: int, name: str = name) -> None:
            progress(f"{name}: {doing[:1].lower()}{doing[1:]}", done, total)

        labeller = quick_labeller(project, model, each, concurrency, stage)
        trial = leave_one_out(labeller, project.replies, concurrency or project.settings.concurrency, stage)
        rows[name] = [
            task.compare(one.demonstration.example, one.demonstration.label, one.answer(labeller.task))
            for one in trial
        ]
    metric, labels = task.metrics[0], task.allowed()
    scores = {name: estimate(metric, own, labels) for name, own in rows.items()}
    best, *others = sorted(scores, key=lambda name: -scores[name].value)
    gaps = {name: difference(metric, rows[best], rows[name], labels) for name in others}
    tried = [Tried(name, recipes[name], scores[name], gaps.get(name)) for name in (best, *others)]
    return RecipeCheck(metric_title(task), len(rows[best]), tried, _verdict(tried, len(rows[best])), basis)


def recipes_to_try(
    project: Project, model: ModelSettings | None = None, recipe: Recipe | None = None
) -> dict[str, Recipe]:
    """The project's recipe with and without each aid that it could use, the simplest first."""
    recipe = recipe or project.settings.recipe
    plain = replace(recipe, notes="none", feedback=None)
    noted = replace(plain, notes="inline" if recipe.notes == "none" else recipe.notes)
    labeller = build_labeller(project, model, noted)
    if len(labeller.demonstrations) < FEWEST_LABELS or not recipe.shots:
        return {}
    without = NEITHER if labeller.task.takes_feedback else NO_NOTES
    recipes = {without: plain} | ({NOTES: noted} if labeller.note_count else {})
    if labeller.task.takes_feedback:
        feedback = recipe.feedback or Feedback()
        recipes[FEEDBACK] = replace(plain, feedback=feedback)
        recipes |= {BOTH: replace(noted, feedback=feedback)} if labeller.note_count else {}
    return recipes


def forecast_check(
    project: Project, model: ModelSettings | None = None, recipe: Recipe | None = None
) -> Forecast:
    total = Forecast()
    for name, each in recipes_to_try(project, model, recipe).items():
        labeller = build_labeller(project, model, each)
        total += forecast_trial(project, labeller)
        if name == FEEDBACK:
            total += forecast_priors(project, labeller)
    return total


def basis_of(project: Project, model: ModelSettings | None = None) -> str:
    labeller = build_labeller(project, model, Recipe())
    return digest(to_json([labeller.spec, labeller.demonstrations, labeller.model.name]))


def in_points(found: Estimate, sign: str = "") -> str:
    value, low, high = (f"{100 * each:{sign}.1f}" for each in (found.value, *found.interval))
    return f"{value} ({low} to {high})"


def _verdict(tried: list[Tried], examples: int) -> str:
    best, *others = tried
    worse = [f'"{each.name}"' for each in others if each.clearly_behind]
    if len(worse) == len(others):
        return f'"{best.name}" works best for this model, by more than noise.'
    if worse:
        return f'"{best.name}" beats {" and ".join(worse)}. Its lead over the rest is within noise.'
    return (
        f"The differences are within noise on {examples:,} labels, so this is no reason to change the recipe."
    )
