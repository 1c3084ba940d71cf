"""Commands that measure a run over the pool, and find the predictions that a person should check."""

import click

from verbicl_core.cli import options
from verbicl_core.cli.next_steps import Suggestion, command, say_next, suggest
from verbicl_core.cli.results import score_json, score_text
from verbicl_core.cli.terminal import emit
from verbicl_core.records import to_json
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import scoring
from verbicl_core.workflow.results.audits import DEFAULT_AUDIT_SIZE, draw_audit, reveal_audit
from verbicl_core.workflow.results.thresholds import set_threshold
from verbicl_core.workflow.wording import counted


@options.project_command()
@options.run_option
@click.option(
    "--size",
    type=options.POSITIVE,
    help=f"How many texts to have in the sample. A larger number adds more. Default: {DEFAULT_AUDIT_SIZE}, or half "
    "of a small run.",
)
@click.option("--reveal", is_flag=True, help="Label the sample with the gold that came with the pool.")
@options.advanced_option("--seed", type=int, metavar="N", help="The random seed of a new sample. Default: 0.")
def audit(
    project: Project, run_id: int | None, size: int | None, seed: int | None, reveal: bool, as_json: bool
) -> None:
    """Draw a random sample of a run over the pool, for a person to label without seeing the predictions.

    Once it has labels, this command and `verbicl score` give the run's score.
    """
    sample = draw_audit(project, run_id, size, seed)
    run_id = sample.audit.run
    if reveal:
        sample = reveal_audit(project, run_id)
    score = scoring.score(project, run_id) if sample.truth else None
    lines = [
        f"The audit of run {run_id} has {counted(len(sample.ids), 'text')}, with {len(sample.truth):,} labelled."
    ]
    if sample.waiting:
        lines.append(f'In the app, they are on the Label page, under "Audit of run {run_id}".')
    lines += [score_text(score, project.task)] if score else []
    value = {"run": run_id, "ids": sample.ids, "labelled": len(sample.truth), "waiting": sample.waiting}
    emit(as_json, value | {"score": score and score_json(score)}, "\n".join(lines), (score or sample).remarks)
    say_next(project, as_json)


@options.project_command()
@options.run_option
@click.option(
    "--error-rate",
    type=float,
    required=True,
    metavar="SHARE",
    help="The share of the unchecked predictions that may be mistakes, such as 0.05.",
)
def threshold(project: Project, run_id: int | None, error_rate: float, as_json: bool) -> None:
    """Find the confidence above which an audited run's predictions can be trusted, and queue the rest for review."""
    review = set_threshold(project, error_rate, run_id)
    found, left = review.threshold, review.queued - review.reviewed
    where = f' on the app\'s Label page, under "Review of run {found.run}"' if left else ""
    value = to_json(found) | {"threshold": found.cut.confidence if found.cut else None, "to_review": left}
    emit(
        as_json,
        value,
        "\n".join([*found.lines, f"That leaves {counted(left, 'prediction')} to review{where}."]),
    )
    if left:
        sheet = command("label", project.path, "--batch", "review", "--run", found.run, "-o", "review.csv")
        suggest([Suggestion("Review them there, or label them in a spreadsheet.", sheet)], as_json)
