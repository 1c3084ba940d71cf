"""Puts requests to a model, through the reply store."""

import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace

from verbicl_core.errors import UserError
from verbicl_core.models.caching import ReplyCache, settled
from verbicl_core.models.identity import Identity, identified
from verbicl_core.models.in_flight import POLL_SECONDS, InFlight
from verbicl_core.models.prices import repriced
from verbicl_core.models.replies import GREETING, MemoryReplies, Reply, ReplyStore, Request
from verbicl_core.models.servers import check_settings, key_source
from verbicl_core.models.spending import Metered
from verbicl_core.records import ModelSettings, Progress, silent

Answers = Generator[tuple[int, Reply], None, None]
_TEST_SECONDS = 20


def ask(
    model: ModelSettings,
    requests: Iterable[Request],
    replies: ReplyStore,
    *,
    concurrency: int = 8,
    progress: Progress = silent,
) -> Answers:
    """Yields (index, reply) as replies finish, reading `requests` only a little ahead.

    A bad item is `refused` or `failed` and the rest go on. A fault that would hit every item raises
    UserError, and a Metered store's cap CapReached, once the calls in flight have been yielded.
    An interruption sends nothing more, and waits only moments for those calls. However the run ends, every
    call is recorded in the store. `progress` hears of downloads and loading.
    """
    check_settings(model)
    if concurrency < 1:
        raise UserError("The concurrency must be at least 1.")
    prepared = (settled(model, request) for request in requests)
    if model.is_local:
        return _ask_local(model, prepared, _metered(replies), progress)
    return _ask_hosted(model, prepared, _metered(replies), concurrency)


def is_cached(model: ModelSettings, request: Request, replies: ReplyStore) -> bool:
    metered, request = _metered(replies), settled(model, request)
    cache = ReplyCache(identified(model, metered), metered.store)
    return cache.get(cache.key(request), request) is not None


def check_connection(
    model: ModelSettings, progress: Progress = silent, check_cancelled: Callable[[], None] = lambda: None
) -> str:
    """Makes one tiny real call. Returns a sentence for the user, or raises UserError."""
    check_settings(model)
    if model.is_local:
        [(_, reply)] = ask(
            model, [GREETING], Metered(MemoryReplies(), check_cancelled=check_cancelled), progress=progress
        )
        how = "on this machine"
    else:
        reply = _greet(model, check_cancelled)
        source = key_source(model)
        how = f"with the key in {source}" if source else "without a key"
    if reply.finish == "failed":
        raise UserError(reply.remark)
    name = model.name if reply.model in ("", model.name) else f"{model.name} ({reply.model})"
    return f"{name} answered in {reply.usage.seconds:.1f} seconds, {how}."


def list_models(model: ModelSettings) -> list[str]:
    """The names that this model's server lists, in alphabetical order. Raises UserError if it lists none."""
    from verbicl_core.models.hosted import HostedModel

    with HostedModel(model, concurrency=1) as hosted:
        listed = hosted.listed(_TEST_SECONDS)
    if not isinstance(listed, dict):
        raise UserError(listed.fatal_message(model) or f"The models could not be listed. {listed}")
    if not listed:
        raise UserError("The server lists no models. Load or download one there first.")
    return sorted(listed, key=str.casefold)


def _greet(model: ModelSettings, check_cancelled: Callable[[], None]) -> Reply:
    from verbicl_core.models.hosted import HostedModel

    with HostedModel(model, 1, attempts=1, timeout=_TEST_SECONDS) as hosted, ThreadPoolExecutor(1) as pool:
        call = pool.submit(hosted.greet)
        try:
            while wait([call], POLL_SECONDS).not_done:
                check_cancelled()
        finally:
            hosted.hang_up()
    return call.result()


def _metered(replies: ReplyStore) -> Metered:
    return replies if isinstance(replies, Metered) else Metered(replies)


def _ask_local(
    model: ModelSettings, requests: Iterable[Request], replies: Metered, progress: Progress
) -> Answers:
    if model.revision:  # an earlier version's run has none
        _check_revision(model, identified(model, replies), replies)
    with closing(ReplyCache(model, replies.store)) as cache:
        for index, request in enumerate(requests):
            key = cache.key(request)
            while (found := cache.get_or_claim(key, request)) is False:
                replies.check_cancelled()
                time.sleep(POLL_SECONDS)
            if not isinstance(found, Reply):
                from verbicl_core.models.local import load

                loaded = load(model.bare_name, cache.where, progress)
                found = replace(loaded.answer(request, model, replies.check_cancelled), model=model.name)
                cache.put(key, request, found)
            yield index, found


def _ask_hosted(
    model: ModelSettings, requests: Iterable[Request], replies: Metered, concurrency: int
) -> Answers:
    from verbicl_core.models.hosted import HostedModel

    identity = Identity(model, replies)
    now = repriced(identity.check(), replies.priced)
    _check_revision(model, now, replies)
    with (
        HostedModel(now, concurrency, replies.cap, overrun=identity.record.overrun) as hosted,
        closing(ReplyCache(now, replies.store)) as cache,
        closing(InFlight(hosted, cache, identity, replies, concurrency)) as in_flight,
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


def _check_revision(then: ModelSettings, now: ModelSettings, replies: Metered) -> None:
    if replies.same_revision and then.revision != now.revision:
        raise UserError(
            f"Another model now stands behind the name {then.name}, so this run cannot go on. "
            "Start a new run, or put the earlier model back."
        )
