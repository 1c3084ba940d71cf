"""The language of a project's logical forms, learnt from its labels, and the grammar that keeps a reply to it.

The grammar is in llguidance's Lark notation. Its lexer never backs up, so each copied value is one terminal
with the spaces that follow it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise, zip_longest

from verbicl_core.errors import LabelError
from verbicl_core.records import Fragment, Item
from verbicl_core.tasks.forms import Node, identity, parse_form
from verbicl_core.tasks.grounding import overlap
from verbicl_core.tasks.replies import literal, one_of

# A name and one of its argument places. An intent's slots come in any order, so all have the place 0.
Place = tuple[str, int]
ROOT: Place = ("", -1)
_MOST_TEMPLATES = 64
# Each piece of the text nests the grammar one level deeper, and llguidance limits the depth.
MOST_PIECES = 100
# Forms often part what the text joins, as in "5 pm" for "5pm".
PIECES = re.compile(r"[^\W\d_]+|\d+|[^\w\s]")
_WRAPPED = re.compile(r"(['\"]?)(.*?)(\1(?:\s*:\s*[^\W\d]\w*)?)", re.DOTALL)


@dataclass(frozen=True, slots=True, order=True)
class Copy:
    """The way in which a value is written around words from the text, as in `'new york'` or `new_york:ci`."""

    before: str
    after: str
    joiner: str
    lower: bool

    def write(self, words: str) -> str:
        core = self.joiner.join(re.sub(r"(?<=\d)(?=[^\W\d_])", " ", words).split())
        return self.before + (core.lower() if self.lower else core) + self.after


@dataclass(frozen=True, slots=True)
class Leaf:
    """A value as a form writes it. If the text holds it, `source` says where, and `copy` how it was copied."""

    node: Node
    parent: Node
    position: int
    written: str
    source: Fragment | None = None
    copy: Copy | None = None


@dataclass(frozen=True, slots=True)
class Spelling:
    """The text that comes before and after a symbol's arguments."""

    bracket: str
    opening: str
    closing: str


@dataclass(frozen=True, slots=True)
class Reading:
    """A form, checked against its text and the structure.

    `values` are what it copies, each typed by the name that holds it, and `symbols` are its names and
    constants. A new link puts something where no label has. A stray value should be copied and is not, or
    copies words that another has taken.
    """

    identity: str
    root: str
    symbols: list[str]
    values: list[Item]
    new_links: int
    stray_values: int


