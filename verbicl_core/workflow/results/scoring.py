"""Scoring an evaluation: its metrics with their intervals, and what a reader should bear in mind."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import lru_cache
from html import escape
from typing import TYPE_CHECKING

from verbicl_core.metrics import scores
from verbicl_core.metrics.breakdown import ClassScore, by_class
from verbicl_core.metrics.confidence import Discrimination, discrimination
from verbicl_core.metrics.scores import METRICS, Estimate, metric_title
from verbicl_core.predictors.base import Predictor
from verbicl_core.records import Answer, Example, Label, Outcome, Prediction, Usage
from verbicl_core.store.fixes import Part
from verbicl_core.tasks import quoted
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.audits import partly_labelled_remark
from verbicl_core.workflow.results.evaluation import (
    CACHE_SIZE,
    EvaluatedRun,
    Evaluation,
    evaluate,
    evaluate_predictions,
)
from verbicl_core.workflow.results.wear import Wear
from verbicl_core.workflow.wording import counted, likely_range

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class AuditSize:
    """Counts an audit's texts. About `more_to_halve` more labels would halve the interval, if the run has them."""

    predictions: int
    drawn: int
    waiting: int
    doubtful: int
    more_to_halve: int


@dataclass(frozen=True)
class Score:
    """Holds a run's metrics. `value` and its 95% `interval` are the headline metric's, on `n` texts.

    `run` is 0 for predictions that were made outside a project.

    `usage` is what the scored predictions took to make, and the texts `seen_in_labels` are left out of `n`. Where
    replies were `weighed` against the student's, `model_alone` is the headline metric without them, and
    `changed_by_learners` counts the answers that differ. `by_student` counts those that the student gave. `part` is
    "dev" for the development split. `corrected` counts the test labels that were changed in sight of an answer, and
    `wear` says how far the run was tuned on the scored texts. `classes` scores each class, type or field, and `causes`
    counts the errors whose cause the task can name.
    """

    run: int
    metric: str
    title: str
    value: float
    interval: tuple[float, float]
    n: int
    scoring: str
    metrics: dict[str, Estimate]
    classes: list[ClassScore]
    errors: dict[str, int]
    causes: dict[str, int]
    statuses: dict[str, int]
    provisional: bool
    seen_in_labels: int
    usage: Usage
    confidence: Discrimination
    audit: AuditSize | None
    weighed: bool
    model_alone: float | None
    changed_by_learners: int
    by_student: int
    weakest_class: ClassScore | None
    part: Part
    corrected: int
    wear: Wear
    remarks: list[str]

    def __repr__(self) -> str:
        provisional = ", provisional" if self.provisional else ""
        figure = f"{self.title} {self.value:.1%} (likely range {likely_range(self.interval)})"
        return f"<Score: {figure} on {counted(self.n, 'text')}{provisional}>"

    def to_pandas(self) -> "DataFrame":
        """Returns a row for each label name, with its counts, precision, recall, F1 and the interval of that."""
        from pandas import DataFrame

        columns = [each.name for each in fields(ClassScore)]
        return DataFrame(map(asdict, self.classes), columns=columns).set_index("name")

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(line)}</p>" for line in (repr(self)[1:-1], *self.remarks))
        table = self.to_pandas().drop(columns="interval")
        return f"{lines}{table.to_html(float_format='{:.1%}'.format, na_rep='', max_rows=30)}"


def score(
    project: Project, run_id: int | str | None = None, scoring: str = "strict", part: Part = "test"
) -> Score:
    """Scores a run against the test set's labels, or a pool run against its audit.

    `run_id` is a number or a name, and defaults to the newest of the fullest runs that can be scored. `scoring` is
    "strict" or another that the task has, such as "lenient". The `part` "dev" is the development split. Raises
    UserError if there is no such run, or nothing to score it against.
    """
    return score_of(evaluate(project, run_id, scoring, part=part))


