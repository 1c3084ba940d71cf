"""Commands that predict, and that finish a run which was stopped."""

from dataclasses import replace
from typing import get_args

import click

from verbicl_core.cli.next_steps import Suggestion, command, say_next, suggest
from verbicl_core.cli.options import (
    POSITIVE,
    ZERO_OR_MORE,
    advanced_option,
    announced,
    capped,
    chosen_model,
    concurrency_option,
    dry_run_option,
    model_options,
    project_command,
    run_id_option,
)
from verbicl_core.cli.terminal import ProgressLine, emit, one_line, say, table
from verbicl_core.errors import UserError
from verbicl_core.models import Batching, check_batch_api
from verbicl_core.predictors.icl.recipe import (
    FEEDBACK_WORDINGS,
    PRESETS,
    Feedback,
    FeedbackOrder,
    FeedbackPart,
    NotePlacement,
    PriorSource,
    Recipe,
    with_preset,
)
from verbicl_core.records import Json, Split, to_json
from verbicl_core.retrieval import RETRIEVERS
from verbicl_core.tasks import task_for
from verbicl_core.workflow.job_kinds import PredictJob
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.predict import prediction
from verbicl_core.workflow.predict.batches import finish_batches, waiting_runs
from verbicl_core.workflow.predict.connection import refusal_remarks
from verbicl_core.workflow.predict.forecasts import (
    estimate,
    forecast,
    forecast_sentence,
    model_download_sentence,
)
from verbicl_core.workflow.predict.prediction import (
    NAMES_ALONE,
    cascade_for,
    forecast_prediction,
    student_notice,
)
from verbicl_core.workflow.predict.predictors import count_notes
from verbicl_core.workflow.predict.runs import (
    Run,
    checked_run_name,
    complete_run,
    first_failure,
    get_run,
    list_runs,
    name_run,
    predictor_of_run,
)
from verbicl_core.workflow.predict.targets import targets_of
from verbicl_core.workflow.predict.try_sentence import Trial, try_sentence
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.attribution import Attributed, attributed_trial
from verbicl_core.workflow.wording import cascade_sentence, counted, dropped_sentence, label_in_words, tally

_batch_option = click.option(
    "--batch", is_flag=True, help="Use OpenAI's Batch API, which halves the price and takes up to a day."
)


