"""Results: a run against the test set's labels, or against its audit."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.evaluation.confidence import Separation, separation
from verbicl_core.evaluation.doubts import widened
from verbicl_core.evaluation.scores import (
    METRICS,
    Estimate,
    estimate,
    more_to_halve,
    positive_class,
    value_of,
)
from verbicl_core.prompting.labeller import Labeller
from verbicl_core.prompting.reading import unweighed
from verbicl_core.records import CORRECT, Example, Json, Label, Outcome, Prediction, Usage, digest, from_json
from verbicl_core.store import assignments, audits, examples, labels, large_runs, runs
from verbicl_core.store.batches import REFERENCE
from verbicl_core.store.runs import Run
from verbicl_core.store.vocabulary import renames_since
from verbicl_core.tasks import Task, quoted, task_for
from verbicl_core.workflow.data.renaming import in_current_names
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.auditing import Sample, half_done_remark, last_result, read_sample
from verbicl_core.workflow.wording import counted

# How many judged runs, and results drawn from them, stay in memory.
REMEMBERED = 6


class NoGold(UserError):
    """None of a run's predictions has a label to be scored against."""


class HalfDone(NoGold):
    """Every labelled text is shared, and still lacks somebody's answer."""


@dataclass(frozen=True)
class JudgedExample:
    example: Example
    truth: Label
    prediction: Prediction
    outcomes: list[Outcome]

    @property
    def right(self) -> bool:
        return self.prediction.status == "ok" and all(row.kind == CORRECT for row in self.outcomes)


@dataclass(frozen=True, eq=False)
class JudgedRun:
    """Equal only to itself. `judge` returns the same one for as long as nothing that it rests on changes.

    A pool run is judged by an audit's `sample`, and `in_doubt` holds its predictions for the doubtful texts.
    """

    run: Run
    labeller: Labeller
    task: Task
    examples: list[JudgedExample]
    usage: Usage
    sample: Sample | None
    in_doubt: list[Prediction]
    gold_by_a_model: int
    half_done: int

    @cached_property
    def by_id(self) -> dict[str, JudgedExample]:
        return {each.example.id: each for each in self.examples}

    @cached_property
    def rows(self) -> list[Outcome]:
        """Every outcome row, with its cause where the task can name one."""
        rows = [row for each in self.examples for row in each.outcomes]
        return self.task.with_causes(rows, [each.label for each in self.labeller.demonstrations])


@dataclass(frozen=True)
class _Sources:
    """What a judged run is made from. Equal stamps mean equal sources."""

    stamp: str
    project: Project = field(compare=False)
    run: Run = field(compare=False)
    labeller: Json = field(compare=False)
    truth: dict[str, Label] = field(compare=False)
    sample: Sample | None = field(compare=False)
    half_done: int = field(compare=False)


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

    Where replies were `weighed` against the labels' learners, `model_alone` is the headline metric without them.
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
    remarks: list[str]


def truth_of_test_set(db: Database) -> dict[str, Label]:
    """A label that was made here takes the place of the gold, once all who share its text have answered."""
    made, half_done = labels.current(db, REFERENCE), _half_done(db)
    return examples.gold(db, "test") | {
        each: row.label for each, row in made.items() if each not in half_done
    }


def _half_done(db: Database) -> set[str]:
    return assignments.awaiting_an_answer(db, REFERENCE) & labels.standing(db, REFERENCE).keys()


def judge(
    project: Project, run_id: int | None = None, scoring: str = "strict", audited: int | None = None
) -> JudgedRun:
    """Each prediction that has gold, a reference label or an audit's label, with its outcome rows.

    A pool run is judged by its own audit or, for a comparison, by that of the `audited` run.
    """
    run = last_result(project, run_id)
    with project.read() as db:
        if run.split == "test":
            sample, truth = None, truth_of_test_set(db)
        elif audit := audits.get(db, audited or run.id):
            sample = read_sample(db, audit)
            truth = sample.truth
        else:
            raise NoGold(
                f"Run {run.id} labelled the pool, and has no audit to be scored against. Draw one with "
                "`verbicl audit`, or name a test run with --run."
            )
        half_done = sample.half_done if sample else len(_half_done(db))
        labeller, renames = runs.labeller(db, run.id), renames_since(db, run.id)
    # Storing a prediction adds to its run's seconds, so the run's record stands for all of them.
    stamp = digest([str(project.path), repr(run), labeller, truth, renames, repr(sample), half_done])
    return _judged(_Sources(stamp, project, run, labeller, truth, sample, half_done), scoring)


