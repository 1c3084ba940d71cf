"""The task kind for semantic parsing, which gives each text one logical form."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import ClassVar

from verbicl_core.errors import LabelError
from verbicl_core.records import CORRECT, Answer, Demonstration, Example, Item, Json, Label, Outcome
from verbicl_core.tasks.base import INSIDE, Renames, Task, Vocabulary
from verbicl_core.tasks.forms import Node, content, identity, parse_form, skeleton
from verbicl_core.tasks.replies import strip_wrapping
from verbicl_core.tasks.structure import Structure, form_grammar

_LONGEST_QUOTE = 70


class Parse(Task):
    title = "Logical forms"
    summary = "Translate each text into a query, a command or an intent with slots."
    vocabularies: ClassVar[Mapping[Vocabulary, str]] = {"labels": "Predicates to explain (optional)"}
    error_kinds: ClassVar[Mapping[str, str]] = {"structural": "Structural", "value": "Wrong value"}
    error_meanings: ClassVar[Mapping[str, str]] = {
        "structural": "the form has other parts than the label, or cannot be read",
        "value": "the form has the label’s parts, but another name or number in them",
    }
    column_meanings: ClassVar[Mapping[str, str]] = {
        INSIDE: "Wrong further in: the form starts as the label does, and then differs."
    }
    limits_names = False
    shape = "form"
    label_columns = ("form", "logical_form", "parse", "lf", "funql", "sql", "program", "output", "target")
    partial_grammar = True
    reranker = "forms"
    shared_demonstrations = "all"

    def validate(self, text: str, label: Json) -> Label:
        if not isinstance(label, str):
            raise LabelError(f"A logical form is a string, not {str(label)[:60]!r}.")
        parse_form(label)
        return label.strip()

    def items(self, label: Label) -> list[Item]:
        return [Item(_item_type(parse_form(label)), label)]

    def names(self, label: Label) -> dict[Vocabulary, list[str]]:
        """Returns no names, because a form may use any predicate, listed or not."""
        return {}

    def symbols(self, label: Label) -> list[str]:
        return _symbols(parse_form(label))

    def structure(self, seen: Sequence[Demonstration]) -> Structure:
        """Returns what these labels show of their language."""
        return _structure(tuple((each.example.text, self.render(each.label)) for each in seen))

    def grammar(self, text: str, seen: Sequence[Demonstration] = ()) -> str:
        return form_grammar(self.structure(seen), text)

    def rename(self, label: Label, renames: Renames) -> Label:
        new = renames.get("labels", {})
        for node in reversed(list(parse_form(label).branches())):
            if node.name in new:
                at = label.index(node.name, node.start)
                label = label[:at] + new[node.name] + label[at + len(node.name) :]
        return label

    def same(self, text: str, one: Label, other: Label) -> bool:
        return bool(one == other or identity(one) == identity(other))

    def outline(self, label: Label) -> list[str]:
        return list(_outline(label, parse_form(label), 0))

    def instruction(self) -> str:
        ask = "Translate the input into its logical form, in the notation of the examples."
        return "\n".join([f"{ask} Answer with the form alone, on one line.", *self.definitions()])

    def render(self, label: Label) -> str:
        return " ".join(label.split())

    def parse(self, text: str, reply: str) -> Answer:
        form = strip_wrapping(reply)
        first, _, rest = form.partition("\n")
        # A whole form on the first line may be followed by an explanation.
        with suppress(LabelError):
            if rest.lstrip()[:1].isupper() and parse_form(first).bracket:
                form = first
        return Answer(self.validate(text, form))

    def compare(self, example: Example, gold: Label, answer: Answer | None) -> list[Outcome]:
        [expected] = self.items(gold)
        if answer is None:
            return [Outcome(example.id, expected, None, "structural")]
        want, got = parse_form(gold), parse_form(answer.label)
        same_shape = skeleton(want) == skeleton(got)
        kind = CORRECT if content(want) == content(got) else "value" if same_shape else "structural"
        return [Outcome(example.id, expected, Item(_item_type(got), answer.label), kind)]

    def with_causes(self, outcomes: list[Outcome], seen: Sequence[Label]) -> list[Outcome]:
        known = _usage([parse_form(form) for form in seen])
        return [
            replace(row, cause=_cause(row, known)) if row.kind == "structural" else row for row in outcomes
        ]

    def describe(self, mistake: Outcome) -> str:
        wanted, given = _difference(mistake)
        return (
            f"Wrote {given} where the label has {wanted}." if given else "Gave no well-formed logical form."
        )

    def rule_note(self, example: Example, mistake: Outcome) -> str:
        wanted, given = _difference(mistake)
        return f"Here write {wanted}, not {given}." if given else f"Close every bracket, as in {wanted}."

    def parts(self, item: Item) -> list[Item]:
        nodes = (node for node in parse_form(item.text).branches() if node.name)
        return [Item(node.name, _value(node)) for node in nodes] or [item]

    def mistake_terms(self, mistake: Outcome) -> str:
        return " ".join(_difference(mistake))


@lru_cache(2)
def _structure(seen: tuple[tuple[str, str], ...]) -> Structure:
    """Learns from the labelled forms once, and not again for each text of a run."""
    return Structure(seen)


def _symbols(tree: Node) -> list[str]:
    return [node.name for node in tree.branches() if node.name]


def _value(node: Node) -> str:
    """Returns a node's first constant as a text would spell it, without its quotes or its type."""
    leaf = next((child.name for child in node.children if not (child.bracket or child.variable)), "")
    return leaf if node.bracket == "[" else leaf.partition(":")[0].strip("'\" ").replace("_", " ")


