"""A run's predictions, each set against the test set's label or its audit's."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.metrics.breakdown import ClassScore, by_class
from verbicl_core.metrics.confidence import Discrimination, discrimination
from verbicl_core.metrics.leakage import seen_in_labels
from verbicl_core.metrics.scores import (
    METRICS,
    Estimate,
    allow_for_missing_labels,
    estimate,
    metric_title,
    more_to_halve,
    value_of,
)
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.records import CORRECT, Json, Label, Outcome, Prediction, Usage, digest, from_json
from verbicl_core.store import assignments, audits, examples, labels, runs
from verbicl_core.store.batches import REFERENCE
from verbicl_core.store.runs import Run
from verbicl_core.store.vocabulary import renames_since
from verbicl_core.tasks import Task, quoted, task_for
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.attribution import Attributed, attributed_run
from verbicl_core.workflow.results.audits import AuditSample, half_done_remark, read_sample
from verbicl_core.workflow.results.default_runs import resolve_run
from verbicl_core.workflow.wording import counted

# How many judged runs, and results drawn from them, stay in memory.
CACHE_SIZE = 6


class NoGold(UserError):
    """None of a run's predictions has a label to be scored against."""


class AwaitingAnswers(NoGold):
    """Every labelled text is shared, and still lacks somebody's answer."""


class AllLeaked(NoGold):
    """Every text that has a label to be scored against is also a labelled example."""


@dataclass(frozen=True)
class EvaluatedExample(Attributed):
    truth: Label
    outcomes: list[Outcome]

    @property
    def right(self) -> bool:
        return self.prediction.status == "ok" and all(row.kind == CORRECT for row in self.outcomes)


@dataclass(frozen=True, eq=False)
class EvaluatedRun:
    """Equal only to itself. `evaluate` returns the same one for as long as nothing that it rests on changes.

    A pool run is judged by an audit's `sample`, and `in_doubt` holds its predictions for the doubtful texts.
    The `seen` texts are also labelled examples, so no score counts them.
    """

    run: Run
    predictor: InContextPredictor
    task: Task
    examples: list[EvaluatedExample]
    seen: list[EvaluatedExample]
    usage: Usage
    sample: AuditSample | None
    in_doubt: list[Prediction]
    gold_by_a_model: int
    partly_labelled: int

    @cached_property
    def by_id(self) -> dict[str, EvaluatedExample]:
        return {each.example.id: each for each in self.examples}

    @cached_property
    def changed(self) -> int:
        """How many of the scored answers the learners changed."""
        return sum(each.changed for each in self.examples)

    @cached_property
    def model_alone(self) -> "EvaluatedRun":
        """The same run, judged on the model's own answers."""
        if not self.predictor.weights:
            return self
        own = (
            Attributed(e.example, replace(e.prediction, answer=e.own), "llm" if e.own else None, e.own)
            for e in self.examples
        )
        evaluated = [_against(self.task, each, self.by_id[each.example.id].truth) for each in own]
        return replace(self, predictor=replace(self.predictor, weights=None), examples=evaluated)

    @cached_property
    def rows(self) -> list[Outcome]:
        """Every outcome row, with its cause where the task can name one."""
        rows = [row for each in self.examples for row in each.outcomes]
        return self.task.with_causes(rows, [each.label for each in self.predictor.demonstrations])


@dataclass(frozen=True)
class _Sources:
    """What a judged run is made from. Equal stamps mean equal sources."""

    stamp: str
    project: Project = field(compare=False)
    run: Run = field(compare=False)
    predictor: Json = field(compare=False)
    truth: dict[str, Label] = field(compare=False)
    sample: AuditSample | None = field(compare=False)
    partly_labelled: int = field(compare=False)


def gold_of_test_set(db: Database) -> dict[str, Label]:
    """A label that was made here takes the place of the gold, once all who share its text have answered."""
    made, partly_labelled = labels.current(db, REFERENCE), assignments.partly_labelled(db, REFERENCE)
    return examples.gold(db, "test") | {
        each: row.label for each, row in made.items() if each not in partly_labelled
    }


