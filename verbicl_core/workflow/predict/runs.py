"""Runs: a predictor over some of a project's examples, stored as it goes so that it can be resumed."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from verbicl_core.errors import UserError
from verbicl_core.models import Batching, RunContext, backend_for
from verbicl_core.predictors import runner
from verbicl_core.predictors.fit import FitStore, fit
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.predictors.labeller_file import dump_predictor, load_predictor
from verbicl_core.records import (
    Example,
    Json,
    ModelSettings,
    Prediction,
    Progress,
    Usage,
    silent,
)
from verbicl_core.store import audits, runs
from verbicl_core.store.runs import Run as Run
from verbicl_core.store.runs import RunPurpose
from verbicl_core.store.stored_examples import PAGE
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.targets import drawn, examples_of
from verbicl_core.workflow.project import Project

_STAGES: dict[RunPurpose, str] = {
    "predict": "Predicting",
    "notes": "Predicting each labelled text from the others",
    "priors": "Making prior predictions",
    "confidence": "Measuring the model's confidence",
    "suggestions": "Making suggestions",
    "rerun": "Predicting the mistakes again, with some right answers",
}
LONGEST_NAME = 60


@dataclass(frozen=True)
class ProjectFits(FitStore):
    """Caches fits in the project. With `keeps_priors`, prior predictions become a run that the Notes page shows."""

    project: Project
    keeps_priors: bool = True

    def predict_priors(self, predictor: InContextPredictor, context: RunContext) -> Mapping[str, Prediction]:
        if not self.keeps_priors:
            return super().predict_priors(predictor, context)
        return run_to_end(self.project, predictor, predictor.examples, "priors", context)[1]

    def pool(self) -> Sequence[Example]:
        return drawn(examples_of(self.project, "pool"), PAGE)

    def get(self, key: str) -> tuple[Json, Usage] | None:
        with self.project.read() as db:
            return runs.fit(db, key)

    def put(self, key: str, outcome: Json, usage: Usage) -> None:
        with self.project.write("spend") as db:
            runs.put_fit(db, key, outcome, usage)

    def weights(self, digest: str) -> bytes:
        with self.project.read() as db:
            return runs.student_weights(db, digest)

    def put_weights(self, digest: str, weights: bytes) -> None:
        with self.project.write("spend") as db:
            runs.put_student_weights(db, digest, weights)


def fit_predictor(
    project: Project,
    model: ModelSettings | None = None,
    recipe: Recipe | None = None,
    concurrency: int | None = None,
    progress: Progress = silent,
) -> InContextPredictor:
    """Builds the project's predictor and fits it. Every step that predicts with the project's labels starts here."""
    predictor = build_predictor(project, model, recipe)
    return fit(predictor, project.context(concurrency, progress), ProjectFits(project))


def open_run(
    project: Project,
    predictor: InContextPredictor,
    targets: Sequence[Example],
    purpose: RunPurpose,
    *,
    as_baseline: bool = False,
) -> Run:
    """Returns the run of this predictor over these examples, which is made if there is none.

    Runs are compared by their settings, so no stored key can go stale. Another model behind the same name makes
    another run, but a baseline keeps to the model of the run that it is for. A run counts as a baseline until
    someone asks for it in its own right.
    """
    project.person.require("manage")
    if not as_baseline:
        predictor = predictor.identify(project.context())
    stored, ids, split = dump_predictor(predictor), [example.id for example in targets], targets[0].split
    with project.write() as db:
        same = (
            each
            for each in runs.alike(db, purpose, split, stored, len(ids))
            if read_predictor(runs.predictor(db, each)).fingerprint == predictor.fingerprint
            and set(runs.ids(db, each)) == set(ids)
        )
        earlier = next(same, None)
        run_id = earlier or runs.add(db, purpose, split, stored, ids, project.author)
        if not (earlier and as_baseline):
            audits.set_baseline(db, run_id, as_baseline)
    return get_run(project, run_id)


def complete_run(
    project: Project,
    run_id: int,
    concurrency: int | None = None,
    progress: Progress = silent,
    batch: Batching | None = None,
) -> Run:
    """Predicts what the run still lacks, and retries what got no reply or a server cut off."""
    project.person.require("manage")
    run, saved_at = get_run(project, run_id), time.monotonic()
    cut_off = run.statuses.get("truncated", 0) if _retries_cut_off(run) else 0

    def unanswered() -> Iterator[Example]:
        after = 0
        while True:
            with project.read() as db:
                page = runs.unanswered(db, run_id, after, PAGE, bool(cut_off))
            if not page:
                return
            yield from page.values()
            after = max(page)

    def save(finished: Sequence[tuple[int, Prediction]]) -> None:
        nonlocal saved_at
        with project.write() as db:
            runs.put_predictions(db, run, [each for _, each in finished], time.monotonic() - saved_at)
        saved_at = time.monotonic()

    source = runner.ExampleSource(unanswered(), run.size, run.size - run.left - cut_off, _STAGES[run.purpose])
    context = replace(project.context(concurrency, progress), same_revision=True, batch=batch)
    runner.run(predictor_of_run(project, run_id), source, save, context)
    with project.write() as db:
        runs.finish(db, run.id)
    return get_run(project, run.id)


def _retries_cut_off(run: Run) -> bool:
    return backend_for(run.model).capabilities.limits_vary


def run_to_end(
    project: Project,
    predictor: InContextPredictor,
    targets: Sequence[Example],
    purpose: RunPurpose,
    context: RunContext,
) -> tuple[Run, dict[str, Prediction]]:
    """Opens and completes a run that feeds another step. Returns it with its predictions by example id."""
    opened = open_run(project, predictor, targets, purpose)
    run = complete_run(project, opened.id, context.concurrency, context.progress)
    return run, {example.id: prediction for example, prediction in predictions_of(project, run.id)}


def predictor_of_run(project: Project, run_id: int) -> InContextPredictor:
    """Returns a run's predictor, ready to predict."""
    with project.read() as db:
        return read_predictor(runs.predictor(db, run_id), partial(runs.student_weights, db))


