"""Results: a run against the truth. This is the only reader of test gold."""

from collections import Counter
from dataclasses import dataclass

from verbicl_core.errors import UserError
from verbicl_core.evaluation.scores import METRICS, Estimate, estimate, positive_class
from verbicl_core.prompting.labeller import Labeller
from verbicl_core.records import Example, Label, Outcome, Prediction, Usage
from verbicl_core.store import examples, labels, runs
from verbicl_core.store.batches import REFERENCE
from verbicl_core.store.runs import Run
from verbicl_core.tasks import Task, quoted, task_for
from verbicl_core.workflow.labellers import labeller_of_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.running import get_run


@dataclass(frozen=True)
class JudgedExample:
    example: Example
    truth: Label
    prediction: Prediction
    outcomes: list[Outcome]


@dataclass(frozen=True)
class JudgedRun:
    run: Run
    labeller: Labeller
    task: Task
    examples: list[JudgedExample]


@dataclass(frozen=True)
class Score:
    """`value` and `interval` are the headline metric's. `usage` is what the scored predictions took to make."""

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
    remarks: list[str]


def judge(project: Project, run_id: int | None = None, scoring: str = "strict") -> JudgedRun:
    """Each prediction that has gold or a reference label, with its outcome rows."""
    run = get_run(project, run_id)
    if run.split != "test":
        raise UserError(
            f"Run {run.id} labelled the pool, which has nothing to be scored against. Predict the test set."
        )
    labeller = labeller_of_run(project, run.id)
    task = task_for(labeller.spec, scoring)
    with project.read() as db:
        truth = examples.gold(db, "test") | {i: row.label for i, row in labels.current(db, REFERENCE).items()}
        predicted = runs.predictions(db, run.id)
    if not predicted:
        raise UserError(f"Run {run.id} has no predictions yet.")
    scorable = [(example, prediction) for example, prediction in predicted if example.id in truth]
    if not scorable:
        raise UserError(
            "The test set has no labels to score against. Import its gold, or label some as a reference."
        )
    judged = [JudgedExample(e, truth[e.id], p, task.compare(e, truth[e.id], p.answer)) for e, p in scorable]
    return JudgedRun(run, labeller, task, judged)


def score(project: Project, run_id: int | None = None, scoring: str = "strict") -> Score:
    return score_of(judge(project, run_id, scoring))


def score_of(judged: JudgedRun) -> Score:
    run, task = judged.run, judged.task
    rows = [each.outcomes for each in judged.examples]
    metrics = {name: estimate(name, rows, task.allowed()) for name in task.metrics}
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
        f"Provisional: {statuses['failed']:,} call(s) got no reply and count as misses. Resume the run to retry "
        "them.": statuses["failed"],
        f"{seen:,} test text(s) are also among the labelled examples, which can lift the score.": seen,
        f"{run.done - len(rows):,} prediction(s) have no gold, and are left out.": run.done > len(rows),
        f"The model was not told of {quoted(unknown[:10])}, so it could only miss it.": unknown,
        f"{warned.total():,} prediction(s) carry a warning. {next(iter(warned), '')}": warned,
    }
    positive = f' of "{positive_class(task.allowed())}"' if headline == "binary_f1" else ""
    return Score(
        run=run.id,
        metric=headline,
        title=METRICS[headline].title + positive,
        value=metrics[headline].value,
        interval=metrics[headline].interval,
        n=len(rows),
        scoring=task.scoring,
        metrics=metrics,
        errors={kind: kinds[kind] for kind in task.error_kinds},
        statuses=dict(statuses),
        provisional=run.done < run.size or statuses["failed"] > 0,
        seen_in_labels=seen,
        usage=sum((each.prediction.usage for each in judged.examples), Usage()),
        remarks=[remark for remark, applies in remarks.items() if applies],
    )
