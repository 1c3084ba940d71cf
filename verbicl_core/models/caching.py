"""One model's view of a reply store: what a reply is found by, who may buy it, and which are kept."""

from contextlib import ExitStack
from dataclasses import replace

from verbicl_core import hub
from verbicl_core.models.finality import is_final
from verbicl_core.models.replies import Reply, ReplyStore, Request, SharedStore
from verbicl_core.models.servers import server_url
from verbicl_core.records import ModelSettings, digest


def settled(model: ModelSettings, request: Request) -> Request:
    """The request as this model will take it, so that what the model ignores never splits the cache."""
    request = replace(request, max_tokens=model.max_tokens or request.max_tokens)
    if model.is_local:
        return replace(request, needs_confidence=True, schema="")
    return replace(request, continues=False, opening="", grammar="", beams=0)


class ReplyCache:
    """Takes settled requests, and a model whose revision is known. Close it to give up its claims."""

    def __init__(self, model: ModelSettings, store: ReplyStore) -> None:
        self._model, self._store = model, store
        self._shared = store if isinstance(store, SharedStore) else None
        self._claims: dict[str, ExitStack] = {}
        self.where = hub.folder_state(model.bare_name) if model.is_local else server_url(model)
        # An option that is off stays out of the key, so that replies stored before it existed are found.
        options = {"reasoning_effort": model.reasoning_effort, "revision": model.revision}
        self._options = [option for option in options.items() if option[1] and not model.is_local]

    def key(self, request: Request) -> str:
        model = self._model
        return digest(
            [model.name, self.where, float(model.temperature), model.seed, request.identity, *self._options]
        )

    def get(self, key: str, request: Request) -> Reply | None:
        stored = self._store.get(key)
        return replace(stored, cached=True) if stored and self._is_final(request, stored) else None

    def get_or_claim(self, key: str, request: Request) -> Reply | bool:
        """The stored reply, or else whether the caller may buy it. False means that another process is at it."""
        stored = self.get(key, request)
        if stored or self._shared is None:
            return stored or True
        if (claim := self._shared.claim(key)) is None:
            return False
        self._claims.setdefault(key, ExitStack()).push(claim)
        if stored := self.get(key, request):  # it came just before the claim
            self._release(key)
        return stored or True

    def put(self, key: str, request: Request, reply: Reply) -> None:
        if self._is_final(request, reply):
            self._store.put(key, self._model, reply)
        elif reply.usage.calls or reply.lost.calls:  # for the ledger, under a key that is never looked up
            self._store.put(f"{key} failed", self._model, reply)
        self._release(key)

    def close(self) -> None:
        for key in list(self._claims):
            self._release(key)

    def _release(self, key: str) -> None:
        if key in self._claims:
            self._claims.pop(key).close()

    def _is_final(self, request: Request, reply: Reply) -> bool:
        # Nothing about a local model can change without changing the key.
        return reply.finish != "failed" if self._model.is_local else is_final(request.prompt, reply)
