"""PubTator: a title, an abstract, and a line for each mention."""

import itertools
import re
from collections import Counter

from verbicl_core.formats.base import Fields, Format, ReadState
from verbicl_core.formats.source import Source

_PASSAGE = re.compile(r"([^|\t]+)\|([ta])\|(.*)")


def recognise(source: Source, state: ReadState) -> bool:
    passages = [_PASSAGE.fullmatch(line) for line in source.first_lines[:2]]
    return [match and match[2] for match in passages] == ["t", "a"]


def read(source: Source, state: ReadState) -> None:
    seen: Counter[str] = Counter()
    for lines in source.groups(lambda line: bool((match := _PASSAGE.fullmatch(line)) and match[2] == "t")):
        if fields := _document(lines, state):
            seen[pmid := fields["id"]] += 1
            if seen[pmid] > 1:  # The id names an article, which a corpus may hold twice.
                fields["id"] = f"{pmid}-{seen[pmid]}"
                state.remarks.say(f'Article {pmid} is repeated, and the repeat has the id "{fields["id"]}".')
            state.add(lines[0][0], fields)
    if not any(fields["label"] for _, fields in state.records):
        state.remarks.say("The file has no mentions, so its texts were read with no label.")
        state.rewrite(lambda fields: fields | {"label": None})


def _document(lines: list[tuple[int, str]], state: ReadState) -> Fields | None:
    passages = list(itertools.takewhile(bool, (_PASSAGE.fullmatch(line) for _, line in lines)))
    pmid = passages[0][1] if passages and passages[0] else None
    spans = []
    for number, line in lines[len(passages) :]:
        cells = line.split("\t")
        if cells[0] == pmid and len(cells) >= 5 and cells[1].isdecimal():
            spans.append({"start": cells[1], "end": cells[2], "text": cells[3], "type": cells[4]})
            state.remarks.tally("Concept ids, skipped", any(cells[5:]))
        elif cells[0] == pmid and len(cells) >= 4 and not cells[1].isdecimal():
            state.remarks.tally("Relations, skipped")
        else:
            state.reject(number, "The line is not a mention in the article above it. Correct or remove it.")
            return None
    return {"id": pmid, "text": " ".join(match[3] for match in passages if match), "label": spans}


PUBTATOR = Format("PubTator", ".txt", ("spans",), recognise, read)
