"""Hosted prediction against a loopback server that answers in 500 ms, beside the ideal rate.

python -m benchmarks.hosted_prediction [--items 320]

Each reply is stored in a real project file. A capped run also writes each call's worst case there.
"""

import argparse
import os
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.asking import ask
from tests.support.scripted_server import Fault, ScriptedServer
from verbicl_core.models import MemoryReplies, Request
from verbicl_core.records import ModelSettings, Price
from verbicl_core.workflow.project import Project

DELAY = 0.5
CONCURRENCY = 16


def measure(items, capacity, project, cap):
    """The server takes `capacity` calls at once, and answers any more with a bare 429."""
    room = threading.Semaphore(capacity)

    def answer(prompt):
        if not room.acquire(blocking=False):
            return Fault(429, retry_after=None)
        time.sleep(DELAY)
        room.release()
        return "positive"

    with ScriptedServer(answer) as server:
        model = ModelSettings("scripted", server.url, price=Price(1, 1))
        list(ask(model, [Request("load the libraries", 8)], MemoryReplies()))
        server.calls.clear()
        requests = (Request(f"{number} " + "word " * 800, 8) for number in range(items))
        start = time.perf_counter()
        with project.capped(cap) as capped:
            replies = [reply for _, reply in ask(model, requests, capped.replies, concurrency=CONCURRENCY)]
        seconds = time.perf_counter() - start
    answered = sum(reply.finish == "stop" for reply in replies)
    rate, ideal = answered / seconds, capacity / DELAY
    print(
        f"| {capacity} | {'no' if cap is None else 'yes'} | {ideal:.0f} | {rate:.1f} | {rate / ideal:.0%} "
        f"| {len(server.calls) - answered} | {items - answered} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=320)
    options = parser.parse_args()
    print("| Server takes at once | Capped | Ideal, a second | Ours | Share | 429s | Failed items |")
    print("|---|---|---|---|---|---|---|")
    os.environ["VERBICL_TRUSTED_HOSTS"] = "127.0.0.1"
    for capacity, cap in ((CONCURRENCY, None), (CONCURRENCY, 100), (8, None)):
        with TemporaryDirectory() as folder:
            measure(options.items, capacity, Project.create(Path(folder, "p.verbicl"), "classify"), cap)
