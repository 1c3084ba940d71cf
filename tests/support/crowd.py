"""Many annotators, as threads of one server, saving at the same instant while a worker process predicts."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.children import PATIENCE, sound_rows, until
from tests.support.killing import forked_worker, queue_prediction
from tests.support.projects import with_labels
from tests.support.scripted_server import Completion, ScriptedServer
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Row
from verbicl_core.store import labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.jobs import get_job
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.overview import spent
from verbicl_core.workflow.project import Project

CALLS_A_ROUND = 40


def save_together(folder, people, rounds, pause=0.0):
    """Everyone saves once a round, and none is lost. Returns each save's seconds, and the job's replies meanwhile."""
    calls_left = threading.Semaphore(CALLS_A_ROUND // 4)  # so that the job lasts as long as the rounds

    def answer(prompt):
        calls_left.acquire(timeout=PATIENCE)
        return Completion("[]", delay=0.01)

    def next_round():
        time.sleep(pause)
        calls_left.release(CALLS_A_ROUND)

    together = threading.Barrier(people, next_round, PATIENCE)

    def annotate(person):
        own, took = Project(project.path, f"annotator {person}"), []
        for turn in range(rounds):
            together.wait()
            start = time.perf_counter()
            assert save_label(own, Save(f"key {person} {turn}", f"t{turn * people + person}", []))
            took.append(time.perf_counter() - start)
        return took

    def replies():
        return sum(usage.calls for usage in spent(project).values())

    with ScriptedServer(answer) as server:
        project, texts = with_labels(folder, server=server), max(people, CALLS_A_ROUND) * (rounds + 1)
        # The worker's calls are rationed, so this recipe spends none on a trial.
        project.configure(recipe=Recipe("bm25"))
        import_rows(project, [Row(f"Pump {n} leaks", f"t{n}") for n in range(texts)])
        job = queue_prediction(project, split="pool")
        with forked_worker(project), ThreadPoolExecutor(people) as pool:
            until(lambda: replies() == CALLS_A_ROUND // 4)
            seconds = [each for own in pool.map(annotate, range(people)) for each in own]
            meanwhile = replies() - CALLS_A_ROUND // 4
            assert get_job(project, job.id).state == "running"
        calls_left.release(CALLS_A_ROUND)
    sound_rows(project.path)
    with project.read() as db:
        saved = [(r.example_id, r.author) for r in labels.history(db, DEMONSTRATIONS) if r.source == "typed"]
    assert sorted(saved) == sorted((f"t{n}", f"annotator {n % people}") for n in range(people * rounds))
    return seconds, meanwhile
