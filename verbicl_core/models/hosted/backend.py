"""The back end for a model on a server: many calls at once, each stored as it arrives."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from verbicl_core.errors import UserError
from verbicl_core.models.backend import (
    POLL_SECONDS,
    Backend,
    Capabilities,
    ReplyCache,
    ReplyStream,
    RunContext,
)
from verbicl_core.models.hosted.batch_store import BatchStore
from verbicl_core.models.hosted.identity import Identity
from verbicl_core.models.hosted.truncation import is_repeating, was_cut
from verbicl_core.models.prices import PromptCache, price, prompt_cache, repriced
from verbicl_core.models.replies import Reply, Request
from verbicl_core.models.servers import check_settings, key_source, server_url
from verbicl_core.models.tokens import CallSize
from verbicl_core.records import Json, ModelSettings

if TYPE_CHECKING:
    from verbicl_core.models.hosted.client import Client

# How long an interrupted run waits for replies that are already paid for.
GRACE_SECONDS = 2.0
_TEST_SECONDS = 20


class HostedBackend(Backend):
    capabilities = Capabilities(
        grammars=False,
        probabilities=False,
        parallel=True,
        limits_vary=True,
        billed=True,
    )

    def forecast_seconds(self, size: CallSize) -> float:
        return 0.0005 * size.input_tokens + 0.03 * size.output_tokens

    def prepare(self, request: Request) -> Request:
        return replace(super().prepare(request), continues=False, opening="", grammar="", beams=0)

    def _generate(self, requests: Iterable[Request], context: RunContext) -> ReplyStream:
        from verbicl_core.models.hosted.batch_backend import BatchBackend
        from verbicl_core.models.hosted.client import Client

        if context.batch:
            yield from BatchBackend(self.model)._generate(requests, context)
            return
        replies, identity = context.replies, Identity(self.model, context.replies)
        now = repriced(identity.check(), replies.priced)
        self._check_revision(now, context)
        with (
            Client(now, context.concurrency, replies.cap, overrun=identity.record.overrun) as client,
            closing(ReplyCache(HostedBackend(now), replies.store)) as cache,
            closing(_InFlight(HostedBackend(now), client, cache, identity, context)) as in_flight,
        ):
            for index, request in enumerate(requests):
                yield from in_flight.add(index, request)
                yield from in_flight.collect(waits=False)
                while in_flight.is_full and not in_flight.fault:
                    yield from in_flight.collect(waits=True)
                if in_flight.fault:
                    break
            while in_flight:
                yield from in_flight.collect(waits=True)
            if in_flight.fault:
                raise in_flight.fault

    def fingerprint(self) -> dict[str, Json]:
        effort, revision = self.model.reasoning_effort, self.model.revision
        return {"source": server_url(self.model), "reasoning_effort": effort, "revision": revision}

    def identify(self, context: RunContext) -> ModelSettings:
        """Goes by the server's list of models, or else by its replies. One that cannot be asked counts as unchanged."""
        return Identity(self.model, context.replies).check()

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._price(input_tokens, output_tokens)

    @property
    def prompt_cache(self) -> PromptCache | None:
        return prompt_cache(self.model.unpriced)

    def forecast_cost(
        self, calls: int, input_tokens: int, output_tokens: int, shared_tokens: int = 0, beginnings: int = 0
    ) -> float | None:
        cache = prompt_cache(self.model)
        cached = cache.cached_tokens(shared_tokens) if cache else 0
        written = cached if cache and cache.write > 1 else 0
        first = self._price(input_tokens, output_tokens, 0, written)
        later = self._price(input_tokens, output_tokens, cached)
        firsts = min(calls, max(1, beginnings))
        return None if first is None or later is None else firsts * first + (calls - firsts) * later

    def _price(self, *tokens: int) -> float | None:
        return price(self.model, *tokens)

    def check_connection(self, context: RunContext) -> str:
        from verbicl_core.models.hosted.client import Client

        check_settings(self.model)
        client = Client(self.model, 1, attempts=1, timeout=_TEST_SECONDS)
        with client, ThreadPoolExecutor(1) as pool:
            call = pool.submit(client.greet)
            try:
                while wait([call], POLL_SECONDS).not_done:
                    context.check_cancelled()
            finally:
                client.hang_up()
        source = key_source(self.model)
        how = f"with the key in {source}" if source else "without a key"
        return self._describe_greeting(call.result(), how)

    def list_models(self) -> list[str]:
        """Returns the names that the server lists, in alphabetical order. Raises UserError if it lists none."""
        from verbicl_core.models.hosted.client import Client

        with Client(self.model, concurrency=1) as client:
            listed = client.listed(_TEST_SECONDS)
        if not isinstance(listed, dict):
            raise UserError(listed.fatal_message(self.model) or f"The models could not be listed. {listed}")
        if not listed:
            raise UserError("The server lists no models. Load or download one there first.")
        return sorted(listed, key=str.casefold)

    @property
    def location(self) -> str:
        return f"at {urlsplit(server_url(self.model)).netloc}"

    def is_final(self, request: Request, reply: Reply) -> bool:
        if reply.finish == "length":
            return is_repeating(reply.text)
        return reply.finish != "failed" and not was_cut(request.prompt, reply.usage.input_tokens)


@dataclass
class _Pending:
    """A reply that the requests at `indices` wait for. With no `call`, another process is buying it."""

    request: Request
    indices: list[int]
    call: Future[Reply] | None = None


