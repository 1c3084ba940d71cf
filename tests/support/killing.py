"""SIGKILL at seeded random moments of labelling, import and prediction, with what must hold after each."""

import json
import random
import signal
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tests.support.asking import is_cached
from tests.support.children import PATIENCE, child, forks, sound_rows, until
from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import Completion, Raw, ScriptedServer
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Row
from verbicl_core.store import jobs, labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow import worker
from verbicl_core.workflow.data.imports import import_file, import_rows
from verbicl_core.workflow.jobs import get_job, mark_as_local
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.predict.runs import fit_predictor, list_runs, predictions_of
from verbicl_core.workflow.predict.targets import targets_of
from verbicl_core.workflow.project import Project

CLASSES = ["a", "b", "c"]
TEXTS, ROWS_A_FILE = 20, 60
CALLS_BEFORE_A_KILL, CALLS_A_LIFE = 4, 6


@dataclass
class Tally:
    """`file_open` counts the kills that left a write-ahead log. `kept` is the confirmed work, all found again."""

    kills: int = 0
    file_open: int = 0
    kept: int = 0

    def add_kill(self, path):
        self.kills += 1
        self.file_open += Path(f"{path}-wal").exists()


def classes(path):
    project = Project.create(path, "classify", CLASSES)
    import_rows(project, [Row(f"text {n}", str(n)) for n in range(TEXTS)])
    return project


def save_number(project, n):
    """Labels each text, and then edits each again and again."""
    replaces = str(n - TEXTS) if n >= TEXTS else None
    save_label(project, Save(str(n), str(n % TEXTS), CLASSES[n % 3], replaces))


def saves_in(path):
    """How many the file holds. They must be the first so many, each whole and there once."""
    rows = sound_rows(path)
    with Project(path).read() as db:
        saved = [(row.key, row.label) for row in labels.history(db, DEMONSTRATIONS)]
    assert saved == [(str(n), CLASSES[n % 3]) for n in range(len(saved))]
    assert len(rows["picks"]) == min(len(saved), TEXTS)
    return len(saved)


def import_number(project, n):
    rows = ({"text": f"file {n} row {row}", "label": CLASSES[row % 3]} for row in range(ROWS_A_FILE))
    (file := project.path.with_name("rows.jsonl")).write_text("\n".join(map(json.dumps, rows)))
    import_file(project, file)


def imports_in(path):
    rows = sound_rows(path)
    whole, part = divmod(len(rows["examples"]) - TEXTS, ROWS_A_FILE)
    assert not part and len(rows["gold"]) == whole * ROWS_A_FILE
    return whole


def _repeat(step, path, first, pipe):
    project = Project(path)
    for n in count(first):
        start = time.monotonic()
        step(project, n)
        pipe.send((n + 1, time.monotonic() - start))


@contextmanager
def at_work(step, path, first=0):
    """A process that does numbered steps for ever. After each, the pipe gets how many are done and its seconds."""
    ours, theirs = forks.Pipe(duplex=False)
    with child(_repeat, step, path, first, theirs) as process:
        theirs.close()
        yield ours
    assert process.exitcode == -signal.SIGKILL


def kill_steps(folder, step, steps_in, kills, seed=0):
    """Each new process starts with the step that was not confirmed, as a browser or a person would."""
    project, rng, tally = classes(folder / "killed.verbicl"), random.Random(seed), Tally()
    for _ in range(kills):
        with at_work(step, project.path, tally.kept) as pipe:
            tally.kept, seconds = [pipe.recv(), pipe.recv()][-1]
            time.sleep(rng.uniform(0, 2 * seconds))
        tally.add_kill(project.path)
        with pipe:
            try:
                while True:
                    tally.kept, _ = pipe.recv()
            except EOFError:
                pass
        assert steps_in(project.path) - tally.kept in (0, 1)
    return tally


def _serve(path):
    worker._REPORT_SECONDS = 0  # it will not live long enough for the usual pace
    worker.main(path, "long")


def forked_worker(project):
    return child(_serve, project.path)


def queue_prediction(project, **arguments):
    """As `submit`, but starts no worker."""
    with project.write() as db:
        return mark_as_local(project.path, jobs.add(db, "predict", "long", arguments, project.author))


class _Rationed:
    """Answers one worker a few times and then holds its calls, so that the job cannot finish before a kill."""

    def __init__(self, delay):
        self._answer, self._delay, self._calls = fallible(), delay, count(1)
        self.busy, self.over = threading.Event(), threading.Event()

    def __call__(self, prompt):
        if (number := next(self._calls)) >= CALLS_BEFORE_A_KILL:
            self.busy.set()
        if number > CALLS_A_LIFE:
            self.over.wait(PATIENCE)
            return Raw(status=None)
        return Completion(self._answer(prompt), delay=self._delay)


def kill_predictions(folder, kills, seed=0, a_worker=forked_worker, delay=0.0):
    """One job, which nobody restarts by hand. Every fourth kill comes while the worker is starting."""
    rng, tally, answer, size = random.Random(seed), Tally(), fallible(), CALLS_A_LIFE * kills + 1
    with ScriptedServer(answer) as server:
        project = with_labels(folder, server=server)
        # Every call is counted across the workers, so this recipe has no trial and loads no encoder in each.
        project.configure(recipe=Recipe("bm25"))
        import_rows(project, [Row(f"Pump {n} leaks in hall {n % 7}") for n in range(size)])
        job = queue_prediction(project, split="pool", limit=size, concurrency=2)
        predictor = fit_predictor(project)
        questions = predictor.questions(targets_of(project, "pool", size))
        requests = {(r := predictor.request(each, each.calls[0])).prompt: r for each in questions}
        stored = set()
        for number in range(kills):
            server.answer, server.calls = (script := _Rationed(delay)), []
            with a_worker(project):
                assert number % 4 == 0 or script.busy.wait(PATIENCE), get_job(project, job.id)
                time.sleep(rng.uniform(0, 0.02 + delay))
            script.over.set()
            tally.add_kill(project.path)
            sound_rows(project.path)
            assert get_job(project, job.id).active and not stored & set(server.prompts)
            stored |= {p for p in server.prompts if is_cached(predictor.model, requests[p], project.replies)}
        server.answer, server.calls = answer, []
        with a_worker(project):
            until(lambda: not get_job(project, job.id).active)
    [run] = list_runs(project)
    assert get_job(project, job.id).state == "done" and run.statuses == {"ok": size}
    assert set(server.prompts) == set(requests) - stored
    assert len(sound_rows(project.path)["ledger"]) == len(requests)
    for example, prediction in predictions_of(project, run.id):
        assert prediction.calls[0].reply == answer(predictor.prompt(example, prediction.calls[0]))
    tally.kept = len(stored)
    return tally
