"""The three answers that lead the Results page and the report: how good, did the notes help, at what cost."""

from contextlib import suppress
from dataclasses import dataclass, replace

from verbicl_core.errors import UserError
from verbicl_core.metrics.confidence import Separation
from verbicl_core.metrics.scores import METRICS
from verbicl_core.records import Usage
from verbicl_core.reporting.report import Card
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.comparing import Comparison, aid_of, baseline_of, compared, leading_run
from verbicl_core.workflow.results.judging import JudgedRun, judge
from verbicl_core.workflow.results.run_costs import costs_of
from verbicl_core.workflow.results.scoring import AuditSize, Score, score_of
from verbicl_core.workflow.wording import counted, duration, money, tally

NOTES_GUIDE = (
    "Shown counts the scored examples whose prompt held the note, and Right those that came out wholly right. "
    "Fixed and Broken count changes from the run without notes. A prompt holds several notes, so no change "
    "can be credited to one alone."
)
WEIGHED = "Small learners, fitted on the labelled examples, check the model’s answers and can change them."
CHANGED = "Small learners, fitted on the labelled examples, changed the model’s answer."
CURVE_GUIDE = (
    "Keeping only the surest answers, this is the share of them that is not wholly right. It describes the scored "
    "examples, and promises nothing of others."
)
_PRONOUNS = {"notes": "They", "feedback": "It"}


@dataclass(frozen=True)
class Summary:
    """`effect` compares the run with its baseline, once there is one. `costs` are by step."""

    judged: JudgedRun
    score: Score
    baseline: JudgedRun | None
    effect: Comparison | None
    costs: dict[str, Usage]

    @property
    def aid(self) -> str | None:
        return aid_of(self.judged.run)

    @property
    def cards(self) -> list[Card]:
        return [_quality(self.score), _effect(self), _cost(self)]

    @property
    def remarks(self) -> list[str]:
        of_effect = self.effect.remarks if self.effect else []
        return [
            *self.score.remarks,
            *(f"Against the run without {self.aid}. {r}" for r in of_effect if r not in self.score.remarks),
        ]

    @property
    def lacks_baseline(self) -> bool:
        bare = self.baseline
        answered = bare is not None and all(each.prediction.status != "failed" for each in bare.examples)
        whole = bare is not None and answered and bare.run.done == bare.run.size
        return self.aid is not None and not whole


def summarise(project: Project, run_id: int | None = None, scoring: str = "strict") -> Summary:
    judged = judge(project, leading_run(project).id if run_id is None else run_id, scoring)
    baseline, effect = None, None
    if bare := baseline_of(project, judged.run):
        with suppress(UserError):  # the baseline has no scored prediction yet
            baseline = judge(project, bare.id, scoring, judged.run.id)
            effect = compared(judged, baseline)
    return Summary(judged, score_of(judged), baseline, effect, costs_of(project, judged))


def comparison_card(comparison: Comparison) -> Card:
    question = f"Is run {comparison.run} better than run {comparison.against}?"
    sides = f"in run {comparison.run}", f"in run {comparison.against}"
    changed = f"The runs differ in: {', '.join(comparison.changed)}."
    card = _difference(question, comparison.verdict.capitalize(), comparison, sides)
    return replace(
        card, lines=[*card.lines, changed if comparison.changed else "Their settings are the same."]
    )


def halving_sentence(size: AuditSize) -> str:
    if size.drawn == size.predictions:
        return "Every prediction is in the sample. The interval is for new texts like them."
    if size.more_to_halve > size.predictions - size.drawn + size.waiting:
        return f"Halving the interval would take about {size.more_to_halve:,} more labels, more than the run has."
    return f"About {counted(size.more_to_halve, 'more label')} would halve the interval" + (
        ", less the part that the texts in doubt add." if size.doubtful else "."
    )


def model_alone_lines(score: Score) -> list[str]:
    if score.model_alone is None:
        return []
    changed = counted(score.changed_by_learners, "answer")
    return [f"Small learners changed {changed}. The model’s replies alone score {score.model_alone:.1%}."]


