"""The values in a logical form, and where its text holds them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from verbicl_core.records import Fragment
from verbicl_core.tasks.forms import Node

# Forms often part what the text joins, as in "5 pm" for "5pm".
PIECES = re.compile(r"[^\W\d_]+|\d+|[^\w\s]")
_WRAPPED = re.compile(r"(['\"]?)(.*?)(\1(?:\s*:\s*[^\W\d]\w*)?)", re.DOTALL)


@dataclass(frozen=True, slots=True, order=True)
class Copy:
    """How a value is written around words from the text, as in `'new york'` or `new_york:ci`."""

    before: str
    after: str
    joiner: str
    lower: bool

    def write(self, words: str) -> str:
        core = self.joiner.join(re.sub(r"(?<=\d)(?=[^\W\d_])", " ", words).split())
        return self.before + (core.lower() if self.lower else core) + self.after


@dataclass(frozen=True, slots=True)
class Leaf:
    """A value as written. If the text holds it, `source` is where, and `copy` is how it was taken."""

    node: Node
    parent: Node
    position: int
    written: str
    source: Fragment | None = None
    copy: Copy | None = None


def leaves(text: str, form: str, tree: Node) -> Iterator[Leaf]:
    """In the form's order. Each value is looked for after the one before it, and then anywhere."""
    values = [
        (child, node, position)
        for node in tree.branches()
        for position, child in enumerate(node.children)
        if not child.bracket
    ]
    pieces = list(PIECES.finditer(text))
    spelt = [piece[0].lower() for piece in pieces]
    cursor = 0
    for child, node, position in sorted(values, key=lambda value: value[0].start):
        written = form[child.start : child.end].strip()
        wrapped = None if node.bracket == "[" else _WRAPPED.fullmatch(written)
        before, core, after = wrapped.groups() if wrapped else ("", written, "")
        wanted = [] if child.variable else [piece.lower() for piece in PIECES.findall(core)]
        starts = (*range(cursor, len(spelt)), *range(cursor))
        first = next((at for at in starts if wanted and spelt[at : at + len(wanted)] == wanted), None)
        if first is None:
            yield Leaf(child, node, position, written)
            continue
        cursor = first + len(wanted)
        start, end = pieces[first].start(), pieces[cursor - 1].end()
        joiner = " " if node.bracket == "[" or before or " " in core else "_"
        copy = Copy(before, after, joiner, lower=core.islower() and not text[start:end].islower())
        yield Leaf(child, node, position, written, (start, end), copy)