def score_predictions(
    predictor: Predictor,
    predicted: Iterable[tuple[Example, Prediction, Label]],
    scoring: str = "strict",
) -> Score:
    """Scores a labeller's predictions without a project. Each comes between its text and that text's gold.

    Raises UserError if there is none, or if every text is one of the labeller's own examples.
    """
    return _score(evaluate_predictions(predictor, predicted, scoring))


@lru_cache(CACHE_SIZE)
def score_of(evaluated: EvaluatedRun) -> Score:
    """Scores an evaluated run, allowing for what is unfinished in it and for any tuning on its texts."""
    run, task, sample = evaluated.run, evaluated.task, evaluated.sample
    found = _score(evaluated, evaluated.unreliable)
    waiting = sample.waiting if sample else evaluated.partly_labelled
    audit = None
    if sample:
        more = scores.more_to_halve(found.metric, evaluated.outcomes, task.allowed())
        audit = AuditSize(run.size, len(sample.ids), waiting, len(sample.unreliable), more)
    return replace(
        found,
        run=run.id,
        provisional=found.provisional or run.done < run.size or waiting > 0,
        audit=audit,
        part=evaluated.part,
        corrected=len(evaluated.corrected),
        wear=evaluated.wear,
        remarks=[*_run_remarks(evaluated), *found.remarks],
    )


def _score(evaluated: Evaluation, unreliable: Iterable[Prediction] = ()) -> Score:
    task, scored = evaluated.task, evaluated.examples
    in_doubt = {each.example_id: each.answer for each in unreliable}
    metrics = {name: _estimate(evaluated, name, in_doubt) for name in task.metrics}
    headline, weighed = task.metrics[0], evaluated.model_alone is not evaluated
    kinds = Counter(row.kind for each in scored for row in each.outcomes)
    statuses: Counter[str] = Counter(each.prediction.status for each in scored)
    classes = by_class(task, evaluated.rows)
    return Score(
        run=0,
        metric=headline,
        title=metric_title(task),
        value=metrics[headline].value,
        interval=metrics[headline].interval,
        n=len(scored),
        scoring=task.scoring,
        metrics=metrics,
        classes=classes,
        errors={kind: kinds[kind] for kind in task.error_kinds},
        causes=dict(Counter(row.cause for row in evaluated.rows if row.cause)),
        statuses=dict(statuses),
        provisional=statuses["failed"] > 0,
        seen_in_labels=len(evaluated.leaked),
        usage=sum((each.prediction.usage for each in scored), Usage()),
        confidence=discrimination([each.prediction for each in scored], [each.right for each in scored]),
        audit=None,
        weighed=weighed,
        model_alone=scores.value_of(headline, evaluated.model_alone.outcomes, task.allowed())
        if weighed
        else None,
        changed_by_learners=evaluated.changed,
        by_student=sum(each.prediction.by_student for each in scored),
        weakest_class=_weakest(classes) if METRICS[headline].classes == "each" else None,
        part="test",
        corrected=0,
        wear=Wear([], [], 0, False),
        remarks=list(_remarks(evaluated, statuses["failed"])),
    )


def _estimate(evaluated: Evaluation, metric: str, in_doubt: dict[str, Answer | None]) -> Estimate:
    measured = scores.estimate(metric, evaluated.outcomes, evaluated.task.allowed())
    certain = [each.outcomes for each in evaluated.examples if each.example.id not in in_doubt]
    return scores.allow_for_missing_labels(measured, metric, evaluated.task, certain, list(in_doubt.values()))


def _weakest(classes: list[ClassScore]) -> ClassScore | None:
    """Returns the class with the lowest F1, which a mean over classes can hide."""
    labelled = (each for each in classes if each.gold)
    return min(labelled, key=lambda each: (each.f1, -each.gold, each.name), default=None)


