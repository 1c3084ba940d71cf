"""What Results and the report lead with: how good a run is, whether the notes helped, and where it fails."""

from collections import Counter
from math import isclose

from verbicl_core.records import CORRECT, Outcome
from verbicl_core.reporting.report import Bar, Takeaway
from verbicl_core.tasks import Task
from verbicl_core.tasks.base import INSIDE, INVALID, MISSED
from verbicl_core.workflow.results.comparisons import Comparison
from verbicl_core.workflow.results.scoring import Score, score_of
from verbicl_core.workflow.results.summary import Summary, moved_names
from verbicl_core.workflow.wording import counted, money

_MISTAKE_WORDS = {MISSED: "missing", INVALID: "giving no valid reply for", INSIDE: "a wrong part within"}


def takeaway(summary: Summary) -> Takeaway:
    score, effect = summary.score, summary.effect
    so_far = " so far" if score.provisional else ""
    return Takeaway(
        sentence=f"{_who_scores(score)} {score.value:.1%}{so_far} on {_texts(score)}.",
        meaning=_meaning(summary),
        notes=_notes_sentence(summary),
        tone=effect.verdict if effect and effect.verdict != "too close to tell" else "",
        mistakes=_mistakes_sentence(summary.evaluated.task, summary.evaluated.rows),
        metric=score.title,
        bars=_bars(summary),
    )


def cost_sentence(summary: Summary) -> str:
    labels, fees = counted(summary.evaluated.run.label_count, "label"), summary.cost.cost
    if fees is None:
        return f"This run took {labels}."
    return f"This run took {labels} and {f'{money(fees)} in' if fees else 'no'} fees."


def _who_scores(score: Score) -> str:
    if score.by_student == score.n:
        return "The student, a small model, scores"
    return "The student and the language model score" if score.by_student else "The language model scores"


def _texts(score: Score) -> str:
    if score.audit:
        return counted(score.n, "audited text")
    return counted(score.n, "development text" if score.part == "dev" else "test text")


def _meaning(summary: Summary) -> str:
    """Says what the score comes to, without the name of a metric."""
    evaluated, score = summary.evaluated, summary.score
    if not evaluated.task.many_items:
        right = sum(each.right for each in evaluated.examples)
        # Macro F1 is not the share that is right, and would look like a slip beside it.
        differs = evaluated.task.metrics[0] == "macro_f1" and not isclose(score.value, right / score.n)
        why = " In the score, every class counts equally." if differs else ""
        return f"It got {right:,} of the {score.n:,} right.{why}"
    # A kind that scores two sorts of item apart names the headline's sort, as in "relation_recall".
    shares = {name.rpartition("_")[2]: f"{each.value:.0%}" for name, each in score.metrics.items()}
    return f"It found {shares['recall']} of what is in the labels, and {shares['precision']} of what it gave was right."


def _notes_sentence(summary: Summary) -> str:
    run, what = summary.evaluated.run, "prediction feedback" if summary.ablation == "feedback" else "notes"
    if summary.effect:
        return _effect_sentence(
            what, summary.effect, "the language model’s score" if run.cascade else "the score"
        )
    if summary.ablation:
        return f"The effect of the {what} has not been measured yet."
    if run.cascade and not run.cascade.asked:
        return "The student learns from the labels alone, and reads no notes."
    if run.note_count:
        return "To measure the notes, predict the test set with the language model alone."
    return "This run used no notes."


def _effect_sentence(what: str, effect: Comparison, score: str) -> str:
    size = round(100 * effect.difference.value, 1)
    moved = f"{'raised' if size > 0 else 'lowered'} {score} by {abs(size):.1f} points"
    if not size:
        overall = f"The {what} did not change {score}."
    elif effect.verdict == "too close to tell":
        overall = f"The {what} {moved}, which could be chance."
    else:
        overall = f"The {what} {'helped' if size > 0 else 'hurt'}, and {moved}."
    by_name = (
        f"The result is clearly {verdict} for {names}." for verdict, names in moved_names(effect).items()
    )
    return " ".join([overall, *by_name])


def _mistakes_sentence(task: Task, rows: list[Outcome]) -> str:
    found = Counter(_mistake(task, row) for row in rows if row.kind != CORRECT)
    if not found:
        return "It made no mistakes."
    [(commonest, count)], total = found.most_common(1), found.total()
    if total == 1:
        return f"Its only mistake is {commonest}."
    if count == 1:
        return f"Its {total:,} mistakes are all different, such as {commonest}."
    return f"Its commonest mistake is {commonest} ({count:,} of {total:,} mistakes)."


def _mistake(task: Task, row: Outcome) -> str:
    wanted, given = (item and f'"{item.type}"' for item in (row.gold, row.predicted))
    column = task.error_column(row)
    if wanted is None:
        return f"adding {given} where the label has none"
    if column is None:
        return f"predicting {given} for {wanted}"
    # Any other column is named like "(wrong value)".
    return _MISTAKE_WORDS.get(column, f"the {column.strip('()')} for") + f" {wanted}"


def _bars(summary: Summary) -> list[Bar]:
    """Returns the run's score, and then those that show what the notes or the language model add."""
    score, effect, prompted = summary.score, summary.effect, summary.prompted
    has_student = prompted is not summary.evaluated
    own = Bar("Student" if score.by_student == score.n else "This run", score.value, score.interval, own=True)
    if effect is None:
        alone = score_of(prompted) if prompted and has_student else None
        return [own, Bar("Model alone", alone.value, alone.interval)] if alone else [own]
    # The comparison may leave out some texts, or the student's corrections. Its scores then stand apart.
    if is_apart := has_student or effect.own_answers or effect.n != score.n:
        names = f"Model with {summary.ablation}", f"Model without {summary.ablation}"
    else:
        names = f"With {summary.ablation}", f"Without {summary.ablation}"
    with_notes, without = map(Bar, names, effect.scores, effect.intervals)
    return (
        [own, with_notes, without]
        if is_apart
        else [Bar(names[0], own.value, own.interval, own=True), without]
    )
