"""Turns a request into as many calls as it takes: with fewer parameters, after a pause, or with more room."""

import random
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from threading import Condition, Event, Lock
from typing import Self

from verbicl_core.errors import UserError
from verbicl_core.models.hosted.billing import Bill, Meter
from verbicl_core.models.hosted.connection import Connection
from verbicl_core.models.hosted.faults import Fault
from verbicl_core.models.hosted.parameters import Dialect, Refusals
from verbicl_core.models.hosted.responses import Completion
from verbicl_core.models.hosted.truncation import is_repeating, was_cut
from verbicl_core.models.replies import GREETING, Finish, Reply, Request
from verbicl_core.models.servers import server_url
from verbicl_core.models.spending import Cap
from verbicl_core.models.tokens import estimate_tokens, forecast_tokens
from verbicl_core.records import Json, ModelSettings

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 120
CONNECTION_ATTEMPTS = 3
SCHEMA_ATTEMPTS = 3
FAILURES_IN_A_ROW = 3
SERVER_ERRORS_IN_A_ROW = 30
MORE_ROOM = 8192
LEAST_ROOM = 64
LISTING_SECONDS = 3

_MOST_UNDERCOUNT = 1.5
_OPEN = nullcontext()
_CUT_OFF = (
    "The reply reached its limit of {:,} tokens. Raise the model's limit, or the server's context length."
)
# What a server refuses is remembered until the process ends.
_dialects: Callable[[str, ModelSettings], Dialect] = cache(lambda url, model: Dialect(model))


class Throttle:
    """Halves the calls in flight on a rate limit, then adds one back for each round that succeeds."""

    def __init__(self, most: int, first_alone: bool = False) -> None:
        self._most = most
        self._first_alone = first_alone
        self._limit = float(most)
        self._in_flight = 0
        self._cuts = 0
        self._changed = Condition()

    @contextmanager
    def slot(self) -> Iterator[int]:
        """Waits for room, and gives the ticket that `slow_down` takes."""
        with self._changed:
            self._changed.wait_for(lambda: self._in_flight < (1 if self._first_alone else int(self._limit)))
            self._in_flight += 1
            ticket = self._cuts
        try:
            yield ticket
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def slow_down(self, ticket: int, for_good: bool = False) -> bool:
        """Returns False if the call had the server to itself, so that fewer at once cannot help."""
        with self._changed:
            if ticket != self._cuts:  # calls that were refused together count once
                return True
            had_company = self._limit >= 2
            self._cuts += had_company
            self._limit = max(1.0, self._limit / 2)
            if for_good:
                self._most = int(self._limit)
            return had_company

    def speed_up(self) -> None:
        with self._changed:
            self._first_alone = False
            self._limit = min(self._most, self._limit + 1 / self._limit)