@project_command()
@click.option(
    "--split",
    type=click.Choice(["test", "pool"]),
    default="test",
    help="What to predict: the test set, or the pool's unlabelled texts. Default: test.",
)
@click.option("--limit", type=POSITIVE, help="Predict only a fixed random sample of this many texts.")
@click.option(
    "--llm-share",
    type=float,
    metavar="SHARE",
    help="Send at most this share of the texts to the language model, such as 0.2. The student, a small model "
    "that learns from your labels, answers the rest. With 0, it answers them all.",
)
@click.option(
    "--agreement",
    type=float,
    metavar="SHARE",
    help="Send as few texts as will keep this share of the predictions the same as the language model's, such as "
    "0.95. That holds with 95% certainty.",
)
@_batch_option
@model_options
@click.option("--name", default="", metavar="NAME", help="Name the run.")
@dry_run_option
@concurrency_option
@advanced_option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    help="Prompt in the recommended way, or exactly as the paper does. Default: the project's.",
)
@advanced_option(
    "--votes", type=int, metavar="N", help="Ask this many times, with other examples each time. Default: 1."
)
@advanced_option(
    "--retriever",
    type=click.Choice(list(RETRIEVERS)),
    metavar="NAME",
    help=f"How to choose each prompt's examples: {', '.join(RETRIEVERS)}. Default: the project's.",
)
@advanced_option("--shots", type=int, metavar="N", help="How many examples a prompt shows. Default: 8.")
@advanced_option(
    "--notes",
    type=click.Choice(get_args(NotePlacement)),
    help="Show each example's notes beside it, show them in one block, show all the notes, or show none. "
    "Default: inline.",
)
@advanced_option(
    "--verified-notes-only",
    is_flag=True,
    default=None,
    help="Use only the notes that passed `verbicl review --check-all`.",
)
@advanced_option("--seed", type=ZERO_OR_MORE, help="The seed for examples that are chosen at random.")
@advanced_option(
    "--feedback",
    is_flag=True,
    help="Use prediction feedback, for classification: each example shows an earlier prediction, and whether it was "
    "right. Any option below turns it on.",
)
@advanced_option(
    "--wrong-share",
    type=float,
    metavar="SHARE",
    help="The share of examples that show a mistake. Default: 0.5.",
)
@advanced_option(
    "--order",
    type=click.Choice(get_args(FeedbackOrder)),
    help="The order of the examples. Default: wrong-first.",
)
@advanced_option("--ascending", is_flag=True, default=None, help="Put the most relevant example last.")
@advanced_option(
    "--wording",
    type=click.Choice(list(FEEDBACK_WORDINGS)),
    help="Which of the paper's wordings of feedback to use.",
)
@advanced_option("--when-right", metavar="TEXT", help="Your own feedback on a right prediction.")
@advanced_option("--when-wrong", metavar="TEXT", help="Your own feedback on a mistake.")
@advanced_option(
    "--priors",
    type=click.Choice(get_args(PriorSource)),
    help="How the earlier predictions are made. Default: few-shot.",
)
@advanced_option(
    "--omit",
    type=click.Choice(get_args(FeedbackPart)),
    multiple=True,
    help="Leave this part out. May be repeated.",
)
@capped
def predict(
    project: Project,
    split: Split,
    limit: int | None,
    llm_share: float | None,
    agreement: float | None,
    batch: bool,
    concurrency: int | None,
    model: str | None,
    base_url: str | None,
    name: str,
    dry_run: bool,
    as_json: bool,
    **recipe_options: Json,
) -> None:
    """Predict the test set, or with --split pool the texts that have no label.

    The predictions are kept in the project as a numbered run. Run again with nothing changed, it resumes that run.
    """
    saved, name = project.settings, checked_run_name(name)
    chosen, recipe = chosen_model(saved.model, model, base_url), _recipe(saved.recipe, recipe_options)
    options = {"llm_share": llm_share, "agreement": agreement}
    cascade = cascade_for(project, chosen, recipe, **options)
    request = PredictJob(split, limit, chosen, recipe, concurrency, llm_share, agreement, batch)
    expected = forecast_prediction(project, request)
    sentences = [] if overview(project).labelled else [NAMES_ALONE]
    sentences += [student_notice(project, cascade)] if cascade else []
    if expected.calls:
        announced(chosen)
        notes = count_notes(project, chosen, recipe)
        sentences += [notes.sentence] if notes.accepted and not dry_run else []
    sentences.append(forecast_sentence(expected, batch))
    if expected.calls and (download := model_download_sentence(chosen)):
        sentences.append(download)
    if dry_run:
        emit(as_json, expected, "\n".join(sentences))
        return
    if batch and expected.calls:
        sentences.append(
            "You need not wait: after Ctrl-C the batch goes on, and the same command collects it."
        )
    if waiting := [each.sentence for each in waiting_runs(project)]:
        sentences.append(" ".join([*waiting, "`verbicl batches` can finish or cancel that."]))
    say("\n".join(sentences))
    run = prediction.predict(
        project, split, limit, chosen, recipe, concurrency, ProgressLine(), **options, batch=batch
    )
    remarks = [cascade_sentence(run.cascade)] if run.cascade else []
    remarks += refusal_remarks(project, chosen) if expected.calls else []
    try:
        run = name_run(project, run.id, name) if name else run
    except UserError as taken:
        remarks.append(
            f"{taken} To name this run, use `{command('runs', project.path, '--run', run.id, '--name', 'NAME')}`."
        )
    _report(project, run, remarks, as_json)


def _report(project: Project, run: Run, remarks: list[str], as_json: bool) -> None:
    if failure := first_failure(project, run.id):
        remarks.append(
            f"Some texts got no whole reply. The same command retries them. The first reason: {failure}"
        )
    emit(as_json, {"run": run.id} | to_json(run), _outcome(run), remarks)
    if run.split == "test" and not run.left and overview(project).test.with_gold:
        suggest([Suggestion("See its score.", command("score", project.path, "--run", run.id))], as_json)
    else:
        say_next(project, as_json)


def _outcome(run: Run) -> str:
    texts = counted(run.size, f"{run.split} text")
    if (predicted := run.statuses.get("ok", 0)) == run.size:
        return f"Run {run.id} predicted {texts}."
    others = tally({status: count for status, count in run.statuses.items() if status != "ok"})
    return f"Run {run.id} predicted {predicted:,} of {texts}. The others: {others}."


@project_command()
@run_id_option(help="The run to finish. Default: the newest that lacks predictions.")
@_batch_option
@concurrency_option
@capped
def resume(project: Project, run_id: int | None, batch: bool, concurrency: int | None, as_json: bool) -> None:
    """Finish a run that was stopped, and retry its texts that got no reply.

    It keeps the labels, notes and model that the run began with, even if they have changed since. Its --cap counts
    only what this command spends.
    """
    run = (
        get_run(project, run_id) if run_id else next((each for each in list_runs(project) if each.left), None)
    )
    if run is None:
        raise UserError("No run is unfinished. `verbicl predict` starts a new one.")
    if batch:
        check_batch_api(run.model)
    in_batch = batch or any(each.run == run.id for each in waiting_runs(project))
    say(f"Run {run.id} has {counted(run.left, 'text')} left to predict.")
    if not run.cascade:  # How many of them a student would pass on is not known.
        left = estimate(predictor_of_run(project, run.id), targets_of(project, run.split), run.left)
        say(forecast_sentence(forecast(project, left, concurrency, in_batch), in_batch))
    run = complete_run(project, run.id, concurrency, ProgressLine(), Batching(run.id) if in_batch else None)
    _report(project, run, [], as_json)


