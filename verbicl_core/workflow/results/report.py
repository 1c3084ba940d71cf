"""A run's summary (how good, did the notes help, at what cost), and the HTML report that is built on it."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.files import write_whole
from verbicl_core.metrics import breakdown
from verbicl_core.metrics.confidence import Discrimination
from verbicl_core.metrics.scores import METRICS
from verbicl_core.predictors.cascade import CascadePredictor
from verbicl_core.records import Usage
from verbicl_core.reporting.report import Card, report_html
from verbicl_core.store import labels
from verbicl_core.store.batches import DEMONSTRATIONS, REFERENCE, Batch
from verbicl_core.store.labels import Source
from verbicl_core.workflow.label.assignment import has_hidden_picks
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import cascade_curve, comparisons
from verbicl_core.workflow.results.cascade_curve import CascadeCurve
from verbicl_core.workflow.results.comparisons import Comparison
from verbicl_core.workflow.results.evaluation import AuditSize, EvaluatedRun, Score, evaluate, score_of
from verbicl_core.workflow.results.run_costs import TRAINING, costs_of
from verbicl_core.workflow.results.thresholds import review_of
from verbicl_core.workflow.team.adjudication import agreement_on
from verbicl_core.workflow.wording import cascade_sentence, counted, duration, money, short_name, tally

_NOTES_GUIDE = (
    "Shown counts the scored examples whose prompt held the note, and Right those that came out wholly right. "
    "Fixed and Broken count changes from the run without notes. A prompt holds several notes, so no change "
    "can be credited to one alone."
)
STUDENT = "a small model that learns from your labels"
CURVE_GUIDE = (
    "Keeping only the surest answers, this is the share of them that is not wholly right. It describes the scored "
    "examples, and promises nothing of others."
)
_MISTAKES, _CHANGES, _NOTES = 8, 4, 15
_F1 = "balances precision (the share of its answers that are right) and recall (the share of labels that it got)"
_METRIC_GUIDES = {
    "f1": f"F1 {_F1}. A span counts only if its words and its name both match the label.",
    "exact_match": "Exact match is the share of forms that equal the label, up to spacing and variable names.",
    "macro_f1": f"F1 {_F1}. Macro F1 is its average over the classes, so a rare class counts as much as a common one.",
}
_SOURCES: dict[Source, str] = {
    "typed": "entered in this project",
    "adjudicated": "settled after a dispute",
    "revealed": "taken from the labels that came with the data",
    "reviewed": "accepted or corrected in the review of an earlier run",
    "imported": "imported",
}


@dataclass(frozen=True)
class Summary:
    """Holds a run's score, its `costs` by step and, once it has a baseline, the `effect` of its notes or feedback.

    A student reads no notes. So the effect is that of `prompted`, the run in which the language model answered the
    same texts alone. That is `evaluated` itself unless a student answered in it.
    """

    evaluated: EvaluatedRun
    score: Score
    prompted: EvaluatedRun | None
    baseline: EvaluatedRun | None
    effect: Comparison | None
    costs: dict[str, Usage]

    @property
    def ablation(self) -> str | None:
        return comparisons.ablation_of(self.prompted.run) if self.prompted else None

    @property
    def cards(self) -> list[Card]:
        return [_score_card(self.score), _effect_card(self), _cost_card(self)]

    @property
    def remarks(self) -> list[str]:
        own = self.score.remarks
        others = [each for each in self.effect.remarks if each not in own] if self.effect else []
        return [*own, *(f"Against the run without {self.ablation}. {each}" for each in others)]

    @property
    def lacks_baseline(self) -> bool:
        """Returns whether the run has a baseline still to be made, finished or retried."""
        if self.baseline is None:
            return self.ablation is not None
        run = self.baseline.run
        return run.done < run.size or any(e.prediction.status == "failed" for e in self.baseline.examples)


def summarise(project: Project, run_id: int | None = None, scoring: str = "strict") -> Summary:
    evaluated = evaluate(project, comparisons.headline_run(project).id if run_id is None else run_id, scoring)
    prompted, baseline, effect = None, None, None
    with suppress(UserError):  # The other runs may have no scored prediction yet.
        if run := comparisons.model_run_of(project, evaluated.run):
            prompted = evaluate(project, run.id, scoring) if evaluated.run.cascade else evaluated
            if baseline_run := comparisons.baseline_of(project, run):
                baseline = evaluate(project, baseline_run.id, scoring, run.id)
                effect = comparisons.compare_runs(prompted, baseline)
    return Summary(evaluated, score_of(evaluated), prompted, baseline, effect, costs_of(project, evaluated))


def comparison_card(comparison: Comparison) -> Card:
    question = f"Is run {comparison.run} better than run {comparison.against}?"
    sides = f"in run {comparison.run}", f"in run {comparison.against}"
    card = _difference_card(question, comparison.verdict.capitalize(), comparison, sides)
    changed = ", ".join(comparison.changed)
    settings = f"The runs differ in: {changed}." if changed else "Their settings are the same."
    return replace(card, lines=[*card.lines, settings])


def halving_sentence(size: AuditSize) -> str:
    if size.drawn == size.predictions:
        return "Every prediction is in the sample. The interval is for new texts like them."
    if size.more_to_halve > size.predictions - size.drawn + size.waiting:
        return f"Halving the interval would take about {size.more_to_halve:,} more labels, more than the run has."
    less = ", less the part that the texts in doubt add" if size.doubtful else ""
    return f"About {counted(size.more_to_halve, 'more label')} would halve the interval{less}."


def weakest_class_lines(score: Score) -> list[str]:
    weakest = score.weakest_class
    if weakest is None or weakest.f1 == 1:
        return []
    found = round((weakest.recall or 0) * weakest.gold)
    return [
        f'Weakest class: "{weakest.name}", F1 {weakest.f1:.1%}, with {found:,} of {weakest.gold:,} found.'
    ]


def answered_by_lines(score: Score) -> list[str]:
    if score.by_student == score.n:
        return [f"Every answer is by the student, {STUDENT}."]
    if score.by_student:
        return [f"The student, {STUDENT}, gave {score.by_student:,} of these answers."]
    if score.model_alone is None:
        return []
    changed = counted(score.changed_by_learners, "answer")
    return [f"Small learners changed {changed}. The model’s replies alone score {score.model_alone:.1%}."]


def confidence_card(found: Discrimination) -> Card:
    question = "Does confidence tell right from wrong?"
    if found.auroc is None:
        return Card(question, "Not known", "", [found.undefined])
    low, high = found.auroc.interval
    answer, tone = (
        ("Yes", "better") if low > 0.5 else ("Backwards", "worse") if high < 0.5 else ("Not clearly", "")
    )
    lines = [
        f"95% interval {low:.2f} to {high:.2f}, from {found.right:,} right and {found.wrong:,} wrong answers.",
        "AUROC is the chance that a right answer is surer than a wrong one. A coin gives 0.50.",
    ]
    return Card(question, answer, f"AUROC {found.auroc.value:.2f}", lines, tone)


def _score_card(score: Score) -> Card:
    low, high = score.interval
    on = f"{score.n:,} of {score.audit.predictions:,} texts" if score.audit else counted(score.n, "example")
    lines = [f"95% interval {low:.1%} to {high:.1%}, on {on}."]
    # The F1 of one class of two is in the table of classes, which names it.
    if others := [name for name in score.metrics if name not in (score.metric, "binary_f1")]:
        values = ", ".join(f"{METRICS[name].title} {score.metrics[name].value:.1%}" for name in others)
        lines.append(f"{values.capitalize()}.")
    lines += weakest_class_lines(score)
    if not_ok := tally({status: count for status, count in score.statuses.items() if status != "ok"}):
        lines.append(f"Replies counted as misses: {not_ok}.")
    aside = f"{score.title}, provisional" if score.provisional else score.title
    return Card("How good is it?", f"{score.value:.1%}", aside, lines + answered_by_lines(score))


def _effect_card(summary: Summary) -> Card:
    run, prompted = summary.evaluated.run, summary.prompted
    if not run.cascade:
        return _models_effect_card(summary)
    if prompted and summary.ablation:
        card = _models_effect_card(summary)
        whose = f"This is about run {prompted.run.id}, by the language model alone."
        question = f"Did the {summary.ablation} help the language model?"
        return replace(card, question=question, lines=[*card.lines, whose])
    if run.note_count:
        lines = [
            "The student reads no notes, so they are measured on a test run by the language model alone."
        ]
        return Card("Did the notes help?", "Not measured", "", lines)
    return Card(
        "Did the notes help?", "Not used", "", ["The student learns from the labels, and reads no notes."]
    )


def _models_effect_card(summary: Summary) -> Card:
    ablation, effect = summary.ablation, summary.effect
    question = f"Did the {ablation or 'notes'} help?"
    if ablation is None:
        return Card(question, "No notes", "", ["This run’s prompts held no notes."])
    if effect is None:
        lines = [f"There is no run without the {ablation} to compare it with yet."]
        return Card(question, "Not measured", "", lines)
    pronoun = "They" if ablation == "notes" else "It"
    answer = {"better": f"{pronoun} helped", "worse": f"{pronoun} hurt"}.get(
        effect.verdict, "Too close to tell"
    )
    return _difference_card(question, answer, effect, ("with", "without"))


def _difference_card(question: str, answer: str, comparison: Comparison, sides: tuple[str, str]) -> Card:
    value, low, high = map(_points, (comparison.difference.value, *comparison.difference.interval))
    ours, theirs = (f"{score:.1%} {side}" for score, side in zip(comparison.scores, sides, strict=True))
    tone = "" if comparison.verdict == "too close to tell" else comparison.verdict
    fixed, broken = len(comparison.fixed), len(comparison.broken)
    lines = [
        f"{comparison.title} {ours}, {theirs}{', for the model alone' if comparison.own_answers else ''}.",
        f"Difference {value} points, 95% interval {low} to {high}.{'' if tone else ' Chance could explain it.'}",
        f"Of {counted(comparison.n, 'example')}, {fixed:,} fixed and {broken:,} broken.",
    ]
    return Card(question, answer, "provisional" if comparison.provisional else "", lines, tone)


def _points(share: float) -> str:
    return f"{100 * share:+z.1f}".replace("-", "−").replace("+0.0", "0.0")


def time_with_training(predicting: float, training: float) -> str:
    total = duration(predicting + training)
    return f"{total}, with {duration(training)} of that to train the student" if training else total


def _cost_card(summary: Summary) -> Card:
    run, total = summary.evaluated.run, sum(summary.costs.values(), Usage())
    lines = []
    for step, usage in summary.costs.items():
        price = f", {money(usage.cost)}" if usage.cost else ""
        if usage.calls or not run.cascade:
            lines.append(
                f"{step}: {counted(usage.calls, 'call')}, {duration(usage.seconds)} of model time{price}."
            )
    tokens = f"{total.input_tokens + total.output_tokens:,} tokens in all."
    if run.cascade:
        training = summary.costs.get(TRAINING, Usage()).seconds
        lines.append(tokens if total.calls else "No language model was asked.")
        predictor = summary.evaluated.predictor
        if isinstance(predictor, CascadePredictor) and predictor.student.taught > run.cascade.asked:
            lines.append("The student also learnt from an earlier run’s answers, which are not counted here.")
        lines.append(f"It took {time_with_training(run.seconds, training)}.")
    else:
        lines.append(f"{tokens} Predicting took {duration(run.seconds)} by the clock.")
    if summary.score.audit:
        lines.append(f"The audit took {counted(summary.score.n, 'more label')}.")
    if total.cost is None:
        lines.append("Fees unknown: enter a price in Settings.")
        aside = ""
    else:
        aside = f"and {money(total.cost)} in fees" if total.cost else "and no fees"
    return Card("At what cost?", counted(run.label_count, "label"), aside, lines)


def report(project: Project, run_id: int | None = None, scoring: str = "strict") -> str:
    """Returns the report on a run as one HTML page, for someone who has never seen the app."""
    return _report(project, summarise(project, run_id, scoring))


def write_report(
    project: Project, target: str | Path, run_id: int | None = None, scoring: str = "strict"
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
    curve = cascade_curve.cascade_curve(project, run, task.scoring)
    return report_html(
        name=project.name,
        introduction=f"The task: {task.summary[0].lower()}{task.summary[1:]} This is how well "
        f"{_who_does_it(summary)}. Run {run.id} in Verb-ICL, {(run.finished or run.at)[:10]}.",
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
        matrix=matrix,
        guide=breakdown.reading_guide(task, matrix, evaluated.changed),
        classes=breakdown.by_class(task, rows),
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
    helped = ", together with small learners fitted on the labels" if summary.score.weighed else ""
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


def notes_guide(summary: Summary) -> str:
    prompted = summary.prompted
    if prompted is None or prompted is summary.evaluated:
        return _NOTES_GUIDE
    return f"These are from run {prompted.run.id}, by the language model alone. {_NOTES_GUIDE}"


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
    unread = " A reply that could not be read counts as a miss." if not evaluated.run.cascade else ""
    facts = {
        "The method": " ".join(_method(evaluated)),
        "The score": f"{guide}{unread}{scoring}",
        **_audit_facts(project, summary),
        "The interval": "Another sample of this size would give a somewhat different score. The 95% interval "
        "is the range in which the score on all such texts is likely to lie.",
        "The comparison": " ".join(_comparison_method(summary)),
        "The labels": _provenance(project, evaluated),
        "The agreement": _agreement(project, evaluated),
        "The guidelines": task.spec.guidelines.strip(),
    }
    return {heading: text for heading, text in facts.items() if text}


def _method(evaluated: EvaluatedRun) -> Iterator[str]:
    run, predictor = evaluated.run, evaluated.predictor
    if isinstance(predictor, CascadePredictor):
        taught = predictor.student.taught
        yield f"The student is a small model, trained on {counted(run.label_count, 'labelled example')}" + (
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
    yield f"The language model was not trained. With each example it was given {given}."
    if run.note_count:
        yield f"The prompts also drew on {counted(run.note_count, 'note')}:"
        yield "short rules written about the model’s mistakes on the labelled examples."
    if run.recipe["feedback"]:
        yield "They came with prediction feedback: the model’s own earlier answer to each, and whether it was right."
    if evaluated.predictor.weights:
        yield "Small learners, fitted on the labelled examples, check the model’s answers and can change them."
        yield "How far to trust each was learnt by first trying the model on the labels."


def _comparison_method(summary: Summary) -> Iterator[str]:
    if summary.effect:
        if summary.evaluated.run.cascade:
            yield f"The student plays no part in it. The language model answered alone in run {summary.effect.run}."
        yield f"The same model answered the same examples without the {summary.ablation}."
        yield "The verdict is “helped” or “hurt” only where chance is an unlikely cause of the difference."
        yield f"An example is fixed if it is wholly right only with {summary.ablation}, and broken if only without."
        if summary.effect.own_answers:
            yield "The two runs weigh the small learners differently, so the model’s own answers are compared."


def _audit_facts(project: Project, summary: Summary) -> dict[str, str]:
    size = summary.score.audit
    if size is None:
        return {}
    method_facts = {
        "The audit": f"Of the run’s {counted(size.predictions, 'text')}, {size.drawn:,} were drawn at random, to "
        f"be labelled without sight of the run’s answers. {halving_sentence(size)}"
    }
    if review := review_of(project, summary.score.run):
        changed = " The audit has changed since." if review.outdated else ""
        method_facts["The threshold"] = (
            " ".join(
                [*review.threshold.lines, "Here an answer counts as an error unless all of it is right."]
            )
            + changed
        )
        method_facts["The review"] = (
            f"Of {counted(review.queued, 'prediction')} sent to review, {review.reviewed:,} have been checked and "
            f"{review.corrected:,} of those corrected. The score is from before any correction."
        )
    return method_facts


def _scored_on(evaluated: EvaluatedRun) -> tuple[str, Batch]:
    return (
        ("Audited texts", evaluated.sample.audit.sample) if evaluated.sample else ("Test examples", REFERENCE)
    )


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
