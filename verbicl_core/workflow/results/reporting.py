"""The report: one HTML file on a run, for someone who has never seen the app."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.files import write_whole
from verbicl_core.metrics import breakdown
from verbicl_core.reporting.report import report_html
from verbicl_core.store import labels
from verbicl_core.store.batches import DEMONSTRATIONS, REFERENCE, Batch
from verbicl_core.store.labels import Source
from verbicl_core.workflow.label.assignment import has_hidden_picks
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.comparing import answers_html, like_with_like, note_uses
from verbicl_core.workflow.results.judging import JudgedRun
from verbicl_core.workflow.results.summary import (
    CURVE_GUIDE,
    NOTES_GUIDE,
    WEIGHED,
    Summary,
    confidence_card,
    halving_sentence,
    summarise,
)
from verbicl_core.workflow.results.thresholding import review_of
from verbicl_core.workflow.team.adjudication import agreement_on
from verbicl_core.workflow.wording import counted, short_name

_MISTAKES, _CHANGES, _NOTES = 8, 4, 15
_F1 = "balances precision (the share of its answers that are right) and recall (the share of labels that it got)"
_WHOLLY = "Here an answer counts as an error unless all of it is right."
_OWN_ANSWERS = " The two runs weigh the small learners differently, so the model’s own answers are compared."
_MEANINGS = {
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


def report(project: Project, run_id: int | None = None, scoring: str = "strict") -> str:
    return _report(project, summarise(project, run_id, scoring))


def write_report(
    project: Project, target: str | Path, run_id: int | None = None, scoring: str = "strict"
) -> Summary:
    """Only an HTML file is ever replaced, so that a slip cannot cost a project or its data."""
    path = Path(target).expanduser()
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise UserError(
            f"{target} already exists, and is not an HTML file. Choose a name that ends in .html."
        )
    summary = summarise(project, run_id, scoring)
    write_whole(path, _report(project, summary).encode())
    return summary


def _report(project: Project, summary: Summary) -> str:
    judged, effect, aid = summary.judged, summary.effect, summary.aid
    task, run, rows = judged.task, judged.run, judged.rows
    [matrix] = breakdown.confusion(task, [rows], breakdown.READABLE_CLASSES)
    uses = [] if has_hidden_picks(project) else note_uses(judged, effect)
    both = {}
    if summary.baseline:
        both[f"No {aid}"], both[f"With {aid}"] = like_with_like(summary.baseline, judged)
    helped = ", together with small learners fitted on the labels" * bool(judged.labeller.weights)
    return report_html(
        name=project.name,
        introduction=f"The task: {task.summary[0].lower()}{task.summary[1:]} This is how well the language model "
        f"{short_name(run.model)} does it{helped}. Run {run.id} in Verb-ICL, {(run.finished or run.at)[:10]}.",
        cards=summary.cards,
        remarks=summary.remarks,
        facts=facts(project, summary),
        confidence=confidence_card(summary.score.confidence),
        curve=summary.score.confidence.curve,
        curve_guide=CURVE_GUIDE,
        kinds=breakdown.by_kind(task, rows),
        kinds_guide=breakdown.kinds_guide(task),
        causes=breakdown.by_cause(rows),
        matrix=matrix,
        guide=breakdown.reading_guide(task, matrix, judged.changed),
        classes=breakdown.by_class(task, rows),
        mistakes=_drawn(breakdown.all_mistakes(rows).example_ids, _MISTAKES, {"Model": judged}),
        notes=uses[:_NOTES],
        note_count=len(uses),
        notes_guide=NOTES_GUIDE,
        aid=aid,
        fixed=_drawn(effect.fixed if effect else [], _CHANGES, both),
        broken=_drawn(effect.broken if effect else [], _CHANGES, both),
    )


def _drawn(
    ids: Sequence[str], most: int, runs: Mapping[str, JudgedRun], seed: int = 0
) -> tuple[list[str], int]:
    """A random few of the examples as HTML, and how many there are in all."""
    return [answers_html(i, runs) for i in random.Random(seed).sample(ids, min(most, len(ids)))], len(ids)


def facts(project: Project, summary: Summary) -> dict[str, str]:
    """What was measured and how, in plain words. One that does not apply is empty."""
    project.person.require("see_results")
    judged = summary.judged
    run, task = judged.run, judged.task
    shots = min(judged.labeller.recipe.shots, run.label_count)
    given = (
        f"{shots} of the {counted(run.label_count, 'labelled example')}"
        if shots
        else "the instructions alone"
    )
    notes = (
        f" The prompts also drew on {counted(run.note_count, 'note')}: short rules written about the model’s mistakes "
        "on the labelled examples."
    )
    feedback = " They came with prediction feedback: the model’s own earlier answer to each, and whether it was right."
    own = _OWN_ANSWERS if summary.effect and summary.effect.own_answers else ""
    return {
        "The method": f"The language model was not trained. With each example it was given {given}."
        + notes * bool(run.note_count)
        + feedback * bool(run.recipe["feedback"])
        + f" {WEIGHED} How far to trust each was learnt by first trying the model on the labels."
        * bool(judged.labeller.weights),
        "The score": f"{_MEANINGS[summary.score.metric]} A reply that could not be read counts as a miss."
        + (f" Scoring: {task.scorings[task.scoring]}." if task.scoring != "strict" else ""),
        **_audit_facts(project, summary),
        "The interval": "Another sample of this size would give a somewhat different score. The 95% interval "
        "is the range in which the score on all such texts is likely to lie.",
        "The comparison": f"The same model answered the same examples without the {summary.aid}. The verdict is "
        "“helped” or “hurt” only where chance is an unlikely cause of the difference. An example is fixed if it is "
        f"wholly right only with {summary.aid}, and broken if only without.{own}" * bool(summary.effect),
        "The labels": _provenance(project, judged),
        "The agreement": _agreement(project, judged),
        "The guidelines": task.spec.guidelines.strip(),
    }


def _audit_facts(project: Project, summary: Summary) -> dict[str, str]:
    size = summary.score.audit
    if size is None:
        return {}
    facts = {
        "The audit": f"Of the run’s {counted(size.predictions, 'text')}, {size.drawn:,} were drawn at random, to "
        f"be labelled without sight of the model’s answers. {halving_sentence(size)}"
    }
    if review := review_of(project, summary.score.run):
        changed = " The audit has changed since." * review.outdated
        facts["The threshold"] = " ".join([*review.threshold.lines, _WHOLLY]) + changed
        facts["The review"] = (
            f"Of {counted(review.queued, 'prediction')} sent to review, {review.reviewed:,} have been checked and "
            f"{review.corrected:,} of those corrected. The score is from before any correction."
        )
    return facts


def _scored_on(judged: JudgedRun) -> tuple[str, Batch]:
    return ("Audited texts", judged.sample.audit.sample) if judged.sample else ("Test examples", REFERENCE)


def _provenance(project: Project, judged: JudgedRun) -> str:
    scored_title, scored_batch = _scored_on(judged)
    with project.read() as db:
        shown = labels.current(db, DEMONSTRATIONS)
        reference = labels.current(db, scored_batch)
    ids = (each.example.id for each in judged.labeller.demonstrations)
    of_shown = Counter(_SOURCES[shown[i].source] for i in ids if i in shown)
    of_test = Counter(_SOURCES[reference[i].source if i in reference else "revealed"] for i in judged.by_id)
    source = project.granted("see_results").settings.provenance.strip()
    from_files = {_SOURCES["revealed"], _SOURCES["imported"]} & {*of_shown, *of_test}
    unknown = ["The project does not record who made the labels that came in files."] if from_files else []
    lines = [f"The data: {source}"] if source else unknown
    for title, counts in (("Labelled examples", of_shown), (scored_title, of_test)):
        if counts:
            lines.append(f"{title}: {', '.join(f'{count:,} {how}' for how, count in counts.most_common())}.")
    return "\n".join(lines)


def _agreement(project: Project, judged: JudgedRun) -> str:
    """Without names. People who disagree with each other put a ceiling on any score."""
    lines, guide = [], ""
    for title, batch in (("Labelled examples", DEMONSTRATIONS), _scored_on(judged)):
        found = agreement_on(project.granted("see_results"), batch)
        if people := {name for pair in found.pairs for name in pair.people}:
            overall, guide = found.overall, found.overall.guide
            lines.append(
                f"{title}: {overall.measure} {overall.figure}, between {len(people):,} people. {found.summary}"
            )
    return "\n".join([*lines, guide]).strip()