class Client:
    """One run's calls to a server. `answer` may be called from many threads.

    `abandoned` holds what was paid towards each request whose `answer` then raised.
    """

    def __init__(
        self,
        model: ModelSettings,
        concurrency: int,
        cap: Cap | None = None,
        attempts: int = 6,
        timeout: float = 300,
        overrun: int = 0,
    ) -> None:
        self.abandoned: list[tuple[Request, Reply]] = []
        self._model = model
        self._url = server_url(model)
        self._attempts = attempts
        self._stopped = Event()
        self._connection = Connection(model, timeout)
        self.dialect = dialect_of(model)
        self.meter = Meter(model, self._connection, cap, self._stopped, overrun)
        # Under a cap, one call must show that the server keeps to the token limit before many are sent.
        self._throttle = Throttle(concurrency, first_alone=cap is not None)
        self._failures = 0
        self._reasoning_room = 0
        # Each shared beginning has a lock, until a call has put it in the server's cache.
        self._beginnings: dict[int, AbstractContextManager[object]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.close()

    @property
    def is_stopped(self) -> bool:
        return self._stopped.is_set()

    def stop(self) -> None:
        """Calls in flight finish, and no other is made."""
        self._stopped.set()

    def hang_up(self) -> None:
        """Stops, and ends the calls in flight. Their replies fail, with what may be billed as `lost`."""
        self.stop()
        self._connection.hang_up()

    def listed(self, timeout: float = LISTING_SECONDS) -> dict[str, str] | Fault:
        """Returns the name of each model that the server lists, with what it says of that model's weights."""
        return self._connection.models(timeout)

    def answer(self, request: Request) -> Reply:
        bill = Bill()
        try:
            reply = self._after_its_beginning(request, bill)
        except UserError:
            self.stop()
            self.abandoned.append((request, Reply("", "failed", usage=bill.usage, lost=bill.lost)))
            raise
        return replace(reply, usage=bill.usage, lost=bill.lost)

    def greet(self) -> Reply:
        """Makes one tiny call, which shows what serves it even if the reply is cut off."""
        bill = Bill()
        result = self._call(GREETING, GREETING.max_tokens, bill)
        reply = Reply("", "failed", remark=str(result)) if isinstance(result, Fault) else result
        return replace(reply, usage=bill.usage, lost=bill.lost)

    def _after_its_beginning(self, request: Request, bill: Bill) -> Reply:
        """Lets the first request with a shared beginning go alone, since calls that overlap it miss the cache."""
        cache, beginning = self.dialect.cache, request.prompt[: request.shared]
        if cache and (gate := self._beginnings.setdefault(key := hash(beginning), Lock())) is not _OPEN:
            with gate:
                if self._beginnings[key] is gate:
                    try:
                        if _MOST_UNDERCOUNT * forecast_tokens(beginning) >= cache.least_tokens:
                            return self._with_enough_room(request, bill)
                    finally:
                        self._beginnings[key] = _OPEN
        return self._with_enough_room(request, bill)

    def _with_enough_room(self, request: Request, bill: Bill) -> Reply:
        """Searches between the highest limit that cut the reply off and the lowest that the server refused."""
        limit, most = request.max_tokens + self._reasoning_room, request.max_tokens + MORE_ROOM
        cut: Reply | None = None
        too_low, too_high, prompt_tokens = 0, None, estimate_tokens(request.prompt)
        while True:
            before = bill.usage.input_tokens
            result = self._call(request, limit, bill)
            if isinstance(result, Fault):
                too_high, fitting = limit, (result.most_tokens or 0) - prompt_tokens - LEAST_ROOM
                limit = fitting if too_low + LEAST_ROOM <= fitting < limit else (too_low + limit) // 2
                could_fit = result.blames_limit or too_high > request.max_tokens
                if not could_fit or limit < too_low + LEAST_ROOM:
                    remark = f"The prompt is too long for the model. Show it fewer examples. {result}"
                    return cut or Reply("", "failed", remark=remark, rejected=True)
            elif needs_more_room(self._model, result):
                cut, too_low = result, limit
                prompt_tokens = bill.usage.input_tokens - before or prompt_tokens
                limit = most if too_high is None else (limit + too_high) // 2
                if limit < 1.5 * too_low:  # too little more to be worth paying for the whole reply again
                    return cut
            else:
                if cut and not cut.text and result.finish == "stop":  # later requests will need it too
                    self._reasoning_room = max(0, limit - request.max_tokens)
                return result

    def _call(self, request: Request, limit: int, bill: Bill) -> Reply | Fault:
        """Retries until there is a reply or a reason to give up. A Fault is one that is too long."""
        refusals, attempt, bad_generations = Refusals(), 1, 0
        while sent := self.dialect.parameters(request, limit, refusals):
            with self._throttle.slot() as ticket:
                result = self.meter.call(request, limit, sent, bill)
                if result is None:
                    return Reply("", "failed", remark="The run was stopped.")
                if isinstance(result, Completion):
                    self._throttle.speed_up()
                    self.dialect.learn(sent, refusals)
                    return self._reply(request, limit, result, sent)
                if result.is_crowded and self._throttle.slow_down(ticket, for_good=True):
                    continue
                if result.status in (402, 429):
                    self._throttle.slow_down(ticket)
            if result.is_filtered:
                return Reply("", "refused", remark=str(result), sent=sent)
            if result.is_cut_off:
                return Reply("", "length", remark=_CUT_OFF.format(limit), sent=sent)
            if result.is_bad_generation and "response_format" in sent:
                bad_generations += 1
                if bad_generations == SCHEMA_ATTEMPTS:
                    refusals.waived.add("response_format")
            elif result.is_too_long and not result.is_crowded:
                return result
            elif self.dialect.drop_named(result, sent, refusals):
                continue
            elif message := result.fatal_message(self._model):
                raise UserError(message + self._models_on_offer(result))
            elif self._pause(result, attempt):
                attempt += 1
            elif not self.dialect.drop_suspect(result, sent, refusals):
                return self._give_up(request, result, bill)
        return Reply("", "failed", remark="The server refused the limit on reply tokens. Try a lower one.")

    def _pause(self, fault: Fault, attempt: int) -> bool:
        """Waits before another attempt, or says that there is to be none."""
        is_brief = not fault.connected or fault.is_crowded
        attempts = min(self._attempts, CONNECTION_ATTEMPTS) if is_brief else self._attempts
        backoff = FIRST_PAUSE * 2 ** (attempt - 1) * random.uniform(0.75, 1.25)
        seconds = backoff if fault.retry_after is None else fault.retry_after
        if not fault.is_transient or attempt >= attempts or seconds > LONGEST_PAUSE:
            return False
        self._stopped.wait(seconds)
        return True

    def _give_up(self, request: Request, fault: Fault, bill: Bill) -> Reply:
        if not fault.connected:
            raise UserError(
                f"{self._url} cannot be reached ({fault.message}). "
                "Check the address and that the server is running."
            )
        if fault.is_crowded:
            advice = "The prompt and its reply do not fit the server's context. Start the server with a longer one."
            return Reply("", "failed", remark=f"{advice} {fault}")
        if request is not GREETING and self._is_third_failure() and not self._blames_items(fault, bill):
            raise UserError(
                f"{self._url} keeps failing. Finished replies are kept, so check the server or wait, "
                f"then run this again. {fault}"
            )
        return Reply("", "failed", remark=str(fault), rejected=fault.status in (400, 422))

    def _blames_items(self, fault: Fault, bill: Bill) -> bool:
        """Says whether the fault is about these items alone, which a prompt that holds none of them can tell.

        Retries make such items end last, one after another, however far apart they were sent.
        """
        is_worth_waiting = (fault.status or 0) >= 500 and self._failures < SERVER_ERRORS_IN_A_ROW
        if not (is_worth_waiting or fault.status in (400, 422)):
            return False
        reply = self._call(GREETING, GREETING.max_tokens, bill)
        return isinstance(reply, Reply) and reply.finish != "failed"

    def _is_third_failure(self) -> bool:
        self._failures += 1
        return self._failures % FAILURES_IN_A_ROW == 0

    def _models_on_offer(self, fault: Fault) -> str:
        listed = self.listed() if fault.is_unknown_model(self._model) else None
        if not isinstance(listed, dict) or not listed:
            return ""
        return f" Its closest names are {', '.join(get_close_matches(self._model.name, listed, 5, 0))}."

    def _reply(self, request: Request, limit: int, result: Completion, sent: dict[str, Json]) -> Reply:
        self.dialect.bills_cache_writes |= result.cache_write_tokens > 0
        if was_cut(request.prompt, result.input_tokens):
            remark = (
                f"The server read {result.input_tokens:,} tokens of a prompt of about "
                f"{estimate_tokens(request.prompt):,}, and cut the rest. Raise its context length (for Ollama, "
                "OLLAMA_CONTEXT_LENGTH) or show it fewer examples, then run this again."
            )
            if self._is_third_failure():
                raise UserError(remark)
            return Reply("", "failed", remark=remark, sent=sent, model=result.model)
        if request is not GREETING:
            self._failures = 0
        return reply_of(result, limit, sent)


def dialect_of(model: ModelSettings) -> Dialect:
    return _dialects(server_url(model), model)


def needs_more_room(model: ModelSettings, reply: Reply) -> bool:
    """Says whether to ask again with a higher limit. Only thinking gets more than a limit that the user set."""
    if reply.finish != "length":
        return False
    return not reply.text or not (model.max_tokens or is_repeating(reply.text))


def reply_of(result: Completion, limit: int, sent: dict[str, Json]) -> Reply:
    finish: Finish = "stop"
    text, remark = result.text if result.text and result.text.strip() else "", ""
    if result.refusal or result.finish_reason in ("content_filter", "refusal"):
        finish, remark = "refused", result.refusal or "The server's content filter stopped the reply."
    elif result.finish_reason in ("error", "abort"):
        finish, remark = "failed", "The server broke off its reply."
    elif result.finish_reason in ("length", "model_length", "max_tokens"):
        finish = "length"
        remark = "The model kept repeating itself." if is_repeating(text) else _CUT_OFF.format(limit)
    elif result.text is None or (not text and result.output_tokens >= limit):
        finish, remark = "length", f"The model gave no answer within {limit:,} tokens."
    return Reply(text, finish, result.confidence, remark=remark, sent=sent, model=result.model)
