"""What every task kind can do. A task builds text and reads replies, and never calls a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

from verbicl_core.errors import LabelError
from verbicl_core.records import (
    Answer,
    Demonstration,
    Example,
    Fragment,
    Item,
    Json,
    Label,
    Outcome,
    TaskSpec,
    Term,
)
from verbicl_core.tasks.grounding import Conventions, folded
from verbicl_core.tasks.structure import Structure

Vocabulary = Literal["labels", "roles"]
# Old name to new name, for each of a task's vocabularies.
Renames = Mapping[Vocabulary, Mapping[str, str]]


@dataclass(frozen=True)
class Task(ABC):
    spec: TaskSpec
    scoring: str = "strict"
    conventions: Conventions = field(default_factory=Conventions)

    title: ClassVar[str]
    summary: ClassVar[str]
    # The lists of names that the owner defines, each with what a page calls it.
    vocabularies: ClassVar[Mapping[Vocabulary, str]]
    # Each error kind, with what a page calls it.
    error_kinds: ClassVar[Mapping[str, str]]
    # What an error kind means, where its title does not say.
    error_meanings: ClassVar[Mapping[str, str]] = {}
    # Whether a label points into the text, and so may hold any number of items.
    marks_text: ClassVar[bool] = False
    # Whether a label may use only the names that the vocabularies list.
    limits_names: ClassVar[bool] = True
    # A text with more characters than this is answered in windows.
    window: ClassVar[int | None] = None
    # The small learners that suit these labels. With none, the model's answers always stand.
    reranker: ClassVar[Literal["classes", "forms", "spans"] | None] = None
    # The ways that `compare` can judge, each with what a page says of it.
    scorings: ClassVar[Mapping[str, str]] = {"strict": "Strict"}

    @abstractmethod
    def validate(self, text: str, label: Json) -> Label:
        """The label in canonical form, or LabelError. Its names are not checked: see `check_names`."""

    @abstractmethod
    def items(self, label: Label) -> list[Item]:
        """The scored units of a valid label."""

    @abstractmethod
    def names(self, label: Label) -> dict[Vocabulary, list[str]]:
        """The names that a valid label uses, with repeats."""

    @abstractmethod
    def rename(self, label: Label, renames: Renames) -> Label:
        """The label with its names replaced."""

    @abstractmethod
    def instruction(self) -> str:
        """The top of a prompt: the job, the answer's shape and the names, without the guidelines."""

    @abstractmethod
    def render(self, label: Label) -> str:
        """The label on one line, as the model should answer it."""

    @abstractmethod
    def parse(self, text: str, reply: str) -> Answer:
        """The answer in a reply, or LabelError."""

    @abstractmethod
    def compare(self, example: Example, gold: Label, answer: Answer | None) -> list[Outcome]:
        """One row for each gold or predicted item. With no answer, all of the gold is missed."""

    @abstractmethod
    def describe(self, mistake: Outcome) -> str:
        """What went wrong, in a sentence."""

    @abstractmethod
    def rule_note(self, example: Example, mistake: Outcome) -> str:
        """A plain note on a mistake, made without a model."""

    @property
    @abstractmethod
    def metrics(self) -> tuple[str, ...]:
        """The names of the scores to report, the headline first."""

    @property
    def choices(self) -> tuple[str, ...]:
        """Every possible rendered answer, where they can be listed."""
        return ()

    @property
    def schema(self) -> Json:
        """The strict JSON Schema of a reply, or None where a reply is not JSON."""
        return None

    def following(self, seen: Sequence[Demonstration]) -> Self:
        """This task, reading replies by the conventions that these labels show."""
        return self

    def grammar(self, text: str) -> str:
        """Lark rules for every valid reply about this text, or "" where the labels must show what is valid."""
        return ""

    def structure(self, seen: Sequence[Demonstration]) -> Structure | None:
        """What these labels show of their language, where a label is written in one."""
        return None

    def with_items(self, text: str, items: Sequence[Item], like: Sequence[Label]) -> Label:
        """A label of just these items. What items do not say is taken from the first label `like` it that does."""
        raise NotImplementedError("a task that marks text says how its items make a label")

    def same(self, text: str, one: Label, other: Label) -> bool:
        """Whether two valid labels say the same, however each was spelt."""
        return bool(one == other)

    def outline(self, label: Label) -> list[str]:
        """The label as indented lines, for a person to read or to compare line by line."""
        return [f"{item.type}: {item.text}" for item in self.items(label)]

    def symbols(self, label: Label) -> list[str]:
        """What the label is built from, with repeats, for counting and completion."""
        return [name for names in self.names(label).values() for name in names]

    def with_causes(self, outcomes: list[Outcome], seen: Sequence[Label]) -> list[Outcome]:
        """The rows with each error's cause filled in, given the labels that the model could have seen."""
        return outcomes

    def merge(self, text: str, pieces: Sequence[tuple[Fragment, Answer]]) -> Answer:
        """One answer from those for the windows of a long text, which are in order and may overlap."""
        raise NotImplementedError("a task that sets a window says how to merge")

    def clip(self, text: str, label: Label, start: int, end: int) -> Label:
        """The part of a label that lies in a window, with offsets into that window."""
        return label

    def mistake_terms(self, mistake: Outcome) -> str:
        """The words that set a mistake apart. A note that uses none of them is about something else."""
        return " ".join(f"{item.type} {item.text}" for item in (mistake.gold, mistake.predicted) if item)

    def terms(self, vocabulary: Vocabulary) -> tuple[Term, ...]:
        return self.spec.labels if vocabulary == "labels" else self.spec.roles

    def with_terms(self, vocabulary: Vocabulary, terms: tuple[Term, ...]) -> TaskSpec:
        return replace(self.spec, labels=terms) if vocabulary == "labels" else replace(self.spec, roles=terms)

    def allowed(self, vocabulary: Vocabulary = "labels") -> list[str]:
        return [term.name for term in self.terms(vocabulary)]

    def unknown_names(self, label: Label) -> list[str]:
        used = self.names(label)
        return sorted({name for each in used for name in used[each] if name not in self.allowed(each)})

    def check_names(self, label: Label) -> None:
        if unknown := self.unknown_names(label):
            raise LabelError(f"{quoted(unknown)} is not among this task's labels. Add it on the Data page.")


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def definitions(terms: Sequence[Term]) -> list[str]:
    """A prompt line for each term that has a definition."""
    return [
        f"- {term.name}: {' '.join(term.definition.split())}" for term in terms if term.definition.strip()
    ]


def known_name(name: str, allowed: Sequence[str]) -> str | None:
    """The allowed name that this one spells, ignoring outer spaces and, where that is unambiguous, case."""
    name = name.strip()
    if name in allowed:
        return name
    alike = [each for each in allowed if each.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def name_key(name: str) -> str:
    """Equal for the ways in which a model may spell one name, such as `Not toxic` and `not_toxic`."""
    return folded(name.replace("_", " "))


def name_meant(name: str, allowed: Sequence[str]) -> str | None:
    """The allowed name that a reply spells, if only one fits."""
    if known := known_name(name, allowed):
        return known
    key = name_key(name)
    alike = [each for each in allowed if name_key(each) == key]
    return alike[0] if len(alike) == 1 else None


def record_schema(fields: Mapping[str, Json]) -> Json:
    """An object as strict response formats want it: every field required, and no others."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def name_schema(names: Sequence[str]) -> Json:
    return {"type": "string", "enum": list(names)}