def _remarks(evaluated: Evaluation, failed: int) -> Iterator[str]:
    """Yields what a reader should bear in mind about any predictions' score."""
    task, scored = evaluated.task, evaluated.examples
    if failed:
        retry = " Resume the run to try again." if isinstance(evaluated, EvaluatedRun) else ""
        yield f"Provisional: {counted(failed, 'call')} failed, and a text with no answer counts as a mistake.{retry}"
    if evaluated.leaked:
        yield leakage_remark(len(evaluated.leaked))
    if not any(row.gold for each in scored for row in each.outcomes):
        yield "Every label is empty, so the score means nothing."
    if unknown := sorted({name for each in scored for name in task.unknown_names(each.truth)}):
        subject = "This run" if any(each.prediction.by_student for each in scored) else "The model"
        yield f"{subject} was not told of {quoted(unknown[:10])}, so it could not predict that."
    if warnings := [e.prediction.remark for e in scored if e.prediction.answer and e.prediction.remark]:
        yield f"{counted(len(warnings), 'prediction')} came with a warning. {warnings[0]}"


def _run_remarks(evaluated: EvaluatedRun) -> Iterator[str]:
    """Yields what a reader should bear in mind about a run, and about the labels that it is scored against."""
    run, sample, scored = evaluated.run, evaluated.sample, evaluated.examples
    if run.purpose == "rerun":
        yield f"Run {run.id} is a rerun, mostly of another run's mistakes, so this is not a fair score."
    if evaluated.wear.worn_out:
        yield evaluated.wear.warning
    yield from tuning_remarks(evaluated)
    if sample:
        yield from sample.remarks
    if run.done < run.size:
        yield f"Provisional: only {run.done:,} of {run.size:,} texts are predicted."
    if run.stale:
        yield "The label names changed after this run. It is scored with the new names."
    if evaluated.gold_by_a_model:
        yield (
            f"A model made {evaluated.gold_by_a_model:,} of the test labels, so the score shows agreement with that "
            "model, which may be wrong."
        )
    if not sample and evaluated.partly_labelled:
        yield partly_labelled_remark(evaluated.partly_labelled)
    if not sample and (
        unlabelled := run.done - len(scored) - len(evaluated.leaked) - evaluated.in_other_part
    ):
        yield f"The score leaves out {counted(unlabelled, 'prediction')} with no agreed label."


def tuning_remarks(evaluated: EvaluatedRun) -> Iterator[str]:
    """Yields how fixes that were made from these very texts flatter the score, each with the score without them."""
    task, wear, corrected = evaluated.task, evaluated.wear, evaluated.corrected

    def value_with(replaced: dict[str, list[Outcome]]) -> str:
        outcomes = [replaced.get(name, each.outcomes) for name, each in evaluated.by_id.items()]
        return f"{scores.value_of(task.metrics[0], outcomes, task.allowed()):.1%}"

    if wear.texts and evaluated.part == "test":
        earlier = evaluated.before_tuning
        untuned = {
            e.example.id: task.compare(e.example, e.truth, earlier.get(e.example.id))
            for e in map(evaluated.by_id.__getitem__, wear.texts)
        }
        quotes = (
            f" The prompts quote {counted(len(wear.quoted), 'scored text')} in full." if wear.quoted else ""
        )
        how = "their earlier predictions" if earlier else "those counted as unanswered"
        if earlier and (new := len(wear.texts) - len(earlier)):
            how += f", and none for the {new:,} that had not been predicted"
        yield (
            f"Notes or guidelines were written from {len(wear.texts):,} of the scored texts, which flatters the "
            f"score.{quotes} "
            f"With {how}, the score is {value_with(untuned)}."
        )
    if corrected:
        before = {
            each.example.id: task.compare(each.example, corrected[each.example.id], each.prediction.answer)
            for each in evaluated.examples
            if corrected.get(each.example.id) is not None
        }
        with_gold = f" With the imported gold, the score is {value_with(before)}." if before else ""
        yield f"Someone corrected {counted(len(corrected), 'label')} after seeing the predictions.{with_gold}"


def leakage_remark(count: int) -> str:
    texts = counted(count, "text")
    return (
        f"The score leaves out {texts} that the model was given as examples, since it could copy the answer."
    )
