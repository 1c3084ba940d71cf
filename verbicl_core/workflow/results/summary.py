"""A run's summary, and the cards that give its figures: the score, what the notes did, and the cost."""

from contextlib import suppress
from dataclasses import dataclass, replace

from verbicl_core.errors import UserError
from verbicl_core.metrics.class_tests import ClassChange
from verbicl_core.metrics.confidence import Discrimination
from verbicl_core.metrics.scores import METRICS
from verbicl_core.predictors.cascade import CascadePredictor
from verbicl_core.records import Usage
from verbicl_core.reporting.report import Card
from verbicl_core.store.fixes import Part
from verbicl_core.tasks import quoted
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import comparisons
from verbicl_core.workflow.results.comparisons import Comparison
from verbicl_core.workflow.results.evaluation import EvaluatedRun, evaluate
from verbicl_core.workflow.results.run_costs import costs_of, time_taken
from verbicl_core.workflow.results.scoring import AuditSize, Score, score_of
from verbicl_core.workflow.wording import counted, duration, likely_range, money, points, tally

_NOTES_GUIDE = (
    "Shown counts the texts whose prompt held the note, and Right those that came out right. Fixed and Broken "
    "compare with the run without notes. A prompt holds several notes, so they share the credit."
)
_CLASSES_NAMED = 3
STUDENT = "a small model that learns from your labels"
NAMES_GUIDE = (
    "Precision is the share of predictions that are right, and recall the share of labels that were found. "
    "F1 balances the two."
)
CURVE_GUIDE = (
    "The line shows the share of mistakes if you keep only the surest predictions. For a promise about other "
    "texts, audit a run on the pool."
)


@dataclass(frozen=True)
class Summary:
    """Holds a run's score, its `costs` by step and, once it has a baseline, the `effect` of its notes or feedback.

    A student reads no notes. So the effect is that of `prompted`, the run in which the language model answered the
    same texts alone. That is `evaluated` itself unless a student answered in it. `time` says how long it took.
    """

    evaluated: EvaluatedRun
    score: Score
    prompted: EvaluatedRun | None
    baseline: EvaluatedRun | None
    effect: Comparison | None
    costs: dict[str, Usage]
    time: str

    def __repr__(self) -> str:
        return f"<Summary of run {self.score.run}: {self.score.title} {self.score.value:.1%}>"

    @property
    def ablation(self) -> str | None:
        return comparisons.ablation_of(self.prompted.run) if self.prompted else None

    @property
    def cost(self) -> Usage:
        return sum(self.costs.values(), Usage())

    @property
    def cards(self) -> list[Card]:
        return [_score_card(self.score), effect_card(self), _cost_card(self)]

    @property
    def remarks(self) -> list[str]:
        own = self.score.remarks
        said = [*own, *comparisons.tuning_remarks_on(*filter(None, (self.evaluated, self.baseline)))]
        others = [each for each in self.effect.remarks if each not in said] if self.effect else []
        return [*own, *(f"Against the run without {self.ablation}. {each}" for each in others)]

    @property
    def lacks_baseline(self) -> bool:
        """Returns whether the run has a baseline still to be made, finished or retried."""
        if self.baseline is None:
            return self.ablation is not None
        run = self.baseline.run
        return run.done < run.size or any(e.prediction.status == "failed" for e in self.baseline.examples)


def summarise(
    project: Project, run_id: int | str | None = None, scoring: str = "strict", part: Part = "test"
) -> Summary:
    evaluated = evaluate(project, comparisons.headline_run(project, run_id).id, scoring, part=part)
    prompted, baseline, effect = None, None, None
    with suppress(UserError):  # The other runs may have no scored prediction yet.
        if run := comparisons.model_run_of(project, evaluated.run):
            prompted = evaluate(project, run.id, scoring, part=part) if evaluated.run.cascade else evaluated
            if baseline_run := comparisons.baseline_of(project, run):
                baseline = evaluate(project, baseline_run.id, scoring, run.id, part)
                effect = comparisons.compare_runs(prompted, baseline)
    costs, time = costs_of(project, evaluated), time_taken(project, evaluated.run)
    return Summary(evaluated, score_of(evaluated), prompted, baseline, effect, costs, time)


