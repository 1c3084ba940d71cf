"""How soon commands that need no model finish, and what a warm worker saves on a second job.

    python -m benchmarks.starting [--repeats 5] [--model local:HuggingFaceTB/SmolLM2-135M-Instruct]

Commands run from cached bytecode, as an installed package does. Their baseline imports pandas first, as
sqlite-utils would if it were left to. Give --model '' to leave out the worker.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.records import ModelSettings
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import ConnectionJob
from verbicl_core.workflow.predict.prediction import predict

MAIN = "from verbicl_core.cli.main import main; main()"


def timed(code, arguments, environment):
    """Seconds, and CPU seconds."""
    start, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, "-c", code, *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - before


def commands(project, repeats):
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(project.path.with_name("bytecode"))}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    print("| Command | Seconds (CPU) | With pandas imported |\n|---|---|---|")
    for command in (
        "--help",
        "status P",
        "runs P",
        "labels P",
        "review P",
        "score P",
        "export P predictions",
    ):
        arguments, cells = [str(project.path) if word == "P" else word for word in command.split()], []
        for code in (MAIN, f"import pandas; {MAIN}"):
            _, *warm = (timed(code, arguments, environment) for _ in range(repeats + 1))
            cells.append("{:.2f} ({:.2f})".format(*map(median, zip(*warm, strict=True))))
        print(f"| `{command.replace(' P', '')}` | {' | '.join(cells)} |")


def worker(project, model):
    """Two jobs that each ask the model for the same few tokens, which are never stored."""
    print("\n| Job | Seconds (worker's CPU) |\n|---|---|")
    used = 0.0
    for title in ("First: starts a worker and loads the model", "Second: the same worker"):
        start, job = time.perf_counter(), jobs.submit(project, ConnectionJob(model=model))
        while (job := jobs.get_job(project, job.id)).active:
            time.sleep(0.05)
        assert job.state == "done", job.message
        [process] = psutil.Process().children()
        before, used = used, sum(process.cpu_times()[:2])
        print(f"| {title} | {time.perf_counter() - start:.1f} ({used - before:.1f}) |")
    process.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--model", default="local:HuggingFaceTB/SmolLM2-135M-Instruct")
    options = parser.parse_args()
    os.environ["VERBICL_TRUSTED_HOSTS"] = "127.0.0.1"
    with TemporaryDirectory() as folder, ScriptedServer(fallible()) as server:
        sample = with_labels(Path(folder), server=server)
        predict(sample)
        commands(sample, options.repeats)
        if options.model:
            worker(sample, ModelSettings(options.model))
