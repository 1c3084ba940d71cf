"""Sorts a server's errors by what can be done about them."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import httpx2

from verbicl_core.models.servers import KEY_SERVERS, is_openai_or_azure, key_source, server_url
from verbicl_core.records import ModelSettings

_GATEWAY_GAVE_UP = (502, 504, 524)
_QUOTA = r"insufficient_quota|credit[_ ]balance|billing_not_active|billing_hard_limit|spend_limit"
_UNKNOWN_MODEL = r"model_not_found|DeploymentNotFound|(invalid|unknown|not a valid) model|is pinned to"
_BAD_KEY = r"(valid|incorrect)[_ ]api[_ ]key|api[_ ]key[_ ](not valid|invalid)"
_TOO_LONG = r"context[_ ](length|size|window)|prompt is too long|string_above_max_length"
_FILTERED = r"content_filter|content_policy|invalid_prompt|was flagged"


@dataclass(frozen=True, slots=True)
class Fault:
    """A call that gave no completion. `status` is None when no response came. No field holds the key."""

    status: int | None
    message: str
    codes: str = ""
    parameter: str = ""
    retry_after: float | None = None
    connected: bool = True

    @classmethod
    def from_response(cls, response: httpx2.Response, redact: Callable[[str], str]) -> "Fault":
        try:
            body = response.json()
        except ValueError:
            if response.text.lstrip().startswith("<"):
                body = "a web page, not a model's reply"
            else:
                # The words in a reply that was cut off must not be read as an error's.
                body = "a reply that is cut off or unreadable" if response.is_success else response.text
        error = body.get("error", body) if isinstance(body, dict) else body
        fields = error if isinstance(error, dict) else {"message": error}
        retry_after = None
        for header, seconds in (("retry-after", 1), ("retry-after-ms", 0.001)):
            with suppress(KeyError, ValueError):
                retry_after = max(0, float(response.headers[header]) * seconds)
        message = redact(str(fields.get("message") or fields.get("detail") or error))
        return cls(
            response.status_code,
            " ".join(message.split())[:400].encode(errors="replace").decode(),
            codes=f"{fields.get('type')} {fields.get('code')}",
            parameter=str(fields.get("param") or ""),
            retry_after=retry_after,
        )

    def __str__(self) -> str:
        if self.status is None:
            return f"The server did not answer: {self.message}"
        return f"The server answered {self.status}: {self.message}"

    @property
    def is_filtered(self) -> bool:
        return self._mentions(_FILTERED)

    @property
    def is_too_long(self) -> bool:
        return self.status == 413 or (self.status != 429 and self._mentions(_TOO_LONG))

    @property
    def is_transient(self) -> bool:
        """A success with no completion in it is a proxy's page, a body that was cut off, or an error behind it."""
        return self.status is None or self.status in (408, 409, 429) or not 300 <= self.status < 500

    @property
    def may_be_billed(self) -> bool:
        """Whether the model may have done the work, though its reply was lost, filtered or unreadable."""
        if self.status is None:
            return self.connected
        return self.status < 300 or self.status in _GATEWAY_GAVE_UP or self.is_filtered

    def refused_parameter(self, optional: Iterable[str]) -> str | None:
        """Which of the `optional` parameters that were sent the server objects to."""
        if self.status not in (400, 403, 422, 500, 501):
            return None
        names = list(optional)
        named = re.search(rf"\b({'|'.join(names)})\b", f"{self.parameter} {self.message}")
        if named:
            return named[1]
        # Servers have many words for a schema that they cannot enforce.
        return "response_format" if "response_format" in names and self.status in (400, 422) else None

    def fatal_message(self, model: ModelSettings) -> str | None:
        """What to tell the user when every other call would fail in the same way."""
        url = server_url(model)
        if self.status == 402 or self._mentions(_QUOTA):
            return f"The account at {url} has no quota or credit left. Add some, then run this again."
        if self.status in (404, 405) or self._mentions(_UNKNOWN_MODEL):
            return f"{url} does not serve a model called {model.name}. Check the name and the address. {self}"
        if self.status in (401, 403) or self._mentions(_BAD_KEY):
            return _key_advice(model) + (f" {self}" if self.status == 403 else "")  # a 401 quotes the key
        if self.status is not None and 300 <= self.status < 400:
            return f"{url} redirects elsewhere, and redirects are not followed. Give the final address."
        return None

    def _mentions(self, pattern: str) -> bool:
        return re.search(pattern, f"{self.codes} {self.message}", re.IGNORECASE) is not None


def _key_advice(model: ModelSettings) -> str:
    url = server_url(model)
    if source := key_source(model):
        return f"{url} refused the key in {source}. Set a key that may use {model.name}, then restart."
    if not model.base_url:
        return f"{url} needs a key. Set OPENAI_API_KEY, then restart."
    key = "VERBICL_API_KEY"
    if is_openai_or_azure(model):
        key = "AZURE_OPENAI_API_KEY" if ".azure." in url else "OPENAI_API_KEY"
    return f"{url} needs a key. Set {key}, set {KEY_SERVERS[key]} to that address, then restart."
