"""Baselines, paired comparisons of two runs, and what each note did."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.metrics.class_tests import ClassChange, class_changes
from verbicl_core.metrics.scores import Estimate, difference, estimate, metric_title
from verbicl_core.predictors.fit import Priors
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.records import Example, Progress, silent
from verbicl_core.reporting import markup
from verbicl_core.store import audits, batches, runs
from verbicl_core.store.fixes import Part
from verbicl_core.store.runs import Run
from verbicl_core.workflow.label.assignment import has_hidden_picks
from verbicl_core.workflow.predict.runs import complete_run, get_run, list_runs, open_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import evaluation
from verbicl_core.workflow.results.attribution import stored_predictor
from verbicl_core.workflow.results.audits import sample_of
from verbicl_core.workflow.results.counterparts import pair_of
from verbicl_core.workflow.results.default_runs import rank_runs, result_runs
from verbicl_core.workflow.results.differences import (
    LABELS,
    NOTES,
    SERVER,
    WEIGHTS,
    Difference,
    changed_settings,
    differences,
    same_model,
)
from verbicl_core.workflow.results.evaluation import CACHE_SIZE, EvaluatedExample, EvaluatedRun
from verbicl_core.workflow.results.scoring import leakage_remark, tuning_remarks
from verbicl_core.workflow.wording import counted, points, run_name

_ABLATED = {"notes", "prediction feedback"}


@dataclass(frozen=True)
class Comparison:
    """Holds the score of `run` minus that of `against`, on `n` shared texts.

    `fixed` are wholly right only in `run`, and `broken` only in `against`. `scores` and `intervals` are the two runs'
    on those texts, and `changed` names the settings in which the two differ. With `own_answers`, all of this is about
    the model's own answers: see `comparable_runs`. The texts `seen_in_labels` by either run are left out of `n`.

    `verdict` is on the whole score, and `classes` has one for each class. `differences` gives the changed settings
    word for word. `names` are the two runs' own, each empty if it has none.
    """

    run: int
    against: int
    names: tuple[str, str]
    title: str
    scores: tuple[float, float]
    intervals: tuple[tuple[float, float], tuple[float, float]]
    difference: Estimate
    verdict: Literal["better", "worse", "too close to tell"]
    n: int
    fixed: list[str]
    broken: list[str]
    classes: dict[str, ClassChange]
    changed: list[str]
    differences: list[Difference]
    own_answers: bool
    seen_in_labels: int
    provisional: bool
    remarks: list[str]

    def __repr__(self) -> str:
        change = f"{self.title} {points(self.difference.value)} points on {counted(self.n, 'text')}"
        return f"<Comparison: run {self.run} against run {self.against}, {change}, {self.verdict}>"


@dataclass(frozen=True)
class NoteUse:
    """Lists the examples whose prompt held a note. `fixed` and `broken` are None if the run has no baseline."""

    note_id: int
    text: str
    example_ids: tuple[str, ...]
    right: int
    fixed: int | None = None
    broken: int | None = None


def ablation_of(run: Run) -> str | None:
    """Returns what the run's baseline goes without: its notes or, where it has none, its prediction feedback.

    A run with a student has no baseline, since the student reads neither. See `model_run_of`.
    """
    if run.cascade:
        return None
    return "notes" if run.note_count else "feedback" if run.recipe["feedback"] else None


def model_run_of(project: Project, run: Run) -> Run | None:
    """Returns the run that shows what the notes did: this one, or for one with a student, the model's own."""
    project.person.require("see_results")
    return pair_of(project, run).model if run.cascade else run


def baseline_of(project: Project, run: Run) -> Run | None:
    """Finds the run that differs only by the ablation, and covers all that this one is scored on. It may be older."""
    alike = [
        other
        for other in list_runs(project)
        if not (other.note_count or other.cascade)
        and (other.split, other.label_count) == (run.split, run.label_count)
        and same_model(other.model, run.model)
        and (other.size == run.size or run.split == "pool")
    ]
    if not ablation_of(run) or not alike:
        return None
    ablated = _without_weights(_ablated(stored_predictor(project, run.id)))
    with project.read() as db:
        wanted = {example.id for example in _scored_on(db, run)}
        for other in sorted(alike, key=lambda other: other.left):
            same = _without_weights(stored_predictor(project, other.id).without_notes()) == ablated
            if same and wanted and wanted.issubset(runs.ids(db, other.id)):
                return other
    return None


def make_baseline(project: Project, run_id: int, progress: Progress = silent) -> Run:
    """Makes the run's baseline, or finishes the one there is. For a pool run, only its audit's texts are predicted."""
    project.person.require("manage")
    run = model_run_of(project, get_run(project, run_id))
    if run is None:
        raise UserError(
            f"A student answered in run {run_id}, and it reads no notes. To measure them, predict with --llm-share 1."
        )
    if not ablation_of(run):
        raise UserError(f"Run {run.id} used no notes or prediction feedback, so it needs no baseline.")
    with project.read() as db:
        targets = _scored_on(db, run)
    if not targets:
        raise UserError(f"Run {run.id} predicted the pool. Audit it before comparing it with a baseline.")
    baseline = baseline_of(project, run)
    if baseline is None or (run.split == "pool" and baseline.done < baseline.size > len(targets)):
        baseline = open_run(
            project, _ablated(stored_predictor(project, run.id)), targets, "predict", as_baseline=True
        )
    return complete_run(project, baseline.id, progress=progress)