def read_predictor(stored: Json, weights: Callable[[str], bytes] | None = None) -> InContextPredictor:
    """Rebuilds a run's predictor. Without a student's `weights`, it can explain its predictions but make none."""
    predictor = load_predictor(stored, weights)
    assert isinstance(predictor, InContextPredictor), (
        "a run of the student alone is a cascade that asks nothing"
    )
    return predictor


def get_run(project: Project, run_id: int | str) -> Run:
    """Returns the run with this number or name."""
    with project.read() as db:
        if isinstance(run_id, str):
            run = runs.named(db, " ".join(run_id.split()))
        else:
            run = runs.get(db, run_id) if run_id <= runs.last_id(db) else None
    if run is None and isinstance(run_id, str):
        raise UserError(f'There is no run named "{run_id}". `verbicl runs` lists them.')
    if run is None:
        raise UserError(f"There is no run {run_id}.")
    return run


def checked_run_name(name: str) -> str:
    name = " ".join(name.split())
    if len(name) > LONGEST_NAME:
        raise UserError(f"A run's name holds at most {LONGEST_NAME} characters. Shorten it.")
    if name.lstrip("+-").isdecimal():
        raise UserError("A number alone would be taken for a run's own number. Add a word to the name.")
    return name


def name_run(project: Project, run_id: int | str, name: str) -> Run:
    """Gives a run a name, which then serves wherever its number does. An empty name removes it."""
    run, name = get_run(project, run_id), checked_run_name(name)
    with project.write("review") as db:
        if (other := runs.named(db, name)) and other.id != run.id:
            raise UserError(f'Run {other.id} is already named "{other.name}". Choose another name.')
        runs.set_name(db, run.id, name)
    return replace(run, name=name)


def first_failure(project: Project, run_id: int) -> str | None:
    """Says why the first text that completing this run would retry has no answer."""
    run = get_run(project, run_id)
    with project.read("manage") as db:
        first = runs.unanswered(db, run_id, 0, 1, _retries_cut_off(run))
        return next((runs.remark(db, run_id, row) for row in first), None)


def list_runs(project: Project, purpose: RunPurpose = "predict") -> list[Run]:
    with project.read() as db:
        return runs.listed(db, purpose)


def predictions_of(
    project: Project, run_id: int, limit: int = -1, offset: int = 0
) -> list[tuple[Example, Prediction]]:
    """Returns a run's examples with their predictions, in import order. A `limit` of -1 gives them all."""
    with project.read() as db:
        return runs.predictions(db, run_id, limit, offset)
