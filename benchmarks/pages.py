"""Every page in Chromium, on a large project with and without a job running, beside the same page on a sample.

    python -m benchmarks.pages [--texts 100000] [--visits 5] [--home FOLDER]

Both projects have labels, notes, a test run and a run over the whole pool. With --home, they are built once.
A visit lasts from the click on the page's link until the page has been drawn.
"""

import argparse
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
from playwright.sync_api import sync_playwright

from tests.support.browser import App
from tests.support.projects import fallible
from tests.support.scripted_server import Completion, ScriptedServer
from verbicl_core import Project
from verbicl_core.paths import DATA
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Answer, ModelSettings, Prediction, Row, Usage
from verbicl_core.store import batches, examples, runs
from verbicl_core.store.stored_examples import PAGE
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import PredictJob
from verbicl_core.workflow.predict.runs import open_run
from verbicl_core.workflow.predict.targets import targets_of
from verbicl_core.workflow.projects.datasets import create_from_sample

SAMPLE, LABELS = "repairs", 32
PAGES = (
    "Data",
    "Select",
    "Label",
    "Notes",
    "Predict",
    "Results",
    "Experiments",
    "Team",
    "Settings",
    "Projects",
)
VISIT = """title => new Promise(resolve => {
    const app = document.querySelector('[data-testid=stApp]'), start = performance.now();
    const links = [...document.querySelectorAll('[data-testid=stSidebar] a')];
    new MutationObserver((changes, observer) => {
        if (app.dataset.testScriptState === 'notRunning' && app.querySelector('h1')?.textContent === title) {
            observer.disconnect();
            requestAnimationFrame(() => resolve(performance.now() - start));
        }
    }).observe(app, {attributes: true, childList: true, subtree: true});
    links.find(link => link.innerText.includes(title)).click();
})"""


def build(path, texts, model):
    """The sample, with numbered copies of its texts until the pool has `texts`."""
    create_from_sample(path, SAMPLE)
    project = Project(path)
    lines = (DATA / "samples" / SAMPLE / "pool.jsonl").read_text(encoding="utf-8").splitlines()
    rows = list(map(json.loads, lines))
    copies = ((number, rows[number % len(rows)]) for number in range(len(rows), texts))
    if more := [Row(f"{row['text']} Ticket {number}.", f"c{number}", row["label"]) for number, row in copies]:
        project.import_rows(more, "pool")
    project.configure(model=model, recipe=Recipe("bm25"))
    with project.write() as db:
        picks = [each.id for each in examples.of_split(db, "pool", LABELS + 8)]
        batches.append(db, batches.DEMONSTRATIONS, picks, "random")
    project.reveal(picks[:LABELS])
    project.make_notes()
    project.accept_all()
    project.predict()
    # The pool run is filled in from the gold, since asking the server for it would take minutes.
    targets = targets_of(project, "pool")
    run = open_run(project, project.labeller().predictor, targets, "predict")
    for start in range(0, len(targets), 10 * PAGE):
        ids = [each.id for each in targets[start : start + 10 * PAGE]]
        with project.write() as db:
            gold = examples.gold(db, "pool", ids)
            made = [Prediction(i, "ok", Answer(gold[i]), 0.9, usage=Usage(1, 900, 30)) for i in ids]
            runs.put_predictions(db, run, made, 1)
    with project.write() as db:
        runs.finish(db, run.id)


def tour(tab, server, visits):
    """For each page, every visit's milliseconds and the server's CPU milliseconds."""
    measured = {title: [] for title in PAGES}
    for _ in range(visits):
        for title in PAGES:
            before = sum(server.cpu_times()[:2])
            milliseconds = tab.evaluate(VISIT, title)
            measured[title].append((milliseconds, 1000 * (sum(server.cpu_times()[:2]) - before)))
            assert not tab.get_by_test_id("stException").count(), f"{title} failed"
    return measured


def measure(home, texts, visits):
    os.environ.update(VERBICL_HOME=str(home), VERBICL_TRUSTED_HOSTS="127.0.0.1")
    answer = fallible(SAMPLE)
    with ScriptedServer(answer) as server, sync_playwright() as playwright:
        model, projects = ModelSettings("scripted", server.url), []
        for size in (0, texts):
            if not (path := home / f"{size or SAMPLE}.verbicl").exists():
                build(path, size, model)
            projects.append(Project(path))
            projects[-1].configure(model=model)
        sample, large = projects
        with App(home) as app:
            [process] = [
                each for each in psutil.Process().children() if str(app.port) in " ".join(each.cmdline())
            ]
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-gpu"]
            )
            tab = browser.new_page(viewport={"width": 1366, "height": 768})

            def visit(project):
                tab.goto(app.url("settings", project))
                tab.get_by_role("button", name="Save settings").wait_for(timeout=120_000)
                return tour(tab, process, visits + 1)

            # The first project's first visits load the libraries, and the second's are first looks at its data.
            small, idle = visit(sample), visit(large)
            server.answer = lambda prompt: Completion(answer(prompt), delay=0.5)
            job = jobs.submit(large, PredictJob(split="pool", model=replace(model, seed=os.getpid())))
            busy = visit(large)
            assert jobs.get_job(large, job.id).active, "the job ended before the visits did"
            jobs.cancel(large, job.id)
            for child in psutil.Process().children():
                if str(large.path) in child.cmdline():  # the worker
                    child.kill()
    return small, idle, busy


def report(small, idle, busy):
    print("| Page | Sample | Large | Large, job running | Worst ratio | Large, first visit |")
    print("|---|---|---|---|---|---|")
    for title in PAGES:
        usual = [
            [median(part) for part in zip(*each[title][1:], strict=True)] for each in (small, idle, busy)
        ]
        cells = [f"{wall:,.0f} ({cpu:,.0f})" for wall, cpu in (*usual, idle[title][0])]
        ratio = max(usual[1][0], usual[2][0]) / usual[0][0]
        print(f"| {title} | {' | '.join(cells[:3])} | {ratio:.1f}x | {cells[3]} |")
    print("\nMedian milliseconds, with the server's CPU milliseconds in brackets.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=100_000)
    parser.add_argument("--visits", type=int, default=5)
    parser.add_argument("--home", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        report(*measure((options.home or Path(scratch)).absolute(), options.texts, options.visits))
