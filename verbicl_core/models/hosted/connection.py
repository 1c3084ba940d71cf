"""One HTTP call to a server, and what came back. The only code that holds a key."""

import math
import os
import re
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

import httpx2
import openai
from pydantic import BaseModel, Field, ValidationError

from verbicl_core.errors import UserError
from verbicl_core.models.hosted.faults import Fault
from verbicl_core.models.servers import key_source, server_url
from verbicl_core.models.trust import require_trusted
from verbicl_core.records import Json, ModelSettings

_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_THINKING = re.compile(r"\A\s*<think>.*?(</think>\s*|\Z)", re.DOTALL)
# Reading the certificates takes longer than many a call.
_certificates = cache(httpx2.create_ssl_context)


# The SDK validates nothing, and its own types demand fields that compatible servers leave out.
class _Token(BaseModel):
    logprob: float


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Details(BaseModel):
    cached_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None


class _Body(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


@dataclass(frozen=True, slots=True)
class Completion:
    """A server's answer. A token count is 0 where the server gave none."""

    text: str
    finish_reason: str | None
    refusal: str
    confidence: float | None
    input_tokens: int
    output_tokens: int
    cached_tokens: int


class Connection:
    def __init__(self, model: ModelSettings, timeout: float) -> None:
        require_trusted(model)
        self._source = key_source(model)
        self._key = os.environ[self._source].strip() if self._source else ""
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"The key in {self._source} holds a character that no key has. Paste it again.")
        # A placeholder key, such as "EMPTY" or "x", may well be part of an honest answer.
        self._is_secret = len(self._key) >= 12
        url = server_url(model)
        remote = urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1")
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",  # left empty, the SDK would look for OPENAI_API_KEY
            max_retries=0,
            timeout=openai.Timeout(timeout, connect=5),
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=remote,  # no proxy for this machine
                verify=_certificates(trust_env=remote),
                event_hooks={"request": [self._strip_headers]},
            ),
        )

    def close(self) -> None:
        self._client.close()

    def complete(self, prompt: str, parameters: dict[str, Json]) -> Completion | Fault:
        body = {"messages": [{"role": "user", "content": prompt}], **parameters}
        try:
            response = self._client.post("/chat/completions", body=body, cast_to=httpx2.Response)
        except UnicodeEncodeError:
            return Fault(400, "The text holds a broken Unicode character.")
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            cause = error.__cause__ or error
            connected = not isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
            return Fault(None, self._redact(str(cause) or type(cause).__name__), connected=connected)
        try:
            return self._read(_Body.model_validate_json(response.content))
        except ValidationError:
            return Fault.from_response(response, self._redact)

    def _read(self, body: _Body) -> Completion:
        choice, usage = body.choices[0], body.usage or _Usage()
        text = _THINKING.sub("", choice.message.content or "")
        tokens = (choice.logprobs or _Logprobs()).content
        return Completion(
            text=self._redact(text) if self._is_secret else text,
            finish_reason=choice.finish_reason,
            refusal=self._redact(choice.message.refusal or ""),
            confidence=math.exp(min(0, sum(t.logprob for t in tokens) / len(tokens))) if tokens else None,
            input_tokens=usage.prompt_tokens or 0,
            output_tokens=usage.completion_tokens or 0,
            cached_tokens=(usage.prompt_tokens_details or _Details()).cached_tokens or 0,
        )

    def _strip_headers(self, request: httpx2.Request) -> None:
        """The SDK adds headers from OPENAI_* variables, which are for OPENAI_API_KEY's server alone."""
        if self._source == "OPENAI_API_KEY":
            return
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def _redact(self, text: str) -> str:
        pattern = re.escape(self._key) if self._is_secret else rf"(?<!\w){re.escape(self._key)}(?!\w)"
        return re.sub(pattern, "[key]", text) if self._key else text
