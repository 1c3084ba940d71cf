"""A worker's side: one partition, labelled with the command's reply store and cap."""

import json
import threading
import time
from contextlib import closing
from functools import partial
from uuid import uuid4

from distributed import Client, Event, Queue, get_client, get_worker

from verbicl_core.errors import UserError
from verbicl_core.models import Cap, Metered, Reply, RunContext
from verbicl_core.predictors import runner
from verbicl_core.predictors.base import Predictor
from verbicl_core.records import Json, ModelSettings, from_json, to_json
from verbicl_core.workflow.applying.checkpoint import Partition

# A wait for the store must not queue behind a wait for the cap, so each has a queue of its own.
RESPONSE_QUEUES = ("store", "cap")
STOP = "stop"

_WITHDRAWN = "The task was withdrawn. Run the same command to resume."
_TIMEOUT_SECONDS = 5
_CHECK_EVERY_SECONDS = 1
# A loaded model or tokenizer serves one thread at a time.
_one_at_a_time = threading.Lock()


def interruption(inbox: str, client: Client) -> Event:
    """Returns the event that is set when the command is interrupted, so that no task goes on waiting for a server."""
    return Event(f"{inbox} interrupted", client)


class _Channel:
    """One attempt's link to the command. Many threads may use it."""

    def __init__(self, inbox: str) -> None:
        worker = get_worker()
        self._name, self._worker, self._task = uuid4().hex, worker.address, worker.get_current_task()
        self._client = get_client()
        self._out = Queue(inbox, self._client)
        self._responses = {queue: Queue(f"{self._name} {queue}", self._client) for queue in RESPONSE_QUEUES}
        self._locks = {queue: threading.Lock() for queue in RESPONSE_QUEUES}
        self._is_stopped = False
        self._interrupted, self._checked_at = interruption(inbox, self._client), time.monotonic()

    def check_cancelled(self) -> None:
        if time.monotonic() - self._checked_at > _CHECK_EVERY_SECONDS:
            self._checked_at = time.monotonic()
            if self._interrupted.is_set():
                raise UserError(_WITHDRAWN)

    def open(self, key: str) -> None:
        self.request("store", "open", self._worker, key)

    def send(self, kind: str, *details: object) -> None:
        self._out.put(json.dumps([self._name, kind, *map(to_json, details)]))

    def request(self, queue: str, kind: str, *details: object) -> Json:
        with self._locks[queue]:
            if not self._is_stopped:
                self.send(kind, *details)
            while not self._is_stopped:
                try:
                    answer = json.loads(self._responses[queue].get(timeout=_TIMEOUT_SECONDS))
                except TimeoutError:
                    # The scheduler forgets the tasks of a command that was killed.
                    wanted = self._client.processing([self._worker]).get(self._worker, ())
                    self._is_stopped |= self._task not in wanted
                    continue
                if answer != STOP:
                    return answer
                self._is_stopped = True
        raise UserError(_WITHDRAWN)

    def close(self) -> None:
        self.send("close")
        for queue in (self._out, *self._responses.values()):
            queue.close()


class _RemoteReplies:
    def __init__(self, channel: _Channel) -> None:
        self._channel = channel

    def get(self, key: str) -> Reply | None:
        stored = self._channel.request("store", "get", key)
        return from_json(Reply, stored) if stored else None

    def put(self, key: str, model: ModelSettings, reply: Reply) -> None:
        self._channel.send("put", key, model, reply)


class _RemoteCap(Cap):
    def __init__(self, channel: _Channel, dollars: float) -> None:
        super().__init__(dollars)
        self._channel = channel

    def hold(self, worst: float) -> None:
        self._channel.request("cap", "hold", worst)

    def settle(self, worst: float, cost: float | None) -> None:
        self._channel.send("settle", worst, cost)


def run_partition(
    inbox: str, predictor: Predictor, partition: Partition, cap: float | None, concurrency: int
) -> None:
    """Runs as a Dask task. The predictions go to `inbox` too, behind the replies that they were made from."""
    with _one_at_a_time, closing(_Channel(inbox)) as channel:
        try:
            channel.open(partition.key)
            replies = Metered(_RemoteReplies(channel), None if cap is None else _RemoteCap(channel, cap))
            context = RunContext(replies, concurrency, check_cancelled=channel.check_cancelled)
            source = runner.ExampleSource(partition.examples, len(partition.examples))
            runner.run(predictor, source, partial(channel.send, "predictions"), context)
        except UserError as error:
            channel.send("fault", str(error))
