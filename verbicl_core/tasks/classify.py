"""The task kind for classification, which gives each text one class."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from verbicl_core.errors import LabelError
from verbicl_core.records import CORRECT, Answer, Example, Item, Json, Label, Outcome
from verbicl_core.tasks import replies
from verbicl_core.tasks.base import Renames, Task, Vocabulary, quoted
from verbicl_core.tasks.grounding import occurrences
from verbicl_core.tasks.replies import fold_name, match_name, name_schema, record_schema

_QUOTED_WORDS = 12
_WRAPPING = " \t\r\"'“”‘’*`_[].!"
# These set an answer apart in a sentence, as in "Sentiment: positive" or "The label is toxic, because".
_CLAUSE_BREAK = re.compile(
    r"[:;!()]|(?<!\d)[.,]|[.,](?!\d)|(?:^|\s)[-–—>]+\s|\b(?:is|as|because)\b", re.IGNORECASE
)
_NEGATION = re.compile(r"\b(?:not|no|never|neither|nor|cannot)\b|n['’]t\b", re.IGNORECASE)
# In "Toxic: no" or "Spam: 0.02" the class is the question, and not the answer.
_DENIED = re.compile(
    r"(?:[:=,(–—-][\s*]*(?:no|none|false|unlikely|absent|n/a|not really|not at all)|[:=][\s*]*\d[\d.,]*%?)\W*$",
    re.IGNORECASE,
)
_LINES_READ, _LONGEST_LINE = 50, 2_000


class Classify(Task):
    title = "Classes"
    summary = "Give each text one label: sentiment, emotion, stance, topic and the like."
    vocabularies: ClassVar[Mapping[Vocabulary, str]] = {"labels": "Classes"}
    error_kinds: ClassVar[Mapping[str, str]] = {"wrong_label": "Wrong class", "invalid": "No valid reply"}
    seconds_a_word = 0.3  # Choosing a class takes little more than reading.
    shape = "class"
    label_columns = (
        *("label_text", "label_name", "class", "sentiment", "polarity", "stance", "emotion", "intent"),
        *("category", "topic", "cats", "tag", "output", "label_id", "target"),
    )
    expects_context = True
    window = 8_000
    takes_feedback = True
    takes_proposals = True
    reranker = "classes"
    shared_demonstrations = "all"
    encoder_head = "sequence"
    agreement_measure = "alpha"

    @property
    def metrics(self) -> tuple[str, ...]:
        # One class's F1 can be high while the other class is never found, so it is not the headline.
        usual = ("macro_f1", "accuracy")
        return (*usual, "binary_f1") if len(self.spec.labels) == 2 else usual

    @property
    def choices(self) -> tuple[str, ...]:
        return tuple(self.allowed())

    @property
    def schema(self) -> Json:
        return record_schema({"label": name_schema(self.allowed())})

    def validate(self, text: str, label: Json) -> Label:
        if not isinstance(label, str | int | float) or not str(label).strip():
            raise LabelError(f"A class is one name, not {str(label)[:60]!r}.")
        return str(label).lower() if isinstance(label, bool) else " ".join(str(label).split())

    def items(self, label: Label) -> list[Item]:
        return [Item(label, label)]

    def names(self, label: Label) -> dict[Vocabulary, list[str]]:
        return {"labels": [label]}

    def rename(self, label: Label, renames: Renames) -> Label:
        return renames.get("labels", {}).get(label, label)

    def outline(self, label: Label) -> list[str]:
        return [label]

    def instruction(self) -> str:
        ask = f"Give the input one of these labels: {quoted(self.allowed())}. Answer with the label alone."
        return "\n".join([ask, *self.definitions()])

    def render(self, label: Label) -> str:
        return str(label)

    def parse(self, text: str, reply: str) -> Answer:
        answer = replies.strip_wrapping(reply)
        if answer.startswith("{"):
            value = replies.json_value(answer)
            if not isinstance(value, dict) or not ("label" in value or len(value) == 1):
                raise LabelError('The reply\'s JSON has no "label".')
            answer = self.validate(text, value.get("label", next(iter(value.values()))))
        lines = [line[:_LONGEST_LINE] for line in answer.splitlines()[:_LINES_READ]]
        named = list(dict.fromkeys(name for line in lines for name in _classes_in_line(line, self.allowed())))
        if len(named) > 1:
            raise LabelError(f"The reply names more than one label: {quoted(named)}.")
        if not named:
            raise LabelError(f'"{"".join(lines[:1])[:60]}" is not one of the labels.')
        return Answer(named[0])

    def compare(self, example: Example, gold: Label, answer: Answer | None) -> list[Outcome]:
        [expected] = self.items(gold)
        if answer is None:
            return [Outcome(example.id, expected, None, "invalid")]
        [given] = self.items(answer.label)
        return [Outcome(example.id, expected, given, CORRECT if given == expected else "wrong_label")]

    def describe(self, mistake: Outcome) -> str:
        assert mistake.gold
        given = f'Answered "{mistake.predicted.type}"' if mistake.predicted else "Gave none of the labels"
        return f'{given}, but the label is "{mistake.gold.type}".'

    def rule_note(self, example: Example, mistake: Outcome) -> str:
        assert mistake.gold
        contrast = f', not "{mistake.predicted.type}"' if mistake.predicted else ""
        return f'{wording_of(example)} is "{mistake.gold.type}"{contrast}.'


def wording_of(example: Example) -> str:
    """Returns the subject of a note about a whole text, which quotes its opening and any short context."""
    words = example.text.split()
    opening = " ".join(words[:_QUOTED_WORDS]) + ("…" if len(words) > _QUOTED_WORDS else "")
    context = "".join(f' ({key}: "{value}")' for key, value in example.context.items() if len(value) < 40)
    return f'Wording like "{opening}"{context}'


def _classes_in_line(line: str, allowed: Sequence[str]) -> list[str]:
    """Returns the class that a line answers with, followed by any others that make the answer ambiguous."""
    if name := match_class(line, allowed) or match_class(line.rpartition(":")[2], allowed):
        return [name]
    return [] if _DENIED.search(line) else _classes_in_sentence(line, allowed)


def _classes_in_sentence(sentence: str, allowed: Sequence[str]) -> list[str]:
    """Returns the first class that fills a clause before any negation, and those that the rest mentions."""
    clauses = _CLAUSE_BREAK.split(sentence)
    for at, clause in enumerate(clauses):
        if name := match_class(clause, allowed):
            rest = ", ".join([*clauses[:at], *clauses[at + 1 :]])
            # A name such as "Yes, but late" runs over several clauses.
            longer = [each for each in _mentioned(sentence, allowed) if not _mentioned(clause, [each])]
            return [name, *_mentioned(rest, allowed), *longer]
        if _NEGATION.search(clause):
            break
    return []


def match_class(words: str, allowed: Sequence[str]) -> str | None:
    """Returns the class that these words spell. Marks come off a few at a time, since `C#` and `A*` end in one."""
    unwrapped = words.lstrip(_WRAPPING + "#").rstrip(_WRAPPING)
    spellings = (words, words.rstrip(" .!"), unwrapped, unwrapped.rstrip(_WRAPPING + "#"))
    return next(filter(None, (match_name(each, allowed) for each in spellings)), None)


def _mentioned(words: str, allowed: Sequence[str]) -> list[str]:
    key = fold_name(words)
    return [each for each in allowed if occurrences(key, fold_name(each))]
