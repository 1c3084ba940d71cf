"""The report on a run, and the account of its method that the Results page shows too."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.files import write_whole
from verbicl_core.metrics import breakdown
from verbicl_core.predictors.cascade import CascadePredictor
from verbicl_core.reporting.report import report_html
from verbicl_core.store import labels
from verbicl_core.store.batches import DEMONSTRATIONS, REFERENCE, Batch
from verbicl_core.store.fixes import Part
from verbicl_core.store.labels import Source
from verbicl_core.workflow.label.assignment import has_hidden_picks
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import cascade_curve, comparisons
from verbicl_core.workflow.results.cascade_curve import CascadeCurve
from verbicl_core.workflow.results.evaluation import EvaluatedRun
from verbicl_core.workflow.results.summary import (
    CURVE_GUIDE,
    NAMES_GUIDE,
    Summary,
    confidence_card,
    halving_sentence,
    notes_guide,
    summarise,
)
from verbicl_core.workflow.results.takeaway import cost_sentence, takeaway
from verbicl_core.workflow.results.thresholds import review_of
from verbicl_core.workflow.team.adjudication import agreement_on
from verbicl_core.workflow.wording import cascade_sentence, counted, run_name, short_name

_MISTAKES, _CHANGES, _NOTES = 8, 4, 15
_F1 = "balances precision (the share of predictions that are right) and recall (the share of labels that were found)"
_METRIC_GUIDES = {
    "f1": f"F1 {_F1}. A span or a value counts only if it and its name both match the label.",
    "micro_f1": f"F1 {_F1}. Micro F1 counts every class of every text once, so common classes weigh more.",
    "relation_f1": f"F1 {_F1}. A relation counts only if its type, direction and both entities’ words match the label.",
    "exact_match": "Exact match is the share of forms that equal the label, up to spacing and variable names.",
    "macro_f1": f"F1 {_F1}. Macro F1 is its average over the classes, so a rare class counts as much as a common one.",
}
_SOURCES: dict[Source, str] = {
    "typed": "entered in this project",
    "adjudicated": "settled or corrected by a reviewer",
    "revealed": "taken from the labels that came with the data",
    "reviewed": "accepted or corrected in the review of an earlier run",
    "imported": "imported",
}


def report(
    project: Project, run_id: int | str | None = None, scoring: str = "strict", part: Part = "test"
) -> str:
    """Returns the report on a run as one HTML page, for someone who has never seen the app."""
    return _report(project, summarise(project, run_id, scoring, part))


def write_report(
    project: Project, target: str | Path, run_id: int | str | None = None, scoring: str = "strict"
) -> Summary:
    """Writes the report on a run to `target`, and returns its summary.

    Raises UserError if `target` exists and is not an HTML file, so that a slip cannot cost a project or its data.
    """
    path = Path(target).expanduser()
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise UserError(
            f"{target} already exists, and is not an HTML file. Choose a name that ends in .html."
        )
    summary = summarise(project, run_id, scoring)
    write_whole(path, _report(project, summary).encode())
    return summary


def _report(project: Project, summary: Summary) -> str:
    evaluated, effect, ablation = summary.evaluated, summary.effect, summary.ablation
    task, run, rows = evaluated.task, evaluated.run, evaluated.rows
    [matrix] = breakdown.confusion(task, [rows], breakdown.READABLE_CLASSES)
    prompted, both = summary.prompted or evaluated, {}
    uses = [] if has_hidden_picks(project) else comparisons.note_uses(prompted, effect)
    if summary.baseline:
        both[f"No {ablation}"], both[f"With {ablation}"] = comparisons.comparable_runs(
            summary.baseline, prompted
        )
    curve = cascade_curve.cascade_curve(project, run, task.scoring, evaluated.part)
    return report_html(
        name=project.name,
        introduction=f"The task: {task.summary[0].lower()}{task.summary[1:]} This is how well "
        f"{_who_does_it(summary)}. {cost_sentence(summary)}",
        source=f"{run_name(run)} in Verb-ICL, {(run.finished or run.at)[:10]}",
        takeaway=takeaway(summary),
        cards=summary.cards,
        remarks=summary.remarks,
        facts=method_facts(project, summary),
        cascade=_cascade_section(curve) if curve else None,
        confidence=confidence_card(summary.score.confidence),
        curve=summary.score.confidence.curve,
        curve_guide=CURVE_GUIDE,
        kinds=breakdown.by_kind(task, rows),
        kinds_guide=breakdown.kinds_guide(task),
        causes=breakdown.by_cause(rows),
        causes_title=task.causes_title,
        matrix=matrix,
        guide=breakdown.reading_guide(task, matrix, evaluated.changed),
        classes=summary.score.classes,
        names_guide=NAMES_GUIDE,
        mistakes=_sample_html(breakdown.all_mistakes(rows).example_ids, _MISTAKES, {"Model": evaluated}),
        notes=uses[:_NOTES],
        note_count=len(uses),
        notes_guide=notes_guide(summary),
        ablation=ablation,
        fixed=_sample_html(effect.fixed if effect else [], _CHANGES, both),
        broken=_sample_html(effect.broken if effect else [], _CHANGES, both),
    )


def _who_does_it(summary: Summary) -> str:
    run = summary.evaluated.run
    model, student = (
        f"the language model {short_name(run.model)}",
        "a student, a small model trained on the labels,",
    )
    if run.cascade:
        return f"{student} does it" + (
            f", with {model} for the texts it is least sure of" if run.cascade.asked else ""
        )
    helped = ", with corrections by a small model trained on the labels" if summary.score.weighed else ""
    return f"{model} does it{helped}"


def _cascade_section(curve: CascadeCurve) -> dict[str, object]:
    return {
        "title": curve.title,
        "side_by_side": cascade_curve.side_by_side(curve),
        "every_point": cascade_curve.every_point(curve),
        "marks": cascade_curve.curve_marks(curve),
        "basis": " ".join([cascade_curve.basis_sentence(curve), *curve.remarks]),
        "guide": cascade_curve.CASCADE_GUIDE,
    }


def _sample_html(ids: Sequence[str], limit: int, runs: Mapping[str, EvaluatedRun]) -> tuple[list[str], int]:
    """Returns a random few of the examples as HTML, and how many there are in all."""
    return [
        comparisons.answers_html(i, runs) for i in random.Random(0).sample(ids, min(limit, len(ids)))
    ], len(ids)


def method_facts(project: Project, summary: Summary) -> dict[str, str]:
    """Says in plain words what was measured and how, under a heading for each part that applies."""
    project.person.require("see_results")
    evaluated, task = summary.evaluated, summary.evaluated.task
    guide = _METRIC_GUIDES.get(summary.score.metric, f"The score is {summary.score.title.lower()}.")
    scoring = "" if task.scoring == "strict" else f" Scoring: {task.scorings[task.scoring]}."
    unread = " A reply that could not be read counts as a mistake." if not evaluated.run.cascade else ""
    facts = {
        "The method": " ".join(_method(evaluated)),
        "The score": f"{guide}{unread}{scoring}",
        **_audit_facts(project, summary),
        "The development split": _development(evaluated),
        "The likely range": "Other texts would give a somewhat different score. The likely range is a 95% interval "
        "for the score on all such texts.",
        "The comparison": " ".join(_comparison_method(summary)),
        "The labels": _provenance(project, evaluated),
        "The agreement": _agreement(project, evaluated),
        "The guidelines": task.spec.guidelines.strip(),
    }
    return {heading: text for heading, text in facts.items() if text}


def _development(evaluated: EvaluatedRun) -> str:
    if evaluated.part == "dev":
        return (
            "This score is on the texts set aside for tuning. Report the score on the rest of the test set."
        )
    texts = counted(evaluated.in_other_part, "text")
    return f"The score leaves out {texts} set aside for tuning." if evaluated.in_other_part else ""


def _method(evaluated: EvaluatedRun) -> Iterator[str]:
    run, predictor = evaluated.run, evaluated.predictor
    if isinstance(predictor, CascadePredictor):
        taught = predictor.student.taught
        yield f"The student is a small model, trained on {counted(run.label_count, 'label')}" + (
            f" and {counted(taught, 'answer')} from a language model." if taught else "."
        )
        yield cascade_sentence(predictor.cascade)
        if not predictor.models:
            return
        yield "Where the model’s reply could not be used, the student’s answer stands."
    shots = min(evaluated.predictor.recipe.shots, run.label_count)
    given = (
        f"{shots} of the {counted(run.label_count, 'labelled example')}"
        if shots
        else "the instructions alone"
    )
    yield f"The language model was not trained. With each text it was given {given}."
    if run.note_count:
        yield f"The prompts also drew on {counted(run.note_count, 'note')}:"
        yield "short rules written about the model’s mistakes on the labelled examples."
    if run.recipe["feedback"]:
        yield "They came with prediction feedback: the model’s own earlier answer to each, and whether it was right."
    if evaluated.predictor.weights:
        yield "The student, a small model trained on the labels, checks each answer and can change it."
        yield "How far to trust it was learnt by first trying the language model on the labels."


def _comparison_method(summary: Summary) -> Iterator[str]:
    if summary.effect:
        if summary.evaluated.run.cascade:
            yield f"The student plays no part in it. The language model answered alone in run {summary.effect.run}."
        yield f"The same model answered the same texts without the {summary.ablation}."
        yield "The verdict is “helped” or “hurt” only where chance is an unlikely cause of the difference."
        yield "Each label name is tested too, by a stricter rule that allows for their number."
        yield f"A text is fixed if it is wholly right only with {summary.ablation}, and broken if only without."
        if summary.effect.own_answers:
            yield "The two runs trust the student differently, so the model’s own answers are compared."


def _audit_facts(project: Project, summary: Summary) -> dict[str, str]:
    size = summary.score.audit
    if size is None:
        return {}
    facts = {
        "The audit": f"Of the run’s {counted(size.predictions, 'text')}, {size.drawn:,} were drawn at random, to "
        f"be labelled without seeing the predictions. {halving_sentence(size)}"
    }
    if review := review_of(project, summary.score.run):
        changed = " The audit has changed since." if review.outdated else ""
        facts["The threshold"] = (
            " ".join([*review.threshold.lines, "A prediction counts as a mistake unless all of it is right."])
            + changed
        )
        facts["The review"] = (
            f"Of {counted(review.queued, 'prediction')} sent to review, {review.reviewed:,} have been checked and "
            f"{review.corrected:,} of those corrected. The score is from before any correction."
        )
    return facts


def _scored_on(evaluated: EvaluatedRun) -> tuple[str, Batch]:
    return ("Audited texts", evaluated.sample.audit.sample) if evaluated.sample else ("Test texts", REFERENCE)


def _provenance(project: Project, evaluated: EvaluatedRun) -> str:
    """Says where the labelled examples' labels came from, and those that the run is scored on."""
    scored_title, scored_batch = _scored_on(evaluated)
    with project.read() as db:
        shown = labels.current(db, DEMONSTRATIONS)
        reference = labels.current(db, scored_batch)
    ids = (each.example.id for each in evaluated.predictor.demonstrations)
    of_shown = Counter(_SOURCES[shown[i].source] for i in ids if i in shown)
    of_test = Counter(
        _SOURCES[reference[i].source if i in reference else "revealed"] for i in evaluated.by_id
    )
    source = project.granted("see_results").settings.provenance.strip()
    from_files = {_SOURCES["revealed"], _SOURCES["imported"]} & {*of_shown, *of_test}
    unknown = ["The project does not record who made the labels that came in files."] if from_files else []
    lines = [f"The data: {source}"] if source else unknown
    for title, counts in (("Labelled examples", of_shown), (scored_title, of_test)):
        if counts:
            lines.append(f"{title}: {', '.join(f'{count:,} {how}' for how, count in counts.most_common())}.")
    return "\n".join(lines)


def _agreement(project: Project, evaluated: EvaluatedRun) -> str:
    """Says how far people agree, without their names. Their disagreement puts a ceiling on any score."""
    lines, guide = [], ""
    for title, batch in (("Labelled examples", DEMONSTRATIONS), _scored_on(evaluated)):
        found = agreement_on(project.granted("see_results"), batch)
        if people := {name for pair in found.pairs for name in pair.people}:
            overall, guide = found.overall, found.overall.guide
            lines.append(
                f"{title}: {overall.measure} {overall.figure}, between {len(people):,} people. {found.summary}"
            )
    return "\n".join([*lines, guide]).strip()
