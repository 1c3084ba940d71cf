"""Who labels which example, and how far each person has come.

Each example has a slot for each person who is to label it, and a label or an assignment fills one. With a plan,
every slot is assigned in advance. Without one, people claim a few examples at a time. Someone who shares an
example sees nobody else's answer to it until they have given their own.
"""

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
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.roles import Person
from verbicl_core.workflow.wording import counted

_MOST_CLAIMED = 10
# Once someone has been idle for this long, others may claim what they hold.
_LEASE = timedelta(hours=1)
_RENEW_AFTER = timedelta(minutes=5)


@dataclass(frozen=True)
class AssignedWork:
    """One person's part of a batch. About `to_come` more examples are theirs once these are done."""

    held: set[str]
    passed: set[str]
    to_come: int


@dataclass(frozen=True)
class AnnotatorProgress:
    """`seconds_each` is the median time of their first labels, and `last_at` is when they last saved one."""

    name: str
    labelled: int
    waiting: int
    seconds_each: float | None
    last_at: str | None


@dataclass(frozen=True)
class BatchProgress:
    """Of the `examples` that are for people to label, the `division` gives `shared` to several people."""

    division: AssignmentPlan | None
    examples: int
    shared: int
    people: list[AnnotatorProgress]

    @property
    def summary(self) -> str:
        if self.division is None:
            return "The work is not split. Whoever opens Label gets a few texts at a time, which nobody else gets."
        overlap = f"{self.shared:,}, each labelled by {self.division.each} people" if self.shared else "none"
        people = ", ".join(self.division.people)
        return f"{counted(self.examples, 'text')} split between {people}. Shared: {overlap}."


def split_batch(
    project: Project,
    people: Sequence[str],
    overlap: float = 0.0,
    each: int = 2,
    batch: Batch = DEMONSTRATIONS,
) -> BatchProgress:
    """Assigns what is left to do, and whatever is added later, to these people. With none, it ends the split."""
    names = tuple(sorted(set(accounts.annotators_named(project.path, project.person, people))))
    if not 0 <= overlap <= 1:
        raise UserError("The overlap is a share from 0 to 1. For one text in five, give 0.2.")
    if overlap and not 2 <= each <= len(names):
        raise UserError(
            "A shared text needs at least 2 people, and no more than you have named. "
            "Name more people, or share no texts."
        )
    with project.write("review") as db:
        withheld = assignments.awaiting_labels(db, batch)
        assignments.set_plan(db, batch, AssignmentPlan(names, overlap, each) if names else None)
        scheduler = _Scheduler(db, project, batch, withheld)
        scheduler.release_all(names or scheduler.team or ())
        scheduler.assign()
        scheduler.save(db)
    return batch_progress(project, batch)


def batch_progress(project: Project, batch: Batch = DEMONSTRATIONS) -> BatchProgress:
    with project.read("review") as db:
        first_labels = defaultdict(list)
        for row in labels.history(db, batch):
            if row.source == "typed" and not row.replaces:
                first_labels[row.author].append(row)
    scheduler, people = _assigned(project, batch), []
    holders = {person for each in scheduler.ids for person in scheduler.holders[each]}
    for name in sorted({*first_labels, *holders, *scheduler.members}):
        rows = first_labels[name]
        times = [row.seconds for row in rows if row.seconds]
        pace, last_at = median(times) if times else None, max((row.at for row in rows), default=None)
        people.append(AnnotatorProgress(name, len(rows), len(scheduler.held_by(name)), pace, last_at))
    shared = sum(scheduler.slots.get(each, 1) > 1 for each in scheduler.ids)
    plan = replace(scheduler.plan, people=scheduler.members) if scheduler.plan and scheduler.members else None
    return BatchProgress(plan, sum(map(scheduler.is_for_people, scheduler.ids)), shared, people)


def take_over(project: Project, batch: Batch = DEMONSTRATIONS) -> None:
    """Frees what other people hold, without waiting for it to lapse. What they have yet to send is still kept."""
    with project.write("review") as db:
        scheduler = _Scheduler(db, project, batch)
        scheduler.release_all(())
        scheduler.assign(project.author)
        scheduler.save(db)


def claim_examples(project: Project, batch: Batch = DEMONSTRATIONS) -> AssignedWork | None:
    """Tops up and returns this person's workload. An owner who works alone gets None, and has the whole batch."""
    if project.person.role == "owner" and accounts.public_url() is None:
        return None
    me, scheduler = project.author, _assigned(project, batch, project.author)
    held = {each for each, people in scheduler.holders.items() if me in people}
    passed = {each for each, people in scheduler.passed.items() if me in people}
    with project.read("label") as db:
        return AssignedWork(held, passed, scheduler.to_come(db, me))


