"""Sharing a batch's work out, and how far each person has come."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from sqlite_utils import Database

from verbicl_core.errors import ConflictError, UserError
from verbicl_core.store import assignments, batches, labels
from verbicl_core.store.assignments import Division as Division
from verbicl_core.store.batches import DEMONSTRATIONS, Batch
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.teamwork import team
from verbicl_core.workflow.teamwork.dealing import Table
from verbicl_core.workflow.teamwork.sharing import public_url
from verbicl_core.workflow.wording import counted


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

    division: Division | None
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
    names = tuple(sorted(set(team.labellers_named(project.path, project.person, people))))
    if not 0 <= overlap <= 1:
        raise UserError("The overlap is a share from 0 to 1. For one example in five, give 0.2.")
    if overlap and not 2 <= each <= len(names):
        raise UserError(
            "A shared example goes to at least 2 people, and to no more than the split has. "
            "Name more people, or lower the overlap to 0."
        )
    present = team.labellers_on(project.path)
    with project.write("review") as db:
        withheld = assignments.awaiting_an_answer(db, batch)
        assignments.set_division(db, batch, Division(names, overlap, each) if names else None)
        table = Table(db, batch, withheld)
        table.gather_in(names or present or ())
        table.deal(present)
        table.store(db)
    return work_on(project, batch)


def work_on(project: Project, batch: Batch = DEMONSTRATIONS) -> Work:
    with project.read("review") as db:
        firsts = defaultdict(list)
        for row in labels.history(db, batch):
            if row.source == "typed" and not row.replaces:
                firsts[row.author].append(row)
    table = _dealt(project, batch, None)
    holding = {person for each in table.ids for person in table.holders[each]}
    members, people = tuple(table.members(team.labellers_on(project.path))), []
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
    present = team.labellers_on(project.path)
    with project.write("review") as db:
        table = Table(db, batch)
        table.gather_in(())
        table.deal(present, project.author)
        table.store(db)


def take_hand(project: Project, batch: Batch = DEMONSTRATIONS) -> Hand | None:
    """Tops up this person's hand. An owner who works alone gets None, and has the whole batch."""
    if project.person.role == "owner" and public_url() is None:
        return None
    me, table = project.author, _dealt(project, batch, project.author)
    held, passed = ({each for each in of if me in of[each]} for of in (table.holders, table.passed))
    with project.read("label") as db:
        return Hand(held, passed, _to_come(db, table, me, team.labellers_on(project.path)))


def waiting_for(project: Project) -> dict[Batch, int]:
    """About how many examples this person would be given in each batch that has any. It takes none."""
    me, present, waiting = project.author, team.labellers_on(project.path), {}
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


def check_is_theirs(db: Database, batch: Batch, example_id: str, person: str) -> None:
    """For an annotator. What was theirs once still is, so that work which waited in a browser is kept."""
    if not batches.holds(db, batch, example_id):
        raise ConflictError("This example is no longer in the batch, so nothing was changed.")
    others = {each.person for each in assignments.listed(db, batch, example_id)}
    others |= {row.author for row in labels.history(db, batch, example_id)}
    if others and person not in others:
        raise ConflictError("This example went to someone else, so nothing was changed.")


def _dealt(project: Project, batch: Batch, asking: str | None) -> Table:
    """Most calls find nothing to change, and so take no lock."""
    present = team.labellers_on(project.path)
    with project.read("label") as db:
        table = Table(db, batch)
    table.deal(present, asking)
    if table.changed:
        with project.write("label") as db:
            table = Table(db, batch)
            table.deal(present, asking)
            table.store(db)
    return table
