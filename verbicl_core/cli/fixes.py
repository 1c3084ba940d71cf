"""Commands that lead from a run's mistakes to a fix, and to what the fix did."""

import json
from typing import get_args

import click

from verbicl_core.cli import options
from verbicl_core.cli.next_steps import Suggestion, command, suggest
from verbicl_core.cli.results import difference_lines, id_lines, scoring_option
from verbicl_core.cli.terminal import ProgressLine, emit, one_line, say
from verbicl_core.errors import UserError
from verbicl_core.records import Json
from verbicl_core.workflow.label.queue import label_summary
from verbicl_core.workflow.predict.forecasts import forecast_sentence
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import development, fixes, reruns
from verbicl_core.workflow.results.comparisons import headline_run
from verbicl_core.workflow.results.development import Part
from verbicl_core.workflow.results.evaluation import EvaluatedRun
from verbicl_core.workflow.wording import counted

_LONGEST_TEXT = 2_000
_part_option = click.option(
    "--part",
    type=click.Choice(get_args(Part)),
    help="The part of the test set. Default: dev if `verbicl dev-split` has set some aside, or else test.",
)


@options.project_command()
@options.run_option
@scoring_option
@_part_option
def mistakes(project: Project, run_id: int | None, mode: str, part: Part | None, as_json: bool) -> None:
    """List the texts that a run got wrong, each with the id that `verbicl fix` takes."""
    run = headline_run(project, run_id)
    part = part or development.part_to_tune(project, run)
    found = fixes.mistakes(project, run.id, mode, part)
    lines = [
        f"Run {run.id} got {counted(len(found), 'development text' if part == 'dev' else 'text')} wrong."
    ]
    for each in found:
        lines += [
            "",
            f"{each.id}: {one_line(each.text, _LONGEST_TEXT)}",
            *(f"  {error}" for error in each.errors),
        ]
    emit(as_json, {"run": run.id, "part": part, "mistakes": found}, "\n".join(lines))
    if found:
        fix = command("fix", project.path, "ID", "--run", run.id, "--note", "YOUR NOTE")
        suggest([Suggestion("Write a note on a mistake, giving its id.", fix)], as_json)


@options.project_command()
@click.argument("example_id", metavar="ID")
@options.run_option
@click.option(
    "--gold",
    metavar="LABEL",
    help="The gold is wrong: replace it with this class or parse, or with JSON as in a JSONL file.",
)
@click.option("--restore-gold", is_flag=True, help="Undo --gold, and go back to the imported gold.")
@click.option(
    "--note",
    metavar="TEXT",
    help="Write a note for the model. It is attached to an example from this text's prompt.",
)
@click.option("--with", "host", metavar="ID", help="Attach the note to this labelled text instead.")
@click.option(
    "--guideline", metavar="TEXT", help="Add this line to the guidelines, which every prompt shows."
)
def fix(
    project: Project,
    example_id: str,
    run_id: int | None,
    gold: str | None,
    restore_gold: bool,
    note: str | None,
    host: str | None,
    guideline: str | None,
    as_json: bool,
) -> None:
    """Act on one of `verbicl mistakes`: write a note or a guideline, or correct gold that is itself wrong."""
    if sum([gold is not None, restore_gold, note is not None, guideline is not None]) != 1:
        raise UserError("Give one of --gold, --restore-gold, --note and --guideline.")
    if host and note is None:
        raise UserError("--with says which text a note is attached to. Give --note too.")
    run_id = headline_run(project, run_id).id
    changed = True
    if note is not None:
        host = fixes.note_mistake(project, example_id, note, run_id, host=host)
        text = f'Added the note. The model sees it whenever the labelled text "{host}" is an example.'
    elif guideline is not None:
        saved = project.task.spec.guidelines
        is_new = guideline.strip() not in saved.splitlines()
        changed = is_new and fixes.edit_guidelines(
            project, example_id, f"{saved}\n{guideline}", run_id, seen=saved
        )
        text = "Added the line to the guidelines." if changed else "The guidelines are unchanged."
    elif gold is None:
        changed, text = fixes.restore_gold(project, example_id, run_id), ""
    else:
        changed, text = fixes.correct_gold(project, example_id, _label(project, gold), run_id), ""
    evaluated, scored = fixes.scored_example(project, example_id, run_id)
    text = (
        text or f"The label is {'now' if changed else 'still'} {label_summary(evaluated.task, scored.truth)}."
    )
    value = {"run": run_id, "id": example_id, "changed": changed, "label": scored.truth, "with": host}
    emit(as_json, value, text, _wear_remarks(project, evaluated))
    if changed and gold is None and not restore_gold:
        suggest(
            [Suggestion("See what the fix does.", command("rerun", project.path, "--run", run_id))], as_json
        )


