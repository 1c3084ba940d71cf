"""Labelling partitions on a Dask cluster, which needs the optional extra.

The reply store and the cap stay with the command, and tasks reach them through queues on the scheduler. So workers
need no shared disk, a task that is run again buys no stored reply, and one cap covers them all. Workers take their
keys from their own environment.
"""

import json
import queue
import threading
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from threading import Lock
from uuid import uuid4

from distributed import Client, Future, KilledWorker, Queue
from distributed.comm.core import CommClosedError

from verbicl_core.errors import UserError
from verbicl_core.models import Metered, Reply, RunContext
from verbicl_core.predictors.base import Predictor
from verbicl_core.records import Json, ModelSettings, Prediction, from_json, to_json
from verbicl_core.workflow.applying.checkpoint import Checkpoint, Partition
from verbicl_core.workflow.applying.dask_worker import RESPONSE_QUEUES, STOP, interruption, run_partition

_TASKS_A_WORKER = 2
_CONNECT_SECONDS = 10
_CHECK_EVERY_SECONDS = 0.5
_GONE = "The scheduler has gone. Start it again, and run the same command to resume."


def run_on_cluster(
    address: str,
    predictor: Predictor,
    waiting: Iterator[Partition],
    checkpoint: Checkpoint,
    context: RunContext,
    done: int,
    total: int,
) -> None:
    """Keeps a bounded number of partitions on the cluster. However it ends, the calls in flight are recorded first."""
    with _connected(address) as client, closing(_Cluster(client, context.replies)) as cluster:
        coordinator, cap = cluster.coordinator, context.replies.cap
        sent = replace(predictor)  # The copy leaves behind what the predictor has cached.
        running: dict[str, tuple[Partition, int]] = {}
        while True:
            while len(running) < _TASKS_A_WORKER * max(1, cluster.size) and (
                partition := next(waiting, None)
            ):
                cluster.submit(partition.key, sent, partition, cap and cap.dollars, context.concurrency)
                running[partition.key] = partition, 0
            if not running:
                return
            if not cluster.size:
                context.progress("Waiting for a worker", 0, 1)
            cluster.serve()
            while coordinator.finished:
                key, predictions = coordinator.finished.pop()
                if key in running:
                    partition, before = running[key]
                    count = checkpoint.add(partition, predictions)
                    running[key], done = (partition, count), done + count - before
                    context.progress("Predicting", done, total)
                    if count == len(partition.examples):
                        del running[key], cluster.tasks[key]
            if coordinator.fault:
                cluster.wind_down()
                raise coordinator.fault


@dataclass
class _Attempt:
    """One try at a task. `holds` has the worst case of each of its calls in flight."""

    worker: str
    key: str
    responses: dict[str, Queue]
    holds: list[float] = field(default_factory=list)


