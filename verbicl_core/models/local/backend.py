"""The back end for a model on this machine."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from verbicl_core import hub
from verbicl_core.models.backend import (
    POLL_SECONDS,
    Backend,
    Capabilities,
    ReplyCache,
    ReplyStream,
    RunContext,
)
from verbicl_core.models.local.timing import Work, machine_pace, shape_of, work_of_call
from verbicl_core.models.replies import GREETING, MemoryReplies, Reply, Request
from verbicl_core.models.spending import Metered
from verbicl_core.models.tokens import CallSize, forecast_tokens
from verbicl_core.records import Json, ModelSettings

if TYPE_CHECKING:
    from verbicl_core.models.local.engine import Job
    from verbicl_core.models.local.model import LocalModel

_CHARACTERS_TOKENISED = 6_000
_NO_MEMORY = (
    "The GPU has no room for this prompt. Use fewer demonstrations, shorter texts or a smaller model."
)


class LocalBackend(Backend):
    capabilities = Capabilities(
        grammars=True,
        probabilities=True,
        parallel=False,
        limits_vary=False,
        billed=False,
    )

    def prepare(self, request: Request) -> Request:
        return replace(super().prepare(request), needs_confidence=True, schema="")

    def _generate(self, requests: Iterable[Request], context: RunContext) -> ReplyStream:
        if self.model.revision:
            self._check_revision(self.identify(context), context)
        with closing(_Stream(self, context)) as stream:
            for index, request in enumerate(requests):
                yield from stream.add(index, request)
                while stream.is_full:
                    yield from stream.advance()
            while stream.is_busy:
                yield from stream.advance()

    def fingerprint(self) -> dict[str, Json]:
        return {"source": hub.folder_state(self.model.bare_name)}

    def identify(self, context: RunContext) -> ModelSettings:
        return replace(self.model, revision=hub.revision(self.model.bare_name))

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    def forecast_seconds(self, size: CallSize) -> float:
        return self.seconds_for(work_of_call(size))

    def seconds_for(self, work: Work) -> float:
        return work.seconds(*self._shape)

    def first_pace(self) -> float:
        return machine_pace()

    def check_connection(self, context: RunContext) -> str:
        [(_, reply)] = self.generate([GREETING], replace(context, replies=Metered(MemoryReplies())))
        return self._describe_greeting(reply, self.location)

    @property
    def location(self) -> str:
        return "on this machine"

    def mean_tokens(self, texts: Sequence[str]) -> float:
        """Corrects the rule of thumb on a sample, by the model's own tokenizer once that is downloaded.

        Tokenizers differ most outside English: a small one may take two tokens for a Chinese character.
        """
        mean, file = super().mean_tokens(texts), _model_file(self.model.bare_name, "tokenizer.json")
        if not (mean and file and (tokenizer := _tokenizer(file, file.stat().st_mtime_ns))):
            return mean
        sample = "\n".join(texts)[:_CHARACTERS_TOKENISED].encode(errors="replace").decode()
        counted = len(tokenizer.encode(sample, add_special_tokens=False))
        return mean * counted / max(1, forecast_tokens(sample))

    @cached_property
    def _shape(self) -> tuple[float, float]:
        return shape_of(_model_file(self.model.bare_name, "config.json"))


class _Stream:
    """The requests of one call to `generate` that have no reply yet. The model is loaded when one needs it."""

    def __init__(self, backend: LocalBackend, context: RunContext) -> None:
        self._backend, self._model, self._context = backend, backend.model, context
        self._cache = ReplyCache(backend, context.replies.store)
        self._loaded: LocalModel | None = None
        self._running: dict[str, tuple[int, Request, Job[Reply]]] = {}
        # Requests whose reply is on its way, here or in another process.
        self._waiting: list[tuple[int, Request]] = []

    @property
    def is_busy(self) -> bool:
        return bool(self._running or self._waiting)

    @property
    def is_full(self) -> bool:
        room = self._loaded.engine.limits.requests if self._loaded else 1
        return len(self._running) >= room or len(self._waiting) >= self._context.concurrency

    def add(self, index: int, request: Request) -> ReplyStream:
        """Yields the reply if there is one already, and otherwise sets about getting it."""
        key = self._cache.key(request)
        found = key not in self._running and self._cache.get_or_claim(key, request)
        if isinstance(found, Reply):
            yield index, found
        elif not found:
            self._waiting.append((index, request))
        else:
            from verbicl_core.models.local.model import load

            self._context.check_cancelled()
            self._loaded = self._loaded or load(self._model.bare_name, self._context.progress)
            if isinstance(job := self._loaded.submit(request, self._model), Reply):
                yield index, self._store(key, request, job)
            else:
                self._running[key] = index, request, job

    def advance(self) -> ReplyStream:
        """Runs a pass, and yields the replies that it finishes once all of them are stored."""
        self._context.check_cancelled()
        if self._loaded and self._running:
            self._loaded.engine.step(self._context.check_cancelled)
        else:
            time.sleep(POLL_SECONDS)
        finished = []
        for key, (index, request, job) in list(self._running.items()):
            if job.done:
                del self._running[key]
                finished.append((index, self._store(key, request, self._reply(job))))
        yield from finished
        waiting, self._waiting = self._waiting, []
        for index, request in waiting:
            yield from self.add(index, request)

    def close(self) -> None:
        for _, _, job in self._running.values():
            job.done = True
        self._cache.close()

    def _reply(self, job: "Job[Reply]") -> Reply:
        if job.result is None:
            return Reply("", "failed", remark=_NO_MEMORY)
        usage = replace(job.result.usage, seconds=job.seconds)
        return replace(job.result, usage=usage, expected_seconds=self._backend.seconds_for(job.work))

    def _store(self, key: str, request: Request, reply: Reply) -> Reply:
        self._cache.put(key, request, reply := replace(reply, model=self._model.name))
        return reply


def _model_file(name: str, file_name: str) -> Path | None:
    """Finds one of a model's files on this machine, and downloads nothing."""
    if (file := Path(name, file_name).expanduser()).is_file():
        return file
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # It is no hub id, which loading the model will explain.
        if isinstance(cached := try_to_load_from_cache(name, file_name), str):
            return Path(cached)
    return None


@lru_cache(2)
def _tokenizer(file: Path, changed: int) -> Any:
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_file(str(file))
    except Exception:  # the library has no narrower one for a damaged file
        return None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer
