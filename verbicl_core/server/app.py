"""The routes. Every reply is JSON but Label Studio's config, and the log holds no text and no secret."""

import asyncio
import logging
import traceback
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from verbicl_core.errors import UserError
from verbicl_core.formats.jsonl import json_lines, label_parts
from verbicl_core.models import CapReached
from verbicl_core.records import Example, Json, to_json
from verbicl_core.server import label_studio
from verbicl_core.server.access import check_access
from verbicl_core.server.batcher import Batcher, size_of
from verbicl_core.server.messages import (
    About,
    Error,
    Health,
    LabelRequest,
    LabelResponse,
    Prediction,
    Reason,
    Refusal,
)
from verbicl_core.server.openapi import description
from verbicl_core.tasks.base import quoted
from verbicl_core.workflow.applying.prediction import context_names
from verbicl_core.workflow.results.attribution import Attributed

Body = TypeVar("Body", bound=BaseModel)
Handler = Callable[[Request], Awaitable[object]]

_BODY_SECONDS = 60
_BLANK = Prediction(
    label=None, status="empty", confidence=None, answered_by=None, remark="The text is blank."
)
# These refusals' messages never quote a request or a model's server, so they may be logged.
_LOGGED_IN_FULL = ("cap_reached", "forbidden", "too_large", "wrong_config", "busy")
_log = logging.getLogger(__name__)