class _Coordinator:
    """Stores the tasks' replies and holds them to one cap. After a `fault` or `stop`, no task begins another call."""

    def __init__(self, client: Client, replies: Metered) -> None:
        self.attempts: dict[str, _Attempt] = {}
        self.finished: list[tuple[str, list[tuple[int, Prediction]]]] = []
        self.fault: UserError | None = None
        self._is_stopped = False
        self._client, self._replies = client, replies
        # A hold waits for other calls to settle, so it must not block the thread that hears of them.
        self._holding, self._lock = ThreadPoolExecutor(1), Lock()

    def serve(self, message: str) -> None:
        name, kind, *details = json.loads(message)
        attempt = self.attempts.get(name)
        match kind, details:
            case "open", [worker, key]:
                responses = {channel: Queue(f"{name} {channel}", self._client) for channel in RESPONSE_QUEUES}
                self.attempts[name] = _Attempt(worker, key, responses)
                self._respond(responses["store"], None)
            case "put", [key, model, reply]:
                self._replies.put(key, from_json(ModelSettings, model), from_json(Reply, reply))
            case "get", [key] if attempt:
                self._respond(attempt.responses["store"], self._replies.get(key))
            case "hold", [worst] if attempt:
                self._holding.submit(self._hold, name, attempt, worst)
            case "settle", [worst, cost] if attempt:
                self._settle(attempt, worst, cost)
            case "predictions", [predictions] if attempt:
                self.finished.append((attempt.key, from_json(list[tuple[int, Prediction]], predictions)))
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
            for channel in attempt.responses.values():
                self._respond(channel, None)

    def close(self) -> None:
        self.keep_only(())
        self._holding.shutdown(cancel_futures=True)

    def _respond(self, channel: Queue, value: object) -> bool:
        goes_on = not (self.fault or self._is_stopped)
        answer: Json = to_json(value) if goes_on else STOP
        channel.put(json.dumps(answer))
        return goes_on

    def _hold(self, name: str, attempt: _Attempt, worst: float) -> None:
        cap = self._replies.cap
        assert cap, "a task asks only when there is a cap"
        try:
            cap.hold(worst)
        except UserError as error:
            self.fault = self.fault or error
            self._respond(attempt.responses["cap"], None)
            return
        with self._lock:
            if name in self.attempts and self._respond(attempt.responses["cap"], None):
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
        for channel in attempt.responses.values():
            channel.close()


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` printed."
        ) from None
    try:
        with client:
            yield client
    except CommClosedError:
        raise UserError(_GONE) from None


class _Cluster:
    """The tasks in flight by partition key, and the one queue by which they all reach the coordinator."""

    def __init__(self, client: Client, replies: Metered) -> None:
        self.coordinator, self.size = _Coordinator(client, replies), len(client.nthreads())
        self.tasks: dict[str, Future[None]] = {}
        self._client, self._inbox = client, Queue(client=client)
        self._messages: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._checked_at = time.monotonic()
        # A scheduler logs each wait that times out as an error, so the waiting is left to a thread.
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def submit(self, key: str, *arguments: object) -> None:
        name = f"verbicl-{uuid4().hex}"
        self.tasks[key] = self._client.submit(run_partition, self._inbox.name, *arguments, key=name)

    def serve(self) -> None:
        """Serves one message if one comes soon, and now and then looks for dead workers and failed tasks."""
        with suppress(queue.Empty):
            self.coordinator.serve(self._messages.get(timeout=_CHECK_EVERY_SECONDS))
        if time.monotonic() - self._checked_at < _CHECK_EVERY_SECONDS:
            return
        if not self._is_connected:
            raise UserError(_GONE)
        workers = self._client.nthreads()
        self.size, self._checked_at = len(workers), time.monotonic()
        self.coordinator.keep_only(workers)
        for task in self.tasks.values():
            if task.status in ("error", "cancelled"):
                self.coordinator.fault = self.coordinator.fault or UserError(_cause(task))

    def wind_down(self, at_once: bool = False) -> None:
        """Lets no task begin another call, and waits for them to end. `at_once`, they hang up on their servers."""
        if self._is_connected:
            self.coordinator.stop()
            if at_once:
                interruption(self._inbox.name, self._client).set()
        while self.coordinator.attempts and self._is_connected:
            self.serve()

    def close(self) -> None:
        try:
            self.wind_down(at_once=True)
        finally:
            self.coordinator.close()
            if self._is_connected:
                interruption(self._inbox.name, self._client).clear()
                self._inbox.put("")
                self._listener.join(_CONNECT_SECONDS)
                self._inbox.close()

    @property
    def _is_connected(self) -> bool:
        return self._client.status == "running" and self._listener.is_alive()

    def _listen(self) -> None:
        with suppress(OSError, RuntimeError):  # The scheduler has gone, which `serve` reports.
            while message := self._inbox.get():
                self._messages.put(message)


def _cause(task: Future[None]) -> str:
    if task.status == "cancelled":
        return "The scheduler cancelled a task. Run the same command to resume."
    if isinstance(error := task.exception(), KilledWorker):
        return "Several workers died on the same texts. Check their logs, and give them more memory."
    return (
        f"A task failed ({type(error).__name__}: {error}). Check that the scheduler and every worker have "
        "this version of Verb-ICL."
    )
