"""Reruns: trying today's labels, notes and guidelines on a run's failures and a control sample of its right answers."""

import random
from dataclasses import dataclass, replace
from functools import lru_cache

from verbicl_core.errors import UserError
from verbicl_core.metrics.scores import Estimate, metric_title, projected, value_of
from verbicl_core.predictors.fit import Reranking, Stage, stages_for
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.records import Example, Progress, digest, silent, to_json
from verbicl_core.reporting.report import Card
from verbicl_core.store import fixes, runs
from verbicl_core.store.fixes import Part, Rerun
from verbicl_core.store.runs import Run
from verbicl_core.workflow.predict.forecasts import Forecast, estimate, forecast
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.runs import ProjectFits, complete_run, get_run, open_run, predictor_of_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.comparisons import headline_run, model_run_of, open_differences
from verbicl_core.workflow.results.development import part_to_tune
from verbicl_core.workflow.results.differences import Difference, differences
from verbicl_core.workflow.results.evaluation import CACHE_SIZE, EvaluatedRun, NoGold, evaluate
from verbicl_core.workflow.results.wear import Wear
from verbicl_core.workflow.wording import counted, likely_range, points

LEAST_CONTROL = 30


@dataclass(frozen=True)
class RerunPlan:
    """Holds what a rerun would ask, and what has changed since its `source`. That has `right` answers to draw from."""

    source: EvaluatedRun
    predictor: InContextPredictor
    failures: list[str]
    control: list[str]
    right: int
    differences: list[Difference]

    @property
    def shows_notes(self) -> bool:
        recipe = self.predictor.recipe
        return recipe.notes == "all" or (recipe.notes != "none" and recipe.shots != 0)

    @property
    def targets(self) -> list[Example]:
        return [self.source.by_id[each].example for each in (*self.failures, *self.control)]


@dataclass(frozen=True)
class RerunResult:
    """Holds what a rerun did to the `failures` of the run `against`, and to a `control` sample of its right answers.

    `estimate` is the score to expect on all `n` texts, with a 95% interval for the ones that were not rerun. They
    scored `before`. A note or a guideline was written from each of the texts `fixed_by_own_fix`.
    """

    run: int
    against: int
    part: Part
    title: str
    n: int
    before: float
    estimate: Estimate
    failures: int
    control: int
    fixed: list[str]
    broken: list[str]
    still_wrong: list[str]
    fixed_by_own_fix: list[str]
    differences: list[Difference]
    provisional: bool
    remarks: list[str]

    def __repr__(self) -> str:
        fixed = f"fixed {len(self.fixed):,} of {counted(self.failures, 'mistake')}"
        return f"<RerunResult: run {self.run} {fixed}, and broke {len(self.broken):,} of {self.control:,}>"


def source_of(project: Project, run: Run) -> Run:
    """Returns the run to try fixes on: this one or, for a student alone, the language model's on the same texts."""
    project.person.require("see_results")
    if run.purpose != "predict":
        raise UserError(f"Run {run.id} is not a whole prediction. Name one that `verbicl runs` lists.")
    if not run.cascade or (run.cascade.asked and not run.stale):
        return run
    if (model_run := model_run_of(project, run)) and model_run.done:
        return model_run
    raise UserError(
        f"The student answered in run {run.id}, and it reads no notes or guidelines. To try those, first let the "
        "language model predict the same texts."
    )


def plan_rerun(
    project: Project,
    run_id: int | str | None = None,
    control: int | None = None,
    scoring: str = "strict",
    part: Part | None = None,
) -> RerunPlan:
    """Works out a rerun without asking a model. See `rerun_failures`."""
    project.person.require("spend")
    if control is not None and control < 1:
        raise UserError("Rerun at least 1 right answer too. Without one, nothing shows what a fix breaks.")
    run = source_of(project, headline_run(project, run_id))
    source = evaluate(project, run.id, scoring, part=part or part_to_tune(project, run))
    # The model, the recipe and the weights stay as they were, so that only the fixes differ.
    today = build_predictor(project, source.predictor.model, source.predictor.recipe)
    predictor = replace(source.predictor, spec=today.spec, demonstrations=today.demonstrations)
    answered = [each for each in source.examples if each.prediction.status != "failed"]
    failures = [each.example.id for each in answered if not each.right]
    right = [each.example.id for each in answered if each.right]
    changes = differences(predictor, source.predictor)
    # Each change draws its own sample, so that fixes cannot come to suit one. A larger sample extends a smaller.
    random.Random(digest([run.id, to_json(changes)])).shuffle(right)
    sample = right[: max(LEAST_CONTROL, len(failures)) if control is None else control]
    return RerunPlan(source, predictor, failures, sample, len(right), changes)


