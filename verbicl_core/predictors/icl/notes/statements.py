"""A convention in words: its title on a card, and the note that stands in where the writer gives none."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from verbicl_core.predictors.icl.notes.conventions import Group
from verbicl_core.predictors.icl.notes.evidence import SHAPES, LabelIndex, Part, words_of
from verbicl_core.predictors.icl.prompt import one_line
from verbicl_core.records import Convention

_QUOTED, _NAMES, _LONGEST_QUOTE = 5, 3, 60
_COUNT = re.compile(r": [^:]*\b\d+ of \d+ labels?\.$")
_KINDS = {
    "is": "Wording",
    "is_not": "Wording",
    "implies": "Wording",
    "inside": "Boundary",
    "outside": "Boundary",
    "apart": "Boundary",
    "longer": "Boundary",
    "shorter": "Boundary",
    "confused": "Confused names",
    "missed": "Missed",
    "spurious": "Spurious",
    "value": "Wrong value",
    "own": "Link",
}


def kind_of(convention: Convention) -> str:
    return _KINDS.get(convention.kind, "Form of the answer")


def title(index: LabelIndex, convention: Convention) -> str:
    """States the convention, without examples or counts."""
    if convention.kind == "own":
        return index.task.own_conventions[convention.cue].format(name=convention.name)
    name, other, words = convention.name, convention.other, one_line(index.spelling(convention.words))
    subject = {
        "phrase": f'"{words}" on its own' if convention.kind == "is_not" else f'"{words}"',
        "word": f'A phrase with "{words}"',
        "ending": f'A word that ends in "{convention.words}"',
        "shape": SHAPES.get(convention.words),
        "after": f'What comes after "{words}"',
    }.get(convention.cue)
    edge = f"the {convention.cue} of {name or 'any mention'}"
    return {
        "is": f"{subject} is {name}",
        "is_not": f"{subject} is not {name}",
        "implies": f'A text with "{words}" calls for {name}{convention.value and f" = {convention.value}"}',
        "inside": f'Keep "{words}" at {edge}',
        "outside": f'Leave "{words}" out at {edge}',
        "apart": f"{name} stands on its own, even directly before {other}",
        "longer": f"{name or 'A mention'} takes the whole phrase",
        "shorter": f"{name or 'A mention'} takes no extra words",
        "confused": f"Tell {name} from {other}",
        "missed": f"Do not miss {name or 'the less obvious mentions'}",
        "spurious": f"Give {name or 'a name'} only where it is called for",
        "value": f"Check the value of {name}",
        "unknown": "Use only the names that the examples use",
        "copied": "Copy words exactly as the input has them",
        "order": "Order and nest the parts as the examples do",
        "unreadable": "Answer in the format of the examples, and add nothing else",
    }[convention.kind]


def statement(index: LabelIndex, group: Group) -> str:
    """States the convention with a few instances and its count, or returns "" if that would only repeat an answer."""
    if group.one_off:
        return ""
    convention, evidence = group.convention, group.evidence
    wanted = [each.wanted for each in group.differences if each.wanted]
    given = [each.given for each in group.differences if each.given]
    count, detail = _labels(len(evidence.support), evidence.total), ""
    texts = {each.case.example.id for each in group.members}
    mistaken = f"the model got this wrong in {_labels(len(texts), len(index.texts))}"
    match convention.kind:
        case "unknown":
            detail, count = _such_as(", and none like", (part.name for part in given)), mistaken
        case "own":
            notes = (index.task.rule_note(each.case.example, each.mistake) for each in group.members[:2])
            detail, count = "".join(f". {one_line(note).removesuffix('.')}" for note in notes), mistaken
        case "copied" | "order" | "unreadable":
            count = mistaken
        case "is" | "inside" | "outside" | "apart" if convention.cue != "phrase":
            shown = sorted((each.text.quote(each.span) for each in evidence.support if each.span), key=len)
            detail = _such_as(", as in", (each for each in shown if each.casefold() != convention.words), 2)
        case "is_not" if convention.cue != "phrase":
            detail = _such_as(", as in", _consistent(index, given, is_marked=False), 2)
        case "confused" | "missed" | "spurious" if not any(part.span for part in (*wanted, *given)):
            detail, count = _about_whole_texts(index, convention, wanted), mistaken
            if index.task.marks_text:  # These items, such as relations, still quote their text.
                golds = (each.mistake.gold for each in group.members)
                detail = _such_as(", as in", (gold.text for gold in golds if gold), 2) + detail
        case "longer" | "shorter":
            detail = _contrast(group)
        case "value":
            detail, count = _contrast(group), mistaken
        case "missed" | "confused":
            detail, count = _by_name(index, wanted, is_marked=True), mistaken
        case "spurious":
            detail, count = _by_name(index, given, is_marked=False), mistaken
    return f"{title(index, convention)}{detail}: {count}."


def _contrast(group: Group) -> str:
    """Sets the shortest of the wanted values against what was given in its place."""
    values = (
        (each.wanted.value, each.given.value) for each in group.differences if each.wanted and each.given
    )
    pairs = [pair for pair in ((_listed([a]), _listed([b])) for a, b in values if a and b) if all(pair)]
    return ", as in {} and not {}".format(*min(pairs, key=lambda pair: len("".join(pair)))) if pairs else ""


def _by_name(index: LabelIndex, parts: Iterable[Part], is_marked: bool) -> str:
    """Says for a few of the parts' names which phrases do, or do not, have that name."""
    by_name = defaultdict(list)
    for part in parts:
        by_name[part.name].append(part)
    each = max(2, _QUOTED // (len(by_name) or 1))
    listed = {name: _listed(_consistent(index, own, is_marked), each) for name, own in by_name.items()}
    verb = "Mark" if is_marked else "Never mark"
    return "".join([f". {verb} {phrases} as {name}" for name, phrases in listed.items() if phrases][:_NAMES])


def _about_whole_texts(index: LabelIndex, convention: Convention, wanted: Iterable[Part]) -> str:
    """Says which words go with names that have no place in the text, and which of a pair is usually the right one."""
    typical = {name: index.typical_words(name) for name in (convention.name, convention.other)}
    detail = "".join(f". Texts with {_listed(words)} have {name}" for name, words in typical.items() if words)
    counts = Counter(part.name for part in wanted)
    usual = [name for name, count in counts.items() if convention.other and 4 * count >= 3 * counts.total()]
    return detail + "".join(f". When in doubt between them, choose {name}" for name in usual)


def without_count(note: str) -> str:
    """Takes the count off a statement, for guidelines that will outlive it."""
    return _COUNT.sub(".", note)


def quotes_in(note: str) -> set[str]:
    return {words.casefold() for words in re.findall(r'["“]([^"”]+)["”]', note)}


def _consistent(index: LabelIndex, parts: Iterable[Part], is_marked: bool) -> list[str]:
    """Returns the parts' values on which no label disagrees, those in most labels first."""
    support = {}
    for part in parts:
        phrase = " ".join(words_of(part.value))
        found = index.evidence(Convention("is" if is_marked else "is_not", part.name, "phrase", phrase))
        if part.span and found.support and not found.against:
            support[part.value] = len(found.support)
    return sorted(support, key=lambda value: -support[value])


def _labels(count: int, total: int) -> str:
    return f"{count} of {total} label{'s' * (total != 1)}"


def _such_as(opening: str, phrases: Iterable[str], most: int = _QUOTED) -> str:
    listed = _listed(phrases, most)
    return listed and f"{opening} {listed}"


def _listed(phrases: Iterable[str], most: int = _QUOTED) -> str:
    fitting = {
        each.casefold(): one_line(each) for each in phrases if len(each) <= _LONGEST_QUOTE and '"' not in each
    }
    *first, last = [f'"{each}"' for each in list(fitting.values())[:most]] or [""]
    return f"{', '.join(first)} or {last}" if first else last
