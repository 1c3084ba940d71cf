"""The command's side of the tasks' lines: it stores their replies, and holds them all to one cap."""

import json
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Lock

from distributed import Client, Queue

from verbicl_core.errors import UserError
from verbicl_core.models import Metered, Reply
from verbicl_core.records import Json, ModelSettings, Prediction, from_json, to_json
from verbicl_core.workflow.applying.cluster.task import STOP, WAYS_BACK


@dataclass
class _Attempt:
    """`holds` has the worst case of each of its calls in flight."""

    worker: str
    key: str
    back: dict[str, Queue]
    holds: list[float] = field(default_factory=list)


class Desk:
    """After the first `fault`, or `stop`, it lets no task begin another call."""

    def __init__(self, client: Client, replies: Metered) -> None:
        self.attempts: dict[str, _Attempt] = {}
        self.reached: dict[str, int] = {}
        self.finished: dict[str, list[Prediction]] = {}
        self.fault: UserError | None = None
        self._is_stopped = False
        self._client, self._replies = client, replies
        # A hold waits for other calls to settle, so it must not block the thread that hears of them.
        self._holding, self._lock = ThreadPoolExecutor(1), Lock()

    def serve(self, message: str) -> None:
        name, what, *details = json.loads(message)
        attempt = self.attempts.get(name)
        match what, details:
            case "open", [worker, key]:
                back = {way: Queue(f"{name} {way}", self._client) for way in WAYS_BACK}
                self.attempts[name] = _Attempt(worker, key, back)
                self._answer(back["store"], None)
            case "put", [key, model, reply]:
                self._replies.put(key, from_json(ModelSettings, model), from_json(Reply, reply))
            case "get", [key] if attempt:
                self._answer(attempt.back["store"], self._replies.get(key))
            case "hold", [worst] if attempt:
                self._holding.submit(self._hold, name, attempt, worst)
            case "settle", [worst, cost] if attempt:
                self._settle(attempt, worst, cost)
            case "reached", [texts] if attempt:
                self.reached[attempt.key] = texts
            case "done", [predictions] if attempt:
                self.finished[attempt.key] = from_json(list[Prediction], predictions)
            case "fault", [cause] if attempt:
                self.fault = self.fault or UserError(f"On the worker {attempt.worker}: {cause}")
            case "close", [] if attempt:
                self._end(name)

    def keep_only(self, workers: Collection[str]) -> None:
        """Ends the attempts of workers that have died. Their calls in flight count as their worst cases."""
        for name in [name for name, attempt in self.attempts.items() if attempt.worker not in workers]:
            self._end(name)

    def stop(self) -> None:
        """Tells every task unasked, since Ctrl-C may have come between its question and the answer."""
        with self._lock:
            self._is_stopped = True
        for attempt in self.attempts.values():
            for way in attempt.back.values():
                self._answer(way, None)

    def close(self) -> None:
        self.keep_only(())
        self._holding.shutdown(cancel_futures=True)

    def _answer(self, way: Queue, value: object) -> bool:
        goes_on = not (self.fault or self._is_stopped)
        answer: Json = to_json(value) if goes_on else STOP
        way.put(json.dumps(answer))
        return goes_on

    def _hold(self, name: str, attempt: _Attempt, worst: float) -> None:
        cap = self._replies.cap
        assert cap, "a task asks only when there is a cap"
        try:
            cap.hold(worst)
        except UserError as error:
            self.fault = self.fault or error
            self._answer(attempt.back["cap"], None)
            return
        with self._lock:
            if name in self.attempts and self._answer(attempt.back["cap"], None):
                attempt.holds.append(worst)
            else:
                cap.settle(worst, 0.0)

    def _settle(self, attempt: _Attempt, worst: float, cost: float | None) -> None:
        with self._lock:
            attempt.holds.remove(worst)
        if self._replies.cap:
            self._replies.cap.settle(worst, cost)

    def _end(self, name: str) -> None:
        with self._lock:
            attempt = self.attempts.pop(name)
        for worst in list(attempt.holds):
            self._settle(attempt, worst, None)
        for way in attempt.back.values():
            way.close()
