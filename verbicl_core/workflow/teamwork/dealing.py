"""Which examples go to whom. Each example has seats, and a label or an assignment takes one."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from itertools import combinations

from sqlite_utils import Database

from verbicl_core.store import assignments, batches, labels, runs
from verbicl_core.store.batches import Batch

HAND = 10
AWAY = timedelta(hours=1)
_RENEW_AFTER = timedelta(minutes=5)


class Table:
    """A batch's seats, as read from the file. Changes gather here until `store`."""

    def __init__(self, db: Database, batch: Batch, withheld: Collection[str] = ()) -> None:
        """`withheld` are the examples that an earlier split had kept out of Results."""
        self._withheld = withheld
        self.batch, self.ids = batch, batches.picked_ids(db, batch)
        self.division, self.seats = assignments.division(db, batch), assignments.seats(db, batch)
        self._is_scored = batch.purpose == "audit" or (batch.split == "test" and runs.any_on(db, "test"))
        self._new_seats: dict[str, int] = {}
        self._moves: dict[tuple[str, str], assignments.State] = {}
        # Gold, an import or a ruling settles an example. A correction is nobody's independent answer.
        self._settled: set[str] = set()
        self._answered: dict[str, set[str]] = defaultdict(set)
        self._authors: dict[str, set[str]] = defaultdict(set)
        self._seen_at: dict[str, str] = defaultdict(str)
        for each, author, source, is_first, at in labels.authorship(db, batch):
            self._authors[each].add(author)
            self._seen_at[author] = max(at, self._seen_at[author])
            if source != "typed":
                self._settled.add(each)
            elif is_first:
                self._answered[each].add(author)
        self.holders: dict[str, list[str]] = defaultdict(list)
        self.passed: dict[str, list[str]] = defaultdict(list)
        for given in assignments.listed(db, batch):
            if given.state != "released" and given.person not in self._authors[given.example_id]:
                self._seen_at[given.person] = max(given.at, self._seen_at[given.person])
                (self.holders if given.state == "held" else self.passed)[given.example_id].append(
                    given.person
                )

    @property
    def changed(self) -> bool:
        return bool(self._new_seats or self._moves)

    def store(self, db: Database) -> None:
        assignments.add_seats(db, self.batch, self._new_seats)
        for state in set(self._moves.values()):
            assignments.put(db, self.batch, (pair for pair, to in self._moves.items() if to == state), state)

    def hand(self, person: str) -> list[str]:
        """What they hold and have yet to label."""
        return [each for each in self.ids if person in self.holders[each]]

    def free(self, person: str) -> list[str]:
        return [each for each in self.ids if self._vacant(each) > 0 and self._may_sit(person, each)]

    def is_for_people(self, each: str) -> bool:
        """Not where revealed gold or an import has spared them it."""
        return each not in self._settled or bool(self._answered[each])

    def members(self, present: Collection[str] | None) -> list[str]:
        """Those of the division who are still in the team. With none, people help themselves."""
        people = self.division.people if self.division else ()
        return [name for name in people if present is None or name in present]

    def deal(self, present: Collection[str] | None, asking: str | None = None) -> None:
        """`present` names those who can label, or is None where there is no team to say."""
        for each in self.ids:
            for person in reversed(self.holders[each][:]):
                left = present is not None and person not in present and person != asking
                if left or self._vacant(each) < 0:
                    self._release(each, person)
        if members := self.members(present):
            self._lay_out_seats()
            self._share_out(members)
        elif asking:
            self._top_up(asking, max(2, len(present or ())))

    def gather_in(self, staying: Collection[str]) -> None:
        """Takes every hand back. Those who stay keep their next example, which may be on their screen."""
        keeping = set(staying)
        for each in self.ids:
            for person in self.holders[each][:]:
                if person not in keeping:
                    self._release(each, person)
                keeping.discard(person)

    def _lay_out_seats(self) -> None:
        """Spreads the shared examples evenly among the new ones, to bring the batch up to its overlap."""
        assert self.division
        wanted = [each for each in self.ids if each not in self._settled or len(self._answered[each]) > 1]
        new = [each for each in wanted if each not in self.seats]
        single = [each for each in new if len(self._answered[each]) < 2]
        shared = len(new) - len(single) + sum(self.seats.get(each, 1) > 1 for each in wanted)
        # Results may have shown a labelled text with its prediction, so a second answer would not be blind.
        on_show = {each for each in single if self._is_scored and self._answered[each]}.difference(
            self._withheld
        )
        open_ = [each for each in single if each not in on_show]
        count = min(len(open_), math.ceil(round(self.division.overlap * len(wanted), 6)) - shared)
        alone = set(single) - {open_[step * len(open_) // count] for step in range(count)}
        self._new_seats = {each: 1 if each in alone else self.division.each for each in new}
        self.seats |= self._new_seats

    def _share_out(self, members: Sequence[str]) -> None:
        """Each seat goes to whoever has least to do and, of equals, has shared least with the others there."""
        load = Counter(person for each in self.ids for person in self.holders[each])
        met = Counter(
            frozenset(pair)
            for each in self.ids
            for pair in combinations([*self.holders[each], *self._answered[each]], 2)
        )
        # Shared examples first, since they leave less choice.
        for each in sorted(self.ids, key=lambda each: -self.seats.get(each, 1)):
            for _ in range(self._vacant(each)):
                there = [*self.holders[each], *self._answered[each]]
                ranked = [
                    (load[name], sum(met[frozenset((name, other))] for other in there), name)
                    for name in members
                    if self._may_sit(name, each)
                ]
                if ranked:
                    *_, person = min(ranked)
                    load[person] += 1
                    met.update(frozenset((person, other)) for other in there)
                    self._give(each, person)

    def _top_up(self, person: str, people: int) -> None:
        """A hand is never more than a fair part of what is left, so that the first to come cannot take it all."""
        hand, free = self.hand(person), self.free(person)
        if hand and self._idle(person, _RENEW_AFTER):
            self._moves[hand[0], person] = "held"
        if not hand and not free:
            for each in self.ids:
                for holder in self.holders[each][:]:
                    if self._idle(holder, AWAY):
                        self._release(each, holder)
            free = self.free(person)
        left = len(free) + sum(len(self.holders[each]) for each in self.ids)
        for each in free[: max(0, min(HAND, math.ceil(left / people)) - len(hand))]:
            self._give(each, person)

    def _idle(self, person: str, longer_than: timedelta) -> bool:
        return datetime.fromisoformat(self._seen_at[person]) < datetime.now(UTC) - longer_than

    def _vacant(self, each: str) -> int:
        taken = len(self._answered[each]) + len(self.passed[each])
        wanted = 0 if each in self._settled else max(0, self.seats.get(each, 1) - taken)
        return wanted - len(self.holders[each])

    def _may_sit(self, person: str, each: str) -> bool:
        return all(person not in taken[each] for taken in (self._authors, self.holders, self.passed))

    def _give(self, each: str, person: str) -> None:
        self.holders[each].append(person)
        self._moves[each, person] = "held"

    def _release(self, each: str, person: str) -> None:
        self.holders[each].remove(person)
        self._moves[each, person] = "released"
