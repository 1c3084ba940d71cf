"""The calls that one run has open with a server, and how they end."""

import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from verbicl_core.errors import UserError
from verbicl_core.models.caching import ReplyCache
from verbicl_core.models.identity import Identity
from verbicl_core.models.replies import Reply, Request
from verbicl_core.models.spending import Metered

if TYPE_CHECKING:
    from verbicl_core.models.hosted import HostedModel

POLL_SECONDS = 0.1
# How long an interrupted run waits for replies that are already paid for.
GRACE_SECONDS = 2.0


@dataclass
class _Wanted:
    """A reply that the requests at `indices` wait for. With no `call`, another process is buying it."""

    request: Request
    indices: list[int]
    call: Future[Reply] | None = None


class InFlight:
    """Used from one thread, which does all the storing. `fault` is the first reason to end the run."""

    def __init__(
        self, hosted: "HostedModel", cache: ReplyCache, identity: Identity, replies: Metered, concurrency: int
    ) -> None:
        self.fault: BaseException | None = None
        self._hosted, self._cache, self._identity = hosted, cache, identity
        self._check_cancelled, self._concurrency = replies.check_cancelled, concurrency
        self._pool = ThreadPoolExecutor(concurrency)
        self._wanted: dict[str, _Wanted] = {}

    def __bool__(self) -> bool:
        return bool(self._calls if self.fault else self._wanted)

    @property
    def is_full(self) -> bool:
        waiting = sum(len(each.indices) for each in self._wanted.values())
        return len(self._wanted) >= self._concurrency or waiting >= 4 * self._concurrency

    def add(self, index: int, request: Request) -> Iterator[tuple[int, Reply]]:
        """Yields the reply at once if it is stored."""
        key = self._cache.key(request)
        if key in self._wanted:
            self._wanted[key].indices.append(index)
        else:
            self._wanted[key] = _Wanted(request, [index])
            yield from self._start(key)

    def collect(self, waits: bool) -> Iterator[tuple[int, Reply]]:
        """Yields the replies that have come. If it `waits`, that is only for a moment."""
        self._check_cancelled()
        if waits and self._calls:
            wait(self._calls, POLL_SECONDS, FIRST_COMPLETED)
        elif waits:
            time.sleep(POLL_SECONDS)
        # All are stored before any is yielded, since the caller may never come back.
        for wanted, reply in self._store_finished():
            for place, index in enumerate(wanted.indices):
                yield index, replace(reply, cached=True) if place and reply.finish != "failed" else reply
        if waits and not self.fault:
            for key in [key for key, each in self._wanted.items() if each.call is None]:
                yield from self._start(key)

    def close(self) -> None:
        """Sends nothing more, stores what comes within moments, and records the rest as possibly billed."""
        self._hosted.stop()
        try:
            wait(self._calls, GRACE_SECONDS)
        finally:
            self._hosted.hang_up()
            self._pool.shutdown()
            # Ctrl-C may have come between storing a reply and crossing it off.
            self._wanted = {key: each for key, each in self._wanted.items() if not self._is_stored(key)}
            self._store_finished()
            for request, reply in self._hosted.abandoned:
                self._cache.put(self._cache.key(request), request, reply)

    @property
    def _calls(self) -> list[Future[Reply]]:
        return [each.call for each in self._wanted.values() if each.call]

    def _is_stored(self, key: str) -> bool:
        try:
            return bool(self._cache.get(key, self._wanted[key].request))
        except (
            UserError
        ):  # a cluster's store answers nothing once the work has stopped, but still takes replies
            return False

    def _start(self, key: str) -> Iterator[tuple[int, Reply]]:
        wanted = self._wanted[key]
        found = self._cache.get_or_claim(key, wanted.request)
        if isinstance(found, Reply):
            yield from ((index, found) for index in self._wanted.pop(key).indices)
        elif found:
            self._check_cancelled()
            wanted.call = self._pool.submit(self._hosted.answer, wanted.request)

    def _store_finished(self) -> list[tuple[_Wanted, Reply]]:
        finished = []
        for key, wanted in list(self._wanted.items()):
            if not (wanted.call and wanted.call.done()):
                continue
            if error := wanted.call.exception():
                self.fault = self.fault or error
            elif reply := self._stored(key, wanted.request, wanted.call.result()):
                finished.append((wanted, reply))
            del self._wanted[key]
        return finished

    def _stored(self, key: str, request: Request, reply: Reply) -> Reply | None:
        """None for a reply that is no answer to this run's request."""
        is_same_model = self._identity.accepts(reply, self._hosted)
        self._cache.put(key, request, reply if is_same_model else replace(reply, finish="failed"))
        if reply.usage.calls:
            self._identity.learn(self._hosted)
        if not is_same_model:
            self._hosted.stop()
            self.fault = self.fault or UserError(
                f"The server changed its model to {reply.model} during the run, so the run was stopped. "
                "Start it again to make a new run with that model."
            )
        was_stopped = reply.finish == "failed" and self._hosted.is_stopped
        return reply if is_same_model and not was_stopped else None