def waiting_counts(project: Project) -> dict[Batch, int]:
    """Returns about how many examples this person would get in each batch that has any. It claims none."""
    me, waiting = project.author, {}
    with project.read("label") as db:
        for batch in batches.listed(db):
            scheduler = _Scheduler(db, project, batch)
            scheduler.assign(me)
            if held := scheduler.held_by(me):
                waiting[batch] = len(held) + scheduler.to_come(db, me)
    return waiting


def check_assigned(db: Database, batch: Batch, example_id: str, person: Person) -> None:
    """Refuses an annotator someone else's example. A reviewer may work on any.

    What was theirs once still counts as theirs, so that work which waited in a browser is kept.
    """
    if person.can("review"):
        return
    if not batches.holds(db, batch, example_id):
        raise ConflictError("This text is no longer to be labelled, so nothing was changed.")
    people = {each.person for each in assignments.listed(db, batch, example_id)}
    people |= {row.author for row in labels.history(db, batch, example_id)}
    if people and person.name not in people:
        raise ConflictError("This text went to someone else, so nothing was changed.")


def blinded_texts(project: Project) -> set[str]:
    """Returns the fingerprints of the texts whose labels and notes this person may not see yet."""
    with project.read("open") as db:
        return assignments.blind_texts(db, project.author)


def has_hidden_picks(project: Project) -> bool:
    """Returns whether a blinded text is a labelled pick, and so may be in a prompt or under a note."""
    if not (blinded := blinded_texts(project)):
        return False
    with project.read("open") as db:
        labelled = examples.with_ids(db, "pool", labels.active_rows(db, DEMONSTRATIONS))
    return any(example.fingerprint in blinded for example in labelled.values())


def _assigned(project: Project, batch: Batch, claimant: str | None = None) -> "_Scheduler":
    """Brings the batch's assignments up to date. Most calls find nothing to change, and so take no lock."""
    with project.read("label") as db:
        scheduler = _Scheduler(db, project, batch)
    scheduler.assign(claimant)
    if scheduler.new_slots or scheduler.changes:
        with project.write("label") as db:
            scheduler = _Scheduler(db, project, batch)
            scheduler.assign(claimant)
            scheduler.save(db)
    return scheduler