class Structure:
    def __init__(self, seen: Sequence[tuple[str, str]]) -> None:
        """Learns from pairs of a text and its form on one line."""
        self.spellings: dict[str, Spelling] = {}
        self.arities: dict[str, set[int]] = defaultdict(set)
        self._separators: Counter[str] = Counter()
        self._names: dict[Place, set[str]] = defaultdict(set)
        self._leaves: dict[Place, list[Leaf]] = defaultdict(list)
        self._forms: list[tuple[str, Node, list[Leaf]]] = []
        for text, form in seen:
            tree = parse_form(form)
            if tree.bracket and all(node.name for node in tree.branches()):
                self._learn(text, form, tree)
        # Names that have stood in the same place are kin, and any of them may stand for another.
        self.kin = _join_groups([self._names[place] for place in sorted(self._names)])
        self.separator = max(self._separators, key=self._separators.__getitem__, default=" ")

    def alike(self, name: str) -> set[str]:
        """Returns the names whose arguments this one may take. Intents share slots, and slots share values."""
        free_text = self.spellings[name].bracket == "["
        return next(kin for kin in self.kin if name in kin) if free_text else {name}

    def names_at(self, places: Iterable[Place]) -> set[str]:
        return {name for place in places for name in self._names.get(place, ())}

    def values_at(self, places: Iterable[Place]) -> list[Copy | str]:
        """Returns the ways of copying and the constants seen in these places.

        A constant such as `all` may be in a text by chance, so a place copies only if most of its values do.
        """
        found = [leaf for place in places for leaf in self._leaves.get(place, ())]
        copying = _mostly_copied(found)
        return list(dict.fromkeys(leaf.copy if leaf.copy and copying else leaf.written for leaf in found))

    def read(self, text: str, form: str) -> Reading:
        tree = parse_form(form)
        found = list(leaves(text, form, tree))
        copied = [leaf for leaf in found if self._copies(leaf)]
        values = [
            Item(leaf.parent.name, text[slice(*leaf.source)], (leaf.source,))
            for leaf in copied
            if leaf.source
        ]
        constants = [leaf.node.name for leaf in found if not self._copies(leaf) and not leaf.node.variable]
        nested = [(node, at, child) for node in tree.branches() for at, child in enumerate(node.children)]
        overlaps = sum(overlap(one.fragments, other.fragments) > 0 for one, other in combinations(values, 2))
        return Reading(
            identity=identity(form),
            root=tree.name,
            symbols=[*(node.name for node in tree.branches()), *constants],
            values=values,
            new_links=sum(not self._was_seen_at(_place(node, at), child) for node, at, child in nested),
            stray_values=len(copied) - len(values) + overlaps,
        )

    def filled(self, root: str, values: Sequence[Item]) -> Iterator[str]:
        """Yields forms with this root and just these values: an intent with such slots, or a label refilled."""
        spelling = self.spellings.get(root)
        if spelling and spelling.bracket == "[":
            slots = [self._slot_with(value) for value in values]
            closing = spelling.closing if slots else spelling.closing.lstrip()
            yield from _well_formed(spelling.opening + self.separator.join(slots) + closing)
            return
        for form, holes in self._templates.get((root, len(values)), ()):
            yield from _well_formed(_fill_template(form, holes, [value.text for value in values]))

    @cached_property
    def _templates(self) -> dict[tuple[str, int], list[tuple[str, list[tuple[Leaf, Copy]]]]]:
        """Returns the commonest forms for each root and number of values, ignoring what the values are."""
        alike: dict[tuple[str, int], dict[str, list[tuple[str, list[tuple[Leaf, Copy]]]]]] = defaultdict(dict)
        for form, tree, found in self._forms:
            holes = [(leaf, leaf.copy) for leaf in found if leaf.copy and self._copies(leaf)]
            blank = _fill_template(form, holes, ["X"] * len(holes))
            alike[tree.name, len(holes)].setdefault(blank, []).append((form, holes))
        return {
            key: [same[0] for same in sorted(groups.values(), key=len, reverse=True)[:_MOST_TEMPLATES]]
            for key, groups in alike.items()
        }

    @cached_property
    def _copying(self) -> dict[Place, bool]:
        return {place: _mostly_copied(found) for place, found in self._leaves.items()}

    def _learn(self, text: str, form: str, tree: Node) -> None:
        self._names[ROOT].add(tree.name)
        for node in tree.branches():
            self.arities[node.name].add(len(node.children))
            self._separators.update(form[a.end : b.start] for a, b in pairwise(node.children))
            if node.children or node.name not in self.spellings:
                self.spellings[node.name] = _spelling(form, node)
            for position, child in enumerate(node.children):
                if child.bracket:
                    self._names[_place(node, position)].add(child.name)
        self._forms.append((form, tree, list(leaves(text, form, tree))))
        for leaf in self._forms[-1][2]:
            self._leaves[_place(leaf.parent, leaf.position)].append(leaf)

    def _copies(self, leaf: Leaf) -> bool:
        """Returns whether a value in this leaf's place is expected to come from the text."""
        place = _place(leaf.parent, leaf.position)
        return not leaf.node.variable and self._copying.get(place, leaf.parent.bracket == "[")

    def _was_seen_at(self, place: Place, child: Node) -> bool:
        return child.name in self._names.get(place, ()) if child.bracket else place in self._leaves

    def _slot_with(self, value: Item) -> str:
        spelling = self.spellings.get(value.type, Spelling("[", f"[{value.type} ", "]"))
        copies = Counter(leaf.copy for leaf in self._leaves.get((value.type, 0), ()) if leaf.copy)
        copy = max(copies, key=copies.__getitem__, default=Copy("", "", " ", lower=False))
        return spelling.opening + copy.write(value.text) + spelling.closing


def _fill_template(form: str, holes: Sequence[tuple[Leaf, Copy]], values: Sequence[str]) -> str:
    for (leaf, copy), value in reversed(list(zip(holes, values, strict=True))):
        form = form[: leaf.node.start] + copy.write(value) + form[leaf.node.end :]
    return form


def _well_formed(form: str) -> Iterator[str]:
    """Yields the form if it parses. Copied words may hold a bracket or a quote."""
    with suppress(LabelError):
        parse_form(form)
        yield form


def _mostly_copied(found: Sequence[Leaf]) -> bool:
    return 2 * sum(leaf.copy is not None for leaf in found) > len(found)


