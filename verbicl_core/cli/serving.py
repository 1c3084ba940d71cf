"""Commands that work on the home folder: the app and the demo."""

import json
import os
import subprocess
import sys
from pathlib import Path

import click

from verbicl_core import paths
from verbicl_core.cli.options import announced, chosen_model, home_option, json_option, model_options
from verbicl_core.cli.results import score_text
from verbicl_core.cli.terminal import ProgressLine, emit
from verbicl_core.errors import UserError
from verbicl_core.records import ModelSettings
from verbicl_core.workflow.demo import BUDGET, run_demo
from verbicl_core.workflow.samples import DEFAULT_SAMPLE

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@click.command()
@home_option
@click.option("--port", type=click.IntRange(1, 65535), help="Default: the first free one from 8501.")
@click.option("--host", default=_LOOPBACK[0], show_default=True, help="A loopback address to listen on.")
@click.option("--no-browser", is_flag=True, help="Do not open a browser tab.")
@json_option
def app(home: Path | None, port: int | None, host: str, no_browser: bool, as_json: bool) -> None:
    """Open the web app."""
    if host not in _LOOPBACK:
        raise UserError(
            "The app has no sign-in, so it listens on this machine only. Use an SSH tunnel to reach it."
        )
    home = (home or paths.home()).expanduser().absolute()
    home.mkdir(parents=True, exist_ok=True)
    os.environ["VERBICL_HOME"] = str(home)
    # -P keeps the working folder, which may hold anything, off the module path.
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(paths.APP_ROOT / "app.py")]
    command += [f"--server.address={host}", *([f"--server.port={port}"] if port else [])]
    command += ["--server.headless=true"] if no_browser else []
    if as_json:
        click.echo(json.dumps({"home": str(home), "host": host, "port": port}))
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if os.name == "posix":
        os.execv(sys.executable, command)
    sys.exit(subprocess.call(command))


@click.command()
@click.argument("sample", default=DEFAULT_SAMPLE)
@model_options
@home_option
@json_option
def demo(sample: str, model: str | None, base_url: str | None, home: Path | None, as_json: bool) -> None:
    """Run the whole loop on a sample: repairs, commands, reviews or incidents."""
    chosen = announced(chosen_model(ModelSettings(), model, base_url))
    done = run_demo(home or paths.home(), sample, chosen, ProgressLine())
    text = (
        f"Picked {BUDGET} examples and revealed their gold. The model got {done.notes.wrong} of them wrong, "
        f"and the notes on its mistakes were accepted.\n{score_text(done.score)}\n"
        f'Run `verbicl{" --home FOLDER" if home else ""}` and open "{done.project.stem}" to see it all.'
    )
    emit(as_json, done, text)
