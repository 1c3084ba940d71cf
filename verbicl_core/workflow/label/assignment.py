"""Which examples go to whom. Each example has seats, and a label or an assignment takes one."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import combinations
from statistics import median

from sqlite_utils import Database

from verbicl_core.errors import ConflictError, UserError
from verbicl_core.store import assignments, batches, examples, labels, runs
from verbicl_core.store.assignments import AssignmentPlan as AssignmentPlan
from verbicl_core.store.batches import DEMONSTRATIONS, Batch
from verbicl_core.workflow import accounts
from verbicl_core.workflow.accounts import public_url
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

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


@dataclass(frozen=True)
class Hand:
    """One person's part of a batch. About `to_come` more are theirs once these are done."""

    held: set[str]
    passed: set[str]
    to_come: int


@dataclass(frozen=True)
class Worker:
    """`seconds_each` is the median time of their first labels, and `last_at` is when they last saved one."""

    name: str
    labelled: int
    waiting: int
    seconds_each: float | None
    last_at: str | None


@dataclass(frozen=True)
class Work:
    """Of the `examples` that are for people to label, the division gives `shared` to several people."""

    division: AssignmentPlan | None
    examples: int
    shared: int
    people: list[Worker]

    @property
    def summary(self) -> str:
        if self.division is None:
            return "Not split. Whoever opens Label gets a few examples at a time, which nobody else gets."
        overlap = f"{self.shared:,}, each labelled by {self.division.each} people" if self.shared else "none"
        people = ", ".join(self.division.people)
        return f"{counted(self.examples, 'example')} split between {people}. Shared: {overlap}."


def split_batch(
    project: Project,
    people: Sequence[str],
    overlap: float = 0.0,
    each: int = 2,
    batch: Batch = DEMONSTRATIONS,
) -> Work:
    """Shares out what is left to do, and whatever is added later. With no people, ends the split."""
    names = tuple(sorted(set(accounts.annotators_named(project.path, project.person, people))))
    if not 0 <= overlap <= 1:
        raise UserError("The overlap is a share from 0 to 1. For one example in five, give 0.2.")
    if overlap and not 2 <= each <= len(names):
        raise UserError(
            "A shared example goes to at least 2 people, and to no more than the split has. "
            "Name more people, or lower the overlap to 0."
        )
    present = accounts.active_annotators(project.path)
    with project.write("review") as db:
        withheld = assignments.awaiting_labels(db, batch)
        assignments.set_division(db, batch, AssignmentPlan(names, overlap, each) if names else None)
        table = Table(db, batch, withheld)
        table.gather_in(names or present or ())
        table.deal(present)
        table.store(db)
    return batch_progress(project, batch)


def batch_progress(project: Project, batch: Batch = DEMONSTRATIONS) -> Work:
    with project.read("review") as db:
        firsts = defaultdict(list)
        for row in labels.history(db, batch):
            if row.source == "typed" and not row.replaces:
                firsts[row.author].append(row)
    table = _dealt(project, batch, None)
    holding = {person for each in table.ids for person in table.holders[each]}
    members, people = tuple(table.members(accounts.active_annotators(project.path))), []
    for name in sorted({*firsts, *holding, *members}):
        times = [row.seconds for row in firsts[name] if row.seconds]
        last_at = max((row.at for row in firsts[name]), default=None)
        pace = median(times) if times else None
        people.append(Worker(name, len(firsts[name]), len(table.hand(name)), pace, last_at))
    shared = sum(table.seats.get(each, 1) > 1 for each in table.ids)
    division = replace(table.division, people=members) if table.division and members else None
    return Work(division, sum(map(table.is_for_people, table.ids)), shared, people)


def take_over(project: Project, batch: Batch = DEMONSTRATIONS) -> None:
    """Frees what other people hold, without waiting for it to lapse. What they have yet to send is still kept."""
    present = accounts.active_annotators(project.path)
    with project.write("review") as db:
        table = Table(db, batch)
        table.gather_in(())
        table.deal(present, project.author)
        table.store(db)


def claim_examples(project: Project, batch: Batch = DEMONSTRATIONS) -> Hand | None:
    """Tops up this person's hand. An owner who works alone gets None, and has the whole batch."""
    if project.person.role == "owner" and public_url() is None:
        return None
    me, table = project.author, _dealt(project, batch, project.author)
    held, passed = ({each for each in of if me in of[each]} for of in (table.holders, table.passed))
    with project.read("label") as db:
        return Hand(held, passed, _to_come(db, table, me, accounts.active_annotators(project.path)))


def waiting_counts(project: Project) -> dict[Batch, int]:
    """About how many examples this person would be given in each batch that has any. It takes none."""
    me, present, waiting = project.author, accounts.active_annotators(project.path), {}
    with project.read("label") as db:
        for batch in batches.listed(db):
            table = Table(db, batch)
            table.deal(present, me)
            if hand := table.hand(me):
                waiting[batch] = len(hand) + _to_come(db, table, me, present)
    return waiting


def _to_come(db: Database, table: Table, person: str, present: list[str] | None) -> int:
    if not table.hand(person):
        return 0
    unread, members = batches.unread(db, table.batch), table.members(present)
    return unread // len(members) if members else unread + len(table.free(person))


def check_assigned(db: Database, batch: Batch, example_id: str, person: str) -> None:
    """For an annotator. What was theirs once still is, so that work which waited in a browser is kept."""
    if not batches.holds(db, batch, example_id):
        raise ConflictError("This example is no longer in the batch, so nothing was changed.")
    others = {each.person for each in assignments.listed(db, batch, example_id)}
    others |= {row.author for row in labels.history(db, batch, example_id)}
    if others and person not in others:
        raise ConflictError("This example went to someone else, so nothing was changed.")


def _dealt(project: Project, batch: Batch, asking: str | None) -> Table:
    """Most calls find nothing to change, and so take no lock."""
    present = accounts.active_annotators(project.path)
    with project.read("label") as db:
        table = Table(db, batch)
    table.deal(present, asking)
    if table.changed:
        with project.write("label") as db:
            table = Table(db, batch)
            table.deal(present, asking)
            table.store(db)
    return table


def blinded_texts(project: Project) -> set[str]:
    """The fingerprints of the texts whose labels and notes this person may not see yet."""
    with project.read("open") as db:
        return assignments.blind_texts(db, project.author)


def has_hidden_picks(project: Project) -> bool:
    """Whether one of those texts is a labelled pick, and so may be in a prompt or under a note."""
    if not (hidden := blinded_texts(project)):
        return False
    with project.read("open") as db:
        labelled = examples.with_ids(db, "pool", labels.active_rows(db, DEMONSTRATIONS))
    return any(example.fingerprint in hidden for example in labelled.values())
