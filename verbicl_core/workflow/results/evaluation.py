"""Evaluating predictions: comparing each with its gold, from a file, the test set or a run's audit."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self, get_args

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.metrics.leakage import seen_in_labels
from verbicl_core.predictors.base import Predictor
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.records import (
    CORRECT,
    Answer,
    Example,
    Json,
    Label,
    Outcome,
    Prediction,
    Usage,
    digest,
    to_json,
)
from verbicl_core.store import assignments, audits, examples, fixes, labels, runs
from verbicl_core.store.batches import REFERENCE
from verbicl_core.store.fixes import Fix, Part
from verbicl_core.store.runs import Run
from verbicl_core.store.vocabulary import renames_since
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.predict.runs import read_predictor
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.attribution import Attributed, attributed, attributed_run
from verbicl_core.workflow.results.audits import AuditSample, partly_labelled_remark, read_sample
from verbicl_core.workflow.results.default_runs import resolve_run
from verbicl_core.workflow.results.wear import Wear, answers_before_tuning, wear_of

# This many evaluated runs, and results drawn from them, stay in memory.
CACHE_SIZE = 6


class NoGold(UserError):
    """None of a run's predictions has a label to be scored against."""


class AwaitingAnswers(NoGold):
    """Every labelled text is shared, and still lacks somebody's answer."""


class AllLeaked(NoGold):
    """Every text that has a label to be scored against is also a labelled example."""


class EmptyPart(NoGold):
    """The run has no scored text on the side of the development split that was asked for."""


@dataclass(frozen=True)
class EvaluatedExample(Attributed):
    truth: Label
    outcomes: list[Outcome]

    @property
    def right(self) -> bool:
        return self.prediction.status == "ok" and all(row.kind == CORRECT for row in self.outcomes)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Holds each scored prediction with its outcomes. It compares by identity, so that it can be a cache key.

    The `leaked` texts are also labelled examples, so no score counts them.
    """

    predictor: Predictor
    task: Task
    examples: list[EvaluatedExample]
    leaked: list[EvaluatedExample]

    @cached_property
    def by_id(self) -> dict[str, EvaluatedExample]:
        return {each.example.id: each for each in self.examples}

    @cached_property
    def outcomes(self) -> list[list[Outcome]]:
        return [each.outcomes for each in self.examples]

    @cached_property
    def changed(self) -> int:
        """Counts the scored answers that the student changed."""
        return sum(each.changed for each in self.examples)

    @cached_property
    def model_alone(self) -> Self:
        """Returns the same predictions, evaluated on the model's own answers."""
        if not (isinstance(self.predictor, InContextPredictor) and self.predictor.weights):
            return self
        own = (
            Attributed(e.example, replace(e.prediction, answer=e.own), "llm" if e.own else None, e.own)
            for e in self.examples
        )
        evaluated = [_compare(self.task, each, self.by_id[each.example.id].truth) for each in own]
        return replace(self, predictor=replace(self.predictor, weights=None), examples=evaluated)

    @cached_property
    def rows(self) -> list[Outcome]:
        """Returns every outcome row, with its cause where the task can name one."""
        rows = [row for each in self.examples for row in each.outcomes]
        return self.task.with_causes(rows, [each.label for each in self.predictor.demonstrations])


@dataclass(frozen=True, eq=False)
class EvaluatedRun(Evaluation):
    """Is the evaluation of a project's run.

    A pool run is scored on an audit's `sample`, and `unreliable` holds its predictions for the texts whose label is
    missing or cannot be trusted.

    A test run is scored on one `part` of the test set, and has `in_other_part` more predictions. The labels of the
    `corrected` texts were changed in sight of an answer. Each maps to its imported gold, or None if it had none.
    `fixes` are all those made from the run's split, and `before_tuning` holds the earlier answers to `wear`'s texts.
    """

    predictor: InContextPredictor
    run: Run
    usage: Usage
    sample: AuditSample | None
    unreliable: list[Prediction]
    gold_by_a_model: int
    partly_labelled: int
    part: Part
    in_other_part: int
    corrected: dict[str, Label]
    fixes: list[Fix]
    wear: Wear
    before_tuning: dict[str, Answer | None]


@dataclass(frozen=True)
class _Inputs:
    """Holds what an evaluation is made from. Equal keys mean equal inputs."""

    key: str
    project: Project = field(compare=False)
    run: Run = field(compare=False)
    predictor: Json = field(compare=False)
    truth: dict[str, Label] = field(compare=False)
    sample: AuditSample | None = field(compare=False)
    partly_labelled: int = field(compare=False)
    development: set[str] = field(compare=False)
    fixes: list[Fix] = field(compare=False)


def gold_of_test_set(db: Database) -> dict[str, Label]:
    """Returns the test labels. One made here replaces the imported gold, once all who share its text have answered."""
    made, partly_labelled = labels.current(db, REFERENCE), assignments.partly_labelled(db, REFERENCE)
    return examples.gold(db, "test") | {
        each: row.label for each, row in made.items() if each not in partly_labelled
    }


def evaluate_predictions(
    predictor: Predictor,
    predicted: Iterable[tuple[Example, Prediction, Label]],
    scoring: str = "strict",
) -> Evaluation:
    """Compares each text's prediction, as `predictor` made it, with its gold. It needs no project."""
    task = task_for(predictor.spec, scoring)
    found = [_compare(task, attributed(predictor, text, made), gold) for text, made, gold in predicted]
    if not found:
        raise NoGold("There is no text with gold to score against.")
    leaked = seen_in_labels((each.example for each in found), predictor.demonstrations)
    if not (unseen := [each for each in found if each.example.id not in leaked]):
        raise AllLeaked("There is no score, because every text is also a labelled example. Use other texts.")
    return Evaluation(predictor, task, unseen, [each for each in found if each.example.id in leaked])


