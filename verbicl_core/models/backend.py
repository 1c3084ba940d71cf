"""The interface that every language model is asked through, and the context that slow work runs in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import ClassVar

from verbicl_core.errors import UserError
from verbicl_core.models.prices import PromptCache
from verbicl_core.models.replies import MemoryReplies, Reply, ReplyStore, Request, SharedStore
from verbicl_core.models.servers import check_settings
from verbicl_core.models.spending import Metered
from verbicl_core.models.tokens import CallSize, forecast_tokens
from verbicl_core.records import Json, ModelSettings, Progress, digest, silent

CONCURRENCY = 8
POLL_SECONDS = 0.1
WAITING_FOR_A_BATCH = "Waiting for the batch"

# Each request's position with its reply, in the order in which they finish.
ReplyStream = Generator[tuple[int, Reply], None, None]


@dataclass(frozen=True)
class Batching:
    """Sends a run's requests through the provider's Batch API. With `cancels`, it ends the run's batches instead."""

    run_id: int
    cancels: bool = False


@dataclass(frozen=True)
class RunContext:
    """What slow work needs from its caller: stored replies and the cap, concurrency, progress and cancellation.

    `check_cancelled` is called several times a second while replies are awaited, and raises to stop the work.
    With `same_revision`, a model that has been replaced since its revision was recorded is not asked.
    In a `batch`, a back end reads all of its requests before it answers, so they should come as one stream.
    """

    replies: Metered = field(default_factory=lambda: Metered(MemoryReplies()))
    concurrency: int = CONCURRENCY
    progress: Progress = silent
    check_cancelled: Callable[[], None] = lambda: None
    same_revision: bool = False
    batch: Batching | None = None

    def __post_init__(self) -> None:
        if self.concurrency < 1:
            raise UserError("The concurrency must be at least 1.")

    def with_prefix(self, prefix: str) -> "RunContext":
        """Returns this context with `prefix` before the name of every stage that it reports."""
        return replace(self, progress=lambda stage, done, total: self.progress(prefix + stage, done, total))


@dataclass(frozen=True)
class Capabilities:
    """What callers may rely on, so that none of them asks which back end it has."""

    # It keeps to a grammar. Otherwise it is sent a JSON schema.
    grammars: bool
    # It gives the probability of each answer that it weighed.
    probabilities: bool
    # It answers several requests at once, and fast enough that prompts and replies need not be kept short.
    parallel: bool
    # Its limits can change without notice, so a reply that was cut off is worth asking for again.
    limits_vary: bool
    # Its calls can cost money.
    billed: bool


