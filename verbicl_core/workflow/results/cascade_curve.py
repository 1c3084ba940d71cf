"""The score, the agreement and the cost as the language model takes over more of the student's least sure texts."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

from verbicl_core.errors import UserError
from verbicl_core.metrics import scores
from verbicl_core.metrics.scores import metric_title
from verbicl_core.models import backend_for
from verbicl_core.models.prices import repriced
from verbicl_core.predictors.distillation import MOST_RANKED, round_sizes
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Cascade, Usage, from_json
from verbicl_core.reporting.figures import CurveMark
from verbicl_core.store.fixes import Part
from verbicl_core.workflow.job_kinds import PredictJob
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.predict.runs import Run, get_run
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.results.counterparts import pair_of
from verbicl_core.workflow.results.evaluation import CACHE_SIZE, EvaluatedRun, evaluate
from verbicl_core.workflow.results.run_costs import priced, training_seconds
from verbicl_core.workflow.wording import counted, duration, likely_range, money, short_name

SHARES = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
# The share on show at first is fixed, since one that was picked for its test score would flatter.
USUAL_SHARE = 0.2
# A round of teaching takes about this share of the time that labelling its texts for the first time does.
_ROUND_TIME = 0.5
CASCADE_GUIDE = (
    "At each point, the language model answers the texts that the student is least sure of. A real run also trains "
    "the student on those answers, which this leaves out. The highest point may be luck."
)


@dataclass(frozen=True)
class CascadePoint:
    """Holds the headline metric when the model answers `llm_share` of the scored texts, which is `asked` of them.

    `agreement` is the share of texts that the model was asked about, or on which the student gave its answer.
    `pool` estimates what the rest of the pool would take, with its `seconds` by the clock.
    """

    llm_share: float
    asked: int
    value: float
    interval: tuple[float, float]
    agreement: float
    pool: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class CascadeCurve:
    """Holds the `student` and the `model` alone, and the `points` between them, on `n` scored texts.

    The last point can pass the model alone, since the student's answer stands where a reply is unusable.
    """

    student_run: int
    model_run: int
    model_name: str
    title: str
    n: int
    pool_texts: int
    student: CascadePoint
    model: CascadePoint
    points: list[CascadePoint]
    remarks: list[str]

    def at(self, share: float) -> CascadePoint:
        return next(point for point in self.points if point.llm_share == share)


def cascade_curve(
    project: Project, run: Run, scoring: str = "strict", part: Part = "test"
) -> CascadeCurve | None:
    """Works out the curve from a test run's pair, or returns None while either of the two is missing or unfinished."""
    pair = pair_of(project, run)
    if not (pair.student and pair.model and pair.complete):
        return None
    student, model = (evaluate(project, each.id, scoring, part=part) for each in (pair.student, pair.model))
    now, usage = overview(project), priced(project, model.run.model, model.usage)
    texts = max(0, now.pool.examples - now.labelled)
    with project.read() as db:
        at_once = read_settings(db).concurrency if backend_for(model.run.model).capabilities.parallel else 1
    a_text = student.run.seconds / student.run.size

    def students_time(share: float) -> float:
        in_rounds = len(round_sizes(Cascade(share), texts)) * _ROUND_TIME * min(texts, MOST_RANKED)
        return training_seconds(student.predictor) + (texts + in_rounds) * a_text if share < 1 else 0

    def with_pool(point: CascadePoint) -> CascadePoint:
        scale = Cascade(point.llm_share).most_asked(texts) / model.run.size
        counts = (round(scale * each) for each in (usage.calls, usage.input_tokens, usage.output_tokens))
        calls, read, written = counts
        cost = None if usage.cost is None and scale else scale * (usage.cost or 0)
        seconds = scale * usage.seconds / at_once + students_time(point.llm_share)
        return replace(point, pool=Usage(calls, read, written, cost, seconds))

    *points, alone = map(with_pool, _points(student, model))
    failed = model.run.statuses.get("failed", 0)
    remarks = [f"Provisional: {counted(failed, 'call')} failed in run {model.run.id}."] if failed else []
    title, n = metric_title(student.task), points[-1].asked
    return CascadeCurve(
        student.run.id,
        model.run.id,
        short_name(model.run.model),
        title,
        n,
        texts,
        points[0],
        alone,
        points,
        remarks,
    )