class _Scheduler:
    """A batch's slots and assignments, as read from the file. Changes stay in memory until `save`.

    `withheld` are the examples that an earlier split had kept out of Results.
    """

    def __init__(self, db: Database, project: Project, batch: Batch, withheld: Collection[str] = ()) -> None:
        self._batch, self._withheld = batch, withheld
        self.ids, self.team = batches.picked_ids(db, batch), accounts.active_annotators(project.path)
        self.plan, self.slots = assignments.plan(db, batch), assignments.slots(db, batch)
        planned = self.plan.people if self.plan else ()
        self.members = tuple(name for name in planned if self._is_in_team(name))
        self._is_scored = batch.purpose == "audit" or (batch.split == "test" and runs.any_on(db, "test"))
        self.new_slots: dict[str, int] = {}
        self.changes: dict[tuple[str, str], assignments.AssignmentState] = {}
        # Gold, an import or a ruling settles an example. A correction is nobody's independent answer.
        self._settled: set[str] = set()
        self._answered: dict[str, set[str]] = defaultdict(set)
        self._authors: dict[str, set[str]] = defaultdict(set)
        self._active_at: dict[str, str] = defaultdict(str)
        for each, author, source, is_first, at in labels.authorship(db, batch):
            self._authors[each].add(author)
            self._active_at[author] = max(at, self._active_at[author])
            if source != "typed":
                self._settled.add(each)
            elif is_first:
                self._answered[each].add(author)
        self.holders: dict[str, list[str]] = defaultdict(list)
        self.passed: dict[str, list[str]] = defaultdict(list)
        for row in assignments.listed(db, batch):
            if row.state != "released" and row.person not in self._authors[row.example_id]:
                self._active_at[row.person] = max(row.at, self._active_at[row.person])
                (self.holders if row.state == "held" else self.passed)[row.example_id].append(row.person)

    def save(self, db: Database) -> None:
        assignments.add_slots(db, self._batch, self.new_slots)
        assignments.put(db, self._batch, self.changes)

    def held_by(self, person: str) -> list[str]:
        return [each for each in self.ids if person in self.holders[each]]

    def to_come(self, db: Database, person: str) -> int:
        """Returns about how many more examples the person will get after those that they hold."""
        if not self.held_by(person):
            return 0
        unread = batches.unread(db, self._batch)
        return unread // len(self.members) if self.members else unread + len(self._free_for(person))

    def is_for_people(self, example_id: str) -> bool:
        """Returns False where revealed gold or an import gave the label before any person did."""
        return example_id not in self._settled or bool(self._answered[example_id])

    def assign(self, claimant: str | None = None) -> None:
        """Frees the slots of those who have left, then fills slots by the plan, or else for the claimant."""
        for each in self.ids:
            for person in reversed(self.holders[each][:]):
                if (person != claimant and not self._is_in_team(person)) or self._vacant(each) < 0:
                    self._release(each, person)
        if self.plan and self.members:
            self._add_slots(self.plan)
            self._fill_slots()
        elif claimant:
            self._top_up(claimant)

    def release_all(self, staying: Collection[str]) -> None:
        """Takes every assignment back. Those who stay keep their next example, which may be on their screen."""
        keeping = set(staying)
        for each in self.ids:
            for person in self.holders[each][:]:
                if person not in keeping:
                    self._release(each, person)
                keeping.discard(person)

    def _add_slots(self, plan: AssignmentPlan) -> None:
        """Spreads the shared examples evenly among the new ones, to bring the batch up to its overlap."""
        wanted = [each for each in self.ids if each not in self._settled or len(self._answered[each]) > 1]
        new = [each for each in wanted if each not in self.slots]
        single = [each for each in new if len(self._answered[each]) < 2]
        shared = len(new) - len(single) + sum(self.slots.get(each, 1) > 1 for each in wanted)
        # Results may have shown a labelled text with its prediction, so a second answer would not be blind.
        blind = [e for e in single if not (self._is_scored and self._answered[e]) or e in self._withheld]
        count = min(len(blind), math.ceil(round(plan.overlap * len(wanted), 6)) - shared)
        unshared = set(single) - {blind[step * len(blind) // count] for step in range(count)}
        self.new_slots = {each: 1 if each in unshared else plan.each for each in new}
        self.slots |= self.new_slots

    def _fill_slots(self) -> None:
        """Gives each slot to whoever has least to do and, of equals, has shared least with the others on it."""
        load = Counter(person for each in self.ids for person in self.holders[each])
        pairings = Counter(frozenset(pair) for each in self.ids for pair in combinations(self._on(each), 2))
        # Shared examples go first, since they leave less choice.
        for each in sorted(self.ids, key=lambda each: -self.slots.get(each, 1)):
            for _ in range(self._vacant(each)):
                others = self._on(each)
                ranked = [
                    (load[name], sum(pairings[frozenset((name, other))] for other in others), name)
                    for name in self.members
                    if self._is_new_to(each, name)
                ]
                if ranked:
                    *_, person = min(ranked)
                    load[person] += 1
                    pairings.update(frozenset((person, other)) for other in others)
                    self._give(each, person)

    def _top_up(self, person: str) -> None:
        """Gives the person at most a fair part of what is left, so that the first to come cannot take it all."""
        held, free = self.held_by(person), self._free_for(person)
        if held and self._is_idle(person, _RENEW_AFTER):
            self.changes[held[0], person] = "held"
        if not held and not free:
            for each in self.ids:
                for holder in self.holders[each][:]:
                    if self._is_idle(holder, _LEASE):
                        self._release(each, holder)
            free = self._free_for(person)
        left = len(free) + sum(len(self.holders[each]) for each in self.ids)
        fair_part = math.ceil(left / max(2, len(self.team or ())))
        for each in free[: max(0, min(_MOST_CLAIMED, fair_part) - len(held))]:
            self._give(each, person)

    def _is_in_team(self, person: str) -> bool:
        return self.team is None or person in self.team

    def _is_idle(self, person: str, longer_than: timedelta) -> bool:
        return datetime.fromisoformat(self._active_at[person]) < datetime.now(UTC) - longer_than

    def _on(self, example_id: str) -> list[str]:
        return [*self.holders[example_id], *self._answered[example_id]]

    def _free_for(self, person: str) -> list[str]:
        return [each for each in self.ids if self._vacant(each) > 0 and self._is_new_to(each, person)]

    def _vacant(self, example_id: str) -> int:
        """Returns how many slots are free. It is negative where too many people hold the example."""
        taken = len(self._answered[example_id]) + len(self.passed[example_id])
        wanted = 0 if example_id in self._settled else max(0, self.slots.get(example_id, 1) - taken)
        return wanted - len(self.holders[example_id])

    def _is_new_to(self, example_id: str, person: str) -> bool:
        return all(person not in people[example_id] for people in (self._authors, self.holders, self.passed))

    def _give(self, example_id: str, person: str) -> None:
        self.holders[example_id].append(person)
        self.changes[example_id, person] = "held"

    def _release(self, example_id: str, person: str) -> None:
        self.holders[example_id].remove(person)
        self.changes[example_id, person] = "released"
