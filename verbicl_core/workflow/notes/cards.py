"""Cards: the notes on one convention, with its evidence, what they contradict and what they did in a trial."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sqlite_utils import Database

from verbicl_core.predictors.icl.notes.contradictions import Contradiction, Wording, contradictions
from verbicl_core.predictors.icl.notes.conventions import Group, regroup
from verbicl_core.predictors.icl.notes.evidence import LabelIndex
from verbicl_core.predictors.icl.notes.mistakes import Case, mistakes_in
from verbicl_core.predictors.icl.notes.statements import title, without_count
from verbicl_core.records import Demonstration, Effect, Outcome, TaskSpec, from_json
from verbicl_core.store import batches, labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.database import dumps
from verbicl_core.store.notes import Note, State
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.wording import counted


@dataclass(frozen=True)
class Card:
    """The notes that one verdict covers. A note that is on no convention, or was split off, has a card to itself.

    `convention` says what the mistakes have in common, and `contradictions` what each note contradicts, by its id.
    """

    group: str
    notes: tuple[Note, ...]
    convention: str
    contradictions: dict[int, list[Contradiction]]
    in_guidelines: bool

    def __repr__(self) -> str:
        return f"<Card {self.lead.id}, {self.state}, {counted(len(self.notes), 'note')}: {self.text!r}>"

    @property
    def lead(self) -> Note:
        return lead_of(self.notes)

    @property
    def text(self) -> str:
        return self.lead.text

    @property
    def state(self) -> State:
        return self.covered_by("accept")[0].state if self.awaits_verdict else self.lead.state

    @property
    def awaits_verdict(self) -> bool:
        return any(note.state in ("pending", "stale") for note in self.notes)

    @property
    def effect(self) -> Effect | None:
        return self.lead.effect

    @property
    def marked(self) -> bool:
        return any(self.contradictions.values())

    def covered_by(self, action: str) -> list[Note]:
        """Returns the notes that an action on the whole card takes. It spares what was judged or worded note by note.

        The review component does the same.
        """
        if action in ("accept", "reject"):
            waiting = ([note for note in self.notes if note.state == state] for state in ("pending", "stale"))
            return next(filter(None, waiting), list(self.notes))
        if action in ("split", "grade"):
            return list(self.notes)
        return [note for note in _standing(self.notes) if note.text == self.text]


def lead_of(notes: Sequence[Note]) -> Note:
    """Returns the first note with the commonest wording, among those that are not rejected if there are any."""
    wordings = Counter(note.text for note in _standing(notes))
    return max(_standing(notes), key=lambda note: wordings[note.text])


def _standing(notes: Sequence[Note]) -> Sequence[Note]:
    return [note for note in notes if note.state != "rejected"] or notes


def cards_of(index: LabelIndex, notes: Sequence[Note]) -> list[Card]:
    """Groups the notes, and ranks the cards by the errors that they fixed less those they made, and then by size."""
    live = [note for note in notes if note.state != "rejected"]
    marks = dict(zip((note.id for note in live), contradictions(index, [*map(_wording, live)]), strict=True))
    groups = defaultdict(list)
    for note in notes:
        groups[note.group].append(note)
    guidelines = index.task.spec.guidelines.splitlines()
    cards = [
        Card(
            group,
            tuple(own),
            title(index, own[0].convention) if own[0].convention else "",
            {note.id: marks.get(note.id, []) for note in own},
            guideline_for(lead_of(own).text) in guidelines,
        )
        for group, own in groups.items()
    ]
    return sorted(cards, key=lambda c: (c.effect.breaks - c.effect.fixes if c.effect else 0, -len(c.notes)))


def _wording(note: Note) -> Wording:
    unedited = note.text in (note.original, without_count(note.original))
    from_labels = note.origin == "rule" and unedited and note.label == note.current_label
    return Wording(note.text, note.example.id, note.group, note.mistake, from_labels)


def effect_sentence(effect: Effect) -> str:
    if not effect.tried:
        return "No other labelled text could test this note."
    tried = counted(effect.tried, "other labelled text")
    return f"It fixes {counted(effect.fixes, 'mistake')} and makes {effect.breaks:,} on {tried}."


def guideline_for(text: str) -> str:
    return f"- {text}"


def standing_mistake(task: Task, note: Note) -> Outcome | None:
    """Returns the note's mistake, if it is still one by the label as it is now."""
    if note.prediction is None or note.current_label is None:
        return None
    mistakes = mistakes_in(task, note.example, note.current_label, note.prediction)
    return note.mistake if note.mistake in mistakes else None


def group_behind(index: LabelIndex, notes: Sequence[Note]) -> Group | None:
    """Returns the notes' convention with those of their mistakes that still stand, and today's evidence on it."""
    cases = [
        Case(note.example, note.prediction, note.current_label, (mistake,))
        for note in notes
        if note.prediction
        and note.example.id in index.texts
        and (mistake := standing_mistake(index.task, note))
    ]
    return regroup(index, notes[0].convention, cases) if notes[0].convention else None


def label_index(db: Database, hidden: Collection[str] = ()) -> LabelIndex:
    """Indexes the current labels, without those of the texts whose fingerprints are `hidden`."""
    current = labels.current(db, DEMONSTRATIONS)
    examples = (pick.example for pick in batches.picks(db, DEMONSTRATIONS) if pick.example.id in current)
    # Copies of a text would count as several labels that agree.
    distinct: dict[tuple[str, str], Demonstration] = {}
    for each in (each for each in examples if each.fingerprint not in hidden):
        label = current[each.id].label
        distinct.setdefault((each.fingerprint, dumps(label)), Demonstration(each, label))
    return _indexed(dumps([labels.task_of(db).spec, [*distinct.values()]]))


@lru_cache(2)
def _indexed(stored: str) -> LabelIndex:
    """Keeps the index, since the Notes page is drawn again after every verdict."""
    spec, labelled = json.loads(stored)
    return LabelIndex(task_for(from_json(TaskSpec, spec)), from_json(list[Demonstration], labelled))
