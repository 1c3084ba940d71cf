"""The commands that use an exported labeller or student, without a project."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from verbicl_core.cli.data import label_options, read_options, text_options
from verbicl_core.cli.options import (
    FILE,
    POSITIVE,
    Function,
    WholeNumber,
    chosen_model,
    concurrency_option,
    dollars,
    dry_run_option,
    json_option,
    price_option,
)
from verbicl_core.cli.results import score_json, score_text, scoring_option
from verbicl_core.cli.terminal import ProgressLine, emit, say
from verbicl_core.errors import UserError
from verbicl_core.formats import ReadOptions
from verbicl_core.models import CONCURRENCY, check_settings
from verbicl_core.models.servers import ADDRESSES
from verbicl_core.predictors.labeller import Labeller
from verbicl_core.server.messages import Limits
from verbicl_core.workflow.applying import evaluate_file, forecast_file, label_file
from verbicl_core.workflow.predict.forecasts import forecast_sentence
from verbicl_core.workflow.wording import model_location, money, short_name, tally

if TYPE_CHECKING:
    from verbicl_core.server.listening import Ready

_BELOW_THE_BAR = 1
_LABELLER_OPTIONS = (
    click.argument("path", metavar="LABELLER", type=FILE),
    click.option(
        "--model", metavar="NAME", help="Ask this model instead: a server's, or local:HUB_ID_OR_FOLDER."
    ),
    click.option(
        "--base-url",
        metavar="SERVER",
        help=f"The model's server: an address, or one of {', '.join(ADDRESSES)}. Default: the labeller's.",
    ),
    click.option("--cap", type=dollars, metavar="DOLLARS", help="Stop before spending more."),
    price_option,
    concurrency_option,
    json_option,
)


def _labeller_options(command: Function) -> Function:
    for option in reversed(_LABELLER_OPTIONS):
        command = option(command)
    return command


def _load(path: Path, choices: dict[str, Any], place: str = "") -> Labeller:
    """Loads a labeller with the model that `choices` name, takes those out, and says where texts will go."""
    labeller = Labeller.load(path)
    name, base_url, price = choices.pop("model"), choices.pop("base_url"), choices.pop("price")
    if (name or base_url) and not labeller.predictor.models:
        raise UserError(
            f"{path.name} is a student, which asks no language model. Leave out --model and --base-url."
        )
    models = [chosen_model(saved, name or None, base_url) for saved in labeller.predictor.models]
    models = [replace(model, price=price or model.price) for model in models]
    for model in models:
        check_settings(model)
        say(f"Asking {short_name(model)}, {place or model_location(model)}.")
    return replace(labeller, predictor=labeller.predictor.with_models(models))


@click.command()
@_labeller_options
@click.argument("file", type=FILE)
@click.option(
    "-o", "--output", required=True, type=FILE, help="A .jsonl, .csv, .tsv, .parquet or .xlsx file."
)
@click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster. Default: in this process.")
@dry_run_option
@text_options
def apply(
    path: Path,
    file: Path,
    output: Path,
    cap: float | None,
    concurrency: int | None,
    scheduler: str | None,
    dry_run: bool,
    skip_bad_rows: bool,
    as_json: bool,
    **choices: Any,
) -> None:
    """Label a file's texts with an exported labeller or student, without a project.

    It warns if the label shares or the confidence differ from what the labeller was tested on. Run again after a
    stop, it resumes.
    """
    if output.resolve() == path.resolve():
        raise UserError("The output would replace the labeller. Choose another name.")
    labeller = _load(path, choices, "from the workers" if scheduler else "")
    options = ReadOptions(**choices)
    how: dict[str, Any] = {
        "skip_bad_rows": skip_bad_rows,
        "cap": cap,
        "concurrency": concurrency or CONCURRENCY,
        "scheduler": scheduler,
        "progress": ProgressLine(),
    }
    if dry_run:
        expected, remarks = forecast_file(labeller, file, output, options, **how)
        emit(as_json, expected, forecast_sentence(expected), remarks)
        return
    done = label_file(labeller, file, output, options, **how)
    text = f"Wrote {output}: {tally(done.statuses)}. Cost: {money(done.spent.cost)}."
    # A warning of drift is among the remarks.
    emit(as_json, done, text if done.drift.found else f"{text}\n{done.drift.summary}", done.remarks)


@click.command()
@_labeller_options
@click.option("--port", type=WholeNumber(0, 65535), default=8000, help="Default: 8000. 0 is any free one.")
@click.option(
    "--host",
    metavar="ADDRESS",
    default="127.0.0.1",
    help="The address to listen on. Default: 127.0.0.1. One that other machines can reach needs VERBICL_TOKEN.",
)
@click.option(
    "--max-texts",
    type=POSITIVE,
    default=Limits.texts,
    show_default=True,
    help="The most texts in one request.",
)
@click.option(
    "--max-characters",
    type=POSITIVE,
    default=Limits.characters,
    show_default=True,
    help="The most characters in one text.",
)
@click.option(
    "--max-megabytes", type=POSITIVE, default=Limits.megabytes, show_default=True, help="The largest request."
)
def serve(
    path: Path,
    port: int,
    host: str,
    max_texts: int,
    max_characters: int,
    max_megabytes: int,
    cap: float | None,
    concurrency: int | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Serve an exported labeller or student over HTTP, until Ctrl-C.

    POST /label takes {"texts": ["...", "..."]} and gives a prediction for each. GET /openapi.json describes it. The
    same address works as an ML back end for Label Studio. If the variable VERBICL_TOKEN is set, requests need it.
    """
    from verbicl_core.server import access, listening

    token = access.token_from_environment()

    def announce(ready: "Ready") -> None:
        needs = (
            f"Requests need the token in {access.TOKEN_VARIABLE}."
            if token
            else "It answers only this machine."
        )
        emit(
            as_json,
            {"url": ready.url, "model_version": ready.model_version, "needs_token": bool(token)},
            f"Ready at {ready.url}. {needs} Press Ctrl-C to stop.\n"
            f'Send {{"texts": ["..."]}} to POST /label, which {ready.url}/openapi.json describes.',
            []
            if ready.is_loopback
            else ["Over plain http, others on the network can read the texts and the token."],
        )

    usage = listening.serve(
        _load(path, choices).predictor,
        host,
        port,
        announce,
        token=token,
        limits=Limits(max_texts, max_characters, max_megabytes),
        cap=cap,
        concurrency=concurrency or CONCURRENCY,
        progress=ProgressLine(),
    )
    say(f"Stopped. Cost: {money(usage.cost)}.")