@lru_cache(REMEMBERED)
def _judged(sources: _Sources, scoring: str) -> JudgedRun:
    run, truth, labeller = sources.run, sources.truth, from_json(Labeller, sources.labeller)
    sample = sources.sample
    with sources.project.read() as db:
        spec, predicted = in_current_names(db, run.id, labeller.spec, sample.ids if sample else None)
        usage = large_runs.usage(db, run.id)
        by_a_model = (
            _gold_by_a_model(db, [example.id for example, _ in predicted], truth)
            if run.split == "test"
            else 0
        )
        # A run that is still going may have stored more since its record was read.
        run = runs.get(db, run.id) or run
    task = task_for(spec, scoring)
    if not run.done:
        raise UserError(f"Run {run.id} has no predictions yet.")
    scorable = [(example, prediction) for example, prediction in predicted if example.id in truth]
    if not scorable and sources.half_done:
        raise HalfDone(half_done_remark(sources.half_done))
    if not scorable:
        raise NoGold(
            f"None of run {run.id}'s texts has an audit label yet. Label the audit on the Label page."
            if sample
            else "The test set has no labels to score against. Import its gold, or label some as a reference."
        )
    judged = [JudgedExample(e, truth[e.id], p, task.compare(e, truth[e.id], p.answer)) for e, p in scorable]
    in_doubt = [prediction for example, prediction in predicted if sample and example.id in sample.doubtful]
    return JudgedRun(run, labeller, task, judged, usage, sample, in_doubt, by_a_model, sources.half_done)


def _gold_by_a_model(db: Database, ids: list[str], truth: dict[str, Label]) -> int:
    from_files = (truth.keys() & ids) - labels.current(db, REFERENCE).keys()
    return examples.with_a_models_label(db, "test", from_files)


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
    shown = {each.example.fingerprint for each in judged.labeller.demonstrations}
    seen = sum(each.example.fingerprint in shown for each in judged.examples)
    unknown = sorted({name for each in judged.examples for name in task.unknown_names(each.truth)})
    warned = Counter(
        e.prediction.remark for e in judged.examples if e.prediction.answer and e.prediction.remark
    )
    remarks = {
        f"Provisional: only {run.done:,} of {run.size:,} examples are predicted.": run.done < run.size,
        f"Provisional: {counted(statuses['failed'], 'call')} got no reply, which counts as a miss. Resume the run "
        "to retry.": statuses["failed"],
        "Stale: the label names changed after this run. Its answers are scored in the new ones.": run.stale,
        f"The labelled examples include {counted(seen, 'test text')}, which can lift the score.": seen
        and not sample,
        f"A model made {judged.gold_by_a_model:,} of the test labels, by their file's own account. The score shows "
        "agreement with that model, which may be wrong.": judged.gold_by_a_model,
        half_done_remark(judged.half_done): judged.half_done and not sample,
        f"Left out, for lack of a settled label: {counted(run.done - len(rows), 'prediction')}.": not sample
        and run.done > len(rows),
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
        remarks=[
            *(sample.remarks if sample else []),
            *(said for said, applies in remarks.items() if applies),
        ],
    )


def _estimated(judged: JudgedRun, metric: str) -> Estimate:
    task, doubted = judged.task, {each.example_id for each in judged.in_doubt}
    measured = estimate(metric, [each.outcomes for each in judged.examples], task.allowed())
    certain = [each.outcomes for each in judged.examples if each.example.id not in doubted]
    return widened(measured, metric, task, certain, [each.answer for each in judged.in_doubt])


def _model_alone(judged: JudgedRun) -> float | None:
    """A stale run's replies are in the old names, and so cannot be set against today's labels."""
    if not judged.labeller.weights or judged.run.stale:
        return None
    task = judged.task
    rows = [
        task.compare(e.example, e.truth, unweighed(task, e.example, e.prediction)) for e in judged.examples
    ]
    return value_of(task.metrics[0], rows, task.allowed())


def _audit_size(judged: JudgedRun, sample: Sample) -> AuditSize:
    task = judged.task
    more = more_to_halve(task.metrics[0], [each.outcomes for each in judged.examples], task.allowed())
    return AuditSize(judged.run.size, len(sample.ids), sample.waiting, len(sample.doubtful), more)


def metric_title(task: Task) -> str:
    headline = task.metrics[0]
    positive = f' of "{positive_class(task.allowed())}"' if headline == "binary_f1" else ""
    return METRICS[headline].title + positive