def compared_names(comparison: Comparison) -> tuple[str, str]:
    """Returns what a sentence calls each of the two runs."""
    ours, theirs = (f' "{name}"' if name else "" for name in comparison.names)
    return f"run {comparison.run}{ours}", f"run {comparison.against}{theirs}"


def comparison_card(comparison: Comparison) -> Card:
    ours, theirs = compared_names(comparison)
    question, sides = f"Is {ours} better than {theirs}?", (f"in {ours}", f"in {theirs}")
    card = _difference_card(question, comparison.verdict.capitalize(), comparison, sides)
    changed = ", ".join(comparison.changed)
    settings = f"The runs differ in: {changed}." if changed else "Their settings are the same."
    return replace(card, lines=[*card.lines, settings])


def halving_sentence(size: AuditSize) -> str:
    if size.drawn == size.predictions:
        return "Every prediction is in the sample. The likely range is for new texts like them."
    if size.more_to_halve > size.predictions - size.drawn + size.waiting:
        return f"Halving the likely range would take about {size.more_to_halve:,} more labels, more than the run has."
    less = ", but for what the labels in doubt add" if size.doubtful else ""
    return f"About {counted(size.more_to_halve, 'more label')} would halve the likely range{less}."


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
        return [f"Every prediction is by the student, {STUDENT}."]
    if score.by_student:
        return [f"The student, {STUDENT}, made {score.by_student:,} of these predictions."]
    if score.model_alone is None:
        return []
    changed = counted(score.changed_by_learners, "prediction")
    return [f"The student changed {changed}. The language model alone scores {score.model_alone:.1%}."]


def confidence_card(found: Discrimination) -> Card:
    question = "Does confidence tell right from wrong?"
    if found.auroc is None:
        return Card(question, "Not known", "", [found.undefined])
    low, high = found.auroc.interval
    answer, tone = (
        ("Yes", "better") if low > 0.5 else ("Backwards", "worse") if high < 0.5 else ("Not clearly", "")
    )
    lines = [
        f"The likely range is {low:.2f} to {high:.2f}, from {found.right:,} right and {found.wrong:,} wrong answers.",
        "AUROC is the chance that a right answer is surer than a wrong one. A coin gives 0.50.",
    ]
    return Card(question, answer, f"AUROC {found.auroc.value:.2f}", lines, tone)


def _score_card(score: Score) -> Card:
    on = (
        f"{score.n:,} of {score.audit.predictions:,} texts"
        if score.audit
        else counted(score.n, "development text" if score.part == "dev" else "text")
    )
    lines = [f"The likely range is {likely_range(score.interval)}, on {on}."]
    # The F1 of one class of two is in the table of classes, which names it.
    if others := [name for name in score.metrics if name not in (score.metric, "binary_f1")]:
        first, *rest = (f"{METRICS[name].title} {score.metrics[name].value:.1%}" for name in others)
        lines.append(", ".join([first, *(each[0].lower() + each[1:] for each in rest)]) + ".")
    lines += weakest_class_lines(score)
    if not_ok := tally({status: count for status, count in score.statuses.items() if status != "ok"}):
        lines.append(f"Replies counted as mistakes: {not_ok}.")
    aside = f"{score.title}, provisional" if score.provisional else score.title
    return Card("How good is it?", f"{score.value:.1%}", aside, lines + answered_by_lines(score))


def effect_card(summary: Summary) -> Card:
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
        lines = [f"To find out, predict the same texts without the {ablation}."]
        return Card(question, "Not measured", "", lines)
    pronoun = "They" if ablation == "notes" else "It"
    answer = {"better": f"{pronoun} helped", "worse": f"{pronoun} hurt"}.get(
        effect.verdict, "Too close to tell"
    )
    return _difference_card(question, answer, effect, ("with", "without"))