def forecast_rerun(project: Project, plan: RerunPlan) -> Forecast:
    project.person.require("spend")
    fitting = [each for stage in _stages(plan.predictor) for each in stage.estimate(plan.predictor)]
    return forecast(project, [*fitting, *estimate(plan.predictor, plan.targets)])


def _stages(predictor: InContextPredictor) -> list[Stage]:
    """Lists the stages that follow from the labels. The reranker keeps its weights, which are costly to fit."""
    return [stage for stage in stages_for(predictor) if not isinstance(stage, Reranking)]


def why_no_rerun(plan: RerunPlan) -> str:
    run = plan.source.run
    if not plan.targets:
        return f"Every call of run {run.id} failed. Resume it first."
    if plan.differences:
        return ""
    unread = "" if plan.shows_notes else " Its prompts hold no notes."
    return (
        f"The labels, notes and guidelines have not changed since run {run.id}.{unread} "
        "Write a note or edit the guidelines first. A corrected label needs no rerun."
    )


def rerun_failures(
    project: Project,
    run_id: int | str | None = None,
    control: int | None = None,
    scoring: str = "strict",
    part: Part | None = None,
    progress: Progress = silent,
) -> RerunResult:
    """Predicts a run's failures and a control sample again, with today's labels, notes and guidelines.

    It is never the default run. Asked again with nothing changed, it resumes.

    Args:
        run_id: A number or a name. The default is the run that Results shows first.
        control: How many right answers to draw at random. The default is as many as the failures, and at least 30.
        part: "dev" or "test". The default is the development split, if there is one.

    Raises:
        UserError: Nothing has changed since the run, or a student alone answered in it.
    """
    project.person.require("manage")
    plan = plan_rerun(project, run_id, control, scoring, part)
    if reason := why_no_rerun(plan):
        raise UserError(reason)
    source, today = plan.source, plan.predictor
    # The stored predictor also holds a student's weights, which a plan has no use for.
    predictor = replace(
        predictor_of_run(project, source.run.id), spec=today.spec, demonstrations=today.demonstrations
    )
    for stage in _stages(predictor):
        predictor, _ = stage.run(predictor, project.context(progress=progress), ProjectFits(project))
    run = open_run(project, predictor, plan.targets, "rerun")
    rerun = Rerun(run.id, source.run.id, source.part, scoring, plan.failures, plan.control)
    with project.write() as db:
        if fixes.latest_rerun(db, rerun.source, rerun.part) != rerun:
            fixes.add_rerun(db, rerun)
    complete_run(project, run.id, progress=progress)
    return _result(project, rerun)[0]


def latest_rerun(
    project: Project, run: Run, part: Part
) -> tuple[RerunResult, EvaluatedRun, EvaluatedRun] | None:
    """Returns the result of a run's latest rerun, with the rerun and the run as they were evaluated for it."""
    with project.read() as db:
        rerun = fixes.latest_rerun(db, run.id, part)
    try:
        return _result(project, rerun) if rerun and get_run(project, rerun.run).done else None
    except NoGold:  # The development split has changed since.
        return None


def wear_now(project: Project, evaluated: EvaluatedRun) -> Wear:
    """Returns the wear on a run's texts as the next run would find it, with the fixes made since."""
    with project.read() as db:
        made, last = fixes.listed(db, evaluated.run.split), runs.last_id(db)
        is_test_set = evaluated.part == "test" and not evaluated.sample
        rounds = fixes.rounds_on_test_set(db, last) if is_test_set else 0
    tuned = {*evaluated.wear.texts, *(each.example_id for each in made if each.kind != "gold")}
    return Wear.of(list(evaluated.by_id), tuned, evaluated.wear.quoted, rounds, is_test_set)


