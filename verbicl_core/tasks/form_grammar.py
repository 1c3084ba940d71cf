"""A learnt structure as a grammar, in llguidance's Lark notation.

llguidance's lexer never backs up, so each copied value is one terminal with the spaces that follow it.
"""

import re
from collections.abc import Iterable
from itertools import zip_longest

from verbicl_core.tasks.replies import literal, one_of
from verbicl_core.tasks.structure import PIECES, ROOT, Copy, Place, Structure

# Each piece of the text nests the grammar one level deeper, and llguidance limits the depth.
MOST_PIECES = 100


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
