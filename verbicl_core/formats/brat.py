"""brat: a .txt and an .ann file for each document, in a folder or a zip."""

import codecs
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from verbicl_core.errors import LabelError, UserError
from verbicl_core.formats import archives, jsonl
from verbicl_core.formats.base import ANY_SHAPE, Fields, Format, ReadState, Remarks, first_few
from verbicl_core.formats.source import Source
from verbicl_core.formats.spans import (
    Offsets,
    entities_and_relations,
    names_by_spelling,
    same_words,
    without_spaces,
)
from verbicl_core.records import Fragment, Row, Term
from verbicl_core.tasks import Task

# brat has no place for a row's own id and columns, so they go in this file, which it ignores.
_COLUMNS = "columns.jsonl"
_SPAN = re.compile(r"(T\S*)\t(\S+) (\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)(?:\t(.*))?")
_EVENT = re.compile(r"E\S*\t([^\s:]+):(\S+)((?: [^\s:]+:\S+)*)\s*")
_RELATION = re.compile(r"R\S*\t(\S+) ([^\s:]+):(\S+) ([^\s:]+):(\S+)(?:\s.*)?")
_EQUIVALENCE = re.compile(r"\*\t(\S+)((?: \S+){2,})\s*")
_OTHERS = {
    **dict.fromkeys("AM", "Attributes"),
    "N": "Concept ids",
    "#": "Notes",
}
_LINE_PIECE = re.compile(r"\S(?:[^\r\n\v\f\x1c-\x1e\x85\u2028\u2029]*\S)?")


@dataclass(frozen=True)
class _Span:
    type: str
    fragments: list[Fragment]


@dataclass(frozen=True)
class _Event:
    type: str
    trigger: str
    arguments: list[tuple[str, str]]


@dataclass(frozen=True)
class _Relation:
    type: str
    head: str
    tail: str


def _stems(source: Source) -> dict[str, str]:
    """Returns the name of each document's text file, keyed by that name without its suffix."""
    annotated = {name[:-4]: f"{name[:-4]}.txt" for name in source.members if name.endswith(".ann")}
    texts = (name for name in source.members if name.lower().endswith(".txt"))
    return annotated | {
        name[:-4]: name for name in texts if name[:-4] in annotated or archives.holds_texts(name)
    }


def recognise(source: Source, state: ReadState) -> bool:
    return not source.is_text and bool(_stems(source))


def read(source: Source, state: ReadState) -> None:
    files = _stems(source)
    stems = sorted(files)
    if not stems:
        raise UserError(f'"{source.name}" holds no .txt and .ann files. Choose their folder, or a zip of it.')
    # Zipping a folder puts its name before every file's.
    folder = stems[0].rpartition("/")[0] + "/"
    folder = folder if all(stem.startswith(folder) for stem in stems) else ""
    listed = source.member(folder + _COLUMNS).values if folder + _COLUMNS in source.members else []
    columns = {str(each.pop("file", None)): each for _, each in listed if isinstance(each, dict)}
    order = {name: number for number, name in enumerate(columns)}
    stems.sort(key=lambda stem: order.get(stem.removeprefix(folder), len(order)))
    for number, stem in enumerate(stems, 1):
        name = stem.removeprefix(folder)
        with state.catching(number, f"{name}: "):
            state.add(number, columns.get(name, {"id": name}) | _document(source, files[stem], state))
    used = {*files.values(), *(f"{stem}.ann" for stem in stems)}
    unread = sorted(name for name in source.members if name not in used and not archives.is_tool_file(name))
    # Beside annotated texts, a PDF or a table is about the corpus, and no part of it.
    is_corpus = any(name.endswith(".ann") for name in source.members)
    lost = {name for name in unread if not is_corpus and archives.holds_texts(name)}
    for number, name in enumerate(sorted(lost), len(stems) + 1):
        cause = f"Only .txt and .ann files are read from this folder. {archives.advice_for(name)}"
        state.reject(number, f"{name.removeprefix(folder)}: {cause}")
    if others := [name for name in unread if name not in lost]:
        state.remarks.say(f"Other files, which were not read: {first_few(others)}.")


