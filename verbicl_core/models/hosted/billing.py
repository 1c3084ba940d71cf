"""Makes one call within the cap, and counts what it cost or may have cost."""

import json
import time
from dataclasses import dataclass, field
from threading import Event

from verbicl_core.errors import UserError
from verbicl_core.models.hosted.connection import Connection
from verbicl_core.models.hosted.faults import Fault
from verbicl_core.models.hosted.parameters import body_of
from verbicl_core.models.hosted.responses import Completion
from verbicl_core.models.prices import price
from verbicl_core.models.replies import Request
from verbicl_core.models.spending import Cap
from verbicl_core.models.tokens import estimate_tokens
from verbicl_core.records import Json, ModelSettings, Usage

_TEMPLATE_TOKENS = 256  # what a server's chat template may add to a prompt


@dataclass
class Bill:
    """One request's calls: those that were answered, and the worst case of those that may be billed without."""

    usage: Usage = field(default_factory=Usage)
    lost: Usage = field(default_factory=Usage)


class Meter:
    """`overrun` is the longest output that the server has billed in spite of a lower limit."""

    def __init__(
        self, model: ModelSettings, connection: Connection, cap: Cap | None, stopped: Event, overrun: int
    ) -> None:
        self.overrun = overrun
        self._cache_writes_seen = False
        self._model, self._connection, self._cap, self._stopped = model, connection, cap, stopped

    def call(
        self, request: Request, limit: int, parameters: dict[str, Json], bill: Bill
    ) -> Completion | Fault | None:
        """Makes the call and adds it to the bill. Returns None if the work was stopped before anything was sent."""
        if self._stopped.is_set():
            return None
        prompt = request.prompt
        held = self._hold(prompt, limit, parameters)
        cost: float | None = None
        try:
            if self._stopped.is_set():  # the hold may have waited for other calls
                cost = 0.0
                return None
            start = time.monotonic()
            result = self._connection.complete(body_of(request, parameters))
            if isinstance(result, Completion):
                usage = self._usage(prompt, limit, result, time.monotonic() - start)
                bill.usage, cost = bill.usage + usage, usage.cost
            elif result.may_be_billed:
                bill.lost += self._worst_case(prompt, limit, parameters)
            else:
                cost = 0.0
            return result
        finally:
            if self._cap:
                self._cap.settle(held, cost)

    def _hold(self, prompt: str, limit: int, parameters: dict[str, Json]) -> float:
        if self._cap is None:
            return 0.0
        worst = self._worst_case(prompt, limit, parameters).cost
        if worst is None:
            raise unknown_price(self._model)
        self._cap.hold(worst)
        return worst

    def _worst_case(self, prompt: str, limit: int, parameters: dict[str, Json]) -> Usage:
        return worst_case(self._model, prompt, limit + 2 * self.overrun, parameters, self._cache_writes_seen)

    def _usage(self, prompt: str, limit: int, result: Completion, seconds: float) -> Usage:
        self._cache_writes_seen |= result.cache_write_tokens > 0
        if result.output_tokens > limit:
            self.overrun = max(self.overrun, result.output_tokens)
        return usage_of(self._model, result, estimate_tokens(prompt), seconds)


def worst_case(
    model: ModelSettings,
    prompt: str,
    most_out: int,
    parameters: dict[str, Json],
    writes_cache: bool = False,
    batch: bool = False,
) -> Usage:
    # No token is shorter than a byte.
    most_in = len(prompt.encode(errors="replace")) + len(json.dumps(parameters)) + _TEMPLATE_TOKENS
    written = most_in if writes_cache or "prompt_cache_options" in parameters else 0
    return Usage(1, most_in, most_out, price(model, most_in, most_out, 0, written, batch=batch))


def usage_of(
    model: ModelSettings, result: Completion, estimated_input: int, seconds: float = 0.0, batch: bool = False
) -> Usage:
    read = result.input_tokens or estimated_input
    written = result.output_tokens or estimate_tokens(result.text or "")
    cost = price(model, read, written, result.cached_tokens, result.cache_write_tokens, batch=batch)
    return Usage(1, read, written, cost, seconds)


def unknown_price(model: ModelSettings) -> UserError:
    return UserError(
        f"The price of {model.name} is unknown, so the spending cap cannot be applied. Enter the price in Settings, "
        "or with "
        "--price INPUT OUTPUT on `verbicl configure`, in US dollars for a million tokens (0 0 if it is free)."
    )
