"""What a model is asked, what it answers, and where answers are kept."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from verbicl_core.records import Json, ModelSettings, Usage

Finish = Literal["stop", "length", "refused", "failed"]


@dataclass(frozen=True, slots=True)
class Request:
    """One prompt. A hosted model gets it as a user message, whatever `continues` and `opening` say.

    A local model either `continues` the prompt to the end of the line, or takes it as a chat instruction
    and begins its reply with `opening`. `choices` are the only answers allowed.

    A local model searches for its likeliest replies, `beams` at a time, inside the rule `reply` of `grammar`
    (in llguidance's Lark notation). If the grammar is `partial`, the model also answers freely. A hosted
    model's reply keeps to the JSON `schema`, where its server can enforce one.

    Other requests begin with the same `shared` characters, which a model may read once. That changes no answer.
    """

    prompt: str
    max_tokens: int
    continues: bool = True
    choices: tuple[str, ...] = ()
    needs_confidence: bool = False
    opening: str = ""
    grammar: str = ""
    beams: int = 0
    partial: bool = False
    schema: str = ""
    shared: int = 0


# The smallest useful request, which holds none of the user's text.
GREETING = Request("Reply with the word OK.", max_tokens=16, continues=False)


@dataclass(frozen=True, slots=True)
class Reply:
    """`confidence` is exp(mean token log-probability), or a local model's probability among the choices.

    `usage` is what the reply took when it was bought, also when it is `cached`. `remark` is a failure's
    reason or a warning. `sent` holds the parameters really used, without the prompt or a key.
    `alternatives` holds each answer that a local model weighed, with the logarithm of its weight.
    `model` is the name of what served it, as the server gave it. `lost` is the most that may have been
    billed for calls that brought no reply. A failure is `rejected` if the fault lies in the request, so that
    asking again will not help.
    `expected_seconds` is what a local model's work on it takes at a pace of 1, which its tokens alone do not tell.
    """

    text: str
    finish: Finish
    confidence: float | None = None
    usage: Usage = field(default_factory=Usage)
    cached: bool = False
    remark: str = ""
    sent: Mapping[str, Json] = field(default_factory=dict)
    alternatives: Mapping[str, float] = field(default_factory=dict)
    model: str = ""
    lost: Usage = field(default_factory=Usage)
    rejected: bool = False
    expected_seconds: float = 0.0


class ReplyStore(Protocol):
    """The cache and the ledger in one: `put` is called once for each reply bought.

    A reply that is not final is put only if it may have been paid for, under a key that nothing asks for.
    """

    def get(self, key: str) -> Reply | None: ...

    def put(self, key: str, model: ModelSettings, reply: Reply) -> None: ...


@runtime_checkable
class SharedStore(ReplyStore, Protocol):
    """A reply store that outlives a process, and that several processes may use at once."""

    def session(self) -> AbstractContextManager["SharedStore"]:
        """Yields this store, made quick for one thread to use many times over."""

    def claim(self, key: str) -> AbstractContextManager[object] | None:
        """Takes the sole right to buy this reply, until the result is exited. None if another has it."""

    def server_record(self, key: str) -> Json:
        """Returns what `keep_server_record` was last given under this key, or None."""

    def keep_server_record(self, key: str, record: Json) -> None: ...


class MemoryReplies:
    """A reply store that lasts as long as the object."""

    def __init__(self) -> None:
        self.replies: dict[str, Reply] = {}

    def get(self, key: str) -> Reply | None:
        return self.replies.get(key)

    def put(self, key: str, model: ModelSettings, reply: Reply) -> None:
        self.replies[key] = reply