def _difference_card(question: str, answer: str, comparison: Comparison, sides: tuple[str, str]) -> Card:
    value, low, high = map(points, (comparison.difference.value, *comparison.difference.interval))
    ours, theirs = (f"{score:.1%} {side}" for score, side in zip(comparison.scores, sides, strict=True))
    tone = "" if comparison.verdict == "too close to tell" else comparison.verdict
    chance = "" if tone else " That could be chance."
    fixed, broken = len(comparison.fixed), len(comparison.broken)
    lines = [
        f"{comparison.title} {ours}, {theirs}{', for the model alone' if comparison.own_answers else ''}.",
        f"The difference is {value} points, with a likely range of {low} to {high}.{chance}",
        f"Of {counted(comparison.n, 'text')}, {fixed:,} fixed and {broken:,} broken.",
    ]
    aside = [_classes_clause(comparison), "provisional" if comparison.provisional else ""]
    moved = sorted(
        (each for each in comparison.classes.items() if each[1].verdict != "unclear"),
        key=lambda each: (each[1].verdict != "worse", -abs(each[1].difference)),
    )
    named = [each for each in moved if each[1].verdict != comparison.verdict] or moved[:1]
    lines += [class_sentence(*each) for each in named[:_CLASSES_NAMED]]
    return Card(question, answer, ", ".join(filter(None, aside)), lines, tone)


def moved_names(comparison: Comparison) -> dict[str, str]:
    """Lists, by verdict, the label names that got worse, and any that got better unless the whole score did."""
    found = {}
    for verdict in ("worse",) if comparison.verdict == "better" else ("worse", "better"):
        if names := [name for name, each in comparison.classes.items() if each.verdict == verdict]:
            more = f" and {len(names) - _CLASSES_NAMED:,} more" if len(names) > _CLASSES_NAMED else ""
            names.sort(key=lambda name: -abs(comparison.classes[name].difference))
            found[verdict] = f"{quoted(names[:_CLASSES_NAMED])}{more}"
    return found


def _classes_clause(comparison: Comparison) -> str:
    clauses: list[str] = []
    for verdict, names in moved_names(comparison).items():
        link = "and" if clauses or verdict == comparison.verdict else "but"
        clauses.append(f"{link} {verdict} for {names}")
    return f"overall, {' '.join(clauses)}" if clauses else ""


def class_sentence(name: str, change: ClassChange) -> str:
    (found, was_found), (f1, was_f1) = change.found, change.f1
    recall = f"found {was_found:,} → {found:,} of {change.gold:,}, " if change.gold else ""
    return f'"{name}" is {change.verdict}: {recall}F1 {was_f1:.1%} → {f1:.1%}.'


def _cost_card(summary: Summary) -> Card:
    run, total = summary.evaluated.run, summary.cost
    lines = []
    for step, usage in summary.costs.items():
        price = f", {money(usage.cost)}" if usage.cost else ""
        if usage.calls or not run.cascade:
            lines.append(
                f"{step}: {counted(usage.calls, 'call')}, {duration(usage.seconds)} of model time{price}."
            )
    tokens = f"{total.input_tokens + total.output_tokens:,} tokens in all."
    if run.cascade:
        lines.append(tokens if total.calls else "No language model was asked.")
        predictor = summary.evaluated.predictor
        if isinstance(predictor, CascadePredictor) and predictor.student.taught > run.cascade.asked:
            lines.append("The student also learnt from an earlier run’s answers, which are not counted here.")
        lines.append(f"It took {summary.time}.")
    else:
        lines.append(f"{tokens} Predicting took {duration(run.seconds)}.")
    if summary.score.audit:
        lines.append(f"The audit took {counted(summary.score.n, 'more label')}.")
    if total.cost is None:
        lines.append("The fees are unknown. Enter the model’s price in Settings.")
        aside = ""
    else:
        aside = f"and {money(total.cost)} in fees" if total.cost else "and no fees"
    return Card("What did it cost?", counted(run.label_count, "label"), aside, lines)


def notes_guide(summary: Summary) -> str:
    prompted = summary.prompted
    if prompted is None or prompted is summary.evaluated:
        return _NOTES_GUIDE
    return f"These are from run {prompted.run.id}, by the language model alone. {_NOTES_GUIDE}"