def _least_score(context: click.Context, parameter: click.Parameter, typed: str | None) -> float | None:
    """Reads 0.8 or 80%. A bare 80 is refused rather than guessed at, since 1 could then mean either."""
    if typed is None:
        return None
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(%?)", typed.strip())
    if found and (score := float(found[1]) / (100 if found[2] else 1)) <= 1:
        return score
    raise click.BadParameter(
        "Give a score from 0 to 1, such as 0.8, or a percentage with its sign, such as 80%."
    )


@click.command()
@_labeller_options
@click.argument("file", type=FILE)
@click.option(
    "--fail-under",
    metavar="SCORE",
    callback=_least_score,
    help="Exit with status 1 if the score is below this, given as 0.8 or 80%.",
)
@scoring_option
@text_options
@label_options
def evaluate(
    path: Path,
    file: Path,
    fail_under: float | None,
    mode: str,
    cap: float | None,
    concurrency: int | None,
    skip_bad_rows: bool,
    as_json: bool,
    **choices: Any,
) -> None:
    """Score an exported labeller or student on a file with gold, the known answers.

    A text that gets no usable reply counts as a miss. With --model, it shows how another model would do.
    """
    labeller = _load(path, choices)
    score = evaluate_file(
        labeller,
        file,
        read_options(choices),
        scoring=mode,
        skip_bad_rows=skip_bad_rows,
        cap=cap,
        concurrency=concurrency or CONCURRENCY,
        progress=ProgressLine(),
    )
    # The rounding keeps a score that equals the bar from missing it by a float's last digit.
    passed = None if fail_under is None else round(score.value - fail_under, 9) >= 0
    verdict = "" if fail_under is None else _verdict(score.title, score.value, fail_under, bool(passed))
    value = score_json(score) | {"fail_under": fail_under, "passed": passed}
    emit(
        as_json,
        value,
        f"{score_text(score, labeller.predictor.task)}\n{verdict if passed else ''}".rstrip(),
        score.remarks,
    )
    if passed is False:
        say(verdict)
        sys.exit(_BELOW_THE_BAR)


def _verdict(title: str, value: float, bar: float, passed: bool) -> str:
    """Shows as many digits as it takes to tell a failing score from the bar."""
    digits = next((n for n in range(1, 8) if passed or f"{value:.{n}%}" != f"{bar:.{n}%}"), 8)
    score, least = f"{title} is {value:.{digits}%}", f"{bar:.{digits}%}"
    return (
        f"Passed: {score}, and {least} is needed." if passed else f"Failed: {score}, but {least} is needed."
    )