def _item_type(tree: Node) -> str:
    """Returns the root's name and, unless it is an intent, the predicate under it. Roots like `answer` say little."""
    if not tree.bracket:
        return "constant"
    if tree.bracket == "[":
        return tree.name
    below = next((child for child in tree.children if child.bracket and child.name), None)
    if below and tree.children[0].variable and below.children and below.children[0].bracket:
        below = below.children[0]  # This skips the "and" under a lambda.
    return f"{tree.name} › {below.name}" if below and tree.name else tree.name or "sequence"


def _outline(form: str, node: Node, depth: int) -> Iterator[str]:
    """Yields a tree's lines. Leading constants stay on their predicate's line, which keeps the tree short."""
    leading = next((i for i, child in enumerate(node.children) if child.bracket), len(node.children))
    words = [form[leaf.start : leaf.end].strip() for leaf in node.children[:leading]]
    name = node.name or "()" if node.bracket else form[node.start : node.end].strip()
    yield "  " * depth + " ".join([name, *words])
    for child in node.children[leading:]:
        yield from _outline(form, child, depth + 1)


def _difference(mistake: Outcome) -> tuple[str, str]:
    """Returns the smallest parts of the gold and the predicted form that hold all of their differences."""
    assert mistake.gold
    gold = mistake.gold.text
    want = parse_form(gold)
    if mistake.predicted is None:
        return _quote(gold, want), ""
    got = parse_form(mistake.predicted.text)
    while want.name == got.name and len(want.children) == len(got.children):
        pairs = [(a, b) for a, b in zip(want.children, got.children, strict=True) if content(a) != content(b)]
        if len(pairs) != 1 or not (pairs[0][0].bracket and pairs[0][1].bracket):
            break
        [(want, got)] = pairs
    return _quote(gold, want, got), _quote(mistake.predicted.text, got, want)


def _quote(form: str, node: Node, other: Node | None = None) -> str:
    """Returns a node's text. In a long one, the branches that `other` also has become an ellipsis."""
    text = form[node.start : node.end]
    if other and len(text) > _LONGEST_QUOTE:
        shared = [content(each) for each in other.branches()]
        for child in reversed(list(_outermost(node, shared))):
            text = text[: child.start - node.start] + "…" + text[child.end - node.start :]
    return " ".join(text.split())


def _outermost(node: Node, wanted: list[tuple[object, ...]]) -> Iterator[Node]:
    for child in node.children:
        if child.bracket and content(child) in wanted:
            yield child
        else:
            yield from _outermost(child, wanted)


def _usage(trees: Sequence[Node]) -> set[tuple[object, ...]]:
    """Returns the names in these trees, the numbers of arguments that each takes, and the slots that each holds."""
    facts: set[tuple[object, ...]] = set()
    for node in (node for tree in trees for node in tree.branches()):
        facts.add(("name", node.name))
        if node.bracket == "[":
            facts.update(("slot", node.name, child.name) for child in node.children if child.bracket)
        else:
            facts.add(("arity", node.name, len(node.children)))
    return facts


def _cause(row: Outcome, known: set[tuple[object, ...]]) -> str:
    assert row.gold
    if row.predicted is None:
        return "unparseable"
    want, got = parse_form(row.gold.text), parse_form(row.predicted.text)
    known = known | _usage([want])
    unseen = _usage([got]) - known
    # A name seen with several arities, such as "and", takes any number.
    arities = Counter(fact[1] for fact in known if fact[0] == "arity")
    if any(fact[0] == "name" for fact in unseen):
        return "unknown symbol"
    if any(fact[0] == "arity" and arities[fact[1]] == 1 for fact in unseen):
        return "arity"
    if any(fact[0] == "slot" for fact in unseen):
        return "slot not seen with its intent"
    return "parts misplaced" if Counter(_symbols(want)) == Counter(_symbols(got)) else "missing or extra part"
