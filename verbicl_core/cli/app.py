"""Commands that work on the home folder: the app and the demo."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import click

from verbicl_core import paths
from verbicl_core.cli import options
from verbicl_core.cli.next_steps import command
from verbicl_core.cli.results import score_text
from verbicl_core.cli.terminal import ProgressLine, emit, say
from verbicl_core.errors import UserError
from verbicl_core.records import ModelSettings
from verbicl_core.workflow.accounts import LOOPBACK, URL_VARIABLE, checked_url, prepare_to_serve
from verbicl_core.workflow.demo import BUDGET, Demo, FinishedDemo, finished_demo, run_demo
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.datasets import DEFAULT_SAMPLE

_USUAL_PORT = 8501


@click.command()
@options.home_option
@click.option(
    "--port", type=options.WholeNumber(1, 65535), help="The port. Default: the first free one from 8501."
)
@click.option(
    "--host",
    default=LOOPBACK[0],
    metavar="ADDRESS",
    help="The address to listen on. Default: this machine only.",
)
@click.option(
    "--url",
    envvar=URL_VARIABLE,
    metavar="URL",
    help="Share the app with a team at this address. People must then sign in.",
)
@click.option("--no-browser", is_flag=True, help="Do not open a browser tab.")
@options.json_option
def app(
    home: Path | None, port: int | None, host: str, url: str | None, no_browser: bool, as_json: bool
) -> None:
    """Open the web app on a folder of projects. `verbicl` with no command does the same."""
    home = (home or paths.home()).expanduser().absolute()
    url = checked_url(url) if url else None
    prepare_to_serve(home, host, url)
    home.mkdir(parents=True, exist_ok=True)
    os.environ.update({"VERBICL_HOME": str(home), URL_VARIABLE: url or ""})
    if url:
        # Links and proxies point at one port, so a shared app never moves to the next free one.
        parts = urlsplit(url)
        port = port or (parts.port if parts.scheme == "http" else None) or _USUAL_PORT
        if parts.scheme == "http" and parts.hostname not in LOOPBACK:
            say("Over plain http, others on the network can read the texts and the sign-ins. Prefer https.")
    # -P keeps the working folder, which may hold anything, off the module path.
    streamlit = [sys.executable, "-P", "-m", "streamlit", "run", str(paths.APP_ROOT / "app.py")]
    streamlit += [f"--server.address={host}", *([f"--server.port={port}"] if port else [])]
    streamlit += ["--server.headless=true"] if no_browser or url else []
    if as_json:
        click.echo(json.dumps({"home": str(home), "host": host, "port": port, "url": url}))
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if os.name == "posix":
        os.execv(sys.executable, streamlit)
    sys.exit(subprocess.call(streamlit))


@click.command()
@click.argument("sample", default=DEFAULT_SAMPLE)
@click.option("--finished", is_flag=True, help="Open a copy with every step already done. It needs no model.")
@options.model_options
@options.cap_option
@options.home_option
@options.json_option
def demo(
    sample: str,
    finished: bool,
    model: str | None,
    base_url: str | None,
    cap: float | None,
    home: Path | None,
    as_json: bool,
) -> None:
    """Go through every step on a sample.

    SAMPLE is repairs (the default), reviews, messages, commands, incidents, companies or bookings. The built-in model
    takes a few minutes and a download, and --finished takes neither.
    """
    chosen = options.chosen_model(ModelSettings(), model, base_url)
    done: Demo | FinishedDemo
    if not finished:
        done = run_demo(home or paths.home(), sample, options.announced(chosen), cap, ProgressLine())
        story = (
            f"Picked {BUDGET} texts, and labelled them with the answers that came with the sample. "
            f"The language model got {done.notes.wrong} of them wrong. {done.note_count.sentence}"
        )
    elif chosen != ModelSettings() or cap is not None:
        raise UserError(
            "A finished sample asks no model. Leave out --finished, or the model's options and --cap."
        )
    else:
        done = finished_demo(home or paths.home(), sample)
        story = f"A finished sample. {done.provenance}"
    start = command("--home", home) if home else command()
    onward = f'Run `{start}` and open "{done.project.stem}" to see it all.'
    emit(as_json, done, f"{story}\n{score_text(done.score, Project(done.project).task)}\n\n{onward}")
