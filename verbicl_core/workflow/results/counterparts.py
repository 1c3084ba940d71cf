"""The pair of test runs that shows the student beside the language model: finding each, and making a missing one."""

from dataclasses import dataclass, replace

from verbicl_core.errors import UserError
from verbicl_core.predictors.distillation import Distillation
from verbicl_core.predictors.fit import estimate_fit, fit
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Json, Progress, silent
from verbicl_core.store import runs
from verbicl_core.store.runs import Run
from verbicl_core.workflow.predict.forecasts import Forecast, estimate, forecast
from verbicl_core.workflow.predict.prediction import STUDENT_ALONE, pool_sample
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.runs import ProjectFits, complete_run, get_run, open_run
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.results.attribution import stored_predictor


@dataclass(frozen=True)
class Pair:
    """Holds runs of the student alone and of the language model alone, with the same texts and the same labels."""

    student: Run | None = None
    model: Run | None = None

    @property
    def complete(self) -> bool:
        return all(run and run.done == run.size for run in (self.student, self.model))


def pair_of(project: Project, run: Run) -> Pair:
    """Finds the pair for a test run, which is one of the two unless both answered in it.

    Of several runs by a language model, a whole one leads, then one by the project's model, then one with notes.
    """
    project.person.require("see_results")
    if run.split != "test":
        return Pair()
    with project.read() as db:
        saved = read_settings(db).model

        def contents(each: Run) -> tuple[list[str], dict[str, Json]]:
            shown = runs.predictor(db, each.id)["demonstrations"]
            return runs.ids(db, each.id), {one["example"]["id"]: one["label"] for one in shown}

        def rank(each: Run) -> tuple[bool, bool, bool, bool]:
            whole, noted = each.done == each.size, bool(each.note_count or each.recipe["feedback"])
            return each.id == run.id, whole, each.model.same_model(saved), noted

        shape, wanted = (run.split, run.size, run.label_count, run.stale), contents(run)
        alike = [
            each for each in runs.listed(db) if (each.split, each.size, each.label_count, each.stale) == shape
        ]
        alike.sort(key=rank, reverse=True)
        students = (each for each in alike if each.cascade and not each.cascade.asked)
        models = (each for each in alike if not each.cascade)
        return Pair(*(next((e for e in side if contents(e) == wanted), None) for side in (students, models)))


def why_no_pair(project: Project, run: Run) -> str:
    """Says why this run's pair cannot be completed, or returns "" if it can."""
    project.person.require("see_results")
    if run.split != "test":
        return f"Run {run.id} predicted the pool. The student and the language model are compared on the test set."
    if run.stale:
        return f"The label names changed after run {run.id}. Predict the test set again."
    if not run.label_count:
        return f"Run {run.id} had no labels for a student to learn from. Label some, and predict again."
    if stored_predictor(project, run.id).task.reranker is None:
        return "This kind of task has no student."
    return ""


def complete_pair(project: Project, run_id: int, progress: Progress = silent) -> Pair:
    """Makes or finishes the runs that this one's pair lacks. New ones are baselines, so no default changes."""
    project.person.require("manage")
    run = get_run(project, run_id)
    if reason := why_no_pair(project, run):
        raise UserError(reason)
    pair, context = pair_of(project, run), project.context(progress=progress)
    with project.read() as db:
        targets = runs.examples(db, run.id)
    student, model = pair.student, pair.model
    if student is None:
        stage = Distillation(STUDENT_ALONE, project.settings.student, targets, pool_sample(project))
        trained = fit(_labels_only(project, run), context, ProjectFits(project), last=[stage])
        student = open_run(project, trained, targets, "predict", as_baseline=True)
    student = complete_run(project, student.id, progress=progress) if student.left else student
    if model is None:
        fitted = fit(_todays_model(project, run), context, ProjectFits(project)).identify(context)
        model = open_run(project, fitted, targets, "predict", as_baseline=True)
    return Pair(student, complete_run(project, model.id, progress=progress) if model.left else model)


def forecast_pair(project: Project, run: Run) -> Forecast:
    """Forecasts the language model's calls for `complete_pair`."""
    project.person.require("manage")
    model = pair_of(project, run).model
    with project.read() as db:
        targets = runs.examples(db, run.id)
    if model:
        return forecast(project, estimate(stored_predictor(project, model.id), targets, model.left))
    predictor = _todays_model(project, run)
    return forecast(project, [*estimate_fit(predictor), *estimate(predictor, targets)])


def _labels_only(project: Project, run: Run) -> InContextPredictor:
    theirs = stored_predictor(project, run.id).without_notes()
    bare = tuple(replace(each, prior=None) for each in theirs.demonstrations)
    return InContextPredictor(theirs.spec, bare, theirs.encoder, recipe=Recipe(notes="none"))


def _todays_model(project: Project, run: Run) -> InContextPredictor:
    """Returns the project's predictor with the run's labels. Only its own answers are wanted, so it never reranks."""
    today = build_predictor(project, recipe=replace(project.settings.recipe, rerank=False))
    noted = {each.example.id: each for each in today.demonstrations}
    shown = tuple(
        now if (now := noted.get(each.example.id)) and now.label == each.label else each
        for each in _labels_only(project, run).demonstrations
    )
    return replace(today, demonstrations=shown)
