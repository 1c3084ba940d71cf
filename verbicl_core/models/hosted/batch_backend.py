"""The back end for OpenAI's Batch API: half the price, and replies within a day."""

import pickle
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from tempfile import TemporaryFile
from typing import IO
from uuid import uuid4

from verbicl_core.errors import UserError
from verbicl_core.models.backend import POLL_SECONDS, WAITING_FOR_A_BATCH, ReplyCache, ReplyStream, RunContext
from verbicl_core.models.hosted import batch_api
from verbicl_core.models.hosted.backend import HostedBackend
from verbicl_core.models.hosted.batch_store import BatchedRequest, BatchStore, OpenBatch
from verbicl_core.models.hosted.batches import Batches, Ending
from verbicl_core.models.hosted.billing import unknown_price, worst_case
from verbicl_core.models.hosted.client import FAILURES_IN_A_ROW, MORE_ROOM, dialect_of, needs_more_room
from verbicl_core.models.hosted.faults import BROKEN_TEXT
from verbicl_core.models.hosted.identity import Identity, server_record
from verbicl_core.models.hosted.parameters import Refusals, body_of, limit_in
from verbicl_core.models.prices import price, repriced
from verbicl_core.models.replies import Reply, Request
from verbicl_core.models.servers import check_batch_api
from verbicl_core.models.spending import Cap, CapReached
from verbicl_core.models.tokens import estimate_tokens
from verbicl_core.records import Usage

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0
_SUBMIT_ATTEMPTS = 6
# Near the cap each batch would be smaller than the last, and each can take a day.
_LEAST_SHARE_UNDER_A_CAP = 0.25
_NO_REPLY = {
    "completed": "The batch ended with no reply for this text.",
    "cancelled": "The batch was cancelled before this text was answered.",
    "expired": "The batch expired before this text was answered.",
}


class BatchBackend(HostedBackend):
    """Answers in a context whose `batch` is set. It shares its stored replies with ordinary calls."""

    def _generate(self, requests: Iterable[Request], context: RunContext) -> ReplyStream:
        check_batch_api(self.model)
        replies, store = context.replies, context.replies.store
        if not isinstance(store, BatchStore):
            raise UserError("A batch needs a project, which keeps track of it.")
        now = HostedBackend(repriced(Identity(self.model, replies).check(), replies.priced))
        self._check_revision(now.model, context)
        with (
            closing(ReplyCache(now, store)) as cache,
            closing(Batches(now, store, replies.cap)) as batches,
            TemporaryFile() as spool,
        ):
            yield from _BatchRun(now, cache, store, batches, spool, context).replies(requests)

    def _price(self, *tokens: int) -> float | None:
        return price(self.model, *tokens, batch=True)


@dataclass(slots=True)
class _Wanted:
    """A request without a reply, at `offset` in the spool. `token` names the batch that holds it."""

    offset: int
    indices: list[int]
    token: str | None = None
    more_room: bool = False


