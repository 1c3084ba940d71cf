"""Commands that judge a pool run by a sample, and send its least sure answers to review."""

import click

from verbicl_core.cli.options import POSITIVE, project_command
from verbicl_core.cli.results import score_text
from verbicl_core.cli.terminal import emit
from verbicl_core.records import to_json
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import scoring
from verbicl_core.workflow.results.auditing import USUAL_SIZE, draw_audit, reveal_audit
from verbicl_core.workflow.results.thresholding import set_threshold
from verbicl_core.workflow.wording import counted

_pool_run_option = click.option(
    "--run", "run_id", type=POSITIVE, help="Default: the newest of the fullest runs over the pool."
)


@project_command()
@_pool_run_option
@click.option(
    "--size",
    type=POSITIVE,
    help=f"In all, so a larger one extends it. Default: {USUAL_SIZE}, or half the run.",
)
@click.option("--seed", type=int, help="For the first draw. Default: 0.")
@click.option(
    "--reveal", is_flag=True, help="For a simulation: label the sample with the pool's hidden gold."
)
def audit(
    project: Project, run_id: int | None, size: int | None, seed: int | None, reveal: bool, as_json: bool
) -> None:
    """Draw a random sample of a pool run to label blind, and score the run on it."""
    sample = draw_audit(project, run_id, size, seed)
    run_id = sample.audit.run
    if reveal:
        sample = reveal_audit(project, run_id)
    score = scoring.score(project, run_id) if sample.truth else None
    lines = [f"Run {run_id}: {counted(len(sample.ids), 'text')} drawn, {len(sample.truth):,} labelled."]
    if sample.waiting:
        lines.append(f'Label them on the Label page, under "Audit of run {run_id}".')
    value = {"run": run_id, "ids": sample.ids, "labelled": len(sample.truth), "waiting": sample.waiting}
    text = "\n".join([*lines, score_text(score)] if score else lines)
    emit(as_json, value | {"score": score}, text, (score or sample).remarks)


@project_command()
@_pool_run_option
@click.option("--error-rate", type=float, required=True, help="The share that may be wrong, such as 0.05.")
def threshold(project: Project, run_id: int | None, error_rate: float, as_json: bool) -> None:
    """Find the confidence above which an audited run meets an error rate, and queue the rest for review."""
    review = set_threshold(project, error_rate, run_id)
    found, left = review.threshold, review.queued - review.reviewed
    where = f' on the Label page, under "Review of run {found.run}"' * bool(left)
    value = to_json(found) | {"threshold": found.cut.confidence if found.cut else None, "to_review": left}
    emit(as_json, value, "\n".join([*found.lines, f"{counted(left, 'prediction')} to review{where}."]))
