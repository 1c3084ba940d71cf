"""Commands that pick the texts to label."""

from typing import get_args

import click

from verbicl_core.cli import options
from verbicl_core.cli.next_steps import say_next
from verbicl_core.cli.terminal import ProgressLine, emit
from verbicl_core.records import Json
from verbicl_core.selection import SELECTORS
from verbicl_core.selection.pool import Columns
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import rounds
from verbicl_core.workflow.select import picks
from verbicl_core.workflow.wording import counted, duration


@options.project_command()
@click.option(
    "--budget", type=options.POSITIVE, help="How many picks to have in all. A larger number adds more."
)
@click.option(
    "--minutes",
    type=float,
    metavar="N",
    help="Instead of --budget, pick as many as you can label in this time.",
)
@click.option("--afresh", is_flag=True, help="First drop the picks that have no label.")
@options.advanced_option(
    "--method",
    type=click.Choice(list(SELECTORS)),
    default="coverage",
    metavar="NAME",
    help=f"How to pick: {', '.join(SELECTORS)}. Default: coverage.",
)
@options.seed_option
@options.advanced_option(
    "--columns",
    type=click.Choice(get_args(Columns)),
    default="sampled",
    help="Which of the pool's tokens the picks should cover. Default: sampled.",
)
@options.advanced_option(
    "--top-k",
    type=options.POSITIVE,
    default=10,
    help="With --columns top-k, how many tokens to cover in each text. Default: 10.",
)
@options.model_options
@options.capped
def select(
    project: Project, model: str | None, base_url: str | None, as_json: bool, **settings: Json
) -> None:
    """Pick texts for a person to label, so that together they cover as much of the pool's wording as they can.

    Only the methods vote-k and covericl ask a language model.
    """
    chosen = options.chosen_model(project.settings.model, model, base_url)
    done = picks.select(project, **settings, model=chosen, progress=ProgressLine())
    lines = [_picked_sentence(done.added, len(done.ids))]
    if done.coverage is not None:
        lines.append(
            f"They cover {done.coverage:.1%} of the pool's wording. Random picks cover {done.random_coverage:.1%}."
        )
    source = picks.pace_source(picks.effort_of(project))
    lines.append(f"Labelling them takes about {duration(60 * done.minutes)}, {source}.")
    emit(as_json, done, "\n".join(lines), done.remarks)
    say_next(project, as_json)


@options.project_command("next-round")
@click.option(
    "--count",
    type=options.POSITIVE,
    default=rounds.DEFAULT_ROUND_SIZE,
    help=f"How many to pick from this run in all. Default: {rounds.DEFAULT_ROUND_SIZE}.",
)
@options.run_option
@options.seed_option
def next_round(project: Project, count: int, run_id: int | None, seed: int, as_json: bool) -> None:
    """Pick more texts to label, from those that a run over the pool was least sure of."""
    done = rounds.propose_round(project, count, run_id, seed, ProgressLine())
    emit(as_json, done, _picked_sentence(done.added, len(done.ids), f" from run {done.run}"), done.remarks)
    say_next(project, as_json)


def _picked_sentence(added: int, in_all: int, source: str = "") -> str:
    if added == in_all:
        return f"Picked {counted(added, 'text')}{source}."
    return f"Picked {counted(added, 'more text')}{source}, which makes {in_all:,}."
