"""Puts requests to a model, through the reply store."""

from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from dataclasses import replace
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.models.prices import repriced
from verbicl_core.models.replies import MemoryReplies, Reply, ReplyStore, Request
from verbicl_core.models.servers import check_settings, key_source, server_url
from verbicl_core.models.spending import CapReached, Metered
from verbicl_core.records import ModelSettings, Progress, digest, silent

Answers = Generator[tuple[int, Reply], None, None]


def ask(
    model: ModelSettings,
    requests: Iterable[Request],
    replies: ReplyStore,
    *,
    concurrency: int = 8,
    progress: Progress = silent,
) -> Answers:
    """Yields (index, reply) as replies finish, reading `requests` only a little ahead.

    A bad item is `refused` or `failed` and the rest go on; a fault that would hit every item raises
    UserError. However the run ends, replies already paid for are stored. A Metered store's cap raises
    CapReached once the calls in flight have been yielded. `progress` hears of downloads and loading.
    """
    check_settings(model)
    if concurrency < 1:
        raise UserError("The concurrency must be at least 1.")
    settled = (_settle(model, request) for request in requests)
    if model.is_local:
        return _ask_local(model, settled, replies, progress)
    metered = replies if isinstance(replies, Metered) else Metered(replies)
    return _ask_hosted(repriced(model, metered.priced), settled, metered, concurrency)


def is_cached(model: ModelSettings, request: Request, replies: ReplyStore) -> bool:
    return replies.get(_key(model, _settle(model, request))) is not None


def check_connection(model: ModelSettings, progress: Progress = silent) -> str:
    """Makes one tiny real call. Returns a sentence for the user, or raises UserError."""
    check_settings(model)
    request = Request("Reply with the word OK.", max_tokens=16, continues=False)
    if model.is_local:
        [(_, reply)] = ask(model, [request], MemoryReplies(), progress=progress)
        how = "on this machine"
    else:
        from verbicl_core.models.hosted import HostedModel

        with HostedModel(model, concurrency=1, attempts=1, timeout=20) as hosted:
            reply = hosted.answer(request)
        source = key_source(model)
        how = f"with the key in {source}" if source else "without a key"
    if reply.finish == "failed":
        raise UserError(reply.remark)
    return f"{model.name} answered in {reply.usage.seconds:.1f} seconds, {how}."


def _ask_local(
    model: ModelSettings, requests: Iterable[Request], replies: ReplyStore, progress: Progress
) -> Answers:
    for index, request in enumerate(requests):
        key = _key(model, request)
        if stored := replies.get(key):
            yield index, replace(stored, cached=True)
            continue
        from verbicl_core.models.local import load

        reply = load(model.bare_name, _folder_state(model), progress).answer(request, model)
        _store(replies, key, model, reply)
        yield index, reply


def _ask_hosted(
    model: ModelSettings, requests: Iterable[Request], replies: Metered, concurrency: int
) -> Answers:
    from verbicl_core.models.hosted import HostedModel

    calls: dict[Future[Reply], str] = {}
    askers: dict[str, list[int]] = {}  # the indices waiting on each key in flight

    def collect(timeout: float | None) -> Answers:
        done = wait(calls, timeout, FIRST_COMPLETED).done
        for call in [call for call in calls if call in done]:
            reply, key = call.result(), calls[call]
            _store(replies, key, model, reply)
            del calls[call]
            for place, index in enumerate(askers.pop(key)):
                yield index, replace(reply, cached=True) if place and reply.finish != "failed" else reply

    with HostedModel(model, concurrency, replies.cap) as hosted, ThreadPoolExecutor(concurrency) as pool:
        try:
            for index, request in enumerate(requests):
                key = _key(model, request)
                if key in askers:
                    askers[key].append(index)
                elif stored := replies.get(key):
                    yield index, replace(stored, cached=True)
                else:
                    askers[key] = [index]
                    calls[pool.submit(hosted.answer, request)] = key
                yield from collect(timeout=0)
                while len(calls) >= concurrency or sum(map(len, askers.values())) >= 4 * concurrency:
                    yield from collect(timeout=None)
            while calls:
                yield from collect(timeout=None)
        except CapReached:
            for call in [call for call in calls if call.exception()]:
                del calls[call]
            yield from collect(timeout=0)
            raise
        finally:
            hosted.stop()
            for call in as_completed(calls):  # one that hangs must not keep the others from being stored
                if call.exception() is None:
                    _store(replies, calls[call], model, call.result())
            for request, reply in hosted.abandoned:
                _store(replies, _key(model, request), model, reply)


def _store(replies: ReplyStore, key: str, model: ModelSettings, reply: Reply) -> None:
    if reply.finish != "failed":
        replies.put(key, model, reply)
    elif reply.usage.calls:  # paid for, so it enters the ledger, under a key that is never looked up
        replies.put(f"{key} failed", model, reply)


def _settle(model: ModelSettings, request: Request) -> Request:
    """The request as this model will take it, so that what the model ignores never splits the cache."""
    request = replace(request, max_tokens=model.max_tokens or request.max_tokens)
    if model.is_local:
        return replace(request, needs_confidence=True, schema="")
    return replace(request, continues=False, opening="", grammar="", beams=0)


def _key(model: ModelSettings, request: Request) -> str:
    where = _folder_state(model) if model.is_local else server_url(model)
    return digest([model.name, where, float(model.temperature), model.seed, request.identity])


def _folder_state(model: ModelSettings) -> list[tuple[str, int]]:
    """A model trained again into the same folder is another model. A hub id is no folder, and gives []."""
    files = Path(model.bare_name).expanduser().glob("*model*")
    return sorted((file.name, file.stat().st_mtime_ns) for file in files)
