"""A real `verbicl serve` on loopback, in a thread, and labellers for it."""

import json
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

import httpx2

from verbicl_core.paths import DATA
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Demonstration, EncoderSettings, Example, ModelSettings
from verbicl_core.server.listening import serve
from verbicl_core.tasks import task_for
from verbicl_core.workflow.projects.datasets import sample_named

# One sample of each task kind.
SAMPLES = ("reviews", "messages", "repairs", "incidents", "commands", "companies", "bookings")


@contextmanager
def served(predictor, **options):
    """Yields a client of the server, whose `stop` is the server's."""
    ready = Future()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(serve, predictor, "127.0.0.1", 0, ready.set_result, **options)
        wait([ready, running], return_when=FIRST_COMPLETED)
        server = ready.result() if ready.done() else running.result()
        try:
            with httpx2.Client(base_url=server.url, timeout=120, trust_env=False, verify=False) as client:
                client.stop = server.stop
                yield client
        finally:
            server.stop()
            running.result()


def sample_labels(sample, split):
    task, path = task_for(sample_named(sample).spec), DATA / "samples" / sample / f"{split}.jsonl"
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return [
        Demonstration(Example(str(at), row["text"]), task.validate(row["text"], row["label"]))
        for at, row in enumerate(rows)
    ]


def sample_predictor(sample, url):
    """Its retriever needs no encoder."""
    return InContextPredictor(
        sample_named(sample).spec,
        tuple(sample_labels(sample, "pool")[:4]),
        EncoderSettings("sentence-transformers/all-MiniLM-L6-v2"),
        ModelSettings("scripted", url),
        Recipe("random"),
    )