class Service:
    """Answers requests with a batcher's predictions. `app` is the ASGI application."""

    def __init__(self, batcher: Batcher, token: str | None) -> None:
        self._batcher, self._token, self._limits = batcher, token, batcher.limits
        self._predictor, self._task = batcher.predictor, batcher.predictor.task
        self._context_names = context_names(self._predictor)
        self.model_version = f"verbicl-{self._predictor.fingerprint[:12]}"
        routes = [
            Route("/health", _health),
            self._route("GET", "/", self._about),
            self._route("GET", "/openapi.json", self._openapi),
            self._route("POST", "/label", self._label),
            self._route("GET", "/label-studio.xml", self._studio_config),
            self._route("POST", "/setup", self._studio_setup),
            self._route("POST", "/predict", self._studio_predict),
            Route("/webhook", _studio_event, methods=["POST"]),
            Route("/train", _studio_event, methods=["POST"]),
        ]
        self.app = Starlette(routes=routes, exception_handlers={404: _no_route, 405: _no_route})

    def _route(self, method: str, path: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                check_access(request.headers, self._token)
                answer = await handler(request)
                return answer if isinstance(answer, Response) else _JSON(to_json(answer))
            except ClientDisconnect:
                return Response(status_code=400)
            except Exception as error:
                refusal = _as_refusal(error)
                said = f" {refusal.message}" if refusal.code in _LOGGED_IN_FULL else ""
                _log.warning("%s %s: %s %s.%s", method, path, refusal.status, refusal.code, said)
                return _refused(refusal)

        return Route(path, endpoint, methods=[method])

    async def _about(self, request: Request) -> About:
        return About(
            task=self._task.spec.kind,
            labels=self._task.allowed(),
            context=self._context_names,
            model=next((model.name for model in self._predictor.models), None),
            model_version=self.model_version,
            limits=self._limits,
            cap=self._batcher.cap,
            spent=self._batcher.usage.cost,
        )

    async def _openapi(self, request: Request) -> Json:
        return description(self._predictor, self.model_version, self._limits, bool(self._token))

    async def _label(self, request: Request) -> LabelResponse:
        shape = 'Send {"texts": ["a text", "another"]}. A text may also be {"text": "...", "context": {...}}.'
        texts = (await self._read(request, LabelRequest, shape)).texts
        self._check_count(texts)
        examples = [
            Example("", each) if isinstance(each, str) else Example("", each.text, each.context)
            for each in texts
        ]
        for at, example in enumerate(examples):
            if size_of(example) > self._limits.characters:
                raise Refusal(
                    "too_large",
                    f"texts[{at}] has {size_of(example):,} characters, and the limit is {self._limits.characters:,}. "
                    "Split it, or start the server with a higher --max-characters.",
                )
        found = await self._predict(request, examples)
        return LabelResponse(predictions=list(map(self._prediction, found)), model_version=self.model_version)

    def _prediction(self, found: Attributed | None) -> Prediction:
        if found is None:
            return _BLANK
        answer, confidence = found.prediction.answer, found.prediction.confidence
        return Prediction(
            label=label_parts(answer.label, self._task)[0] if answer else None,
            status=found.prediction.status,
            confidence=confidence,
            answered_by=found.answered_by,
            remark=found.prediction.remark or self._lacking(found.example),
        )

    def _lacking(self, example: Example) -> str:
        missing = [name for name in self._context_names if name not in example.context]
        return (
            f"The labeller learnt with the context {quoted(missing)}, which this text lacks."
            if missing
            else ""
        )

    async def _studio_config(self, request: Request) -> Response:
        return Response(label_studio.config_for(self._predictor), media_type="text/plain")

    async def _studio_setup(self, request: Request) -> Json:
        setup = await self._read(request, label_studio.Setup)
        if missing := label_studio.Layout(self._predictor, setup.config).missing:
            _log.warning("Label Studio's config has no place for %s, so it will not show them.", missing)
        return {"model_version": self.model_version}

    async def _studio_predict(self, request: Request) -> Json:
        asked = await self._read(request, label_studio.Predict)
        self._check_count(asked.tasks)
        layout = label_studio.Layout(self._predictor, asked.label_config)
        # One long text must not cost the other tasks their predictions.
        examples = [
            each if size_of(each) <= self._limits.characters else Example("", "")
            for each in map(layout.example_of, asked.tasks)
        ]
        found = await self._predict(request, examples)
        return {"results": [layout.predictions(each, self.model_version) for each in found]}

    async def _read(self, request: Request, kind: type[Body], advice: str = "") -> Body:
        """Reads a JSON body, and refuses it as soon as it is known to be too large."""
        most, body = self._limits.megabytes * 2**20, bytearray()
        too_large = Refusal(
            "too_large",
            f"The body is larger than the limit of {self._limits.megabytes:,} MB. Send fewer texts at a time, or "
            "start the server with a higher --max-megabytes.",
        )
        if int(request.headers.get("content-length", 0)) > most:
            raise too_large
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > most:
                        raise too_large
            return kind.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
        except TimeoutError:
            raise Refusal("too_slow") from None
        except ValidationError as error:
            raise _invalid(error, advice) from None

    def _check_count(self, texts: Sequence[object]) -> None:
        if len(texts) > self._limits.texts:
            raise Refusal(
                "too_large",
                f"The request has {len(texts):,} texts, and the limit is {self._limits.texts:,}. Send fewer at a "
                "time, or start the server with a higher --max-texts.",
            )

    async def _predict(self, request: Request, examples: Sequence[Example]) -> list[Attributed | None]:
        """Labels each distinct text once, and gives None for a blank one. It stops if the caller hangs up."""
        keys = [each.fingerprint for each in examples]
        distinct = {key: each for key, each in zip(keys, examples, strict=True) if each.text.strip()}
        answers = self._batcher.submit(list(distinct.values()))
        answered: asyncio.Future[Any] = asyncio.gather(*map(asyncio.wrap_future, answers))
        hung_up: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([answered, hung_up], return_when=asyncio.FIRST_COMPLETED)
            if not answered.done():
                # Nobody is left to hear how the texts in flight end.
                answered.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
                raise ClientDisconnect
            found = dict(zip(distinct, answered.result(), strict=True))
        finally:
            hung_up.cancel()
            for each in answers:
                each.cancel()
        return list(map(found.get, keys))


class _JSON(JSONResponse):
    def render(self, content: Json) -> bytes:
        return json_lines([content])


async def _health(request: Request) -> Response:
    """Needs no token, since a load balancer has none and it tells nothing."""
    return _JSON(to_json(Health(status="UP")))


async def _studio_event(request: Request) -> Response:
    """Reads nothing, since a labeller learns only in its project. Label Studio sends its webhook with no password."""
    return _JSON({"status": "ignored"})


def _invalid(error: ValidationError, advice: str) -> Refusal:
    faults = error.errors(include_input=False, include_url=False)
    if faults[0]["type"] == "json_invalid":
        return Refusal(
            "not_json", f"The body is not JSON in UTF-8 ({faults[0]['ctx']['error']}). {advice}".strip()
        )
    # Of a union's choices, the one that got furthest says most. Their names are no part of the body.
    fault = max(faults, key=lambda each: (len(each["loc"]), each["type"] == "missing"))
    steps = (step for step in fault["loc"] if step not in ("str", "TextInContext"))
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:40]}" for step in steps).lstrip(".")
    return Refusal("wrong_shape", f"{place or 'The body'}: {fault['msg']}. {advice}".strip())


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, CapReached):
        return Refusal("cap_reached", f"{error} To go on, start the server again, which begins a new count.")
    if isinstance(error, UserError):
        return Refusal("model_failed", str(error))
    # The error's own message may quote a text, so only its type and place are logged.
    _log.error("%s, at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal("failed", f"The server failed with {type(error).__name__}. Its log says where.")


def _refused(refusal: Refusal) -> Response:
    body = Error(error=Reason(code=refusal.code, message=refusal.message))
    return _JSON(to_json(body), refusal.status, refusal.headers)


async def _no_route(request: Request, error: Exception) -> Response:
    code = "not_found" if getattr(error, "status_code", 404) == 404 else "wrong_method"
    advice = "Send texts with POST /label. GET /openapi.json describes the rest."
    return _refused(Refusal(code, advice, getattr(error, "headers", None)))
