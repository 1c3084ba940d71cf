"""The back end for a model on this machine."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from verbicl_core import hub
from verbicl_core.models.backend import (
    POLL_SECONDS,
    Backend,
    Capabilities,
    ReplyCache,
    ReplyStream,
    RunContext,
)
from verbicl_core.models.replies import GREETING, MemoryReplies, Reply, Request
from verbicl_core.models.spending import Metered
from verbicl_core.models.tokens import forecast_tokens
from verbicl_core.records import Json, ModelSettings

_CHARACTERS_TOKENISED = 6_000


class LocalBackend(Backend):
    capabilities = Capabilities(
        grammars=True,
        probabilities=True,
        parallel=False,
        limits_vary=False,
        billed=False,
        seconds_per_token=(0.003, 0.04),
    )

    def prepare(self, request: Request) -> Request:
        return replace(super().prepare(request), needs_confidence=True, schema="")

    def _generate(self, requests: Iterable[Request], context: RunContext) -> ReplyStream:
        if self.model.revision:
            self._check_revision(self.identify(context), context)
        with closing(ReplyCache(self, context.replies.store)) as cache:
            for index, request in enumerate(requests):
                key = cache.key(request)
                while (found := cache.get_or_claim(key, request)) is False:
                    context.check_cancelled()
                    time.sleep(POLL_SECONDS)
                if not isinstance(found, Reply):
                    from verbicl_core.models.local.model import load

                    loaded = load(self.model.bare_name, context.progress)
                    found = loaded.answer(request, self.model, context.check_cancelled)
                    cache.put(key, request, found := replace(found, model=self.model.name))
                yield index, found

    def fingerprint(self) -> dict[str, Json]:
        return {"source": hub.folder_state(self.model.bare_name)}

    def identify(self, context: RunContext) -> ModelSettings:
        return replace(self.model, revision=hub.revision(self.model.bare_name))

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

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
        mean, file = super().mean_tokens(texts), _tokenizer_file(self.model.bare_name)
        if not (mean and file and (tokenizer := _tokenizer(file, file.stat().st_mtime_ns))):
            return mean
        sample = "\n".join(texts)[:_CHARACTERS_TOKENISED].encode(errors="replace").decode()
        counted = len(tokenizer.encode(sample, add_special_tokens=False))
        return mean * counted / max(1, forecast_tokens(sample))


def _tokenizer_file(name: str) -> Path | None:
    if (file := Path(name, "tokenizer.json").expanduser()).is_file():
        return file
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # It is no hub id, which loading the model will explain.
        if isinstance(cached := try_to_load_from_cache(name, "tokenizer.json"), str):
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
