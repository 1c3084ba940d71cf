"""The frozen values that every layer passes around.

Offsets are code points, end exclusive, into text exactly as it was imported.
"""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from textwrap import shorten
from typing import Annotated, Any, Literal, Protocol, TypeAlias, TypeVar

from pydantic import Field, TypeAdapter
from pydantic.dataclasses import dataclass as pydantic_dataclass
from pydantic.dataclasses import rebuild_dataclass

Json: TypeAlias = Any
# A label in its native JSON shape, which only the task kinds look inside.
Label: TypeAlias = Any
Split = Literal["pool", "test"]
# A project holds no blank text, so only a Labeller gives "empty".
Status = Literal["ok", "invalid", "truncated", "refused", "failed", "empty"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
ValueKind = Literal["text", "choice", "number", "integer", "boolean", "date", "time", "datetime", "record"]
Fragment = tuple[int, int]
# Called with (what is happening, done, total). It may raise, which is how a job is cancelled.
Progress = Callable[[str, int, int], None]

CORRECT = "correct"
DEFAULT_MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
TRIAL_MODEL_NOTICE = (
    "SmolLM2-360M is a very small model, only for trying the app. Expect low scores and poor notes."
)


def silent(stage: str, done: int, total: int) -> None:
    """Ignores progress, for a caller that does not show it."""


@dataclass(frozen=True, slots=True)
class Example:
    """One text to label. Its id is unique within its split."""

    id: str
    text: str
    context: Mapping[str, str] = field(default_factory=dict)
    split: Split = "pool"

    @property
    def fingerprint(self) -> str:
        """Hashes the text with its context, so it is equal for duplicates."""
        return digest([self.text, dict(self.context)])


@dataclass(frozen=True, slots=True)
class Row:
    """An example as a file holds it. `label` is None when it has none; `extra` is the file's other columns."""

    text: str
    id: str | None = None
    label: Label = None
    context: Mapping[str, str] = field(default_factory=dict)
    extra: Mapping[str, Json] = field(default_factory=dict)


# A field that only some kinds use is not written while it is empty, so it changes no other kind's stored spec or
# fingerprint. Only a pydantic dataclass obeys this wherever it is nested.
_UNLESS_EMPTY = Field(exclude_if=lambda value: not value)


@pydantic_dataclass(frozen=True, slots=True)
class ValueType:
    """What a field holds: one value of a `kind` or, if `many`, a list of them, which is null only if `nullable`.

    A choice has `choices`, and a record has `fields`. `former` pairs their earlier names with today's. `format` and
    `limits` are as JSON Schema has them, such as "email" and ("minimum", 0).
    """

    kind: ValueKind
    many: bool = False
    nullable: Annotated[bool, _UNLESS_EMPTY] = False
    choices: Annotated[tuple[str | bool | int | float, ...], _UNLESS_EMPTY] = ()
    fields: Annotated[tuple["Term", ...], _UNLESS_EMPTY] = ()
    former: Annotated[tuple[tuple[str, str], ...], _UNLESS_EMPTY] = ()
    format: Annotated[str, _UNLESS_EMPTY] = ""
    limits: Annotated[tuple[tuple[str, str | bool | int | float], ...], _UNLESS_EMPTY] = ()


@pydantic_dataclass(frozen=True, slots=True)
class Term:
    """A name that labels may use, such as an entity type or a role.

    A relation type may list the entity types that it links from (`heads`) and to (`tails`).
    An empty list allows any. A field has a `type`, and holds text if it has none.
    """

    name: str
    definition: str = ""
    heads: Annotated[tuple[str, ...], _UNLESS_EMPTY] = ()
    tails: Annotated[tuple[str, ...], _UNLESS_EMPTY] = ()
    type: Annotated[ValueType | None, _UNLESS_EMPTY] = None


rebuild_dataclass(ValueType)  # type: ignore[arg-type]


@pydantic_dataclass(frozen=True, slots=True)
class TaskSpec:
    """What annotators and the model are told. Events have `roles`, and relations have `relations`, their types."""

    kind: str
    labels: tuple[Term, ...] = ()
    roles: tuple[Term, ...] = ()
    guidelines: str = ""
    relations: Annotated[tuple[Term, ...], _UNLESS_EMPTY] = ()


@dataclass(frozen=True, slots=True)
class Item:
    """One scored unit of a label: a mention, an argument, a form or a class."""

    type: str
    text: str
    fragments: tuple[Fragment, ...] = ()


@dataclass(frozen=True, slots=True)
class Answer:
    """A parsed reply. `unaligned` holds the predicted strings that are not in the text or have an unknown type."""

    label: Label
    unaligned: tuple[Item, ...] = ()


@dataclass(frozen=True, slots=True)
class Outcome:
    """A gold item against a predicted one. `kind` is CORRECT or one of the task's error kinds."""

    example_id: str
    gold: Item | None
    predicted: Item | None
    kind: str
    cause: str = ""

    @property
    def start(self) -> int:
        """Returns where in the text the row lies, or 0 if it has no place there."""
        item = self.gold or self.predicted
        return item.fragments[0][0] if item and item.fragments else 0


@dataclass(frozen=True, slots=True)
class Hint:
    """An accepted note, as a prompt carries it. `at` is where in the text its mistake lies.

    A wording that many examples may share is shown only `once` in a prompt.
    """

    note_id: int
    text: str
    at: int = 0
    once: bool = False


@dataclass(frozen=True, slots=True)
class Convention:
    """A cause that mistakes can share. predictors/icl/notes/statements.py puts each `kind` into words.

    `name` and `other` are names in labels. It applies to the `words`, or to the ending or shape, that `cue` says.
    """

    kind: str
    name: str = ""
    cue: str = ""
    words: str = ""
    other: str = ""
    value: str = ""


@dataclass(frozen=True, slots=True)
class Effect:
    """What a note did on the labelled examples that it was `tried` on: the errors fixed and made, by example id."""

    tried: int
    fixed: Mapping[str, int]
    broken: Mapping[str, int]

    @property
    def fixes(self) -> int:
        return sum(self.fixed.values())

    @property
    def breaks(self) -> int:
        return sum(self.broken.values())


@dataclass(frozen=True, slots=True)
class Demonstration:
    """A labelled example. `prior` is what the model once predicted for it, for prediction feedback."""

    example: Example
    label: Label
    hints: tuple[Hint, ...] = ()
    prior: Label = None


@dataclass(frozen=True, slots=True)
class EncoderSettings:
    """A Hugging Face encoder or a folder. With no layer, the best known one for that encoder is used."""

    name: str
    layer: int | None = None


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float


@dataclass(frozen=True, slots=True)
class ModelSettings:
    """Which model answers. Never holds a key.

    `name` is `local:HUB_ID_OR_FOLDER`, or a model on the server at `base_url` (OpenAI's when None).
    `price_name` is the model to look prices up under, where `name` is a deployment's. A `price` that the
    user entered takes the place of the listed one.
    `max_tokens` overrides the limit that each request asks for. With no `reasoning_effort`, a server's
    model reasons as little as it can.
    `revision` is never entered. A run records in it which model stood behind the name (see `Backend.identify`).
    """

    name: str = DEFAULT_MODEL
    base_url: str | None = None
    temperature: float = 0.0
    seed: int = 0
    max_tokens: int | None = None
    price_name: str | None = None
    price: Price | None = None
    reasoning_effort: Effort | None = None
    revision: str = ""

    @property
    def is_local(self) -> bool:
        return self.name.startswith("local:")

    @property
    def unpriced(self) -> "ModelSettings":
        """Returns the settings without the price, which changes no answer."""
        return replace(self, price=None, price_name=None)

    def same_model(self, other: "ModelSettings") -> bool:
        """Returns whether both name one model with the same options, whatever its price and revision."""
        return replace(self.unpriced, revision=other.revision) == other.unpriced

    @property
    def bare_name(self) -> str:
        """Returns the name without `local:`, which for a local model is its hub id or folder."""
        return self.name.removeprefix("local:")


@dataclass(frozen=True, slots=True)
class Usage:
    """What calls used. `cost` is in US dollars, and None when the price is unknown."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    seconds: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.seconds + other.seconds,
        )


class _HasUsage(Protocol):
    @property
    def usage(self) -> Usage: ...


def total_usage(parts: Iterable[_HasUsage]) -> Usage:
    return sum((each.usage for each in parts), Usage())


@dataclass(frozen=True, slots=True)
class Call:
    """One prompt and its raw reply: the stretch of text asked about, and the demonstrations in prompt order."""

    window: Fragment
    demonstration_ids: tuple[str, ...]
    reply: str = ""


@dataclass(frozen=True, slots=True)
class Prediction:
    """The model's answer for one example. Only `ok` carries an answer; `remark` explains the others.

    A long text takes several calls. `usage` is what the replies took when they were bought. An answer
    `by_student` comes with the ids of the `nearest` labelled examples.
    """

    example_id: str
    status: Status
    answer: Answer | None = None
    confidence: float | None = None
    calls: tuple[Call, ...] = ()
    usage: Usage = Usage()
    remark: str = ""
    by_student: bool = False
    nearest: tuple[str, ...] = ()

    @property
    def label(self) -> Label:
        """Returns the predicted label, or None if there is no answer."""
        return self.answer.label if self.answer else None

    def __repr__(self) -> str:
        if self.answer is None:
            return (
                f"<Prediction, {self.status}: {self.remark}>"
                if self.remark
                else f"<Prediction, {self.status}>"
            )
        label = shorten(repr(self.label), 160, placeholder="…")
        return (
            f"<Prediction {label}{'' if self.confidence is None else f', confidence {self.confidence:.2f}'}>"
        )


@dataclass(frozen=True, slots=True)
class Cascade:
    """How much of a run the language model sees: at most `llm_share` of the texts, or as few as keep `agreement`.

    Once it is fitted, the model is `asked` about this many of its `texts`.
    """

    llm_share: float | None = None
    agreement: float | None = None
    asked: int = 0
    texts: int = 0

    def most_asked(self, texts: int) -> int:
        return texts if self.llm_share is None else math.floor(round(self.llm_share * texts, 6))


T = TypeVar("T")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def to_json(value: object, kind: Any = Any) -> Json:
    """Returns records as plain lists and dictionaries. Give their `kind` to leave out excluded fields."""
    return _adapter(kind).dump_python(value, mode="json")


def from_json(kind: type[T], data: Json) -> T:
    record: T = _adapter(kind).validate_python(data)  # type: ignore[arg-type]
    return record


def digest(value: Json) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