def _document(source: Source, text_name: str, state: ReadState) -> Fields:
    stem = text_name[:-4]
    if text_name not in source.members:
        raise LabelError("There is an .ann file and no .txt file. Put the text beside it.")
    if not source.members[text_name].strip():
        raise LabelError("The file is empty. Remove it.")
    if f"{stem}.ann" not in source.members or state.options.label_column == "":
        return {"text": source.member(text_name).text}
    if state.task.shape not in ("spans", "events", "relations"):
        raise UserError(
            f"brat files hold relations, entities or events, and this task is {state.task.spec.kind}. "
            "Choose another file."
        )
    # brat is defined as UTF-8, and its offsets count a byte order mark.
    text_file, lines = (source.member(name, "utf-8") for name in (text_name, f"{stem}.ann"))
    text = f"\ufeff{text_file.text}" if text_file.data.startswith(codecs.BOM_UTF8) else text_file.text
    offsets, names = Offsets(text), names_by_spelling(state.task)
    spans: dict[str, _Span] = {}
    events, relations = [], []
    for number, line in lines.lines():
        if span := _SPAN.fullmatch(line):
            spans[span[1]] = _Span(names.get(span[2], span[2]), _fragments(span[3], span[4], offsets, state))
        elif event := _EVENT.fullmatch(line):
            # A repeated role is numbered, as in Theme2.
            pairs = [each.partition(":") for each in event[3].split()]
            roles = [
                (names.get(role) or role.rstrip("0123456789") or role, target) for role, _, target in pairs
            ]
            events.append(_Event(names.get(event[1], event[1]), event[2], roles))
        elif line[:1] in ("R", "*") and state.task.shape != "relations":
            state.remarks.tally("Relations, skipped")
        elif link := _RELATION.fullmatch(line):
            ends = (link[5], link[3]) if (link[2], link[4]) == ("Arg2", "Arg1") else (link[3], link[5])
            relations.append(_Relation(names.get(link[1], link[1]), *ends))
        elif same := _EQUIVALENCE.fullmatch(line):
            first, *others = same[2].split()
            relations += [_Relation(names.get(same[1], same[1]), first, other) for other in others]
            state.remarks.tally("Equivalences, read as relations from their first member to the others")
        elif line[:1] in _OTHERS:
            state.remarks.tally(f"{_OTHERS[line[0]]}, skipped")
        elif line.strip():
            raise LabelError(
                f"Line {number} of the .ann file is not a brat annotation. Correct or remove it."
            )
    state.remarks.tally("Empty .ann files, read as having nothing to label", not spans)
    if state.task.shape == "events":
        return {"text": text, "label": _events(spans, events, state)}
    entities = _entities(text, spans, events, state)
    return {"text": text, "label": [*entities.values(), *_links(relations, entities, spans, state)]}


def _fragments(numbers: str, quoted: str | None, offsets: Offsets, state: ReadState) -> list[Fragment]:
    fragments = [(int(start), int(end)) for start, end in map(str.split, numbers.split(";"))]
    if quoted is not None and len(fragments) == 1:
        return [offsets.locate(*fragments[0], quoted, state)]
    if quoted is not None and not same_words(" ".join(offsets.text[a:b] for a, b in fragments), quoted):
        raise LabelError(f'The span "{quoted[:80]}" is not the text at its offsets. Correct them.')
    return sorted(fragments)


def _entities(
    text: str, spans: dict[str, _Span], events: list[_Event], state: ReadState
) -> dict[str, Fields]:
    state.remarks.tally("Events and their triggers, skipped", len(events))
    triggers, label = {event.trigger for event in events}, {}
    for id_, span in (each for each in spans.items() if each[0] not in triggers):
        # brat breaks a span at each line end. Any other gap cannot be held.
        if any(text[end:start].strip() for (_, end), (start, _) in itertools.pairwise(span.fragments)):
            raise LabelError(
                f'A "{span.type}" span has a gap, which an entity cannot have. Import it as events.'
            )
        label[id_] = {"start": span.fragments[0][0], "end": span.fragments[-1][1], "type": span.type}
    return label


