"""The model calls that a run rests on, step by step."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from verbicl_core.models.prices import repriced, with_cost
from verbicl_core.predictors.distillation import Distillation
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.records import ModelSettings, Usage
from verbicl_core.store import notes, replies, runs
from verbicl_core.store.runs import Run
from verbicl_core.workflow.predict.runs import get_run, list_runs, predictions_of
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.results.attribution import stored_predictor
from verbicl_core.workflow.results.evaluation import CACHE_SIZE, EvaluatedRun
from verbicl_core.workflow.wording import duration

# Each model's calls. A writer is known by its name alone.
_Calls = dict[ModelSettings | str, Usage]
TRAINING = Distillation.title


def costs_of(project: Project, evaluated: EvaluatedRun) -> dict[str, Usage]:
    """Returns the usage of predicting, and then of each earlier step that made a call or trained a student.

    Calls that were made without a price count at the one that is saved now.
    """
    costs = {
        step: sum((priced(project, model, usage) for model, usage in calls.items()), Usage())
        for step, calls in _calls_by_step(project.path, evaluated).items()
    }
    return {step: usage for step, usage in costs.items() if usage.calls or step in ("Predicting", TRAINING)}


def priced(project: Project, model: ModelSettings | str, usage: Usage) -> Usage:
    """Returns this model's usage, at today's price if it had none."""
    with project.read() as db:
        saved = read_settings(db).models
    if isinstance(model, str):
        return next((with_cost(usage, each) for each in saved if each.name == model), usage)
    return with_cost(usage, repriced(model, saved))


def training_seconds(predictor: InContextPredictor) -> float:
    """Returns how long the predictor's student took to train by the clock, or 0 if it has none."""
    return predictor.fit_usage.get(TRAINING, Usage()).seconds


def time_taken(project: Project, run: Run) -> str:
    """Says how long a run took by the clock. Training counts only in the first run that used the student."""
    project.person.require("see_results")
    training = training_seconds(stored_predictor(project, run.id)) if run.cascade else 0.0
    if not training:
        return duration(run.seconds)
    with project.read() as db:
        earlier = [each for each in runs.listed(db) if each.id < run.id and each.cascade]
    for other in reversed(earlier):
        # A student that is used again comes with the very time that was measured when it was trained.
        if (
            other.label_count == run.label_count
            and training_seconds(stored_predictor(project, other.id)) == training
        ):
            return f"{duration(run.seconds)}, with the student that run {other.id} trained in {duration(training)}"
    return f"{duration(run.seconds + training)}, with {duration(training)} of that to train the student"


@lru_cache(CACHE_SIZE)
def _calls_by_step(path: Path, evaluated: EvaluatedRun) -> dict[str, _Calls]:
    project, predictor = Project(path), evaluated.predictor
    return {
        "Predicting": {predictor.model: evaluated.usage},
        "Writing notes": _of_notes(project, predictor),
        **{stage: {predictor.model: usage} for stage, usage in predictor.fit_usage.items()},
        "Picking": _of_selecting(project, evaluated.run.id),
    }


def _of_notes(project: Project, predictor: InContextPredictor) -> _Calls:
    """Adds up the leave-one-out runs behind the predictor's notes, and the writer's replies to them all."""
    used = {hint.note_id for each in predictor.demonstrations for hint in each.hints}
    calls: _Calls = defaultdict(Usage)
    with project.read() as db:
        written = [n for n in notes.listed(db, retired=True) if n.id in used and n.origin != "person"]
        for run_id in {note.run_id for note in written if note.run_id}:
            critic = get_run(project, run_id).model
            calls[critic] += sum((each.usage for _, each in runs.predictions(db, run_id)), Usage())
            for writer, usage in replies.writing_of(db, run_id):
                calls[writer] += usage
    return calls


def _of_selecting(project: Project, before: int) -> _Calls:
    """Adds up a selector's calls. It asks about a few texts and then about all, and the few are bought once."""
    asked = {
        (run.model, run.label_count, example.id): each.usage
        for run in list_runs(project, "confidence")
        if run.id < before
        for example, each in predictions_of(project, run.id)
    }
    calls: _Calls = defaultdict(Usage)
    for (model, _, _), usage in asked.items():
        calls[model] += usage
    return calls
