"""Commands that score, list, compare and report on runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

import click

from verbicl_core.cli import options
from verbicl_core.cli.next_steps import say_next
from verbicl_core.cli.terminal import ProgressLine, emit, table
from verbicl_core.errors import UserError
from verbicl_core.metrics.breakdown import ClassScore
from verbicl_core.metrics.scores import METRICS, metric_title
from verbicl_core.records import Json, to_json
from verbicl_core.reporting.diffs import changed_lines
from verbicl_core.tasks import Task
from verbicl_core.workflow.predict.runs import Run, get_run, list_runs, name_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import cascade_curve, comparisons, evaluation, scoring
from verbicl_core.workflow.results.cascade_curve import CascadeCurve
from verbicl_core.workflow.results.default_runs import newer_run_remarks, result_runs
from verbicl_core.workflow.results.development import Part
from verbicl_core.workflow.results.differences import Difference
from verbicl_core.workflow.results.report import write_report
from verbicl_core.workflow.results.run_scores import RunScore, headline_scores
from verbicl_core.workflow.results.scoring import Score
from verbicl_core.workflow.results.slices import Slice, slices
from verbicl_core.workflow.results.summary import (
    answered_by_lines,
    class_sentence,
    compared_names,
    comparison_card,
    halving_sentence,
)
from verbicl_core.workflow.wording import counted, likely_range, run_settings, tally

_LISTED = 20

scoring_option = click.option(
    "--scoring",
    "mode",
    default="strict",
    metavar="MODE",
    help="How a span must match the gold: strict, lenient, or for events typed. Default: strict.",
)
_part_option = click.option(
    "--part",
    type=click.Choice(get_args(Part)),
    default="test",
    help="The part of the test set. dev is what `verbicl dev-split` set aside. Default: test.",
)


@options.project_command()
@options.run_option
@scoring_option
@_part_option
@click.option(
    "--by",
    "columns",
    multiple=True,
    metavar="COLUMN",
    help="Also give a score for each value in this column of your file. `import` gives one for each imported file.",
)
def score(
    project: Project, run_id: int | None, mode: str, part: Part, columns: tuple[str, ...], as_json: bool
) -> None:
    """Score a run against the test set's gold, or a run over the pool against its audit.

    For each label name, precision is the share of its predictions that are right, recall is the share of its gold that
    was found, and F1 combines the two. A likely range is a 95% interval.
    """
    result = scoring.score(project, run_id, mode, part)
    sliced = {by: slices(project, by, result.run, mode, part) for by in columns}
    curve = cascade_curve.cascade_curve(project, get_run(project, result.run), mode, part)
    tables = [_slices_text(by, result.title, found) for by, found in sliced.items()]
    emit(
        as_json,
        score_json(result, curve, sliced),
        "\n\n".join([score_text(result, project.task), *tables, *([_curve_text(curve)] if curve else [])]),
        [*_default_run_remarks(project, run_id, result.run), *result.remarks],
    )
    say_next(project, as_json, done="score")


@options.project_command()
@options.run_id_option(help="The run that --name is for. Default: the newest.")
@click.option(
    "--name", metavar="NAME", help='Name a run. The name then works wherever its number does. "" removes it.'
)
def runs(project: Project, run_id: int | None, name: str | None, as_json: bool) -> None:
    """List the runs with their scores, newest first. A run over the pool has a score once it is audited."""
    if name is not None:
        if not (found := result_runs(project, with_baselines=False) or list_runs(project)):
            raise UserError("There is no run to name yet. Predict first.")
        name_run(project, run_id or found[0].id, name)
    elif run_id:
        raise UserError("--run says which run to name. Give --name too.")
    found = list_runs(project)
    scores = headline_scores(project, found)
    header = ["Run", "Name", "Texts", metric_title(project.task), "Scored on", "Settings"]
    rows = [header, *(_run_row(run, scores.get(run.id)) for run in found)]
    value = [to_json(run) | {"score": scores.get(run.id)} for run in found]
    emit(as_json, value, table(rows, "><>>><") if found else "There is no run yet.")


def _run_row(run: Run, score: RunScore | None) -> list[str]:
    texts = f"{f'{run.size - run.left:,} of ' if run.left else ''}{run.size:,} {run.split}"
    scored = [_percent(score.value), f"{score.n:,}"] if score else ["–", "–"]
    settings = [*run_settings(run), *(["old label names"] if run.stale else [])]
    return [str(run.id), run.name, texts, *scored, ", ".join(settings)]


@options.project_command()
@options.run_option
@click.option(
    "--against",
    metavar="RUN",
    callback=options.run_number,
    help="The run to compare it with. Default: its baseline, which is the same run without notes.",
)
@click.option(
    "--make-baseline",
    is_flag=True,
    help="First make the baseline, by predicting again without the notes or prediction feedback.",
)
@scoring_option
@_part_option
@options.capped
def compare(
    project: Project,
    run_id: int | None,
    against: int | None,
    make_baseline: bool,
    mode: str,
    part: Part,
    as_json: bool,
) -> None:
    """Say whether one run is better than another, on the texts that both predicted."""
    if make_baseline:
        run = evaluation.evaluate(project, comparisons.headline_run(project, run_id).id, mode, part=part).run
        if against:
            raise UserError("Give --make-baseline or --against, not both.")
        against = comparisons.make_baseline(project, run.id, ProgressLine()).id
        run_id = (comparisons.model_run_of(project, run) or run).id
    result = comparisons.compare(project, run_id, against, mode, part)
    card = comparison_card(result)
    classes = (
        class_sentence(name, each) for name, each in result.classes.items() if each.verdict != "unclear"
    )
    lines = [
        str(card),
        *(f"  {line}" for line in classes if line not in card.lines),
        *id_lines({"Fixed": result.fixed, "Broken": result.broken}),
        *difference_lines(result.differences, compared_names(result)[1]),
    ]
    emit(
        as_json,
        to_json(result) | {"headline": f"{card.answer} {card.aside}".strip()},
        "\n".join(lines),
        result.remarks,
    )


def id_lines(groups: Mapping[str, Sequence[str]]) -> list[str]:
    return [
        f"{title}: {', '.join(ids[:_LISTED])}{', …' if len(ids) > _LISTED else ''}"
        for title, ids in groups.items()
        if ids
    ]


def difference_lines(found: Sequence[Difference], since: str) -> list[str]:
    lines = [f"Changes from {since}:"] if found else []
    for each in found:
        changed = list(dict.fromkeys(changed_lines(each.before, each.after)))
        lines += [f"  {each.setting}", *(f"    {line}" for line in changed[:_LISTED])]
        lines += [f"    and {len(changed) - _LISTED:,} more"] if changed[_LISTED:] else []
    return lines


@options.project_command()
@click.option("-o", "--output", type=options.FILE, required=True, help="The HTML file to write.")
@options.run_option
@scoring_option
def report(project: Project, output: Path, run_id: int | None, mode: str, as_json: bool) -> None:
    """Write a report on a run, as one HTML file that can be sent to anyone."""
    summary = write_report(project, output, run_id, mode)
    text = "\n".join([*map(str, summary.cards), f"Wrote {output}."])
    remarks = [*_default_run_remarks(project, run_id, summary.score.run), *summary.remarks]
    emit(as_json, {"file": output, "run": summary.score.run}, text, remarks)


def _default_run_remarks(project: Project, named: int | None, used: int) -> list[str]:
    with project.read() as db:
        return [] if named else newer_run_remarks(db, get_run(project, used))


def score_json(
    result: Score, curve: CascadeCurve | None = None, sliced: Mapping[str, list[Slice]] | None = None
) -> Json:
    return to_json(result) | {"cascade": curve, "slices": sliced or {}}


def _curve_text(curve: CascadeCurve) -> str:
    tables = [
        table(rows, "<".ljust(len(rows[0]), ">"))
        for rows in (cascade_curve.side_by_side(curve), cascade_curve.every_point(curve))
    ]
    basis = " ".join([cascade_curve.basis_sentence(curve), *curve.remarks])
    advice = (
        "To label the pool with one of these shares, run `verbicl predict` with --split pool and --llm-share."
    )
    return "\n\n".join([basis, *tables, f"{cascade_curve.CASCADE_GUIDE} {advice}"])


def _slices_text(by: str, metric: str, found: Sequence[Slice]) -> str:
    rows = ([each.name, f"{each.n:,}", _percent(each.value), likely_range(each.interval)] for each in found)
    return table([[by, "Texts", metric, "Likely range"], *rows], "<>>>")


def score_text(result: Score, task: Task) -> str:
    """Gives the score in a sentence, and then by label name and by kind of mistake."""
    subject = f"Run {result.run} scores" if result.run else "The score is"
    kind = "audited text" if result.audit else "development text" if result.part == "dev" else "test text"
    lines = [
        f"{subject} {_percent(result.value)} ({result.title}) on {counted(result.n, kind)}. "
        f"The likely range is {likely_range(result.interval)}.",
        *answered_by_lines(result),
    ]
    if others := [name for name in result.metrics if name not in (result.metric, "binary_f1")]:
        lines.append(" ".join(f"{METRICS[n].title}: {_percent(result.metrics[n].value)}." for n in others))
    if unusable := tally({status: count for status, count in result.statuses.items() if status != "ok"}):
        lines.append(f"These replies count as mistakes: {unusable}.")
    if auroc := result.confidence.auroc:
        lines.append(
            f"A right prediction is more confident than a mistake {auroc.value:.0%} of the time (AUROC). "
            "Chance gives 50%."
        )
    lines += [halving_sentence(result.audit)] if result.audit else []
    parts = ["\n".join(lines)]
    if result.classes:
        header = ["Label name", "Precision", "Recall", "F1", "Likely range", "Gold", "Predicted"]
        parts.append(table([header, *map(_class_row, result.classes)], "<>>>>>>"))
    if kinds := [[task.error_kinds[name], f"{count:,}"] for name, count in result.errors.items() if count]:
        parts.append(table([["Kind of mistake", "Count"], *kinds], "<>"))
    return "\n\n".join(parts)


def _class_row(found: ClassScore) -> list[str]:
    shares = map(_percent, (found.precision, found.recall, found.f1))
    return [found.name, *shares, likely_range(found.interval), f"{found.gold:,}", f"{found.predicted:,}"]


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"
