"""Turns requests into calls: adapts the parameters to the server, retries, and counts the cost."""

import json
import random
import time
from collections import defaultdict
from dataclasses import replace
from threading import Event
from typing import Self

from verbicl_core.errors import UserError
from verbicl_core.models.hosted.connection import Completion, Connection
from verbicl_core.models.hosted.faults import Fault
from verbicl_core.models.hosted.throttle import Throttle
from verbicl_core.models.prices import price
from verbicl_core.models.replies import Finish, Reply, Request
from verbicl_core.models.servers import is_openai_or_azure, server_url
from verbicl_core.models.spending import Cap
from verbicl_core.models.tokens import estimate_tokens
from verbicl_core.records import Json, ModelSettings, Usage

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 120
CONNECTION_ATTEMPTS = 3
FAILURES_IN_A_ROW = 3
REASONING_TOKENS = 8192
MOST_CHARACTERS_A_TOKEN = 6  # English averages about four
TEMPLATE_TOKENS = 256  # what a server's chat template may add to a prompt

# The parameters that each (server, model) is known to refuse.
_refused: defaultdict[tuple[str, str], set[str]] = defaultdict(set)


class HostedModel:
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
    ) -> None:
        self.abandoned: list[tuple[Request, Reply]] = []
        self._model = model
        self._cap = cap
        self._url = server_url(model)
        self._attempts = attempts
        self._connection = Connection(model, timeout)
        self._throttle = Throttle(concurrency)
        self._stopped = Event()
        self._failures = 0
        self._reasoning_tokens = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.close()

    def stop(self) -> None:
        """Calls in flight finish, and no other is made."""
        self._stopped.set()

    def answer(self, request: Request) -> Reply:
        room = self._reasoning_tokens
        reply = self._call(request, request.max_tokens + room)
        if room or reply.finish != "length" or reply.text.strip():
            return reply
        # Hidden reasoning used up the limit. Later requests start with the room that it needs.
        try:
            again = self._call(request, request.max_tokens + REASONING_TOKENS)
        except UserError:
            self.abandoned.append((request, replace(reply, finish="failed")))
            raise
        if again.finish == "stop":
            self._reasoning_tokens = REASONING_TOKENS
        return replace(again, usage=reply.usage + again.usage)

    def _call(self, request: Request, limit: int) -> Reply:
        known = _refused[self._url, self._model.name]
        refused = set(known)
        attempt = 1
        while parameters := self._parameters(request, limit, refused):
            with self._throttle.slot() as ticket:
                if self._stopped.is_set():
                    return Reply("", "failed", remark="The run was stopped.")
                result = self._within_cap(request, limit, parameters)
                if isinstance(result, Reply):
                    self._throttle.speed_up()
                    self._failures = 0
                    known |= refused  # only a success shows that dropping them was the cure
                    return result
                if result.status == 429:
                    self._throttle.slow_down(ticket)
            if result.is_filtered:
                usage = Usage(calls=1, cost=price(self._model, 0, 0))
                return Reply("", "refused", usage=usage, remark=str(result), sent=parameters)
            if result.is_too_long:
                remark = f"The prompt is too long for the model. Use fewer demonstrations. {result}"
                return Reply("", "failed", remark=remark, sent=parameters)
            if name := result.refused_parameter(name for name in parameters if name != "model"):
                refused.add(name)
            elif message := result.fatal_message(self._model):
                raise UserError(message)
            elif self._pause(result, attempt):
                attempt += 1
            else:
                return self._give_up(result)
        return Reply("", "failed", remark="The server refused the limit on reply tokens. Try a lower one.")

    def _within_cap(self, request: Request, limit: int, parameters: dict[str, Json]) -> Reply | Fault:
        if self._cap is None:
            return self._send(request, parameters)
        # No token is shorter than a byte.
        most_in = len(request.prompt.encode(errors="replace")) + len(json.dumps(parameters)) + TEMPLATE_TOKENS
        worst, cost = price(self._model, most_in, limit), None
        if worst is None:
            raise UserError(
                f"The price of {self._model.name} is unknown, so a cap cannot hold. Enter it in Settings, or with "
                "--price INPUT OUTPUT on `verbicl configure`, in US dollars for a million tokens (0 0 if it is free)."
            )
        self._cap.hold(worst)
        try:
            result = self._send(request, parameters)
            cost = result.usage.cost if isinstance(result, Reply) else None if result.may_be_billed else 0.0
            return result
        finally:
            self._cap.settle(worst, cost)

    def _send(self, request: Request, parameters: dict[str, Json]) -> Reply | Fault:
        start = time.monotonic()
        result = self._connection.complete(request.prompt, parameters)
        if isinstance(result, Fault):
            return result
        return self._reply(request, result, parameters, time.monotonic() - start)

    def _parameters(self, request: Request, limit: int, refused: set[str]) -> dict[str, Json] | None:
        """None when the server refuses both names of the limit, since a call without one has no bound."""
        # Some servers silently ignore the newer name, and OpenAI's reasoning models refuse the older one.
        names = ["max_tokens", "max_completion_tokens"][:: -1 if is_openai_or_azure(self._model) else 1]
        limit_name = next((name for name in names if name not in refused), None)
        if limit_name is None:
            return None
        parameters: dict[str, Json] = {
            "model": self._model.name,
            limit_name: limit,
            "temperature": self._model.temperature,
            "seed": self._model.seed,
        }
        if request.needs_confidence:
            parameters["logprobs"] = True
        if request.schema or request.choices:
            schema = json.loads(request.schema) if request.schema else _one_of(request.choices)
            strict = {"name": "answer", "strict": True, "schema": schema}
            parameters["response_format"] = {"type": "json_schema", "json_schema": strict}
        return {name: value for name, value in parameters.items() if name not in refused}

    def _pause(self, fault: Fault, attempt: int) -> bool:
        """Waits before another attempt, or says that there is to be none."""
        attempts = self._attempts if fault.connected else min(self._attempts, CONNECTION_ATTEMPTS)
        backoff = FIRST_PAUSE * 2 ** (attempt - 1) * random.uniform(0.75, 1.25)
        seconds = backoff if fault.retry_after is None else fault.retry_after
        if not fault.is_transient or attempt >= attempts or seconds > LONGEST_PAUSE:
            return False
        self._stopped.wait(seconds)
        return True

    def _give_up(self, fault: Fault) -> Reply:
        if not fault.connected:
            raise UserError(
                f"{self._url} cannot be reached ({fault.message}). "
                "Check the address and that the server is running."
            )
        if fault.status not in (400, 422):  # those are about the item, and say nothing of the server
            self._failures += 1
            if self._failures >= FAILURES_IN_A_ROW:
                raise UserError(
                    f"{self._url} keeps failing. Finished replies are kept, so check the server or wait, "
                    f"then run this again. {fault}"
                )
        return Reply("", "failed", remark=str(fault))

    def _reply(self, request: Request, result: Completion, sent: dict[str, Json], seconds: float) -> Reply:
        expected = estimate_tokens(request.prompt)
        tokens = (result.input_tokens or expected, result.output_tokens or estimate_tokens(result.text))
        usage = Usage(1, *tokens, price(self._model, *tokens, result.cached_tokens), seconds)
        finish: Finish = "stop"
        remark = ""
        if result.refusal or result.finish_reason == "content_filter":
            finish, remark = "refused", result.refusal or "The server's content filter stopped the reply."
        elif result.finish_reason == "length":
            finish, remark = "length", "The reply reached its token limit. Raise the model's limit."
        elif result.finish_reason in ("error", "abort"):
            finish, remark = "failed", "The server broke off its reply."
        elif expected > 1000 and 0 < result.input_tokens < len(request.prompt) / MOST_CHARACTERS_A_TOKEN:
            remark = (
                f"The server read {result.input_tokens:,} tokens of a prompt of about {expected:,}, so it "
                "probably cut the prompt. Raise the server's context length, or use fewer demonstrations."
            )
        return Reply(result.text, finish, result.confidence, usage, remark=remark, sent=sent)


def _one_of(choices: tuple[str, ...]) -> Json:
    return {
        "type": "object",
        "properties": {"label": {"type": "string", "enum": list(choices)}},
        "required": ["label"],
        "additionalProperties": False,
    }
