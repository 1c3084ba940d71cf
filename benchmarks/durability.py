"""Kills, a crowd of annotators and a failing model server. A lost save or a wrong answer stops it with an error.

python -m benchmarks.durability [kills] [app] [crowd] [server] [--kills 50] [--rounds 50] [--seeds 5]
"""

import argparse
import io
import os
import random
import re
import shutil
import time
from contextlib import contextmanager, nullcontext, redirect_stderr
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory, mkdtemp
from unittest.mock import patch

import psutil

from tests.support import killing
from tests.support.children import sound_rows, until
from tests.support.crowd import save_together
from tests.support.flaky_server import Flaky, answers_of, impatient, predict_until_clean
from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.store import database
from verbicl_core.workflow.jobs import active_jobs
from verbicl_core.workflow.predict.prediction import predict

PEOPLE, MOST_KEYS_A_KILL = 20, 8


def scratch():
    return Path(mkdtemp(dir=os.environ["VERBICL_HOME"]))


def heading(*columns):
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def kill_row(name, tally, unit):
    row(name, tally.kills, tally.file_open, f"{tally.kept:,} {unit}")


def kills(options):
    heading("Killed while", "Kills", "With the file open", "Confirmed, and all found again")
    for name, step, steps_in, unit in (
        ("Labelling", killing.save_number, killing.saves_in, "saves"),
        ("Importing", killing.import_number, killing.imports_in, "files"),
    ):
        kill_row(name, killing.kill_steps(scratch(), step, steps_in, options.kills, seed=1), unit)
    kill_row("Predicting", killing.kill_predictions(scratch(), options.kills, seed=1), "replies")


@contextmanager
def real_worker(project):
    """The one that the app starts when a page finds a job with no worker."""

    def started():
        active_jobs(project)
        alive = (each for each in psutil.Process().children() if each.status() != psutil.STATUS_ZOMBIE)
        return next((each for each in alive if str(project.path) in each.cmdline()), None)

    process = until(started, 0.2)
    try:
        yield
    finally:
        process.kill()
        process.wait()


def kill_the_app(times):
    """A browser goes on labelling while the server is down, and must deliver all of it afterwards."""
    from playwright.sync_api import expect, sync_playwright

    from tests.support.browser import App
    from tests.support.labelling import Annotator, history, stored, to_label

    rng, tally, given = random.Random(0), killing.Tally(), {}
    texts = [f"text {n}" for n in range((MOST_KEYS_A_KILL + 1) * times + 1)]
    project = to_label(home := scratch(), "classify", texts, killing.CLASSES)
    expect.set_options(timeout=120_000)

    def label(count):
        for _ in range(count):
            me.is_at(len(given) + 1)
            given[str(len(given))] = choice = rng.choice(killing.CLASSES)
            me.press(str(killing.CLASSES.index(choice) + 1))
            time.sleep(rng.uniform(0, 0.15))

    with App(home) as app, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        me = Annotator(browser.new_page(), app, project)
        for _ in range(times):
            label(rng.randint(1, MOST_KEYS_A_KILL))
            app.kill()
            tally.add_kill(project.path)
            unsaved = re.search(r"\d+", me.page.locator(".saving").inner_text())
            sound_rows(project.path)
            assert len(stored(project)) >= len(given) - (int(unsaved[0]) if unsaved else 0)
            label(1)
            app.start()
            assert me.saved() == given
    assert len(history(project)) == len(given)
    tally.kept = len(given)
    return tally


def app(options):
    heading("Killed", "Kills", "With the file open", "Confirmed, and all found again")
    kill_row("The app, under a browser", kill_the_app(options.kills), "saves")
    tally = killing.kill_predictions(scratch(), options.kills, a_worker=real_worker, delay=0.35)
    kill_row("The app's worker", tally, "replies")


def spread(seconds):
    milliseconds = [1000 * each for each in seconds]
    return (
        f"{each:.1f}" for each in (median(milliseconds), quantiles(milliseconds, n=20)[-1], max(milliseconds))
    )


def crowd(options):
    heading("Saving", "Saves", "Job's replies meanwhile", "Median, ms", "95th percentile", "Longest")
    plain = patch.object(database, "_take_turn", lambda connection, _: connection.execute("begin immediate"))
    for name, waiting in (("in turn", nullcontext()), ("by SQLite's own waiting", plain)):
        with waiting:
            seconds, replies = save_together(scratch(), PEOPLE, options.rounds, pause=0.1)
        row(f"{PEOPLE} at once, {name}", len(seconds), replies, *spread(seconds))
    # The last connection to close folds the log into the file, so that a project at rest is one file.
    for name, held in (("closing the file each time", False), ("with the file held open", True)):
        project, seconds = killing.classes(scratch() / "alone.verbicl"), []
        with project.read() if held else nullcontext() as db:
            if held:
                db.execute("select * from settings").fetchall()
                db.conn.commit()
            for number in range(4 * options.rounds):
                start = time.perf_counter()
                killing.save_number(project, number)
                seconds.append(time.perf_counter() - start)
        row(f"Alone, {name}", len(seconds), 0, *spread(seconds))


def server(options):
    heading(
        "Attempts a call", "Texts", "Calls", "Failed calls", "Marked as failed", "Reruns to equal a clean run"
    )
    with ScriptedServer(answer := fallible()) as scripted:
        project = with_labels(scratch(), server=scripted)
        # This recipe has no trial on the labels, so every call is for one of the texts.
        plain = {"split": "pool", "recipe": Recipe("bm25")}
        clean = answers_of(project, predict(project, **plain))
        for attempts in (6, 2):
            scripted.calls, faults, marked, reruns = [], 0, 0, 0
            for seed in range(options.seeds):
                scripted.answer = Flaky(answer, seed=seed)
                with impatient(attempts=attempts):
                    endings = predict_until_clean(with_labels(scratch(), server=scripted), clean, **plain)
                faults += len(scripted.answer.faults)
                marked += sum(each for each in endings if isinstance(each, int))
                reruns += len(endings) - 1
            row(attempts, len(clean) * options.seeds, len(scripted.calls), faults, marked, reruns)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (kills, app, crowd, server)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Of {', '.join(parts)}. Default: all.")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=5)
    chosen = parser.parse_args()
    # The scripted server would report each caller that was killed.
    with TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
        os.environ.update(VERBICL_HOME=folder, VERBICL_CACHE=folder, VERBICL_TRUSTED_HOSTS="127.0.0.1")
        for name in chosen.parts or parts:
            parts[name](chosen)