def weakest_class_lines(score: Score) -> list[str]:
    weakest = score.weakest_class
    if weakest is None or weakest.f1 == 1:
        return []
    found = round((weakest.recall or 0) * weakest.gold)
    return [
        f'Weakest class: "{weakest.name}", F1 {weakest.f1:.1%}, with {found:,} of {weakest.gold:,} found.'
    ]


def confidence_card(found: Separation) -> Card:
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


def _quality(score: Score) -> Card:
    low, high = score.interval
    # The F1 of one class of two is in the table of classes, which names it.
    shown = {name: each for name, each in score.metrics.items() if name not in (score.metric, "binary_f1")}
    others = [f"{METRICS[name].title} {each.value:.1%}" for name, each in shown.items()]
    not_ok = tally({status: count for status, count in score.statuses.items() if status != "ok"})
    on = f"{score.n:,} of {score.audit.predictions:,} texts" if score.audit else counted(score.n, "example")
    lines = [
        f"95% interval {low:.1%} to {high:.1%}, on {on}.",
        *([", ".join(others).capitalize() + "."] if others else []),
        *weakest_class_lines(score),
        *([f"Replies counted as misses: {not_ok}."] if not_ok else []),
        *model_alone_lines(score),
    ]
    aside = score.title + (", provisional" if score.provisional else "")
    return Card("How good is it?", f"{score.value:.1%}", aside, lines)


def _effect(summary: Summary) -> Card:
    aid, effect = summary.aid, summary.effect
    question = f"Did the {aid or 'notes'} help?"
    if aid is None:
        return Card(question, "No notes", "", ["This run’s prompts held no notes."])
    if effect is None:
        return Card(
            question, "Not measured", "", [f"There is no run without the {aid} to compare it with yet."]
        )
    answers = {"better": f"{_PRONOUNS[aid]} helped", "worse": f"{_PRONOUNS[aid]} hurt"}
    return _difference(
        question, answers.get(effect.verdict, "Too close to tell"), effect, ("with", "without")
    )


def _difference(question: str, answer: str, comparison: Comparison, sides: tuple[str, str]) -> Card:
    value, low, high = (
        _points(each) for each in (comparison.difference.value, *comparison.difference.interval)
    )
    ours, theirs = (f"{score:.1%} {side}" for score, side in zip(comparison.scores, sides, strict=True))
    lines = [
        f"{comparison.title} {ours}, {theirs}{', for the model alone' if comparison.own_answers else ''}.",
        f"Difference {value} points, 95% interval {low} to {high}."
        + " Chance could explain it." * (comparison.verdict == "too close to tell"),
        f"Of {counted(comparison.n, 'example')}, {len(comparison.fixed):,} fixed and "
        f"{len(comparison.broken):,} broken.",
    ]
    tone = comparison.verdict if comparison.verdict != "too close to tell" else ""
    return Card(question, answer, "provisional" if comparison.provisional else "", lines, tone)


def _points(share: float) -> str:
    return f"{100 * share:+z.1f}".replace("-", "−").replace("+0.0", "0.0")


def _cost(summary: Summary) -> Card:
    run, total = summary.judged.run, sum(summary.costs.values(), Usage())
    lines = [_spending(step, usage) for step, usage in summary.costs.items()]
    tokens = total.input_tokens + total.output_tokens
    lines.append(f"{tokens:,} tokens in all. Predicting took {duration(run.seconds)} by the clock.")
    if summary.score.audit:
        lines.append(f"The audit took {counted(summary.score.n, 'more label')}.")
    if total.cost is None:
        lines.append("Fees unknown: enter a price in Settings.")
    aside = {None: "", 0.0: "and no fees"}.get(total.cost, f"and {money(total.cost)} in fees")
    return Card("At what cost?", counted(run.label_count, "label"), aside, lines)


def _spending(purpose: str, usage: Usage) -> str:
    price = "" if not usage.cost else f", {money(usage.cost)}"
    return f"{purpose}: {counted(usage.calls, 'call')}, {duration(usage.seconds)} of model time{price}."
