"""Results: a run against the truth. This is the only reader of test gold."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from verbicl_core.errors import UserError
from verbicl_core.evaluation.scores import METRICS, Estimate, estimate, positive_class
from verbicl_core.prompting.labeller import Labeller
from verbicl_core.records import CORRECT, Example, Json, Label, Outcome, Prediction, Usage, digest, from_json
from verbicl_core.store import examples, labels, runs
from verbicl_core.store.batches import REFERENCE
from verbicl_core.store.runs import Run
from verbicl_core.store.vocabulary import renames_since
from verbicl_core.tasks import Task, quoted, task_for
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.renaming import in_current_names
from verbicl_core.workflow.running import get_run
from verbicl_core.workflow.wording import counted

# How many judged runs, and results drawn from them, stay in memory.
REMEMBERED = 6


class NoGold(UserError):
    """None of a run's predictions has a label to be scored against."""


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
    """Equal only to itself. `judge` returns the same one for as long as nothing that it rests on changes."""

    run: Run
    labeller: Labeller
    task: Task
    examples: list[JudgedExample]
    usage: Usage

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
            f"Run {run.id} labelled the pool, which has nothing to be scored against. Predict the test "
            "set, or name a test run with --run."
        )
    with project.read() as db:
        truth = examples.gold(db, "test") | {i: row.label for i, row in labels.current(db, REFERENCE).items()}
        labeller, renames = runs.labeller(db, run.id), renames_since(db, run.id)
    # Storing a prediction adds to its run's seconds, so the run's record stands for all of them.
    stamp = digest([str(project.path), repr(run), labeller, truth, renames])
    return _judged(_Sources(stamp, project, run, labeller, truth), scoring)


@lru_cache(REMEMBERED)
def _judged(sources: _Sources, scoring: str) -> JudgedRun:
    run, truth, labeller = sources.run, sources.truth, from_json(Labeller, sources.labeller)
    with sources.project.read() as db:
        spec, predicted = in_current_names(db, run.id, labeller.spec)
    task = task_for(spec, scoring)
    if not predicted:
        raise UserError(f"Run {run.id} has no predictions yet.")
    scorable = [(example, prediction) for example, prediction in predicted if example.id in truth]
    if not scorable:
        raise NoGold(
            "The test set has no labels to score against. Import its gold, or label some as a reference."
        )
    judged = [JudgedExample(e, truth[e.id], p, task.compare(e, truth[e.id], p.answer)) for e, p in scorable]
    # A run that is still going may have stored more since its record was read.
    run = replace(run, statuses=dict(Counter(prediction.status for _, prediction in predicted)))
    return JudgedRun(run, labeller, task, judged, sum((each.usage for _, each in predicted), Usage()))


def score(project: Project, run_id: int | None = None, scoring: str = "strict") -> Score:
    return score_of(judge(project, run_id, scoring))


@lru_cache(REMEMBERED)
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
        f"Provisional: {counted(statuses['failed'], 'call')} got no reply, which counts as a miss. Resume the run "
        "to retry.": statuses["failed"],
        "Stale: the label names changed after this run. Its answers are scored in the new ones.": run.stale,
        f"The labelled examples include {counted(seen, 'test text')}, which can lift the score.": seen,
        f"Left out for lack of gold: {counted(run.done - len(rows), 'prediction')}.": run.done > len(rows),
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
        provisional=run.done < run.size or statuses["failed"] > 0,
        seen_in_labels=seen,
        usage=sum((each.prediction.usage for each in judged.examples), Usage()),
        remarks=[remark for remark, applies in remarks.items() if applies],
    )


def metric_title(task: Task) -> str:
    headline = task.metrics[0]
    positive = f' of "{positive_class(task.allowed())}"' if headline == "binary_f1" else ""
    return METRICS[headline].title + positive