def _place(parent: Node, position: int) -> Place:
    return parent.name, 0 if parent.bracket == "[" else position


def _spelling(form: str, node: Node) -> Spelling:
    if node.children:
        first, last = node.children[0].start, node.children[-1].end
        return Spelling(node.bracket, form[node.start : first], form[last : node.end])
    opening = form[node.start : node.end - 1]
    return Spelling(node.bracket, opening, form[node.start + len(opening.rstrip()) : node.end])


def _join_groups(groups: list[set[str]]) -> list[set[str]]:
    """Joins the groups that share a member."""
    merged: list[set[str]] = []
    for group in groups:
        touching = [each for each in merged if each & group]
        merged = [each for each in merged if not each & group] + [group.union(*touching)]
    return merged


def leaves(text: str, form: str, tree: Node) -> Iterator[Leaf]:
    """Yields a form's values in order. Each is looked for in the text after the one before it, and then anywhere."""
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


def form_grammar(structure: Structure, text: str) -> str:
    """Returns a grammar of the forms that the known symbols can build about this text, or "" if there is none."""
    pieces = list(PIECES.finditer(text))
    if not structure.spellings or not 0 < len(pieces) <= MOST_PIECES:
        return ""
    copies: dict[tuple[Copy, str], str] = {}
    rule = {name: f"n{number}" for number, name in enumerate(structure.spellings)}
    lines = [f"reply: {_kin_rules(structure, [ROOT])[0]}"]
    lines += [
        f"k{i}: {' | '.join(rule[name] for name in sorted(kin))}" for i, kin in enumerate(structure.kin)
    ]
    lines += [f"{rule[name]}: {_node(structure, name, copies)}" for name in rule]
    styles = sorted({(copy.joiner, copy.lower) for copy, _ in copies})
    for (copy, gap), terminal in copies.items():
        words = f"W{styles.index((copy.joiner, copy.lower))}"
        lines.append(f"{terminal}: {literal(copy.before)} {words} {literal(copy.after + gap)}")
    for number, style in enumerate(styles):
        lines += _runs(f"W{number}", pieces, *style)
    return "\n".join(lines)


def _node(structure: Structure, name: str, copies: dict[tuple[Copy, str], str]) -> str:
    """Returns the rule for one name, and adds the terminals that it needs to `copies`."""
    spelling, alike = structure.spellings[name], sorted(structure.alike(name))
    arities = {arity for each in alike for arity in structure.arities[each]}

    def argument(positions: Iterable[int], gap: str) -> str:
        places = [(each, position) for each in alike for position in positions]
        options = [f"{rule} {literal(gap)}" for rule in _kin_rules(structure, places)]
        for value in structure.values_at(places):
            if isinstance(value, Copy):
                options.append(copies.setdefault((value, gap), f"C{len(copies)}"))
            else:
                options.append(literal(value + gap))
        return f"({' | '.join(options)})"

    most, empty = max(arities), literal(spelling.closing.lstrip())
    gaps = [*[structure.separator] * (most - 1), spelling.closing]
    if most == 0:
        body = empty
    elif len(arities) == 1 and (most == 1 or spelling.bracket != "["):
        body = " ".join(argument([position], gap) for position, gap in enumerate(gaps))
    else:
        body = f"{argument(range(most), structure.separator)}* {argument(range(most), spelling.closing)}"
    return f"{literal(spelling.opening)} ({body}{f' | {empty}' if 0 in arities else ''})"


def _kin_rules(structure: Structure, places: list[Place]) -> list[str]:
    names = structure.names_at(places)
    return [f"k{number}" for number, kin in enumerate(structure.kin) if kin & names]


def _runs(terminal: str, pieces: list[re.Match[str]], joiner: str, lower: bool) -> list[str]:
    """Returns terminals that match any run of the pieces."""
    lines = [f"{terminal}: {' | '.join(f'{terminal}_{i}' for i in range(len(pieces)))}"]
    for i, (piece, following) in enumerate(zip_longest(pieces, pieces[1:])):
        word = one_of(dict.fromkeys([piece[0], piece[0].lower()] if lower else [piece[0]]))
        gap = literal(joiner) + ("?" if following and piece.end() == following.start() else "")
        lines.append(f"{terminal}_{i}: {word}" + (f" ({gap} {terminal}_{i + 1})?" if following else ""))
    return lines