def _links(
    relations: list[_Relation], entities: dict[str, Fields], spans: dict[str, _Span], state: ReadState
) -> list[Fields]:
    links = []
    for each in relations:
        if any(end not in spans and not end.startswith("E") for end in (each.head, each.tail)):
            raise LabelError(f'A "{each.type}" relation names a span that does not exist. Correct it.')
        if each.head in entities and each.tail in entities:
            links.append({"head": entities[each.head], "tail": entities[each.tail], "type": each.type})
    state.remarks.tally("Relations to events or their triggers, skipped", len(relations) - len(links))
    return links


def _events(spans: dict[str, _Span], events: list[_Event], state: ReadState) -> list[Fields]:
    used = {event.trigger for event in events} | {target for event in events for _, target in event.arguments}
    loose = [(span.type, id_) for id_, span in spans.items() if id_ not in used]
    if len(events) == 1 and not events[0].arguments and loose:
        state.remarks.tally("Documents with one event and no links, whose spans were read as its arguments")
        events = [_Event(events[0].type, events[0].trigger, loose)]
    else:
        state.remarks.tally("Spans that belong to no event, skipped", len(loose))
    state.remarks.tally("Triggers, skipped", len(events))
    label = []
    for event in events:
        if any(target not in spans and not target.startswith("E") for _, target in event.arguments):
            raise LabelError(f'A "{event.type}" event names a span that does not exist. Correct it.')
        arguments = [
            {"role": role, "fragments": list(map(list, spans[target].fragments))}
            for role, target in event.arguments
            if target in spans
        ]
        state.remarks.tally(
            "Arguments that are events themselves, skipped", len(event.arguments) - len(arguments)
        )
        label.append({"type": event.type, "arguments": arguments})
    return label


def write(rows: Sequence[Row], task: Task, remarks: Remarks) -> bytes:
    files: dict[str, bytes] = {}
    columns = []
    types, link_types = dict.fromkeys(task.allowed()), {term.name: term for term in task.spec.relations}
    for number, row in enumerate(rows, 1):
        # The number keeps the order, and keeps apart ids that differ only in case or punctuation.
        plain_id = re.sub(r"[^A-Za-z0-9_-]", "_", row.id or "")[:60]
        name = f"{number:0{len(str(len(rows)))}}-{plain_id}".rstrip("-")
        files[f"{name}.txt"] = row.text.encode()
        if row.label is not None:
            entities, links = entities_and_relations(row.label)
            lines = [_line(n, span, remarks) for n, span in enumerate(entities, 1)]
            for n, link in enumerate(links, 1):
                kind = without_spaces(link["type"], remarks)
                lines.append(f"R{n}\t{kind} Arg1:T{link['head'] + 1} Arg2:T{link['tail'] + 1}\t\n")
                link_types.setdefault(link["type"], Term(link["type"]))
            files[f"{name}.ann"] = "".join(lines).encode()
            types |= dict.fromkeys(span["type"] for span in entities)
        about = {key: value for key, value in jsonl.base_fields(row).items() if key != "text"}
        columns.append(jsonl.with_extra({"file": name} | about, row.extra, remarks, jsonl.NATIVE))
    names = "".join(f"{without_spaces(name, remarks)}\n" for name in types)
    overlap = "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"
    allowed = "".join(_relation_rule(term, remarks) for term in link_types.values())
    config = f"[entities]\n{names}\n[relations]\n{allowed}{overlap}\n\n[events]\n\n[attributes]\n"
    files["annotation.conf"] = config.encode()
    return archives.zipped(files | {_COLUMNS: jsonl.json_lines(columns)})


def _relation_rule(term: Term, remarks: Remarks) -> str:
    heads, tails = (
        "|".join(without_spaces(name, remarks) for name in names) or "<ENTITY>"
        for names in (term.heads, term.tails)
    )
    return f"{without_spaces(term.name, remarks)}\tArg1:{heads}, Arg2:{tails}\n"


def _line(number: int, span: Fields, remarks: Remarks) -> str:
    pieces = list(_LINE_PIECE.finditer(span["text"]))
    offsets = ";".join(f"{span['start'] + piece.start()} {span['start'] + piece.end()}" for piece in pieces)
    text = " ".join(piece[0] for piece in pieces)
    return f"T{number}\t{without_spaces(span['type'], remarks)} {offsets}\t{text}\n"


BRAT = Format("brat, or a folder of texts", ".zip", ANY_SHAPE, recognise, read, ("spans", "relations"), write)
