"""Which model really stands behind a name, so that one model's replies are never taken for another's."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from verbicl_core.errors import UserError
from verbicl_core.models.prices import repriced
from verbicl_core.models.replies import Reply, SharedStore
from verbicl_core.models.servers import provider_of, server_url
from verbicl_core.models.spending import Metered
from verbicl_core.models.trust import is_trusted
from verbicl_core.records import ModelSettings, digest, from_json, to_json

if TYPE_CHECKING:
    from verbicl_core.models.hosted.client import Client

_SNAPSHOT_DATE = re.compile(r"-\d{4}-?\d\d-?\d\d$")
# A name whose model has changed in the middle of this many runs is a router's, which picks one for each call.
_CHANGES_OF_A_ROUTER = 2
_GREETING_SECONDS = 5


@dataclass(frozen=True)
class Served:
    """A model as its server names it. `weights` is what the server's list says of them, if it is listed."""

    name: str
    weights: str | None = None

    def may_be(self, other: Self) -> bool:
        return self.name == other.name and (
            self.weights == other.weights or None in (self.weights, other.weights)
        )


@dataclass(frozen=True)
class ServerRecord:
    """What a store has learnt of one model name on one server.

    `served` has each model that has stood behind the name, and `current` is the place of the latest.
    `changes` counts the runs during which the replies named another. `overrun` is the longest output that
    was billed in spite of a lower limit, and `refused` has the parameters that the server would not take.
    """

    served: tuple[Served, ...] = ()
    current: int = 0
    changes: int = 0
    overrun: int = 0
    refused: tuple[str, ...] = ()

    @property
    def latest(self) -> Served | None:
        return self.served[self.current] if self.served else None

    @property
    def revision(self) -> str:
        """Names the current model. The first has no name, since its replies are stored before it is known."""
        return f"{self.served[self.current].name} ({self.current + 1})" if self.current else ""

    @property
    def goes_by_replies(self) -> bool:
        is_listed = self.latest is not None and self.latest.weights is not None
        return not is_listed and self.changes < _CHANGES_OF_A_ROUTER

    def serving(self, now: Served) -> Self:
        known = [place for place, each in enumerate(self.served) if each.may_be(now)]
        place = self.current if self.current in known else min(known, default=len(self.served))
        if known and now.weights is None:
            return replace(self, current=place)
        return replace(self, served=(*self.served[:place], now, *self.served[place + 1 :]), current=place)


def server_record(model: ModelSettings, replies: Metered) -> ServerRecord:
    store = replies.store
    kept = store.server_record(_record_key(model)) if isinstance(store, SharedStore) else None
    return from_json(ServerRecord, kept or {})


class Identity:
    """Keeps a server's record up to date. A store that keeps no records goes by the model's own `revision`."""

    def __init__(self, model: ModelSettings, replies: Metered) -> None:
        self.record = server_record(model, replies)
        self._model, self._replies = model, replies
        self._store = replies.store if isinstance(replies.store, SharedStore) else None
        self._revision = model.revision
        self._verdicts: dict[str, bool] = {}

    def check(self) -> ModelSettings:
        """Asks the server what it serves, and returns the model with that revision."""
        if self._store is None:
            return self._model
        if is_trusted(self._model):
            from verbicl_core.models.hosted.client import Client

            model = repriced(self._model, self._replies.priced)
            cap, overrun = self._replies.cap, self.record.overrun
            with Client(model, 1, cap, attempts=1, timeout=_GREETING_SECONDS, overrun=overrun) as client:
                if now := self._listed(client) or self._greeted(client):
                    self._keep(self.record.serving(now))
        self._revision = self.record.revision
        return replace(self._model, revision=self._revision)

    def accepts(self, reply: Reply, client: "Client") -> bool:
        """Says whether this new reply came from the model that `check` found."""
        if self._store is None or not reply.model:
            return True
        if reply.model not in self._verdicts:
            latest = self.record.latest
            if latest is None or latest.name != reply.model:
                self._note_another_name(reply.model, client)
            self._verdicts[reply.model] = self.record.revision == self._revision
        return self._verdicts[reply.model]

    def learn(self, client: "Client") -> None:
        """Keeps what the calls have shown of the server's habits."""
        overrun = max(self.record.overrun, client.meter.overrun)
        self._keep(replace(self.record, overrun=overrun, refused=tuple(sorted(client.dialect.refused))))

    def _note_another_name(self, name: str, client: "Client") -> None:
        record = self.record
        if listed := self._listed(client):
            self._keep(record.serving(listed))
        elif record.goes_by_replies and record.revision == self._revision:
            counted = replace(record, changes=record.changes + bool(record.served))
            self._keep(counted.serving(Served(name)) if counted.goes_by_replies else counted)

    def _listed(self, client: "Client") -> Served | None:
        """Returns what the server's list tells beyond the name that was asked for. A provider's tells nothing."""
        name, listed = self._model.name, {} if provider_of(self._model) else client.listed()
        if not isinstance(listed, dict):
            if listed.status == 503 and listed.mentions("loading"):
                raise UserError(
                    f"{server_url(self._model)} is still loading its model. Wait, then run this again."
                )
            return None
        for each in (name, f"{name}:latest"):
            if each in listed:
                return Served(each, listed[each]) if listed[each] else None
        # A server with one model answers to any name.
        return Served(*listed.popitem()) if len(listed) == 1 else None

    def _greeted(self, client: "Client") -> Served | None:
        """Makes a tiny call, but only to a server whose replies have named a model other than the one asked for."""
        latest = self.record.latest
        if not (latest and self.record.goes_by_replies):
            return None
        if _SNAPSHOT_DATE.sub("", latest.name) in self._model.name:
            return None
        name = self._name_in_greeting(client)
        if name and name != latest.name and self._name_in_greeting(client) not in ("", name):
            self._keep(replace(self.record, changes=_CHANGES_OF_A_ROUTER))
            return None
        return Served(name) if name else None

    def _name_in_greeting(self, client: "Client") -> str:
        try:
            reply = client.greet()
        except UserError:  # the real calls will meet the same fault, and stored replies need no call
            return ""
        if reply.usage.calls or reply.lost.calls:
            self._replies.put(f"{_record_key(self._model)} greeting", self._model, reply)
        return reply.model

    def _keep(self, record: ServerRecord) -> None:
        if self._store and record != self.record:
            self._store.keep_server_record(_record_key(self._model), to_json(record))
        self.record = record


def _record_key(model: ModelSettings) -> str:
    return digest([server_url(model), model.name])