def _label(project: Project, typed: str) -> Json:
    if project.task.shape in ("class", "form"):
        return typed
    try:
        return json.loads(typed)
    except ValueError:
        raise UserError("Give the label as JSON, as `verbicl mistakes --json` prints it.") from None


def _wear_remarks(project: Project, evaluated: EvaluatedRun) -> list[str]:
    wear = reruns.wear_now(project, evaluated)
    if wear.worn_out:
        return [wear.warning]
    if wear.causes and evaluated.run.split == "test" and evaluated.part == "test":
        advice = (
            "`verbicl mistakes` lists those of the development split, which is for fixing."
            if development.development_split(project).dev
            else "`verbicl dev-split` sets some texts aside for fixing."
        )
        return [f"Fixes made from the test set inflate its score. {advice}"]
    return []


@options.project_command()
@options.run_option
@click.option(
    "--control",
    type=options.POSITIVE,
    help="How many right predictions to make again. "
    f"Default: as many as the mistakes, and at least {reruns.LEAST_CONTROL}.",
)
@scoring_option
@_part_option
@options.dry_run_option
@options.capped
def rerun(
    project: Project,
    run_id: int | None,
    control: int | None,
    mode: str,
    part: Part | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Predict a run's mistakes again, with today's notes and guidelines.

    It also repeats a sample of the right predictions, to see whether the changes break any.
    """
    plan = reruns.plan_rerun(project, run_id, control, mode, part)
    if reason := reruns.why_no_rerun(plan):
        raise UserError(reason)
    source, expected = plan.source, reruns.forecast_rerun(project, plan)
    sentence = (
        f"This repeats run {source.run.id}'s {counted(len(plan.failures), 'mistake')}, and "
        f"{len(plan.control):,} of its {counted(plan.right, 'right prediction')}. {forecast_sentence(expected)}"
    )
    if dry_run:
        emit(
            as_json,
            expected,
            "\n".join([sentence, *difference_lines(plan.differences, f"run {source.run.id}")]),
        )
        return
    say(sentence)
    result = reruns.rerun_failures(project, source.run.id, control, mode, source.part, ProgressLine())
    lines = [
        str(reruns.rerun_card(result)),
        *id_lines({"Fixed": result.fixed, "Broken": result.broken}),
        *difference_lines(result.differences, f"run {result.against}"),
        "This is an estimate. `verbicl predict` measures the score.",
    ]
    emit(as_json, result, "\n".join(lines), [*result.remarks, *_wear_remarks(project, source)])


@options.project_command("dev-split")
@click.option(
    "--share",
    type=float,
    metavar="SHARE",
    help="Set aside this share of the test set, such as 0.5. Give 0 to put it back.",
)
@click.option(
    "--import",
    "number",
    type=options.POSITIVE,
    help="Set aside the test texts of this import, by its number in `verbicl imports`.",
)
def dev_split(project: Project, share: float | None, number: int | None, as_json: bool) -> None:
    """Set aside part of the test set to try fixes on, so that the rest still gives a fair score."""
    if share is not None and number:
        raise UserError("Give --share or --import, not both.")
    if share is None and not number:
        split = development.development_split(project)
    else:
        split = development.set_development_split(project, share or 0, import_number=number)
    emit(as_json, split, split.sentence + ("" if split.dev else " Set one aside with --share 0.5."))