@lru_cache(CACHE_SIZE)
def _points(student: EvaluatedRun, model: EvaluatedRun) -> list[CascadePoint]:
    """Returns a point for each share, and then one for the model alone."""
    task, own = student.task, model.model_alone.by_id
    # Ties fall as they do in a real run.
    ranked = sorted(student.examples, key=lambda e: (e.prediction.confidence or 0, e.example.fingerprint))
    pairs = [(each, own[each.example.id]) for each in ranked if each.example.id in own]
    if not pairs:
        raise UserError(f"Runs {student.run.id} and {model.run.id} have no scored text in common.")
    differs = [
        not (a and b and task.same(ours.example.text, a.label, b.label))
        for ours, theirs in pairs
        for a, b in [(ours.prediction.answer, theirs.prediction.answer)]
    ]

    def point(share: float, keeps_unusable: bool = False) -> CascadePoint:
        asked = Cascade(share).most_asked(len(pairs))
        outcomes = [
            (theirs if at < asked and (theirs.prediction.answer or keeps_unusable) else ours).outcomes
            for at, (ours, theirs) in enumerate(pairs)
        ]
        found = scores.estimate(task.metrics[0], outcomes, task.allowed())
        return CascadePoint(share, asked, found.value, found.interval, 1 - sum(differs[asked:]) / len(pairs))

    return [*map(point, SHARES), point(1.0, keeps_unusable=True)]


def pool_job(project: Project, curve: CascadeCurve, share: float) -> PredictJob:
    """Returns the job that labels the pool at this share, with the model and the prompts that the curve measured."""
    project.person.require("manage")
    run = get_run(project, curve.model_run)
    model = repriced(replace(run.model, revision=""), project.settings.models)
    recipe = replace(from_json(Recipe, run.recipe), rerank=False)
    return PredictJob("pool", model=model, recipe=recipe, llm_share=share)


def side_by_side(curve: CascadeCurve, share: float = USUAL_SHARE) -> list[list[str]]:
    """Returns a table of the student alone, both at this share, and the model alone. Its first row is the heading."""
    points = curve.student, curve.at(share), curve.model
    rows = [_cells(curve, point) for point in points]
    heading = ["", "Student alone", f"Both, at {share:.0%}", "Model alone"]
    return [heading, *([title, *(row[title] for row in rows)] for title in rows[0])]


def every_point(curve: CascadeCurve) -> list[list[str]]:
    """Returns a table with a row for each share. Its first row is the heading."""
    rows = [_row(curve, point) for point in curve.points]
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def curve_marks(curve: CascadeCurve) -> list[CurveMark]:
    return [
        CurveMark(
            point.llm_share,
            point.value,
            point.interval,
            point.agreement,
            [money(point.pool.cost), duration(point.pool.seconds)] if curve.pool_texts else [],
            _row(curve, point),
        )
        for point in curve.points
    ]


def basis_sentence(curve: CascadeCurve) -> str:
    runs = (
        f"This compares run {curve.student_run} (the student) with run {curve.model_run} ({curve.model_name}) "
        f"on {counted(curve.n, 'test text')}."
    )
    if not curve.pool_texts:
        return runs
    return (
        f"{runs} Cost and time are estimates for the pool’s {counted(curve.pool_texts, 'unlabelled text')}."
    )


def _row(curve: CascadeCurve, point: CascadePoint) -> dict[str, str]:
    return {"Sent to the model": f"{point.llm_share:.0%}"} | _cells(curve, point)


def _cells(curve: CascadeCurve, point: CascadePoint) -> dict[str, str]:
    cells = {
        curve.title: f"{point.value:.1%}",
        "Likely range": likely_range(point.interval, 0),
        "Agrees with the model": f"{point.agreement:.0%}",
    }
    pool = {"Cost for the pool": money(point.pool.cost), "Time for the pool": duration(point.pool.seconds)}
    return cells | pool if curve.pool_texts else cells
