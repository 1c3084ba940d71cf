"""Keeps a bounded number of partitions on the cluster, and hands on those that finish."""

import queue
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from uuid import uuid4

from distributed import Client, Future, KilledWorker, Queue
from distributed.comm.core import CommClosedError

from verbicl_core.errors import UserError
from verbicl_core.models import Metered
from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.records import Progress
from verbicl_core.workflow.applying.cluster.desk import Desk
from verbicl_core.workflow.applying.cluster.task import interruption, label_partition
from verbicl_core.workflow.applying.partitions import Advance, Finished, Partition

_TASKS_A_WORKER = 2
_CONNECT_SECONDS = 10
_CHECK_EVERY_SECONDS = 0.5
_GONE = "The scheduler has gone. Start it again, and run the same command to resume."


def label_on_cluster(
    address: str,
    labeller: Labeller,
    waiting: Iterable[Partition],
    replies: Metered,
    concurrency: int,
    advance: Advance,
    progress: Progress,
) -> Finished:
    """However it ends, the calls in flight are recorded first."""
    with _connected(address) as client, closing(_Cluster(client, replies)) as cluster:
        desk, remaining = cluster.desk, iter(waiting)
        cap = replies.cap.dollars if replies.cap else None
        sent = replace(labeller)  # without what it has cached
        counted: dict[str, int] = {}
        while True:
            while len(cluster.tasks) < _TASKS_A_WORKER * max(1, cluster.size) and (
                partition := next(remaining, None)
            ):
                if partition.key in cluster.tasks:  # the same texts again
                    advance(len(partition.examples))
                else:
                    cluster.submit(partition.key, sent, partition, cap, concurrency)
            if not cluster.tasks:
                return
            if not cluster.size:
                progress("Waiting for a worker", 0, 1)
            cluster.serve()
            while desk.reached:
                key, texts = desk.reached.popitem()
                if key in cluster.tasks and texts > counted.get(key, 0):
                    advance(texts - counted.get(key, 0))
                    counted[key] = texts
            while desk.finished:
                key, predictions = desk.finished.popitem()
                if cluster.tasks.pop(key, None):
                    advance(len(predictions) - counted.pop(key, 0))
                    yield key, predictions
            if desk.fault:
                cluster.wind_down()
                raise desk.fault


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
    """The tasks in flight by partition key, and the one queue by which they all reach the desk."""

    def __init__(self, client: Client, replies: Metered) -> None:
        self.desk, self.size = Desk(client, replies), len(client.nthreads())
        self.tasks: dict[str, Future[None]] = {}
        self._client, self._inbox = client, Queue(client=client)
        self._messages: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._checked_at = time.monotonic()
        # A scheduler logs each wait that times out as an error, so the waiting is left to a thread.
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def submit(self, key: str, *arguments: object) -> None:
        name = f"verbicl-{uuid4().hex}"
        self.tasks[key] = self._client.submit(label_partition, self._inbox.name, *arguments, key=name)

    def serve(self) -> None:
        """Serves one message if one comes soon, and now and then looks for dead workers and failed tasks."""
        with suppress(queue.Empty):
            self.desk.serve(self._messages.get(timeout=_CHECK_EVERY_SECONDS))
        if time.monotonic() - self._checked_at < _CHECK_EVERY_SECONDS:
            return
        if not self._is_connected:
            raise UserError(_GONE)
        workers = self._client.nthreads()
        self.size, self._checked_at = len(workers), time.monotonic()
        self.desk.keep_only(workers)
        for task in self.tasks.values():
            if task.status in ("error", "cancelled"):
                self.desk.fault = self.desk.fault or UserError(_cause(task))

    def wind_down(self, at_once: bool = False) -> None:
        """Lets no task begin another call, and waits for them to end. `at_once`, they hang up on their servers."""
        if self._is_connected:
            self.desk.stop()
            if at_once:
                interruption(self._inbox.name, self._client).set()
        while self.desk.attempts and self._is_connected:
            self.serve()

    def close(self) -> None:
        try:
            self.wind_down(at_once=True)
        finally:
            self.desk.close()
            if self._is_connected:
                interruption(self._inbox.name, self._client).clear()
                self._inbox.put("")
                self._listener.join(_CONNECT_SECONDS)
                self._inbox.close()

    @property
    def _is_connected(self) -> bool:
        return self._client.status == "running" and self._listener.is_alive()

    def _listen(self) -> None:
        with suppress(OSError, RuntimeError):  # the scheduler has gone, which `serve` reports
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