@project_command()
@click.option("--wait", is_flag=True, help="Wait for the batches, and finish their runs.")
@click.option(
    "--cancel", is_flag=True, help="Cancel the batches. What they have answered is paid for, and kept."
)
@capped
def batches(project: Project, wait: bool, cancel: bool, as_json: bool) -> None:
    """List the runs that `verbicl predict --batch` left waiting at the provider, or finish or cancel them."""
    if wait and cancel:
        raise click.UsageError("Give --wait or --cancel, not both.")
    if wait or cancel:
        runs = finish_batches(project, cancel, ProgressLine())
        found: object = [{"run": run.id} | to_json(run) for run in runs]
        lines = list(map(_outcome, runs))
        for failure in filter(None, (first_failure(project, run.id) for run in runs)):
            say(f"Some texts got no whole reply. The first reason: {failure}")
    else:
        found = waiting = waiting_runs(project)
        lines = [each.sentence for each in waiting]
    emit(as_json, found, "\n".join(lines) or "No batch is waiting.")
    say_next(project, as_json)


@project_command("try")
@click.argument("text")
@click.option(
    "--context",
    "fields",
    multiple=True,
    metavar="NAME=VALUE",
    help="A context column's value for this text. May be repeated.",
)
@run_id_option(help="Use this run's labels, notes and model. Default: today's.")
@model_options
@capped
def try_(
    project: Project,
    text: str,
    fields: tuple[str, ...],
    run_id: int | None,
    model: str | None,
    base_url: str | None,
    as_json: bool,
) -> None:
    """Predict one text, and show the examples that were chosen for it."""
    if run_id and (model or base_url):
        raise UserError("A run has its own model. Give --run or --model, not both.")
    if not all("=" in field for field in fields):
        raise UserError("Write each --context as NAME=VALUE.")
    context = dict(field.split("=", 1) for field in fields)
    chosen = None if run_id else announced(chosen_model(project.settings.model, model, base_url))
    trial = try_sentence(project, text, context, run_id, chosen, ProgressLine())
    found = attributed_trial(trial)
    value = to_json(trial) | {"answered_by": found.answered_by}
    emit(as_json, value, _trial_text(trial, found), filter(None, [trial.prediction.remark]))


def _trial_text(trial: Trial, found: Attributed) -> str:
    task, prediction = task_for(trial.spec), trial.prediction
    failed = f"There is no prediction ({tally({prediction.status: 1})})."
    lines = [task.render(prediction.answer.label) if prediction.answer else failed]
    if found.changed and found.own:
        lines.append(
            f"The student overruled the language model, which said: {label_in_words(task, found.own.label)}"
        )
    if found.dropped:
        lines.append(dropped_sentence(found.dropped))
    if prediction.by_student:
        lines.append("The student answered. These labelled texts are the most similar:")
    elif trial.demonstrations:
        lines.append("The prompt showed these examples:")
    for index, shown in enumerate(trial.demonstrations):
        lines.append(f"{index + 1}. {one_line(shown.example.text)}")
        if words := [trial.example.text[cover.start : cover.end] for cover in trial.covered_by(index)]:
            lines.append(f"   Chosen for: {', '.join(words)}")
    return "\n".join(lines)


def _recipe(saved: Recipe, options: dict[str, Json]) -> Recipe:
    """Applies the command line to the project's recipe. Any feedback option turns feedback on."""
    given = {name: value for name, value in options.items() if value is not None and value != ()}
    wanted = given.pop("feedback")
    if preset := given.pop("preset", None):
        saved = with_preset(saved, preset)
    if wording := given.pop("wording", None):
        given = dict(zip(("when_right", "when_wrong"), FEEDBACK_WORDINGS[wording], strict=True)) | given
    of_feedback = {name: given.pop(name) for name in list(given) if name in Feedback.__dataclass_fields__}
    if wanted or of_feedback:
        given["feedback"] = replace(saved.feedback or Feedback(), **of_feedback)
    return replace(saved, **given)


@project_command()
@concurrency_option
@model_options
@dry_run_option
@click.option("--use-best", is_flag=True, help="Have the project use the best one from now on.")
@capped
def recipes(
    project: Project,
    concurrency: int | None,
    model: str | None,
    base_url: str | None,
    dry_run: bool,
    use_best: bool,
    as_json: bool,
) -> None:
    """Try prompts with and without notes or prediction feedback on your labelled texts, and say which does best."""
    from verbicl_core.workflow.predict.recipe_check import check_recipes, forecast_check, in_points

    chosen = announced(chosen_model(project.settings.model, model, base_url))
    expected = forecast_check(project, chosen)
    if dry_run:
        emit(as_json, expected, forecast_sentence(expected))
        return
    say(forecast_sentence(expected))
    found = check_recipes(project, chosen, concurrency=concurrency, progress=ProgressLine())
    if use_best:
        project.configure(recipe=found.recipes[0].recipe)
    rows = [["Recipe", found.metric], *([each.name, in_points(each.score)] for each in found.recipes)]
    emit(as_json, found, f"{table(rows, '<>')}\n{found.verdict}")