class _InFlight:
    """The calls that one run has open. One thread does all the storing, and `fault` is the first reason to stop."""

    def __init__(
        self, backend: Backend, client: "Client", cache: ReplyCache, identity: Identity, context: RunContext
    ) -> None:
        self.fault: BaseException | None = None
        self._client, self._cache, self._identity = client, cache, identity
        self._check_cancelled, self._concurrency = context.check_cancelled, context.concurrency
        self._pool = ThreadPoolExecutor(context.concurrency)
        self._pending: dict[str, _Pending] = {}
        self._backend, self._cap, store = backend, context.replies.cap, context.replies.store
        self._batch_store = store if isinstance(store, BatchStore) else None

    def __bool__(self) -> bool:
        return bool(self._calls if self.fault else self._pending)

    @property
    def is_full(self) -> bool:
        waiting = sum(len(each.indices) for each in self._pending.values())
        return len(self._pending) >= self._concurrency or waiting >= 4 * self._concurrency

    def add(self, index: int, request: Request) -> Iterator[tuple[int, Reply]]:
        """Yields the reply at once if it is stored."""
        key = self._cache.key(request)
        if key in self._pending:
            self._pending[key].indices.append(index)
        else:
            self._pending[key] = _Pending(request, [index])
            yield from self._start(key)

    def collect(self, waits: bool) -> Iterator[tuple[int, Reply]]:
        """Yields the replies that have come. If it `waits`, that is only for a moment."""
        self._check_cancelled()
        if waits and self._calls:
            wait(self._calls, POLL_SECONDS, FIRST_COMPLETED)
        elif waits:
            time.sleep(POLL_SECONDS)
        # All are stored before any is yielded, since the caller may never come back.
        for pending, reply in self._store_finished():
            for place, index in enumerate(pending.indices):
                yield index, replace(reply, cached=True) if place and reply.finish != "failed" else reply
        if waits and not self.fault:
            for key in [key for key, each in self._pending.items() if each.call is None]:
                yield from self._start(key)

    def close(self) -> None:
        """Sends nothing more, stores what comes within moments, and records the rest as possibly billed."""
        self._client.stop()
        try:
            wait(self._calls, GRACE_SECONDS)
        finally:
            self._client.hang_up()
            self._pool.shutdown()
            # Ctrl-C may have come between storing a reply and crossing it off.
            self._pending = {key: each for key, each in self._pending.items() if not self._is_stored(key)}
            self._store_finished()
            for request, reply in self._client.abandoned:
                self._cache.put(self._cache.key(request), request, reply)

    @property
    def _calls(self) -> list[Future[Reply]]:
        return [each.call for each in self._pending.values() if each.call]

    def _is_stored(self, key: str) -> bool:
        # A cluster's store answers nothing once the work has stopped, but still takes replies.
        with suppress(UserError):
            return bool(self._cache.get(key, self._pending[key].request))
        return False

    def _start(self, key: str) -> Iterator[tuple[int, Reply]]:
        pending = self._pending[key]
        found = self._cache.get_or_claim(key, pending.request)
        if found is True and self._batch_store and (token := self._batch_store.batch_with(key)):
            self._collect_batch(self._batch_store, token)
            found = self._cache.get(key, pending.request) or True
        if isinstance(found, Reply):
            self._cache.release(key)
            yield from ((index, found) for index in self._pending.pop(key).indices)
        elif found:
            self._check_cancelled()
            pending.call = self._pool.submit(self._client.answer, pending.request)

    def _collect_batch(self, store: BatchStore, token: str) -> None:
        """Collects the batch that holds a request. If that has not ended, a call would buy the reply twice."""
        from verbicl_core.models.hosted.batches import Batches, Ending

        with closing(Batches(self._backend, store, self._cap)) as batches:
            while not (lock := batches.lock()):
                time.sleep(POLL_SECONDS)
                self._check_cancelled()
            with lock:
                for batch in store.open_batches():
                    if batch.token == token and not isinstance(batches.poll(batch), Ending):
                        raise UserError(
                            f"These texts are already in a batch of run {batch.run_id}, and would be paid for twice. "
                            "Wait for it or cancel it, on the Predict page or with `verbicl batches PROJECT`."
                        )

    def _store_finished(self) -> list[tuple[_Pending, Reply]]:
        finished = []
        for key, pending in list(self._pending.items()):
            if not (pending.call and pending.call.done()):
                continue
            if error := pending.call.exception():
                self.fault = self.fault or error
            elif reply := self._store(key, pending.request, pending.call.result()):
                finished.append((pending, reply))
            del self._pending[key]
        return finished

    def _store(self, key: str, request: Request, reply: Reply) -> Reply | None:
        """Stores a reply and returns it, or returns None if it is no answer to this run's request."""
        is_same_model = self._identity.accepts(reply, self._client)
        self._cache.put(key, request, reply if is_same_model else replace(reply, finish="failed"))
        if reply.usage.calls:
            self._identity.learn(self._client)
        if not is_same_model:
            self._client.stop()
            self.fault = self.fault or UserError(
                f"The server changed its model to {reply.model} during the run, so the run was stopped. "
                "Start it again to make a new run with that model."
            )
        was_stopped = reply.finish == "failed" and self._client.is_stopped
        return reply if is_same_model and not was_stopped else None