def evaluate(
    project: Project, run_id: int | None = None, scoring: str = "strict", audited: int | None = None
) -> EvaluatedRun:
    """Each prediction that has gold, a reference label or an audit's label, with its outcome rows.

    A pool run is judged by its own audit or, for a comparison, by that of the `audited` run.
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
                f"Run {run.id} labelled the pool, and has no audit to be scored against. Draw one with "
                "`verbicl audit`, or name a test run with --run."
            )
        partly_labelled = (
            sample.partly_labelled if sample else len(assignments.partly_labelled(db, REFERENCE))
        )
        predictor, renames = runs.predictor(db, run.id), renames_since(db, run.id)
    # Storing a prediction adds to its run's seconds, so the run's record stands for all of them.
    stamp = digest([str(project.path), repr(run), predictor, truth, renames, repr(sample), partly_labelled])
    return _judged(_Sources(stamp, project, run, predictor, truth, sample, partly_labelled), scoring)


@lru_cache(CACHE_SIZE)
def _judged(sources: _Sources, scoring: str) -> EvaluatedRun:
    run, truth, predictor = sources.run, sources.truth, from_json(InContextPredictor, sources.predictor)
    sample = sources.sample
    with sources.project.read() as db:
        spec, predicted = attributed_run(db, run.id, predictor, sample.ids if sample else None)
        usage = runs.usage(db, run.id)
        leaked = seen_in_labels((each.example for each in predicted), predictor.demonstrations)
        unseen = {each.example.id: each.prediction for each in predicted if each.example.id not in leaked}
        by_a_model = _gold_by_a_model(db, list(unseen), truth) if run.split == "test" else 0
        # A run that is still going may have stored more since its record was read.
        run = runs.get(db, run.id) or run
    task = task_for(spec, scoring)
    if not run.done:
        raise UserError(f"Run {run.id} has no predictions yet.")
    scorable = [
        _against(task, each, truth[each.example.id]) for each in predicted if each.example.id in truth
    ]
    if not scorable and sources.partly_labelled:
        raise AwaitingAnswers(half_done_remark(sources.partly_labelled))
    if not scorable:
        raise NoGold(
            f"None of run {run.id}'s texts has an audit label yet. Label the audit on the Label page."
            if sample
            else "The test set has no labels to score against. Import its gold, or label some as a reference."
        )
    evaluated = [each for each in scorable if each.example.id in unseen]
    if not evaluated:
        raise AllLeaked(
            f"Run {run.id} has no score, because every text that could be scored is also a labelled example. "
            + ("Label more of the audit." if sample else "Import other texts as the test set.")
        )
    seen = [each for each in scorable if each.example.id in leaked]
    in_doubt = [prediction for each, prediction in unseen.items() if sample and each in sample.doubtful]
    return EvaluatedRun(
        run, predictor, task, evaluated, seen, usage, sample, in_doubt, by_a_model, sources.partly_labelled
    )


def _against(task: Task, found: Attributed, truth: Label) -> EvaluatedExample:
    outcomes = task.compare(found.example, truth, found.prediction.answer)
    return EvaluatedExample(found.example, found.prediction, found.answered_by, found.own, truth, outcomes)


def _gold_by_a_model(db: Database, ids: list[str], truth: dict[str, Label]) -> int:
    from_files = (truth.keys() & ids) - labels.current(db, REFERENCE).keys()
    return examples.with_a_models_label(db, "test", from_files)


@dataclass(frozen=True)
class AuditSize:
    """`more_to_halve` is about how many more labels would halve the interval. The run may not have that many."""

    predictions: int
    drawn: int
    waiting: int
    doubtful: int
    more_to_halve: int


@dataclass(frozen=True)
class Score:
    """`value` and `interval` are the headline metric's. `usage` is what the scored predictions took to make.

    Where replies were `weighed` against the labels' learners, `model_alone` is the headline metric without them,
    and `changed_by_learners` counts the answers that differ. The texts `seen_in_labels` are left out of `n`.
    `weakest_class` has the lowest F1, where the headline is a mean over classes.
    """

    run: int
    metric: str
    title: str
    value: float
    interval: tuple[float, float]
    n: int
    scoring: str
    metrics: dict[str, Estimate]
    errors: dict[str, int]
    statuses: dict[str, int]
    provisional: bool
    seen_in_labels: int
    usage: Usage
    confidence: Discrimination
    audit: AuditSize | None
    weighed: bool
    model_alone: float | None
    changed_by_learners: int
    weakest_class: ClassScore | None
    remarks: list[str]


def score(project: Project, run_id: int | None = None, scoring: str = "strict") -> Score:
    return score_of(evaluate(project, run_id, scoring))


@lru_cache(CACHE_SIZE)
def score_of(evaluated: EvaluatedRun) -> Score:
    run, task, sample = evaluated.run, evaluated.task, evaluated.sample
    rows = [each.outcomes for each in evaluated.examples]
    metrics = {name: _estimated(evaluated, name) for name in task.metrics}
    headline = task.metrics[0]
    kinds = Counter(row.kind for outcomes in rows for row in outcomes)
    statuses: Counter[str] = Counter(each.prediction.status for each in evaluated.examples)
    seen = len(evaluated.seen)
    unlabelled = 0 if sample else run.done - len(rows) - seen
    unknown = sorted({name for each in evaluated.examples for name in task.unknown_names(each.truth)})
    warned = Counter(
        e.prediction.remark for e in evaluated.examples if e.prediction.answer and e.prediction.remark
    )
    remarks = {
        f"Provisional: only {run.done:,} of {run.size:,} examples are predicted.": run.done < run.size,
        f"Provisional: {counted(statuses['failed'], 'call')} got no reply, which counts as a miss. Resume the run "
        "to retry.": statuses["failed"],
        "Stale: the label names changed after this run. Its answers are scored in the new ones.": run.stale,
        seen_remark(seen): seen,
        f"A model made {evaluated.gold_by_a_model:,} of the test labels, by their file's own account. The score shows "
        "agreement with that model, which may be wrong.": evaluated.gold_by_a_model,
        half_done_remark(evaluated.partly_labelled): evaluated.partly_labelled and not sample,
        f"The score leaves out {counted(unlabelled, 'prediction')} with no settled label.": unlabelled,
        "The labels hold nothing to find, so the score says nothing.": not any(
            r.gold for o in rows for r in o
        ),
        f"The model was not told of {quoted(unknown[:10])}, so it could only miss it.": unknown,
        f"{counted(warned.total(), 'prediction')} came with a warning. {next(iter(warned), '')}": warned,
    }
    return Score(
        run=run.id,
        metric=headline,
        title=metric_title(task),
        value=metrics[headline].value,
        interval=metrics[headline].interval,
        n=len(rows),
        scoring=task.scoring,
        metrics=metrics,
        errors={kind: kinds[kind] for kind in task.error_kinds},
        statuses=dict(statuses),
        provisional=run.done < run.size
        or statuses["failed"] > 0
        or bool(sample.waiting if sample else evaluated.partly_labelled),
        seen_in_labels=seen,
        usage=sum((each.prediction.usage for each in evaluated.examples), Usage()),
        confidence=discrimination(
            [e.prediction for e in evaluated.examples], [e.right for e in evaluated.examples]
        ),
        audit=_audit_size(evaluated, sample) if sample else None,
        weighed=bool(evaluated.predictor.weights),
        model_alone=_model_alone(evaluated),
        changed_by_learners=evaluated.changed,
        weakest_class=_weakest_class(evaluated),
        remarks=[
            *(sample.remarks if sample else []),
            *(said for said, applies in remarks.items() if applies),
        ],
    )


def seen_remark(count: int) -> str:
    texts = counted(count, "text")
    return f"Not scored: {texts} that the labelled examples also hold, since the model could copy the answer."


def _estimated(evaluated: EvaluatedRun, metric: str) -> Estimate:
    task, doubted = evaluated.task, {each.example_id for each in evaluated.in_doubt}
    measured = estimate(metric, [each.outcomes for each in evaluated.examples], task.allowed())
    certain = [each.outcomes for each in evaluated.examples if each.example.id not in doubted]
    return allow_for_missing_labels(
        measured, metric, task, certain, [each.answer for each in evaluated.in_doubt]
    )


def _model_alone(evaluated: EvaluatedRun) -> float | None:
    if not evaluated.predictor.weights:
        return None
    rows = [each.outcomes for each in evaluated.model_alone.examples]
    return value_of(evaluated.task.metrics[0], rows, evaluated.task.allowed())


def _weakest_class(evaluated: EvaluatedRun) -> ClassScore | None:
    """A mean over many classes can hide one that is never found."""
    if METRICS[evaluated.task.metrics[0]].classes != "each":
        return None
    labelled = [each for each in by_class(evaluated.task, evaluated.rows) if each.gold]
    return min(labelled, key=lambda each: (each.f1, -each.gold, each.name), default=None)


def _audit_size(evaluated: EvaluatedRun, sample: AuditSample) -> AuditSize:
    task = evaluated.task
    more = more_to_halve(task.metrics[0], [each.outcomes for each in evaluated.examples], task.allowed())
    return AuditSize(evaluated.run.size, len(sample.ids), sample.waiting, len(sample.doubtful), more)