def _scored_on(db: Database, run: Run) -> list[Example]:
    if run.split == "test":
        return runs.examples(db, run.id)
    audit = audits.get(db, run.id)
    return [pick.example for pick in batches.queue(db, audit.sample)] if audit else []


def _ablated(predictor: InContextPredictor) -> InContextPredictor:
    ablated = predictor.without_notes()
    if predictor.note_count:
        return ablated
    shown = tuple(replace(each, prior=None) for each in ablated.demonstrations)
    usage = {stage: each for stage, each in ablated.fit_usage.items() if stage != Priors.title}
    recipe = replace(ablated.recipe, feedback=None)
    return replace(ablated, demonstrations=shown, recipe=recipe, fit_usage=usage)


def _without_weights(predictor: InContextPredictor) -> str:
    """Returns all that decides the replies. A baseline may have weights of its own: see `comparable_runs`."""
    return replace(
        predictor, weights=None, model=replace(predictor.model, revision=""), encoder_revision=""
    ).fingerprint


def headline_run(project: Project, run_id: int | str | None = None) -> Run:
    """Returns the run with this id or name, or else the one to show first.

    That is the best ranked, test runs first, or the one that it is the baseline of.
    """
    if run_id is not None:
        return get_run(project, run_id)
    every = result_runs(project, with_baselines=False) or result_runs(project)
    if not every:
        raise UserError("There is no run yet. Predict first.")
    with project.read() as db:
        first, *others = rank_runs(db, every, to_score=True, test_first=True)
    if first.recipe["notes"] != "none":
        return first
    return next((run for run in others if baseline_of(project, run) == first), first)


def compare(
    project: Project,
    run_id: int | str | None = None,
    against: int | str | None = None,
    scoring: str = "strict",
    part: Part = "test",
) -> Comparison:
    """Compares two runs on the examples that they share, with a paired 95% interval for the difference.

    `run_id` defaults to the headline run, and `against` to its baseline. For a run with a student, the default is
    the model's own run against its baseline or, if that had no notes, this run against the model's. Raises UserError
    if there is no baseline, or if the runs have no scored text in common.
    """
    run = headline_run(project, run_id)
    other = model_run_of(project, run) if against is None else get_run(project, against)
    if against is None and other and (other == run or ablation_of(other)):
        run, other = other, baseline_of(project, other)
    if other is None:
        raise UserError(f"Run {run.id} has no baseline. {_how_to_compare(run)}")
    if run.split != other.split:
        raise UserError(f"Runs {run.id} and {other.id} share no texts. Name two test runs or two pool runs.")
    audited = next((each.id for each in (run, other) if sample_of(project, each.id)), None)
    found = compare_runs(
        evaluation.evaluate(project, run.id, scoring, audited, part),
        evaluation.evaluate(project, other.id, scoring, audited, part),
    )
    return replace(found, differences=open_differences(project, found.differences))


def _how_to_compare(run: Run) -> str:
    if ablation_of(run):
        return "Name a run with --against, or make the baseline with --make-baseline."
    why = "a student answered in it" if run.cascade else "this one used neither"
    return (
        "Name a run with --against. --make-baseline predicts a run again without its notes or prediction feedback, "
        f"but {why}."
    )


def open_differences(project: Project, changes: Sequence[Difference]) -> list[Difference]:
    """Leaves out what this person may not see: a server's address, or labels that they have yet to give blind."""
    project.person.require("see_results")
    closed = [LABELS, NOTES] if has_hidden_picks(project) else []
    closed += [] if project.person.can("spend") else [SERVER]
    return [each for each in changes if each.setting not in closed]


def comparable_runs(ours: EvaluatedRun, theirs: EvaluatedRun) -> tuple[EvaluatedRun, EvaluatedRun]:
    """Returns the two runs as they are compared.

    Each run fits its own weights. Between runs that differ only in their notes or feedback, the weights' work
    would be credited to those. So the model's own answers are compared there, unless the weights are the same.
    """
    changed = set(changed_settings(ours.predictor, theirs.predictor))
    if WEIGHTS in changed and changed & _ABLATED and changed <= {WEIGHTS, *_ABLATED}:
        return ours.model_alone, theirs.model_alone
    return ours, theirs