def _result(project: Project, rerun: Rerun) -> tuple[RerunResult, EvaluatedRun, EvaluatedRun]:
    new, old = (
        evaluate(project, each, rerun.scoring, rerun.source, rerun.part) for each in (rerun.run, rerun.source)
    )
    result = _compared(new, old, frozenset(rerun.failures))
    return replace(result, differences=open_differences(project, result.differences)), new, old


@lru_cache(CACHE_SIZE)
def _compared(new: EvaluatedRun, old: EvaluatedRun, failures: frozenset[str]) -> RerunResult:
    """Compares by today's gold. The `failures` are as they were drawn, since only the others were left to chance."""
    task, leaked = new.task, {each.example.id for each in new.leaked}
    before = {i: e for i, e in old.by_id.items() if e.prediction.status != "failed" and i not in leaked}
    after = {i: e for i, e in new.by_id.items() if e.prediction.status != "failed" and i in before}
    control = [(before[i].outcomes, each.outcomes) for i, each in after.items() if i not in failures]
    # A failure that got no reply is taken to be as wrong as it was.
    known = [after.get(i, each).outcomes for i, each in before.items() if i in after or i in failures]
    unseen = [each.outcomes for i, each in before.items() if i not in after and i not in failures]
    fixed = [i for i, each in after.items() if each.right and not before[i].right]
    own = [i for i in fixed if i in new.wear.texts]
    changes, remarks = differences(new.predictor, old.predictor), []
    if new.run.left:
        remarks.append(
            f"Provisional: no reply has come for {counted(new.run.left, 'text')}. Rerun to ask again."
        )
    if own:
        remarks.append(
            f"The fixes were written from {len(own):,} of the {counted(len(fixed), 'fixed text')}, so new texts will "
            "gain less."
        )
    if any(each.setting == "model: revision" for each in changes):
        remarks.append(
            "The server now has another model under this name, so more than the fixes has changed."
        )
    return RerunResult(
        run=new.run.id,
        against=old.run.id,
        part=new.part,
        title=metric_title(task),
        n=len(before),
        before=value_of(task.metrics[0], [each.outcomes for each in before.values()], task.allowed()),
        estimate=projected(task.metrics[0], known, control, unseen, task.allowed()),
        failures=sum(not before[i].right for i in after),
        control=sum(before[i].right for i in after),
        fixed=fixed,
        broken=[i for i, each in after.items() if before[i].right and not each.right],
        still_wrong=[i for i, each in after.items() if not (each.right or before[i].right)],
        fixed_by_own_fix=own,
        differences=changes,
        provisional=bool(new.run.left),
        remarks=remarks,
    )


def rerun_card(result: RerunResult) -> Card:
    """Leads with the estimate for the whole set, since the failures alone can only get better."""
    value, (low, high) = result.estimate.value, result.estimate.interval
    texts = counted(result.n, "development text" if result.part == "dev" else "text")
    lines = [
        f"Fixed {len(result.fixed):,} of {counted(result.failures, 'mistake')}. "
        f"Broke {len(result.broken):,} of {counted(result.control, 'right answer')}."
    ]
    change = f"{points(value - result.before)} points"
    if is_whole := result.failures + result.control == result.n:
        lines.append(f"{result.title} on all {texts}: {value:.1%} ({change}).")
    else:
        spread = likely_range(result.estimate.interval)
        lines.append(
            f"Estimated {result.title} on all {texts}: {value:.1%} ({change}), likely range {spread}."
        )
        lines.append("This assumes that the other right answers would break as often as these did.")
    tone = "better" if low > result.before else "worse" if high < result.before else ""
    if not tone and not is_whole:
        lines.append("Rerunning more right answers would show whether this is a gain or a loss.")
    aside = f"{'' if is_whole else 'estimated, '}from {result.before:.1%}"
    aside += ", provisional" if result.provisional else ""
    return Card(f"What do the fixes do to run {result.against}?", f"{value:.1%}", aside, lines, tone)