def evaluate(
    project: Project,
    run_id: int | str | None = None,
    scoring: str = "strict",
    audited: int | None = None,
    part: Part = "test",
) -> EvaluatedRun:
    """Compares each of a run's predictions with its label, and returns the same object until an input changes.

    A pool run is scored on its own audit or, for a comparison, on that of the `audited` run. A test run is scored
    without the development split or, for the `part` "dev", on that alone.
    """
    run = resolve_run(project, run_id, to_score=True)
    with project.read() as db:
        if run.split == "test":
            sample, truth = None, gold_of_test_set(db)
        elif audit := audits.get(db, audited or run.id):
            sample = read_sample(db, audit)
            truth = sample.truth
        else:
            raise NoGold(
                f"Run {run.id} predicted the pool, and has no audit to be scored against. Start one with "
                "`verbicl audit`, or name a test run."
            )
        partly_labelled = (
            sample.partly_labelled if sample else len(assignments.partly_labelled(db, REFERENCE))
        )
        predictor, renames = runs.predictor(db, run.id), renames_since(db, run.id)
        development, made = set() if sample else fixes.development_ids(db), fixes.listed(db, run.split)
    if part not in get_args(Part):
        raise UserError(f'There is no part "{part}". Choose "test" or "dev".')
    if part == "dev" and not development:
        raise EmptyPart(
            f"Run {run.id} predicted the pool, which has no development split."
            if sample
            else "There is no development split. Set one aside with `verbicl dev-split`."
        )
    # Storing a prediction adds to its run's seconds, so the run's record stands for all of them.
    key = digest([str(project.path), to_json(run), predictor, truth, renames, repr(sample), partly_labelled])
    key += digest([sorted(development), len(made)])
    inputs = _Inputs(key, project, run, predictor, truth, sample, partly_labelled, development, made)
    return _evaluate(inputs, scoring, part)


@lru_cache(CACHE_SIZE)
def _evaluate(inputs: _Inputs, scoring: str, part: Part) -> EvaluatedRun:
    run, truth, predictor = inputs.run, inputs.truth, read_predictor(inputs.predictor)
    sample = inputs.sample
    with inputs.project.read() as db:
        spec, predicted = attributed_run(db, run.id, predictor, sample.ids if sample else None)
        usage, in_all = runs.usage(db, run.id), len(predicted)
        predicted = [each for each in predicted if (each.example.id in inputs.development) == (part == "dev")]
        rounds = 0 if sample or part == "dev" else fixes.rounds_on_test_set(db, run.id)
        changed = set() if sample else {each.example_id for each in inputs.fixes if each.kind == "gold"}
        imported = examples.gold(db, "test", changed)
        leaked = seen_in_labels((each.example for each in predicted), predictor.demonstrations)
        unseen = {each.example.id: each.prediction for each in predicted if each.example.id not in leaked}
        from_files = set() if sample else (truth.keys() & unseen) - labels.current(db, REFERENCE).keys()
        by_a_model = examples.with_a_models_label(db, "test", from_files) if from_files else 0
        # A run that is still going may have stored more since its record was read.
        run = runs.get(db, run.id) or run
    task = task_for(spec, scoring)
    if not run.done:
        raise UserError(f"Run {run.id} has no predictions yet.")
    if inputs.development and not predicted:
        raise EmptyPart(
            f"Run {run.id} holds no development text. Predict the whole test set."
            if part == "dev"
            else f"Every text of run {run.id} is in the development split. Predict the whole test set for a test score."
        )
    scorable = [
        _compare(task, each, truth[each.example.id]) for each in predicted if each.example.id in truth
    ]
    if not scorable and inputs.partly_labelled:
        raise AwaitingAnswers(partly_labelled_remark(inputs.partly_labelled))
    if not scorable:
        raise NoGold(
            f"None of run {run.id}'s texts has an audit label yet. Label the audit on the Label page."
            if sample
            else "The test set has no labels to score against. Import its gold, or label some of it."
        )
    evaluated = [each for each in scorable if each.example.id in unseen]
    if not evaluated:
        raise AllLeaked(
            f"Run {run.id} has no score, because every text that could be scored is also a labelled example. "
            + ("Label more of the audit." if sample else "Import other texts as the test set.")
        )
    seen = [each for each in scorable if each.example.id in leaked]
    unreliable = [prediction for each, prediction in unseen.items() if sample and each in sample.unreliable]
    corrected = {
        name: imported.get(name)
        for each in evaluated
        if (name := each.example.id) in changed
        and not (name in imported and task.same(each.example.text, imported[name], each.truth))
    }
    scored = [each.example for each in evaluated]
    wear = wear_of(predictor, run.id, scored, inputs.fixes, rounds, part == "test" and not sample)
    with inputs.project.read() as db:
        tuned = [each for each in scored if each.id in wear.texts]
        before_tuning = answers_before_tuning(db, run, tuned, inputs.fixes) if tuned else {}
    return EvaluatedRun(
        run=run,
        predictor=predictor,
        task=task,
        examples=evaluated,
        leaked=seen,
        usage=usage,
        sample=sample,
        unreliable=unreliable,
        gold_by_a_model=by_a_model,
        partly_labelled=inputs.partly_labelled,
        part=part,
        in_other_part=in_all - len(predicted),
        corrected=corrected,
        fixes=inputs.fixes,
        wear=wear,
        before_tuning=before_tuning,
    )


def _compare(task: Task, found: Attributed, truth: Label) -> EvaluatedExample:
    outcomes = task.compare(found.example, truth, found.prediction.answer)
    return EvaluatedExample(found.example, found.prediction, found.answered_by, found.own, truth, outcomes)
