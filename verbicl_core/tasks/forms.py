"""Logical forms as trees. The first character tells the notation:

call     answer(river(loc_2(stateid('ohio'))))      a name, then its arguments in brackets
prefix   (lambda $0 e (flight $0))                   the name is the first word inside the bracket
words    [IN:CALL [SL:CONTACT my mum ] ]             as prefix, but all except [ and ] is free text
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count

from verbicl_core.errors import LabelError

MAX_DEPTH = 100
MAX_LENGTH = 20_000
_REMEMBERED_FORMS = 16_384

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_WORD_TOKENS = re.compile(r"[\[\]]|[^\s\[\]]+")
_CODE_TOKENS = re.compile(
    r"""[()\[\]{},]
      | "(?:[^"\\]|\\.)*"
      | '(?:[^'\\]|\\.|'(?=\w))*'
      | (?:\s*:\s*|[^\s()\[\]{},":])+
      | "
    """,
    re.VERBOSE,
)
_OPENING = re.compile(r"\s*[(\[{]")
_PIECES = re.compile(r"\w+|[^\w\s]")
_VARIABLE = re.compile(r"(?P<sigil>[$?]\w+)|(?P<lower>[a-z]_?\d*)|(?P<upper>[A-Z]\d*)")


@dataclass
class Node:
    """A name with its arguments, or a leaf when `bracket` is empty. The offsets are into the form."""

    name: str
    start: int
    end: int
    bracket: str = ""
    children: list["Node"] = field(default_factory=list)
    variable: bool = False

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def branches(self) -> Iterator["Node"]:
        return (node for node in self.walk() if node.bracket)


def parse_form(form: str) -> Node:
    """Returns the form's tree, with variables renamed in order of appearance. Raises LabelError where it breaks."""
    if len(form) > MAX_LENGTH:
        raise LabelError(f"The form is longer than {MAX_LENGTH:,} characters.")
    opening = form.lstrip()[:1]
    free_text, head_first = opening == "[", opening in _CLOSERS
    root = Node("", 0, len(form), bracket="…")
    stack, previous = [root], ""
    for match in (_WORD_TOKENS if free_text else _CODE_TOKENS).finditer(form):
        token, node = match[0], stack[-1]
        after_word = previous == "word"
        previous = token
        if token in _CLOSERS and (token == "[" or not free_text):
            stack.append(_open(node, match, named_before=after_word and not head_first))
            if len(stack) > MAX_DEPTH:
                raise LabelError(f"The form nests more than {MAX_DEPTH} deep.")
        elif token in _CLOSERS.values() and (token == "]" or not free_text):
            if node is root or token != _CLOSERS[node.bracket]:
                raise LabelError(
                    f'The "{token}" at character {match.start() + 1} closes nothing that is open.'
                )
            if head_first and not node.name and not node.children and len(stack) == 2:
                raise LabelError("The brackets are empty.")
            stack.pop().end = match.end()
        elif token != "," or free_text:
            if not free_text and token[0] in "\"'" and (len(token) < 2 or token[0] not in token[1:]):
                raise LabelError(f"The quote at character {match.start() + 1} is never closed.")
            previous = "word"
            # In call notation only a comma ends an argument, so `state(new york)` has one.
            in_call, opens_call = not head_first and node is not root, _OPENING.match(form, match.end())
            if head_first and node is not root and not node.name and not node.children:
                node.name = token.strip()
            elif after_word and node.children and (free_text or (in_call and not opens_call)):
                node.children[-1].name += f" {token}"
                node.children[-1].end = match.end()
            else:
                node.children.append(Node(token.strip(), *match.span()))
    tree = _finished(root, stack[-1])
    if not free_text:
        _rename_variables(tree)
    return tree


def _open(parent: Node, bracket: re.Match[str], named_before: bool) -> Node:
    if not named_before:
        parent.children.append(Node("", *bracket.span()))
    parent.children[-1].bracket = bracket[0]
    return parent.children[-1]


def _finished(root: Node, innermost: Node) -> Node:
    if innermost is not root:
        name = f' of "{innermost.name}"' if innermost.name else ""
        raise LabelError(f'The "{innermost.bracket}"{name} is never closed.')
    if not root.children:
        raise LabelError("The form is empty.")
    if len(root.children) == 1:
        return root.children[0]
    if not root.children[-1].bracket:
        raise LabelError(f'"{root.children[-1].name[:40]}" stands outside all brackets.')
    return root


def _family(node: Node) -> str | None:
    """Returns the style in which a leaf is spelt like a variable, such as `$0`, `x1` or `A`, or None."""
    match = None if node.bracket else _VARIABLE.fullmatch(node.name)
    return match.lastgroup if match else None


def _bound(node: Node) -> Node | None:
    """Returns the variable that a node binds, which is its first argument if that recurs deeper inside."""
    first, *rest = node.children or [node]
    deeper = (leaf for child in rest for leaf in child.walk() if leaf is not child)
    return first if _family(first) and any(leaf.name == first.name for leaf in deeper) else None


def _rename_variables(tree: Node) -> None:
    # "$5" or "B" may be a constant, so a spelling counts as a variable only in a form that binds one like it.
    families = {_family(bound) for node in tree.branches() if (bound := _bound(node))}
    uses = Counter(node.name for node in tree.walk())
    numbers, free = count(), dict[str, str]()

    def visit(node: Node, scope: dict[str, str]) -> None:
        # Prolog-style capitals keep one meaning throughout; the others have a scope.
        if (bound := _bound(node)) and _family(bound) != "upper" and bound.name not in {**scope, **free}:
            scope = scope | {bound.name: f"${next(numbers)}"}
        family = _family(node)
        if family in families and (uses[node.name] > 1 or not _could_be_constant(node.name)):
            if node.name not in scope and node.name not in free:
                free[node.name] = f"${next(numbers)}"
            node.name, node.variable = scope.get(node.name) or free[node.name], True
        for child in node.children:
            visit(child, scope)

    visit(tree, {})


def _could_be_constant(name: str) -> bool:
    return name[0] not in "$?" or name[1:].isdigit()


def content(node: Node) -> tuple[object, ...]:
    """Returns a value that is equal for forms that differ only in spacing and variable names."""
    return node.bracket, node.variable, _PIECES.findall(node.name), list(map(content, node.children))


@lru_cache(_REMEMBERED_FORMS)
def identity(form: str) -> str:
    """Returns a form's `content` as a string, for use as a key."""
    return repr(content(parse_form(form)))


def skeleton(node: Node, free_text: bool = False) -> tuple[object, ...]:
    """Returns the tree with its constants blanked. A constant written `name:type` keeps its type."""
    if node.bracket or node.variable:
        children = [skeleton(child, node.bracket == "[") for child in node.children]
        return node.bracket, _PIECES.findall(node.name), children
    typed = re.fullmatch(r"[^\s\"']+\s*:\s*([^\W\d]\w*)", node.name)
    return (typed[1] if typed and not free_text else "",)
