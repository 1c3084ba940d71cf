"""Predict: labelling the test set or the rest of the pool, with the language model, the student or both."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from verbicl_core import hub
from verbicl_core.errors import UserError
from verbicl_core.models import Batching, check_batch_api
from verbicl_core.predictors import student as students
from verbicl_core.predictors.cascade import CascadePredictor
from verbicl_core.predictors.distillation import MOST_RANKED, Distillation, most_asked_in_rounds
from verbicl_core.predictors.fit import estimate_fit, fit
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.predictors.student.base import Download, StudentSettings, TrainingData
from verbicl_core.records import (
    DEFAULT_MODEL,
    Cascade,
    Demonstration,
    Example,
    ModelSettings,
    Progress,
    Split,
    silent,
)
from verbicl_core.store import labels, runs
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.runs import Run
from verbicl_core.workflow.job_kinds import BatchJob, PredictJob, ResumeRunJob
from verbicl_core.workflow.predict.forecasts import Forecast, estimate, forecast
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.runs import ProjectFits, complete_run, fit_predictor, open_run
from verbicl_core.workflow.predict.targets import drawn, examples_of, targets_of
from verbicl_core.workflow.project import Project

NAMES_ALONE = (
    "Nothing is labelled yet, so this goes by your names and definitions alone. Labels will raise the score."
)
STUDENT_ALONE = Cascade(llm_share=0.0)
_MOST_ANSWERS = 20_000


def predict(
    project: Project,
    split: Split = "test",
    limit: int | None = None,
    model: ModelSettings | None = None,
    recipe: Recipe | None = None,
    concurrency: int | None = None,
    progress: Progress = silent,
    *,
    llm_share: float | None = None,
    agreement: float | None = None,
    batch: bool = False,
) -> Run:
    """Labels the test set or the rest of the pool. Asked again with nothing changed, it resumes the same run.

    By default, a connected model sees every text. With the built-in one the student answers, and on the test set
    the model then gets a run of its own to compare with. With no labels, both go by the names alone.
    `Project.predict` describes the arguments.
    """
    request = PredictJob(split, limit, model, recipe, concurrency, llm_share, agreement, batch)
    run, *_ = [
        complete_run(project, each.id, concurrency, progress, Batching(each.id) if batch else None)
        for each in _open_runs(project, request, progress)
    ]
    return run


def open_prediction(
    project: Project, request: PredictJob, progress: Progress = silent
) -> ResumeRunJob | BatchJob:
    """Does as `predict` up to its last run. A job then resumes that run, however the labels change while it waits."""
    for run in _open_runs(project, request, progress):
        if request.batch and request.llm_share != 0:
            return BatchJob(run.id)
        if run.cascade and run.split == "test":  # The model's own run may follow, and takes far longer.
            complete_run(project, run.id, request.concurrency, progress)
    return ResumeRunJob(run.id, request.concurrency)


def _open_runs(project: Project, request: PredictJob, progress: Progress) -> Iterator[Run]:
    """Yields the student's run, the model's, or both in that order. Each is fitted only when its turn comes."""
    project.person.require("manage")
    targets = targets_of(project, request.split, request.limit)
    cascade = _cascade_of(project, request)
    if request.batch and request.llm_share != 0:
        check_batch_api(request.model or project.settings.model)
    options = request.model, request.recipe, request.concurrency, progress
    if cascade:
        yield open_run(project, fit_cascade(project, cascade, targets, *options), targets, "predict")
    if _asks_about_every_text(cascade, request):
        yield open_run(
            project, fit_predictor(project, *options), targets, "predict", as_baseline=bool(cascade)
        )


def _cascade_of(project: Project, request: PredictJob) -> Cascade | None:
    return cascade_for(project, request.model, request.recipe, request.llm_share, request.agreement)


def _asks_about_every_text(cascade: Cascade | None, request: PredictJob) -> bool:
    is_default = request.llm_share is None and request.agreement is None
    return cascade is None or (request.split == "test" and is_default)


def cascade_for(
    project: Project,
    model: ModelSettings | None = None,
    recipe: Recipe | None = None,
    llm_share: float | None = None,
    agreement: float | None = None,
) -> Cascade | None:
    """Returns how much the language model sees under these options, or None if it answers every text."""
    settings = project.settings
    if llm_share is not None and agreement is not None:
        raise UserError("Give a share for the language model or an agreement with it, not both.")
    if llm_share is not None and not 0 <= llm_share <= 1:
        raise UserError(
            "The language model's share must be between 0 and 1, such as 0.2 for a fifth of the texts."
        )
    if agreement is not None and not 0 < agreement <= 1:
        raise UserError("The agreement must be above 0 and at most 1, such as 0.95.")
    if llm_share == 1 or agreement == 1:
        return None
    if llm_share is None and agreement is None:
        model, recipe = model or settings.model, recipe or settings.recipe
        is_default = model.name == DEFAULT_MODEL and recipe.rerank and recipe.shots
        return STUDENT_ALONE if is_default and has_student(project) else None
    if project.task.reranker is None:
        raise UserError("This kind of task has no student, so the language model must see every text.")
    return Cascade(None if llm_share is None else float(llm_share), agreement)


def has_student(project: Project) -> bool:
    """Returns whether a student could be trained now. Some kinds' students can start from the names alone."""
    task = project.task
    if task.reranker is None:
        return False
    with project.read("spend") as db:
        return not students.needs_labels(task) or labels.has_current(db, DEMONSTRATIONS)


