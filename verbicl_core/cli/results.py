"""Commands that report on a run."""

import click

from verbicl_core.cli.options import project_command, run_option
from verbicl_core.cli.terminal import emit
from verbicl_core.workflow import scoring
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.scoring import Score


@project_command()
@run_option
@click.option("--scoring", "mode", default="strict", help="strict (default), lenient, or typed for events.")
def score(project: Project, run_id: int | None, mode: str, as_json: bool) -> None:
    """Score a run against the test set's gold."""
    result = scoring.score(project, run_id, mode)
    emit(as_json, result, score_text(result), result.remarks)


def score_text(result: Score) -> str:
    low, high = result.interval
    return "\n".join(
        [
            f"Run {result.run}: {result.title} {result.value:.1%} (95% interval {low:.1%} to {high:.1%}, "
            f"n = {result.n:,})",
            "Errors: " + ", ".join(f"{count:,} {kind}" for kind, count in result.errors.items()),
            "Replies: " + ", ".join(f"{count:,} {status}" for status, count in result.statuses.items()),
        ]
    )
