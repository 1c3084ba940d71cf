"""A batch as an editor shows it: the examples near one place, the progress, and a page of the table."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from verbicl_core.coverage import Encoder
from verbicl_core.records import EncoderSettings, Example, Label
from verbicl_core.retrieval import build_retriever
from verbicl_core.store.batches import Batch
from verbicl_core.store.flags import Flag
from verbicl_core.store.labels import LabelRow
from verbicl_core.tasks import Task

NEIGHBOURS = 10
AHEAD = 40
TABLE_PAGE = 50
_WINDOW_CHARACTERS = 200_000
_CELL_CHARACTERS = 160
_MOST_SYMBOLS = 500


@dataclass(frozen=True)
class Version:
    author: str
    label: Label
    summary: str


@dataclass(frozen=True)
class Entry:
    """`saved` is the row that an edit replaces; `rivals` holds every side of a dispute. Never holds gold.

    Only in a review does the `suggestion` come with its `confidence`. One that is `elsewhere` is another
    person's to label, and is here for its flag alone.
    """

    example: Example
    number: int
    skipped: bool
    elsewhere: bool
    saved: LabelRow | None
    rivals: list[Version]
    flag: Flag | None
    suggestion: Label
    confidence: float | None
    has_gold: bool

    @property
    def waiting(self) -> bool:
        return not (self.saved or self.skipped or self.elsewhere)


FILTERS: dict[str, Callable[[Entry], object]] = {
    "All": lambda entry: True,
    "Unlabelled": lambda entry: entry.waiting,
    "Flagged": lambda entry: entry.flag,
    "Disputed": lambda entry: entry.rivals,
    "Skipped": lambda entry: entry.skipped,
}


@dataclass(frozen=True)
class Queue:
    """`beyond` more examples wait after the entries, and come into view as those are done."""

    task: Task
    batch: Batch
    entries: list[Entry]
    seconds_each: float | None
    beyond: int

    def count(self, name: str) -> int:
        loaded = sum(1 for entry in self.entries if FILTERS[name](entry))
        return loaded + self.beyond * (name in ("All", "Unlabelled"))

    def find(self, example_id: str | None) -> Entry | None:
        return next((entry for entry in self.entries if entry.example.id == example_id), None)

    def around(self, example_id: str | None) -> list[Entry]:
        """What a browser needs to move on from an example without asking: its neighbours, and the next to label."""
        here = self.find(example_id) or next((entry for entry in self.entries if entry.waiting), None)
        at = here.number - 1 if here else len(self.entries) - 1
        onwards, back = self.entries[at:], self.entries[:at]
        waiting = (entry for entry in chain(onwards, back) if entry.waiting)
        near = chain(_few(iter(onwards), NEIGHBOURS), _few(reversed(back), NEIGHBOURS), _few(waiting, AHEAD))
        return sorted({entry.number: entry for entry in near}.values(), key=lambda entry: entry.number)

    def table(self, search: str = "", only: str = "All", page: int = 0) -> dict[str, object]:
        """One page of the rows that pass a filter and hold every word of the search. An exact id comes first."""
        words = search.casefold().split()
        found = [entry for entry in self.entries if FILTERS[only](entry)]
        if words:
            lines = (" ".join(self._cells(entry).values()).casefold() for entry in found)
            found = [e for e, line in zip(found, lines, strict=True) if all(word in line for word in words)]
            found.sort(key=lambda entry: entry.example.id.casefold().split() != words)
        start = max(0, min(page, (len(found) - 1) // TABLE_PAGE)) * TABLE_PAGE
        rows = [
            {name: _shortened(cell) for name, cell in self._cells(entry).items()}
            | {"id": entry.example.id, "number": entry.number}
            for entry in found[start : start + TABLE_PAGE]
        ]
        return {"rows": rows, "start": start, "total": len(found), "page": start // TABLE_PAGE}

    def symbols(self) -> list[str]:
        """What the labels so far are built from, the commonest first."""
        used = Counter(name for e in self.entries if e.saved for name in self.task.symbols(e.saved.label))
        return list(
            dict.fromkeys([*(name for name, _ in used.most_common(_MOST_SYMBOLS)), *self.task.allowed()])
        )

    def most_similar(self, entries: Sequence[Entry]) -> dict[str, dict[str, Label]]:
        """For each entry, the other labelled example that shares the most rare words with it, if any does."""
        labelled = [(e.example, e.saved.label) for e in self.entries if e.saved and not e.rivals]
        index = {example.id: position for position, (example, _) in enumerate(labelled)}
        unused = Encoder(EncoderSettings(""))
        rankings = build_retriever("bm25", [example.text for example, _ in labelled], unused, 0).rank(
            [entry.example.text for entry in entries],
            [[index[entry.example.id]] if entry.example.id in index else [] for entry in entries],
        )
        return {
            entry.example.id: {"text": labelled[hit.index][0].text, "label": labelled[hit.index][1]}
            for entry, hits in zip(entries, rankings, strict=True)
            if (hit := next(hits, None)) and hit.relevance > 0
        }

    def _cells(self, entry: Entry) -> dict[str, str]:
        saved, rivals = entry.saved, entry.rivals
        label = in_brief(self.task, saved.label) if saved else ""
        return {
            "id": entry.example.id,
            "text": " · ".join([entry.example.text, *entry.example.context.values()]),
            "label": " / ".join(each.summary for each in rivals) or label,
            "source": "disputed" if rivals else saved.source if saved else "skipped" * entry.skipped,
            "who": ", ".join(each.author for each in rivals) or (saved.author if saved else ""),
            "flag": entry.flag.signed if entry.flag else "",
        }


def _few(entries: Iterator[Entry], most: int) -> Iterator[Entry]:
    """Fewer where the texts are long, but never under two."""
    size = 0
    for taken, entry in enumerate(islice(entries, most)):
        size += len(entry.example.text)
        if taken >= 2 and size > _WINDOW_CHARACTERS:
            return
        yield entry


def in_brief(task: Task, label: Label) -> str:
    if not task.marks_text:
        return task.render(label)
    return "; ".join(line.strip() for line in task.outline(label)) or "(none)"


def _shortened(cell: str) -> str:
    return cell if len(cell) <= _CELL_CHARACTERS else cell[:_CELL_CHARACTERS] + "…"