def fit_cascade(
    project: Project,
    cascade: Cascade,
    targets: Sequence[Example] = (),
    model: ModelSettings | None = None,
    recipe: Recipe | None = None,
    concurrency: int | None = None,
    progress: Progress = silent,
    settings: StudentSettings | None = None,
) -> CascadePredictor:
    """Trains the project's student, or finds it already trained, and puts it in front of the language model."""
    project.person.require("manage")
    # A guarantee needs a sample that the student has not learnt from, so it starts from the labels alone.
    answers = _earlier_answers(project) if cascade.agreement is None else []
    stage = Distillation(
        cascade, settings or project.settings.student, targets, pool_sample(project), answers
    )
    context = project.context(concurrency, progress)
    predictor = fit(_teacher(project, cascade, model, recipe), context, ProjectFits(project), last=[stage])
    assert isinstance(predictor, CascadePredictor)
    return predictor


def _teacher(
    project: Project, cascade: Cascade, model: ModelSettings | None, recipe: Recipe | None
) -> InContextPredictor:
    """Returns the predictor behind the student. Its answers stand, since the student takes the reranker's place."""
    if cascade.llm_share == 0:  # No model, note or prompt setting makes a difference then.
        model, recipe = ModelSettings(), Recipe(notes="none")
    recipe = replace(recipe or project.settings.recipe, rerank=False)
    return build_predictor(project, model, recipe)


def pool_sample(project: Project) -> list[Example]:
    """Returns the texts that a student may learn from without their labels. No test text is among them."""
    return drawn(examples_of(project, "pool"), MOST_RANKED)


def _earlier_answers(project: Project) -> list[Demonstration]:
    """Returns answers from the largest run in which a connected model labelled the pool under today's names."""
    with project.read() as db:
        usable = [
            run
            for run in runs.listed(db)
            if run.split == "pool" and not (run.cascade or run.stale or run.model.name == DEFAULT_MODEL)
        ]
        best = max(usable, key=lambda run: run.statuses.get("ok", 0), default=None)
        labelled = labels.current(db, DEMONSTRATIONS)
        found = runs.answered(db, best.id, _MOST_ANSWERS) if best else []
    return [Demonstration(example, label) for example, label in found if example.id not in labelled]


def forecast_prediction(project: Project, request: PredictJob) -> Forecast:
    """Forecasts the language model's calls. For an agreement, that is the most that it could take."""
    targets, cascade = targets_of(project, request.split, request.limit), _cascade_of(project, request)
    if cascade is None or _asks_about_every_text(cascade, request):
        predictor, count = build_predictor(project, request.model, request.recipe), len(targets)
    else:
        predictor = _teacher(project, cascade, request.model, request.recipe)
        count = cascade.most_asked(len(targets))
    if not request.batch or not count:
        return forecast(
            project, [*estimate_fit(predictor), *estimate(predictor, targets, count)], request.concurrency
        )
    # Fitting needs each reply before it can go on, so its calls are ordinary ones.
    in_rounds = most_asked_in_rounds(cascade, len(targets)) if cascade else 0
    rounds = Distillation(cascade, project.settings.student, targets).estimate(predictor) if cascade else []
    fitting = [*estimate_fit(predictor), *rounds]
    in_batch = estimate(predictor, targets, count - in_rounds)
    return forecast(project, fitting, request.concurrency) + forecast(project, in_batch, batch=True)


def student_notice(project: Project, cascade: Cascade = STUDENT_ALONE) -> str:
    """Says what training the student takes, with the size of whatever it must download first."""
    settings = project.settings.student
    labelled = _teacher(project, STUDENT_ALONE, None, None).demonstrations
    in_rounds = [] if cascade.llm_share == 0 else [replace(settings, effort="quick")]
    time = "a few seconds" if settings.effort == "quick" else "up to a few minutes"
    size = download_sentence(missing_downloads(project, labelled, settings, *in_rounds))
    source = "your labels" if labelled else "your names and texts"
    return f"The student, a small model on this machine, trains on {source} for {time}. {size}".strip()


def missing_downloads(
    project: Project, labelled: Sequence[Demonstration], *settings: StudentSettings
) -> list[Download]:
    """Lists the pretrained models that students with these settings need, and that this machine lacks."""
    data = TrainingData(labelled, pool_sample(project))
    needed = dict.fromkeys(one for each in settings for one in students.downloads(project.task, data, each))
    return [each for each in needed if not hub.is_cached(each.name)]


def download_sentence(missing: Sequence[Download]) -> str:
    size = sum(each.megabytes or 0 for each in missing)
    return f"It first downloads {f'{size:,} MB' if size else missing[0].name}, once." if missing else ""