@lru_cache(CACHE_SIZE)
def compare_runs(ours: EvaluatedRun, theirs: EvaluatedRun) -> Comparison:
    """Compares two evaluated runs. A call that got no reply says nothing of either, so its example is left out."""
    originals = ours, theirs
    ours, theirs = comparable_runs(*originals)
    shared = [(each, theirs.by_id[i]) for i, each in ours.by_id.items() if i in theirs.by_id]
    pairs = [pair for pair in shared if all(each.prediction.status != "failed" for each in pair)]
    if not pairs:
        raise UserError(f"Runs {ours.run.id} and {theirs.run.id} have no scored text in common.")
    task = ours.task
    metric, names = task.metrics[0], task.allowed()
    first, second = [a.outcomes for a, _ in pairs], [b.outcomes for _, b in pairs]
    ours_alone, theirs_alone = estimate(metric, first, names), estimate(metric, second, names)
    change = difference(metric, first, second, names)
    low, high = change.interval
    unanswered = len(shared) - len(pairs)
    unfinished = any(each.run.done < each.run.size for each in (ours, theirs))
    unlabelled = len(ours.sample.ids) - len(ours.sample.truth) if ours.sample else 0
    scorable = [{each.example.id for each in (*run.examples, *run.leaked)} for run in originals]
    in_both = len(scorable[0] & scorable[1])
    leaked = in_both - len(shared)
    remarks = [leakage_remark(leaked)] if leaked else []
    if any(each.run.purpose == "rerun" for each in originals):
        remarks.append("A rerun holds mostly mistakes, so this comparison is not a fair one.")
    remarks += [each.wear.warning for each in originals if each.wear.worn_out][:1]
    remarks += tuning_remarks_on(*originals)
    if unlabelled:
        remarks.append(
            f"Provisional: this leaves out {counted(unlabelled, 'text')} of the audit with no label."
        )
    if unfinished:
        remarks.append("Provisional: one of the runs is not finished.")
    if unanswered:
        remarks.append(
            f"Provisional: this leaves out {counted(unanswered, 'text')} whose call failed in one run."
        )
    if not unfinished and in_both < max(map(len, scorable)):
        remarks.append(f"The runs cover different texts. Only the {in_both:,} in both are compared.")
    return Comparison(
        run=ours.run.id,
        against=theirs.run.id,
        names=(ours.run.name, theirs.run.name),
        title=metric_title(task),
        scores=(ours_alone.value, theirs_alone.value),
        intervals=(ours_alone.interval, theirs_alone.interval),
        difference=change,
        verdict="better" if low > 0 else "worse" if high < 0 else "too close to tell",
        n=len(pairs),
        fixed=[a.example.id for a, b in pairs if a.right and not b.right],
        broken=[a.example.id for a, b in pairs if b.right and not a.right],
        classes=class_changes(first, second),
        changed=changed_settings(ours.predictor, theirs.predictor),
        differences=differences(ours.predictor, theirs.predictor),
        own_answers=(ours, theirs) != originals,
        seen_in_labels=leaked,
        provisional=unfinished or unanswered + unlabelled > 0,
        remarks=remarks,
    )


def tuning_remarks_on(*compared: EvaluatedRun) -> list[str]:
    """Returns what each run's score says of the fixes that flatter it, after that run's name."""
    return [f"{run_name(run.run)}. {each}" for run in compared for each in tuning_remarks(run)]


def answers_html(example_id: str, named: Mapping[str, EvaluatedRun], *, with_own: bool = False) -> str:
    """Renders an example's label against each named run's answer, with the differences highlighted.

    An answer says so if the student gave it, or changed it. `with_own` puts the model's own before that.
    """
    answers = {}
    for name, run in named.items():
        each = run.by_id[example_id]
        if each.changed and with_own:
            answers["Model alone" if len(named) == 1 else f"{name}, model alone"] = each.own
        if each.prediction.by_student:
            name = "Student" if len(named) == 1 else f"{name}, student"
        answers[f"{name} + student" if each.changed else name] = each.prediction.answer
    return markup.comparisons(run.task, each.example, each.truth, answers)


def note_uses(evaluated: EvaluatedRun, effect: Comparison | None = None) -> list[NoteUse]:
    """Returns the use of each wording, the most shown first. `effect` is the run's comparison with its baseline."""
    predictor = evaluated.predictor
    # The notes on one card share a wording, and are listed once.
    notes = {hint.text: hint.note_id for each in reversed(predictor.demonstrations) for hint in each.hints}
    shown_to: dict[str, list[EvaluatedExample]] = defaultdict(list)
    for each in (each for each in evaluated.examples if not each.prediction.by_student):
        shown = (predictor.candidates[i] for call in each.prediction.calls for i in call.demonstration_ids)
        retrieved = {hint.text for piece in shown for hint in piece.hints}
        for text in notes if predictor.recipe.notes == "all" else retrieved:
            shown_to[text].append(each)
    changes = (set(effect.fixed), set(effect.broken)) if effect else ()
    uses = []
    for text, note_id in notes.items():
        ids = tuple(each.example.id for each in shown_to[text])
        right = sum(each.right for each in shown_to[text])
        uses.append(NoteUse(note_id, text, ids, right, *(len(each.intersection(ids)) for each in changes)))
    return sorted(uses, key=lambda use: (-len(use.example_ids), use.note_id))
