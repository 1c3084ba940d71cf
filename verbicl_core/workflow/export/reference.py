"""What an exported labeller carries of how it answered in its project, so that `apply` can notice drift."""

from collections.abc import Iterable
from dataclasses import replace
from random import Random

from verbicl_core.metrics.drift import FEWEST_TEXTS, Reference, Source, profile_of
from verbicl_core.metrics.leakage import seen_in_labels
from verbicl_core.predictors.base import Predictor
from verbicl_core.predictors.cascade import CascadePredictor
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.labeller_file import WithStudent
from verbicl_core.predictors.runner import predict_all
from verbicl_core.predictors.student.predictor import StudentPredictor
from verbicl_core.records import Example, Prediction, Progress
from verbicl_core.store import audits, runs
from verbicl_core.workflow.predict.runs import read_predictor
from verbicl_core.workflow.predict.targets import drawn, examples_of
from verbicl_core.workflow.project import Project

# More texts than these would hardly sharpen the comparison. A student labels its share on the spot.
_MOST_STORED, _MOST_LABELLED_NOW = 2_000, 500
_BEST_FIRST: tuple[Source, ...] = ("test", "audit", "pool")


def reference_of(project: Project, predictor: Predictor) -> Reference | None:
    """Sums up a finished run of this predictor: its largest on the test set, else an audited one, else any."""
    project.person.require("manage")
    wanted, labels = _identity(predictor), len(predictor.demonstrations)
    with project.read() as db:
        sources = {
            run.id: _source(run.split, audits.get(db, run.id) is not None)
            for run in sorted(runs.listed(db), key=lambda run: -run.size)
            if run.finished and run.label_count == labels
        }
        for run_id in sorted(sources, key=lambda each: _BEST_FIRST.index(sources[each])):
            if _identity(read_predictor(runs.predictor(db, run_id))) == wanted:
                ids = runs.ids(db, run_id)
                stored = runs.predictions_among(
                    db, run_id, Random(0).sample(ids, min(len(ids), _MOST_STORED))
                )
                if reference := _reference(predictor, sources[run_id], stored):
                    return reference
    return None


def measure_reference(project: Project, student: StudentPredictor, progress: Progress) -> Reference | None:
    """Has a student label a sample of the test set, or else of the pool, which costs nothing."""
    project.person.require("manage")
    for split in ("test", "pool"):
        sample = drawn(examples_of(project, split), _MOST_LABELLED_NOW)
        found = predict_all(student, sample, project.context(progress=progress), "Trying the student")
        if reference := _reference(student, split, [(each, found[each.id]) for each in sample]):
            return reference
    return None


def _source(split: str, is_audited: bool) -> Source:
    return "test" if split == "test" else "audit" if is_audited else "pool"


def _identity(predictor: Predictor) -> str:
    """Returns the fingerprint of the predictor as it is exported, without the revisions that only a run records."""
    if isinstance(predictor, CascadePredictor):
        predictor = predictor.for_new_texts
    if isinstance(predictor, InContextPredictor):
        predictor = replace(predictor, model=replace(predictor.model, revision=""), encoder_revision="")
    return predictor.fingerprint


def _reference(
    predictor: Predictor, source: Source, predicted: Iterable[tuple[Example, Prediction]]
) -> Reference | None:
    by_id = {example.id: (example, prediction) for example, prediction in predicted}
    leaked = seen_in_labels((example for example, _ in by_id.values()), predictor.demonstrations)
    profile = profile_of(predictor.task, (each for name, (_, each) in by_id.items() if name not in leaked))
    if source != "test" and isinstance(predictor, WithStudent):
        # A student learns from the pool, so it is surer of those texts than it will be of new ones.
        profile = replace(profile, confidences=())
    return Reference(source, profile) if profile.texts >= FEWEST_TEXTS else None