@dataclass(frozen=True)
class Backend(ABC):
    """A language model. tests/models/test_contract.py checks what every back end promises."""

    model: ModelSettings
    capabilities: ClassVar[Capabilities]

    def generate(self, requests: Iterable[Request], context: RunContext) -> ReplyStream:
        """Yields the replies as they finish, and reads `requests` only a little ahead.

        A bad request is `refused` or `failed`, and the rest go on. A fault that would hit every request raises
        UserError, and the cap raises CapReached, once the calls in flight have been yielded. However the stream
        ends, every call is recorded in the context's store.
        """
        check_settings(self.model)
        return self._generate(map(self.prepare, requests), context)

    def prepare(self, request: Request) -> Request:
        """Returns the request as this model takes it, so that what the model ignores never splits the cache."""
        return replace(request, max_tokens=self.model.max_tokens or request.max_tokens)

    @abstractmethod
    def _generate(self, requests: Iterable[Request], context: RunContext) -> ReplyStream: ...

    @abstractmethod
    def fingerprint(self) -> dict[str, Json]:
        """Returns what decides a reply besides the model's name, temperature and seed: `source`, then options."""

    @abstractmethod
    def identify(self, context: RunContext) -> ModelSettings:
        """Returns the model with the `revision` that would answer now."""

    @abstractmethod
    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        """Returns what a call costs in US dollars, or None if that is unknown."""

    @abstractmethod
    def check_connection(self, context: RunContext) -> str:
        """Makes one tiny call that holds no user's text. Returns a sentence about it, or raises UserError."""

    @property
    @abstractmethod
    def location(self) -> str:
        """Says where texts go, as the end of a sentence."""

    @property
    def prompt_cache(self) -> PromptCache | None:
        """Says how a shared beginning is billed, or is None if it is not known to be any cheaper.

        It goes by the model's name alone, so that no entered price and no batch changes a prompt.
        """
        return None

    def forecast_cost(
        self, calls: int, input_tokens: int, output_tokens: int, shared_tokens: int = 0, beginnings: int = 0
    ) -> float | None:
        """Prices calls of this size, whose first `shared_tokens` are one of so many `beginnings`."""
        each = self.price(input_tokens, output_tokens)
        return None if each is None else calls * each

    @abstractmethod
    def forecast_seconds(self, size: CallSize) -> float:
        """Returns the time to expect for a call at a pace of 1."""

    def first_pace(self) -> float:
        """Returns how many times as long as `forecast_seconds` a call is likely to take, until some have been timed."""
        return 1.0

    def is_final(self, request: Request, reply: Reply) -> bool:
        """Returns whether asking again would be a waste, so that the reply is stored."""
        return reply.finish != "failed"

    def mean_tokens(self, texts: Sequence[str]) -> float:
        return fmean(map(forecast_tokens, texts))

    def _check_revision(self, now: ModelSettings, context: RunContext) -> None:
        if context.same_revision and self.model.revision != now.revision:
            raise UserError(
                f"Another model now stands behind the name {now.name}, so this run cannot go on. "
                "Start a new run, or put the earlier model back."
            )

    def _describe_greeting(self, reply: Reply, how: str) -> str:
        if reply.finish == "failed":
            raise UserError(reply.remark)
        served = "" if reply.model in ("", self.model.name) else f" ({reply.model})"
        return f"{self.model.name}{served} answered in {max(0.1, reply.usage.seconds):.1f} seconds, {how}."


class ReplyCache:
    """One back end's view of a reply store, for prepared requests. Close it to give up its claims."""

    def __init__(self, backend: Backend, store: ReplyStore) -> None:
        self._backend, self._store = backend, store
        self._session = ExitStack()
        self._shared = (
            self._session.enter_context(store.session()) if isinstance(store, SharedStore) else None
        )
        self._claims: dict[str, ExitStack] = {}
        self._options = backend.fingerprint()
        self._source = self._options.pop("source")

    def key(self, request: Request) -> str:
        """Hashes the model, the prompt and every option that is set.

        This is a file format. Prompts are not stored, so no migration could find a reply under another key.
        """
        model = self._backend.model
        sent = [request.prompt, request.max_tokens, request.continues, request.choices]
        sent += [request.needs_confidence, request.opening]
        sent += _set(
            grammar=request.grammar, search=request.beams, partial=request.partial, schema=request.schema
        )
        return digest(
            [model.name, self._source, float(model.temperature), model.seed, sent, *_set(**self._options)]
        )

    def get(self, key: str, request: Request) -> Reply | None:
        stored = self._store.get(key)
        return replace(stored, cached=True) if stored and self._backend.is_final(request, stored) else None

    def get_or_claim(self, key: str, request: Request) -> Reply | bool:
        """Returns the stored reply, or else True if the caller may buy it and False if another process is at it."""
        stored = self.get(key, request)
        if stored or self._shared is None:
            return stored or True
        if (claim := self._shared.claim(key)) is None:
            return False
        self._claims.setdefault(key, ExitStack()).push(claim)
        if stored := self.get(key, request):  # It came just before the claim.
            self.release(key)
        return stored or True

    def put(self, key: str, request: Request, reply: Reply) -> None:
        if self._backend.is_final(request, reply):
            self._store.put(key, self._backend.model, reply)
        elif reply.usage.calls or reply.lost.calls:
            self._store.put(unanswered_key(key), self._backend.model, reply)
        self.release(key)

    def close(self) -> None:
        for key in list(self._claims):
            self.release(key)
        self._session.close()

    def release(self, key: str) -> None:
        if key in self._claims:
            self._claims.pop(key).close()


def unanswered_key(key: str) -> str:
    """Returns a key that is never looked up, for a reply that only the ledger needs."""
    return f"{key} failed"


def _set(**options: Json) -> list[Json]:
    return [option for option in options.items() if option[1]]
