"""Commands for selecting, revealing and predicting."""

from dataclasses import replace
from typing import get_args

import click

from verbicl_core.cli.options import (
    POSITIVE,
    announced,
    capped,
    chosen_model,
    concurrency_option,
    model_options,
    project_command,
)
from verbicl_core.cli.terminal import ProgressLine, emit, say
from verbicl_core.prompting.recipe import (
    FEEDBACK_WORDINGS,
    Feedback,
    FeedbackOrder,
    FeedbackPart,
    NotePlacement,
    Priors,
    Recipe,
)
from verbicl_core.records import Json, Split, to_json
from verbicl_core.retrieval import RETRIEVERS
from verbicl_core.selection import SELECTORS
from verbicl_core.selection.job import Columns
from verbicl_core.workflow import labelling, picks, predicting, rounds, selecting
from verbicl_core.workflow.estimating import forecast_prediction
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted, duration, forecast_sentence


@project_command()
@click.option("--budget", type=POSITIVE, help="The total to pick; a larger one extends.")
@click.option("--minutes", type=float, help="Instead of --budget: the total time to label the picks.")
@click.option("--method", type=click.Choice(list(SELECTORS)), default="coverage", show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option(
    "--columns", type=click.Choice(get_args(Columns)), default="sampled", help="The tokens to cover."
)
@click.option(
    "--top-k", type=POSITIVE, default=10, show_default=True, help="Tokens a text, for top-k columns."
)
@click.option("--afresh", is_flag=True, help="First let go of the picks that have no label.")
@model_options
@capped
def select(
    project: Project, model: str | None, base_url: str | None, as_json: bool, **settings: Json
) -> None:
    """Pick the examples to label. Only vote-k and covericl use a model."""
    chosen = chosen_model(project.settings.model, model, base_url)
    done = selecting.select(project, **settings, model=chosen, progress=ProgressLine())
    text = f"{len(done.ids):,} picked, {done.added:,} of them new."
    if done.coverage is not None:
        text += f" Coverage is {done.coverage:.3f}, against {done.random_coverage:.3f} for random picks."
    source = picks.pace_source(picks.effort_of(project))
    text += f"\nLabelling them takes about {duration(60 * done.minutes)}, {source}."
    emit(as_json, done, text, done.remarks)


@project_command("next-round")
@click.option(
    "--count", type=POSITIVE, default=rounds.USUAL_ROUND, show_default=True, help="The total for the run."
)
@click.option("--run", "run_id", type=POSITIVE, help="Default: the pool run that finished last.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
def next_round(project: Project, count: int, run_id: int | None, seed: int, as_json: bool) -> None:
    """Pick more texts to label, from those that a pool run was least sure of."""
    done = rounds.propose_round(project, count, run_id, seed, ProgressLine())
    text = f"{len(done.ids):,} picked from run {done.run}, {done.added:,} of them new."
    emit(as_json, done, text, done.remarks)


@project_command()
@click.argument("ids", nargs=-1)
def reveal(project: Project, ids: tuple[str, ...], as_json: bool) -> None:
    """Turn the picks' hidden gold into labels: all of them, or those with these ids."""
    count = labelling.reveal(project, ids or None)
    emit(as_json, {"revealed": count}, f"Revealed {counted(count, 'label')}.")


@project_command()
@click.option("--split", type=click.Choice(["test", "pool"]), default="test", show_default=True)
@click.option("--limit", type=POSITIVE, help="Predict only a seeded sample of this size.")
@concurrency_option
@model_options
@click.option("--dry-run", is_flag=True, help="Only show the calls, tokens, cost and time to expect.")
@click.option("--retriever", type=click.Choice(list(RETRIEVERS)), help="Default: set-bsr.")
@click.option("--shots", type=int, help="Demonstrations in a prompt. Default: 8.")
@click.option("--notes", type=click.Choice(get_args(NotePlacement)), help="Where notes go. Default: inline.")
@click.option("--verified-notes-only", is_flag=True, default=None, help="Only notes that passed a check.")
@click.option("--seed", type=click.IntRange(min=0), help="For retrievers that draw at random.")
@click.option("--feedback", is_flag=True, help="Show prediction feedback (classification).")
@click.option("--wrong-share", type=float, help="Feedback: the share of wrong examples. Default: 0.5.")
@click.option("--order", type=click.Choice(get_args(FeedbackOrder)), help="Feedback: default wrong-first.")
@click.option("--ascending", is_flag=True, default=None, help="Feedback: the most relevant last.")
@click.option("--wording", type=click.Choice(list(FEEDBACK_WORDINGS)), help="Feedback: a published wording.")
@click.option("--when-right", help="Feedback: your own words after a right prediction.")
@click.option("--when-wrong", help="Feedback: your own words after a wrong one.")
@click.option("--priors", type=click.Choice(get_args(Priors)), help="Feedback: default few-shot.")
@click.option("--omit", type=click.Choice(get_args(FeedbackPart)), multiple=True, help="Feedback: leave out.")
def predict(
    project: Project,
    split: Split,
    limit: int | None,
    concurrency: int | None,
    model: str | None,
    base_url: str | None,
    dry_run: bool,
    as_json: bool,
    **recipe_options: Json,
) -> None:
    """Label the test set or the rest of the pool."""
    saved = project.settings
    chosen, recipe = (
        announced(chosen_model(saved.model, model, base_url)),
        _recipe(saved.recipe, recipe_options),
    )
    expected = forecast_prediction(project, split, limit, chosen, recipe, concurrency)
    if dry_run:
        emit(as_json, expected, forecast_sentence(expected))
        return
    say(forecast_sentence(expected))
    run = predicting.predict(project, split, limit, chosen, recipe, concurrency, ProgressLine())
    counts = ", ".join(f"{count:,} {status}" for status, count in run.statuses.items())
    retry = (
        ["Some calls got no reply. Run the same command again to retry them."]
        if "failed" in run.statuses
        else []
    )
    emit(as_json, {"run": run.id} | to_json(run), f"Run {run.id}: {counts}.", retry)


def _recipe(saved: Recipe, options: dict[str, Json]) -> Recipe:
    """The project's recipe with whatever the command line changes. Any feedback option turns feedback on."""
    given = {name: value for name, value in options.items() if value is not None and value != ()}
    wanted = given.pop("feedback")
    if wording := given.pop("wording", None):
        given = dict(zip(("when_right", "when_wrong"), FEEDBACK_WORDINGS[wording], strict=True)) | given
    of_feedback = {name: given.pop(name) for name in list(given) if name in Feedback.__dataclass_fields__}
    if wanted or of_feedback:
        given["feedback"] = replace(saved.feedback or Feedback(), **of_feedback)
    return replace(saved, **given)
