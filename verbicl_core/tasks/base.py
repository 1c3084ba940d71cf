"""The interface of a task kind, which holds all that differs by kind.

A task builds text and reads replies, and never calls a model. The defaults suit a kind whose label is one JSON
value that is right or wrong as a whole, so such a kind writes only the abstract methods.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

from verbicl_core.errors import LabelError, UserError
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
from verbicl_core.tasks.grounding import Conventions

Vocabulary = Literal["labels", "roles", "relations"]
# This maps old names to new names, for each of a task's vocabularies.
Renames = Mapping[Vocabulary, Mapping[str, str]]
# Other tools' formats have a place for each of these shapes but the last, which is any other label.
LabelShape = Literal["class", "classes", "form", "spans", "events", "relations", "json"]

# These are the columns of a confusion matrix that any kind may have beside its classes.
MISSED, INVALID, INSIDE = "(missed)", "(no valid reply)", "(wrong further in)"


# These are the cells that a label fills in one row of a table, by the name of their column.
Cells = Mapping[str, Json]


@dataclass(frozen=True)
class LabelColumns:
    """The columns of a file that together hold its labels. With no `names`, there are only `remarks` to pass on.

    `read` takes a text and its rows of those cells. It returns a label for `validate` or None for an unlabelled
    text, or raises LabelError. It gets rows that are wholly blank only where the file marks their label as empty.
    In the columns named in `lists`, a cell that spells a list in JSON, Python, numpy or R comes as that list.
    """

    names: Sequence[str]
    read: Callable[[str, Sequence[Cells]], Json]
    remarks: Sequence[str] = ()
    lists: Sequence[str] = ()


@dataclass(frozen=True)
class Task(ABC):
    """A task kind, set up with one project's names and a way of scoring."""

    spec: TaskSpec
    scoring: str = "strict"
    conventions: Conventions = field(default_factory=Conventions)

    # Configuration. Each mapping gives the title that a page shows for a key.

    title: ClassVar[str]
    summary: ClassVar[str]
    vocabularies: ClassVar[Mapping[Vocabulary, str]]
    # If this is set, a label may use only the names that the vocabularies list.
    limits_names: ClassVar[bool] = True
    # If this is set, a label holds any number of items, each scored on its own. Otherwise it is one item.
    many_items: ClassVar[bool] = False
    # If this is set, its names are classes of whole texts, which clusters of the pool can propose.
    takes_proposals: ClassVar[bool] = False
    # The names of this vocabulary go on marks, and have colours.
    marked_with: ClassVar[Vocabulary] = "labels"

    def terms(self, vocabulary: Vocabulary) -> tuple[Term, ...]:
        """Returns a vocabulary's names with their definitions."""
        terms: tuple[Term, ...] = getattr(self.spec, vocabulary)
        return terms

    def with_terms(self, vocabulary: Vocabulary, terms: tuple[Term, ...]) -> TaskSpec:
        """Returns the spec with one vocabulary replaced."""
        changed: dict[str, Json] = {vocabulary: terms}
        return replace(self.spec, **changed)

    def allowed(self, vocabulary: Vocabulary = "labels") -> list[str]:
        """Returns a vocabulary's names."""
        return [term.name for term in self.terms(vocabulary)]

    @property
    def is_described(self) -> bool:
        """Returns whether the spec says enough for a model to try the task with no labelled example."""
        has_names = any(self.terms(each) for each in self.vocabularies)
        return has_names or (not self.limits_names and bool(self.spec.guidelines.strip()))

    def variety(self, label: Label) -> Hashable:
        """Returns what `new_terms` could learn from a label, beyond its names. It is shown a label of each variety."""
        return None

    def new_terms(self, names: Sequence[str], labels: Sequence[Label]) -> list[Term]:
        """Returns terms for names that the task lacks, which these imported labels use."""
        return list(map(Term, names))

    # Schemas. If this is set, each term of "labels" has a type, and labels follow every change to the terms.
    has_schema: ClassVar[bool] = False

    def read_schema(self, source: Json) -> tuple[tuple[Term, ...], str]:
        """Returns the terms and the description in a JSON Schema or a pydantic model, or raises UserError."""
        raise UserError(f'A task of the kind "{self.spec.kind}" has no schema. Leave it out.')

    @property
    def label_schema(self) -> Json:
        """Returns the JSON Schema that `read_schema` would take these terms from, or None."""
        return None

    def type_changes(self, before: Mapping[str, Term]) -> list[str]:
        """Says how the terms' types differ from those `before`. Raises UserError if one cannot be used."""
        return []

    def refit(self, text: str, label: Label) -> Answer:
        """Returns a label that was made under earlier terms, with whatever no longer fits as `unaligned`."""
        return Answer(self.validate(text, label))

    # Labels. Every method but `validate` takes a valid one.

    @abstractmethod
    def validate(self, text: str, label: Json) -> Label:
        """Returns the label in canonical form, or raises LabelError. `check_names` checks its names."""

    @abstractmethod
    def items(self, label: Label) -> list[Item]:
        """Returns the units of a label that are scored."""

    @abstractmethod
    def names(self, label: Label) -> dict[Vocabulary, list[str]]:
        """Returns the names that a label takes from each vocabulary, with repeats."""

    @abstractmethod
    def rename(self, label: Label, renames: Renames) -> Label:
        """Returns the label with its names replaced."""

    def same(self, text: str, one: Label, other: Label) -> bool:
        """Returns whether two labels mean the same, however each is spelt."""
        return bool(one == other)

    def checked_form(self, label: Label) -> Json:
        """Returns what an export's checksum covers. It must not change where a spreadsheet only respells a cell."""
        return label

    def is_empty(self, label: Label) -> bool:
        """Returns whether the label says that the text holds nothing to label."""
        return not label

    def vocabulary_of(self, item: Item) -> Vocabulary:
        """Returns the vocabulary that an item's type comes from."""
        return self.marked_with

    def symbols(self, label: Label) -> list[str]:
        """Returns every name in a label, listed in a vocabulary or not, with repeats."""
        return [name for names in self.names(label).values() for name in names]

    def unknown_names(self, label: Label) -> list[str]:
        used = self.names(label)
        return sorted({name for each in used for name in used[each] if name not in self.allowed(each)})

    def check_names(self, label: Label) -> None:
        """Raises LabelError if the label uses a name that the task does not have."""
        if unknown := self.unknown_names(label):
            raise LabelError(
                f"{quoted(unknown)} is not among this task's label names. Add it on the Data page."
            )
        self.check_limits(label)

    def check_limits(self, label: Label) -> None:  # noqa: B027
        """Raises LabelError if the label joins names in a way that their terms rule out."""

    # People.

    # If this is set, a label is shown as highlights on its text. Otherwise it is an outline beside the text.
    marks_text: ClassVar[bool] = False
    # These words stand for a label with no items.
    empty_words: ClassVar[str] = "nothing to mark"
    # This guess at a person's pace serves until a project has times of its own. The default is for typing.
    seconds_a_word: ClassVar[float] = 2.5

    def is_mark(self, item: Item) -> bool:
        """Returns whether an item is shown as a highlight. Any other is a line under the text."""
        return self.marks_text

    def item_line(self, item: Item) -> str:
        """Returns an item as a person reads it."""
        return f"{item.type}: {item.text}"

    def outline(self, label: Label) -> list[str]:
        """Returns the label as indented lines, for a person to read or to compare line by line."""
        return list(map(self.item_line, self.items(label)))

    def one_line(self, label: Label) -> str:
        """Returns the label as one line for a person to read, which is empty if it has no items."""
        return "; ".join(map(str.strip, self.outline(label))) if self.many_items else self.render(label)

    # Files.

    # The shape decides which formats can carry the labels. JSONL and tables carry any.
    shape: ClassVar[LabelShape] = "json"
    # Files give a column of labels these names, best first, as well as names such as "label" and "gold".
    label_columns: ClassVar[tuple[str, ...]] = ()
    # If this is set, an import looks for columns of context, such as an aspect or a pair's second sentence.
    expects_context: ClassVar[bool] = False
    # If this is set, a person can read and edit a label in a spreadsheet's cell.
    fits_cell: ClassVar[bool] = True
    # If this is set, `to_columns` may give a label several rows, and a table's rows of one text are read together.
    many_rows: ClassVar[bool] = False
    # A label that is an object may keep our own records under these keys. Files hold them beside the label.
    side_keys: ClassVar[tuple[str, ...]] = ()

    def to_cell(self, label: Label) -> Json:
        """Returns what a table holds for a label. A list or an object is then written as JSON."""
        return label

    def from_cell(self, value: Json) -> Json:
        """Undoes `to_cell` for `validate`. JSON files hold the label itself, which must pass unchanged."""
        return value

    @property
    def column_names(self) -> Sequence[str]:
        """Returns the names of the columns that a label may be spread over, which also mark a table's header."""
        return ()

    def to_columns(self, text: str, label: Label | None) -> Sequence[Cells] | None:
        """Returns a label's rows in a table, or None to put it in one cell. With no label, it is one blank row."""
        return None

    def find_columns(self, columns: Mapping[str, Iterable[Json]], is_chosen: bool) -> LabelColumns | None:
        """Returns those of a file's columns that spread its labels out, or None if they are in one column.

        Each column can be passed over again and again. If `is_chosen`, the user named just these columns.
        """
        return None

    # Prompts and replies.

    # A text with more characters than this is answered in windows.
    window: ClassVar[int | None] = None
    # A partial grammar may leave out valid replies, because it is learnt from the labels.
    partial_grammar: ClassVar[bool] = False
    # A local model follows this many replies at once inside the grammar.
    beams: ClassVar[int] = 4
    # How many of their demonstrations similar texts share by default. benchmarks/groups.py must show no loss.
    shared_demonstrations: ClassVar[Literal["none", "some", "all"]] = "none"
    # With prediction feedback, a demonstration shows what the model once predicted for it.
    takes_feedback: ClassVar[bool] = False
    # This names the small learners that suit the labels. With none, the model's answers always stand.
    reranker: ClassVar[Literal["classes", "fields", "forms", "multilabel", "spans", "relations"] | None] = (
        None
    )
    # An encoder with this head can be fine-tuned on the labels, as a baseline.
    encoder_head: ClassVar[Literal["sequence", "token"] | None] = None

    @abstractmethod
    def instruction(self) -> str:
        """Returns the top of a prompt: the job, the answer's shape and the names, without the guidelines."""

    @abstractmethod
    def render(self, label: Label) -> str:
        """Returns the label on one line, as the model should answer it."""

    @abstractmethod
    def parse(self, text: str, reply: str) -> Answer:
        """Returns the answer in a reply about this text, or raises LabelError."""

    def definitions(self) -> list[str]:
        """Returns a line of the instruction for each name that has a definition or limits."""
        terms = (term for each in self.vocabularies for term in self.terms(each))
        return [f"- {term.name}: {meaning}" for term in terms if (meaning := explanation(term))]

    @property
    def choices(self) -> tuple[str, ...]:
        """Returns every possible rendered answer, or nothing if they cannot be listed."""
        return ()

    @property
    def schema(self) -> Json:
        """Returns the strict JSON Schema of a reply, or None to leave a hosted model's reply free."""
        return None

    def grammar(self, text: str, seen: Sequence[Demonstration] = ()) -> str:
        """Returns Lark rules for a reply about this text, given the labels `seen`, or "" to leave it free."""
        return ""

    def with_conventions(self, seen: Sequence[Demonstration]) -> Self:
        """Returns this task, set to read replies by the conventions that these labels show."""
        return self

    def with_items(self, text: str, items: Sequence[Item], like: Sequence[Label]) -> Label:
        """Builds a label of just these items, taking whatever items do not say from the labels `like` it.

        A kind that does not override this cannot be voted on item by item, and keeps the first of those labels.
        """
        return like[0]

    def groups(self, label: Label) -> list[tuple[str, list[Item]]]:
        """Returns a label's items in named groups, such as events. By default there is one group, with no name."""
        return [("", self.items(label))]

    def with_groups(self, text: str, groups: Sequence[tuple[str, Sequence[Item]]]) -> Label:
        """Builds the label that has these `groups`."""
        return self.with_items(text, [item for _, items in groups for item in items], ())

    def clip(self, text: str, label: Label, start: int, end: int) -> Label:
        """Returns the part of a label that lies in a window, with offsets into that window."""
        return label

    def merge(self, text: str, pieces: Sequence[tuple[Fragment, Answer]]) -> Answer:
        """Joins the answers for a long text's windows, which are in order and may overlap.

        By default the commonest answer wins, and the earliest breaks a tie.
        """
        counts = Counter(self.render(answer.label) for _, answer in pieces)
        return max((answer for _, answer in pieces), key=lambda answer: counts[self.render(answer.label)])

    # Scores and mistakes.

    # These are the ways in which `compare` can judge, and the kinds of error that it finds.
    scorings: ClassVar[Mapping[str, str]] = {"strict": "Strict"}
    error_kinds: ClassVar[Mapping[str, str]]
    # These explain an error kind, and a column that `error_column` gives, where the title does not.
    error_meanings: ClassVar[Mapping[str, str]] = {}
    column_meanings: ClassVar[Mapping[str, str]] = {
        INSIDE: "Wrong further in: the prediction has the label’s class, and differs in the rest."
    }
    # Notes group the mistakes of these kinds by their name, under this title.
    own_conventions: ClassVar[Mapping[str, str]] = {}
    # This heads the chart of what `with_causes` finds.
    causes_title: ClassVar[str] = "Structural mistakes by cause"

    @property
    def metrics(self) -> tuple[str, ...]:
        """Returns the names of the scores to report, with the headline first."""
        return ("f1", "precision", "recall") if self.many_items else ("exact_match",)

    @property
    def agreement_measure(self) -> Literal["alpha", "f1", "exact_match"]:
        """Returns the name of the measure of agreement between people."""
        return "f1" if self.many_items else "exact_match"

    @property
    def error_columns(self) -> tuple[str, ...]:
        """Returns the columns that every confusion matrix ends with, even if they are empty."""
        return (MISSED if self.many_items else INVALID,)

    def error_column(self, mistake: Outcome) -> str | None:
        """Returns a mistake's column in a confusion matrix, or None if that is the predicted class."""
        if mistake.predicted is None:
            return MISSED if self.many_items else INVALID
        return INSIDE if mistake.gold and mistake.gold.type == mistake.predicted.type else None

    @abstractmethod
    def compare(self, example: Example, gold: Label, answer: Answer | None) -> list[Outcome]:
        """Returns one row for each gold or predicted item. With no answer, all of the gold is missed."""

    def with_causes(self, outcomes: list[Outcome], seen: Sequence[Label]) -> list[Outcome]:
        """Returns the rows with each error's cause filled in, given the labels that the model could have seen."""
        return outcomes

    @abstractmethod
    def describe(self, mistake: Outcome) -> str:
        """Returns a sentence on what went wrong."""

    @abstractmethod
    def rule_note(self, example: Example, mistake: Outcome) -> str:
        """Returns a plain note on a mistake, made without a model."""

    def parts(self, item: Item) -> list[Item]:
        """Returns the named parts of an item that notes can teach one by one, such as the slots of a form.

        A part's text is its value, which is looked for in the example's text. A bare name has none.
        """
        return [item]

    def mistake_terms(self, mistake: Outcome) -> str:
        """Returns the words that set a mistake apart. A note that uses none of them is about something else."""
        return " ".join(f"{item.type} {item.text}" for item in (mistake.gold, mistake.predicted) if item)


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def limits_of(term: Term) -> str:
    """Returns the entity types that a relation type links, as in "from Person to any entity", or "" for no limits."""
    heads, tails = (" or ".join(names) or "any entity" for names in (term.heads, term.tails))
    return f"from {heads} to {tails}" if term.heads or term.tails else ""


def explanation(term: Term) -> str:
    """Returns a term's definition and limits on one line, which is empty if it has neither."""
    limits = limits_of(term)
    return " ".join([*term.definition.split(), *([f"({limits})"] if limits else [])])


def known_name(name: str, allowed: Sequence[str]) -> str | None:
    """Returns the allowed name that this one spells, ignoring outer spaces and, if that is unambiguous, case."""
    name = name.strip()
    if name in allowed:
        return name
    alike = [each for each in allowed if each.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None
