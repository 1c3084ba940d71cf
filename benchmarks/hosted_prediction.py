"""Hosted prediction against a loopback server that answers in 500 ms, beside the ideal rate.

python -m benchmarks.hosted_prediction [--items 320]
"""

import argparse
import threading
import time

from tests.support.scripted_server import Fault, ScriptedServer
from verbicl_core.models import MemoryReplies, Request, ask
from verbicl_core.records import ModelSettings

DELAY = 0.5
CONCURRENCY = 16


def measure(items, capacity):
    """The server takes `capacity` calls at once, and answers any more with a bare 429."""
    room = threading.Semaphore(capacity)

    def answer(prompt):
        if not room.acquire(blocking=False):
            return Fault(429, retry_after=None)
        time.sleep(DELAY)
        room.release()
        return "positive"

    with ScriptedServer(answer) as server:
        model = ModelSettings("scripted", server.url)
        list(ask(model, [Request("load the libraries", 8)], MemoryReplies()))
        server.calls.clear()
        requests = (Request(f"{number} " + "word " * 800, 8) for number in range(items))
        start = time.perf_counter()
        replies = [reply for _, reply in ask(model, requests, MemoryReplies(), concurrency=CONCURRENCY)]
        seconds = time.perf_counter() - start
    answered = sum(reply.finish == "stop" for reply in replies)
    rate, ideal = answered / seconds, capacity / DELAY
    print(
        f"| {capacity} | {ideal:.0f} | {rate:.1f} | {rate / ideal:.0%} "
        f"| {len(server.calls) - answered} | {items - answered} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=320)
    options = parser.parse_args()
    print("| Server takes at once | Ideal, a second | Ours | Share | 429s | Failed items |")
    print("|---|---|---|---|---|---|")
    for capacity in (CONCURRENCY, 8):
        measure(options.items, capacity)
