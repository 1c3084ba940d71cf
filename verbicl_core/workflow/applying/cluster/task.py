"""A worker's side: one partition, labelled with the command's reply store and cap."""

import json
import threading
import time
from contextlib import closing
from uuid import uuid4

from distributed import Client, Event, Queue, get_client, get_worker

from verbicl_core.errors import UserError
from verbicl_core.models import Cap, Metered, Reply
from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.records import Json, ModelSettings, from_json, to_json
from verbicl_core.workflow.applying.partitions import Partition, label_here

# A wait for the store must not queue behind a wait for the cap, so each has its own way back.
WAYS_BACK = ("store", "cap")
STOP = "stop"

_WITHDRAWN = "The task was withdrawn. Run the same command to resume."
_PATIENCE_SECONDS = 5
_REPORT_EVERY_SECONDS = 1
# A loaded model or tokenizer serves one thread at a time.
_one_at_a_time = threading.Lock()


def interruption(inbox: str, client: Client) -> Event:
    """Set when the command is interrupted, so that no task goes on waiting for a server."""
    return Event(f"{inbox} interrupted", client)


class _Line:
    """One attempt's link to the command. Many threads may use it."""

    def __init__(self, inbox: str) -> None:
        worker = get_worker()
        self._name, self._worker, self._task = uuid4().hex, worker.address, worker.get_current_task()
        self._client = get_client()
        self._out = Queue(inbox, self._client)
        self._back = {way: Queue(f"{self._name} {way}", self._client) for way in WAYS_BACK}
        self._turns = {way: threading.Lock() for way in WAYS_BACK}
        self._is_stopped = False
        self._interrupted, self._checked_at = interruption(inbox, self._client), time.monotonic()

    def check_cancelled(self) -> None:
        if time.monotonic() - self._checked_at > _REPORT_EVERY_SECONDS:
            self._checked_at = time.monotonic()
            if self._interrupted.is_set():
                raise UserError(_WITHDRAWN)

    def open(self, key: str) -> None:
        self.ask("store", "open", self._worker, key)

    def tell(self, what: str, *details: object) -> None:
        self._out.put(json.dumps([self._name, what, *map(to_json, details)]))

    def ask(self, way: str, what: str, *details: object) -> Json:
        with self._turns[way]:
            if not self._is_stopped:
                self.tell(what, *details)
            while not self._is_stopped:
                try:
                    answer = json.loads(self._back[way].get(timeout=_PATIENCE_SECONDS))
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
        self.tell("close")
        for queue in (self._out, *self._back.values()):
            queue.close()


class _RemoteReplies:
    def __init__(self, line: _Line) -> None:
        self._line = line

    def get(self, key: str) -> Reply | None:
        stored = self._line.ask("store", "get", key)
        return from_json(Reply, stored) if stored else None

    def put(self, key: str, model: ModelSettings, reply: Reply) -> None:
        self._line.tell("put", key, model, reply)


class _RemoteCap(Cap):
    def __init__(self, line: _Line, dollars: float) -> None:
        super().__init__(dollars)
        self._line = line

    def hold(self, worst: float) -> None:
        self._line.ask("cap", "hold", worst)

    def settle(self, worst: float, cost: float | None) -> None:
        self._line.tell("settle", worst, cost)


def label_partition(
    inbox: str, labeller: Labeller, partition: Partition, cap: float | None, concurrency: int
) -> None:
    """The predictions go to `inbox` too, behind the replies that they were made from."""
    with _one_at_a_time, closing(_Line(inbox)) as line:
        done, told_at = 0, time.monotonic()

        def advance(texts: int) -> None:
            nonlocal done, told_at
            done += texts
            if time.monotonic() - told_at > _REPORT_EVERY_SECONDS:
                told_at = time.monotonic()
                line.tell("reached", done)

        try:
            line.open(partition.key)
            remote_cap = None if cap is None else _RemoteCap(line, cap)
            replies = Metered(_RemoteReplies(line), remote_cap, check_cancelled=line.check_cancelled)
            [(_, predictions)] = label_here(labeller, [partition], replies, concurrency, advance)
            line.tell("done", predictions)
        except UserError as error:
            line.tell("fault", str(error))
