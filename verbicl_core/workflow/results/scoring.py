"""Results: a judged run's score, its interval and what to bear in mind."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from verbicl_core.metrics.breakdown import ClassScore, by_class
from verbicl_core.metrics.confidence import Separation, separation
from verbicl_core.metrics.missing_labels import widened
from verbicl_core.metrics.scores import METRICS, Estimate, estimate, more_to_halve, value_of
from verbicl_core.records import Usage
from verbicl_core.tasks import Task, quoted
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.auditing import Sample, half_done_remark
from verbicl_core.workflow.results.judging import (
    REMEMBERED,
    JudgedRun,
    judge,
)
from verbicl_core.workflow.wording import counted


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
    confidence: Separation
    audit: AuditSize | None
    weighed: bool
    model_alone: float | None
    changed_by_learners: int
    weakest_class: ClassScore | None
    remarks: list[str]


def score(project: Project, run_id: int | None = None, scoring: str = "strict") -> Score:
    return score_of(judge(project, run_id, scoring))


@lru_cache(REMEMBERED)
def score_of(judged: JudgedRun) -> Score:
    run, task, sample = judged.run, judged.task, judged.sample
    rows = [each.outcomes for each in judged.examples]
    metrics = {name: _estimated(judged, name) for name in task.metrics}
    headline = task.metrics[0]
    kinds = Counter(row.kind for outcomes in rows for row in outcomes)
    statuses: Counter[str] = Counter(each.prediction.status for each in judged.examples)
    seen = len(judged.seen)
    unlabelled = 0 if sample else run.done - len(rows) - seen
    unknown = sorted({name for each in judged.examples for name in task.unknown_names(each.truth)})
    warned = Counter(
        e.prediction.remark for e in judged.examples if e.prediction.answer and e.prediction.remark
    )
    remarks = {
        f"Provisional: only {run.done:,} of {run.size:,} examples are predicted.": run.done < run.size,
        f"Provisional: {counted(statuses['failed'], 'call')} got no reply, which counts as a miss. Resume the run "
        "to retry.": statuses["failed"],
        "Stale: the label names changed after this run. Its answers are scored in the new ones.": run.stale,
        seen_remark(seen): seen,
        f"A model made {judged.gold_by_a_model:,} of the test labels, by their file's own account. The score shows "
        "agreement with that model, which may be wrong.": judged.gold_by_a_model,
        half_done_remark(judged.half_done): judged.half_done and not sample,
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
        or bool(sample.waiting if sample else judged.half_done),
        seen_in_labels=seen,
        usage=sum((each.prediction.usage for each in judged.examples), Usage()),
        confidence=separation([e.prediction for e in judged.examples], [e.right for e in judged.examples]),
        audit=_audit_size(judged, sample) if sample else None,
        weighed=bool(judged.labeller.weights),
        model_alone=_model_alone(judged),
        changed_by_learners=judged.changed,
        weakest_class=_weakest_class(judged),
        remarks=[
            *(sample.remarks if sample else []),
            *(said for said, applies in remarks.items() if applies),
        ],
    )


def seen_remark(count: int) -> str:
    texts = counted(count, "text")
    return f"Not scored: {texts} that the labelled examples also hold, since the model could copy the answer."


def _estimated(judged: JudgedRun, metric: str) -> Estimate:
    task, doubted = judged.task, {each.example_id for each in judged.in_doubt}
    measured = estimate(metric, [each.outcomes for each in judged.examples], task.allowed())
    certain = [each.outcomes for each in judged.examples if each.example.id not in doubted]
    return widened(measured, metric, task, certain, [each.answer for each in judged.in_doubt])


def _model_alone(judged: JudgedRun) -> float | None:
    if not judged.labeller.weights:
        return None
    rows = [each.outcomes for each in judged.model_alone.examples]
    return value_of(judged.task.metrics[0], rows, judged.task.allowed())


def _weakest_class(judged: JudgedRun) -> ClassScore | None:
    """A mean over many classes can hide one that is never found."""
    if METRICS[judged.task.metrics[0]].classes != "each":
        return None
    labelled = [each for each in by_class(judged.task, judged.rows) if each.gold]
    return min(labelled, key=lambda each: (each.f1, -each.gold, each.name), default=None)


def _audit_size(judged: JudgedRun, sample: Sample) -> AuditSize:
    task = judged.task
    more = more_to_halve(task.metrics[0], [each.outcomes for each in judged.examples], task.allowed())
    return AuditSize(judged.run.size, len(sample.ids), sample.waiting, len(sample.doubtful), more)


def metric_title(task: Task) -> str:
    return METRICS[task.metrics[0]].title