class _BatchRun:
    """Takes one stream's requests to their replies, in as many batches as the limits and the cap need."""

    def __init__(
        self,
        backend: HostedBackend,
        cache: ReplyCache,
        store: BatchStore,
        batches: Batches,
        spool: IO[bytes],
        context: RunContext,
    ) -> None:
        assert context.batch
        self._backend, self._model, self._cache, self._store = backend, backend.model, cache, store
        self._batches, self._spool, self._context, self._cap = batches, spool, context, context.replies.cap
        self._run_id, self._cancels = context.batch.run_id, context.batch.cancels
        self._wanted: dict[str, _Wanted] = {}
        self._ready: list[tuple[int, Reply]] = []
        self._endings: dict[str, Ending] = {}
        # The batches that it waits for, each with the number of its requests that have been run.
        self._open: dict[OpenBatch, int] = {}
        self._refusals: Refusals | None = None
        self._reasoning_room = self._failed_submits = 0
        # The most requests that may wait at the server, once its queue has been found full.
        self._allowance: int | None = None
        self._is_reachable = True
        self._fault: UserError | None = None

    def replies(self, requests: Iterable[Request]) -> ReplyStream:
        if self._cancels and (lock := self._batches.lock()):  # Reading the requests may take minutes.
            with lock:
                self._poll()
        yield from self._read(requests)
        total, pause = len(self._wanted), FIRST_PAUSE
        while True:
            self._context.check_cancelled()
            before = len(self._wanted)
            if lock := self._batches.lock():
                with lock:
                    self._step()
            ready, self._ready = self._ready, []
            yield from ready
            if self._fault and not self._open:
                raise self._fault
            if not self._wanted and not self._open:
                return
            self._report(total)
            pause = min(1.5 * pause, LONGEST_PAUSE) if before == len(self._wanted) else FIRST_PAUSE
            until = time.monotonic() + pause
            while (left := until - time.monotonic()) > 0:
                time.sleep(min(left, 5 * POLL_SECONDS))
                self._context.check_cancelled()

    def _read(self, requests: Iterable[Request]) -> Iterator[tuple[int, Reply]]:
        """Yields the stored replies, and puts the other requests on disk."""
        for index, request in enumerate(requests):
            self._context.check_cancelled()
            key = self._cache.key(request)
            if key in self._wanted:
                self._wanted[key].indices.append(index)
            elif stored := self._cache.get(key, request):
                yield index, stored
            else:
                if not self._wanted:
                    self._context.progress("Preparing the prompts", 0, 0)
                self._wanted[key] = _Wanted(self._spool.tell(), [index], self._store.batch_with(key))
                pickle.dump(request, self._spool)

    def _request(self, key: str) -> Request:
        self._spool.seek(self._wanted[key].offset)
        request: Request = pickle.load(self._spool)
        return request

    def _step(self) -> None:
        """Collects what has ended, and submits what may go."""
        was_open = self._open.keys()
        self._poll()
        if self._open and self._open.keys() == was_open and not (self._cancels or self._failed_submits):
            return
        waiting = {batch.token for batch in self._open}
        for key in [key for key, each in self._wanted.items() if each.token not in waiting]:
            self._review(key)
        try:
            while not self._fault and (
                unsent := [key for key, each in self._wanted.items() if not each.token]
            ):
                if not self._send(unsent):
                    break
        except CapReached as stop:
            self._fault = None if self._open else stop  # What the open batches do not use is free again.
        except batch_api.CallFailed as failure:
            self._failed_submits += 1
            if self._failed_submits == _SUBMIT_ATTEMPTS:
                raise UserError(f"The batch could not be sent. Run this again later. {failure}") from None

    def _poll(self) -> None:
        held_in = set() if self._cancels else {each.token for each in self._wanted.values()}
        watched = [b for b in self._store.open_batches() if b.run_id == self._run_id or b.token in held_in]
        earlier, self._open, self._is_reachable = self._open, {}, True
        for batch in watched:
            try:
                found = self._batches.poll(batch, self._cancels)
            except batch_api.CallFailed:
                self._open[batch], self._is_reachable = earlier.get(batch, 0), False
                continue
            if isinstance(found, Ending):
                self._endings[batch.token] = found
            else:
                self._open[batch] = found.counts.completed + found.counts.failed
        for batch in watched:
            if ending := self._endings.get(batch.token):
                self._learn_from(batch, ending, alone=len(watched) == 1)

    def _learn_from(self, batch: OpenBatch, ending: Ending, alone: bool) -> None:
        if ending.status == "too large" and not (alone and batch.worst.calls == 1):
            fits = max(1, self._queued, batch.worst.calls // 2)
            self._allowance = min(self._allowance or fits, fits)
        elif ending.status == "too large":
            self._fault = UserError(
                f"The account's queue of batches is full. Run this again once the others have ended. {ending.remark}"
            )
        elif ending.status == "failed" and not self._cancels:
            self._fault = UserError(f"The batch failed. {ending.remark}".strip())

    @property
    def _queued(self) -> int:
        return sum(batch.worst.calls for batch in self._open)

    def _review(self, key: str) -> None:
        """Answers a request that is in none of the open batches, or else leaves it to be sent."""
        wanted = self._wanted[key]
        was_in, wanted.token = wanted.token, None
        ending = self._endings.get(was_in or "")
        if stored := self._cache.get(key, self._request(key)):
            self._answer(key, replace(stored, cached=ending is None))
        elif self._cancels:
            self._answer(key, Reply("", "failed", remark=_NO_REPLY["cancelled"]))
        elif ending is None:
            wanted.token = self._store.batch_with(key)
            if was_in and not wanted.token:  # Another process collected the batch, and may have cancelled it.
                self._answer(key, Reply("", "failed", remark=_NO_REPLY["completed"]))
        elif reply := ending.unfinished.get(key):
            if needs_more_room(self._model, reply) and not wanted.more_room:
                wanted.more_room = True
            else:
                self._answer(key, reply)
        elif ending.status in ("completed", "cancelled") or (
            ending.status == "expired" and not ending.answered
        ):
            self._answer(key, Reply("", "failed", remark=_NO_REPLY[ending.status]))

    def _answer(self, key: str, reply: Reply) -> None:
        for place, index in enumerate(self._wanted.pop(key).indices):
            self._ready.append(
                (index, replace(reply, cached=True) if place and reply.finish != "failed" else reply)
            )

    def _send(self, unsent: list[str]) -> bool:
        """Sends some of these requests, and says whether any could go."""
        if self._refusals is None:
            self._try_out(unsent)
            return True
        room = batch_api.MOST_REQUESTS if self._allowance is None else self._allowance - self._queued
        if room <= 0:
            return False
        self._context.progress("Sending the batch", 0, 0)
        with TemporaryFile() as lines:
            requests, worst = self._write(unsent, min(room, batch_api.MOST_REQUESTS), lines)
            if requests:
                work, cap = (self._cap.work, self._cap.dollars) if self._cap else (None, None)
                batch = OpenBatch(uuid4().hex, self._run_id, worst, work, time.time(), cap=cap)
                for key in requests:
                    self._wanted[key].token = batch.token
                self._open = {**self._open, batch: 0}
                lines.seek(0)
                self._batches.submit(batch, requests, lines)
                self._failed_submits = 0
        return True

    def _try_out(self, unsent: list[str]) -> None:
        """Answers one request by an ordinary call, so that a refused parameter does not fail a whole batch."""
        refusals = Refusals()
        for key in unsent[:FAILURES_IN_A_ROW]:
            request = self._request(key)
            [(_, reply)] = self._backend.generate([request], replace(self._context, batch=None))
            self._answer(key, reply)
            if reply.sent:
                usual = dialect_of(self._model).parameters(request, request.max_tokens, Refusals()) or {}
                refusals = Refusals(named=usual.keys() - reply.sent.keys())
                self._reasoning_room = max(0, limit_in(reply.sent) - request.max_tokens)
                break
        else:
            if len(unsent) > FAILURES_IN_A_ROW and not reply.rejected:
                self._fault = UserError(f"No batch was sent, because ordinary calls fail too. {reply.remark}")
        self._refusals = refusals

    def _write(
        self, unsent: list[str], most: int, lines: IO[bytes]
    ) -> tuple[dict[str, BatchedRequest], Usage]:
        """Writes as many requests as fit a file and the cap. Returns them with their worst case."""
        assert self._refusals
        requests, total, cap = dict[str, BatchedRequest](), Usage(), self._cap
        overrun = server_record(self._model, self._context.replies).overrun
        for key in unsent[:most]:
            request = self._request(key)
            limit = request.max_tokens + (MORE_ROOM if self._wanted[key].more_room else self._reasoning_room)
            sent = dialect_of(self._model).parameters(request, limit, self._refusals) or {}
            try:
                line = batch_api.line_of(key, body_of(request, sent))
            except UnicodeEncodeError:
                self._answer(key, Reply("", "failed", remark=BROKEN_TEXT, rejected=True))
                continue
            if requests and lines.tell() + len(line) > batch_api.MOST_BYTES:
                break
            worst = worst_case(self._model, request.prompt, limit + 2 * overrun, sent, batch=True)
            if cap and worst.cost is None:
                raise unknown_price(self._model)
            if cap and not cap.fits((total + worst).cost or 0.0):
                self._check_room(cap, len(requests), len(unsent), worst.cost or 0.0)
                break
            lines.write(line)
            requests[key], total = BatchedRequest(sent, limit, estimate_tokens(request.prompt)), total + worst
        return requests, total

    def _check_room(self, cap: Cap, fitting: int, unsent: int, worst: float) -> None:
        """Raises CapReached unless a batch of only the `fitting` requests is worth its wait.

        A small one is, if nothing else waits and the replies so far show that the cap will pay for the rest.
        """
        if not fitting:
            raise cap.reached("the next call", worst)
        answered = sum(each.answered for each in self._endings.values())
        rest = unsent * sum(each.cost for each in self._endings.values()) / max(1, answered)
        if fitting < _LEAST_SHARE_UNDER_A_CAP * unsent and (self._open or not cap.fits(rest)):
            raise cap.reached("the rest", rest)

    def _report(self, total: int) -> None:
        stage = "Cancelling the batch, which can take 10 minutes" if self._cancels else WAITING_FOR_A_BATCH
        stage += "" if self._is_reachable else ", though the server cannot be reached just now"
        if self._cap and not self._cancels and not all(each.token for each in self._wanted.values()):
            stage += ". More batches follow, because the cap cannot cover all the texts at once"
        done = total - len(self._wanted) + sum(self._open.values())
        self._context.progress(stage, max(0, min(done, total - 1)), total)
