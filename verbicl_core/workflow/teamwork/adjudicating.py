"""People's answers to the same examples: how far they agree, and settling those where they differ."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from verbicl_core.errors import ConflictError
from verbicl_core.evaluation.agreement import Agreement, agreement
from verbicl_core.records import Example, Label
from verbicl_core.store import assignments, batches, examples, flags, labels
from verbicl_core.store.batches import DEMONSTRATIONS, Batch
from verbicl_core.store.flags import Flag
from verbicl_core.store.labels import LabelRow
from verbicl_core.workflow.data.renaming import project_spellings, renamed
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.teamwork.collecting import collected_from
from verbicl_core.workflow.wording import counted


@dataclass(frozen=True)
class Pair:
    people: tuple[str, str]
    agreement: Agreement


@dataclass(frozen=True)
class TeamAgreement:
    overall: Agreement
    pairs: list[Pair]

    @property
    def summary(self) -> str:
        found = self.overall
        if not found.shared:
            return found.undefined
        same = f"{found.identical:,} ({found.identical / found.shared:.0%}) got the same answer from everyone"
        return f"Of {counted(found.shared, 'shared example')}, {same}. {found.undefined}".strip()


@dataclass(frozen=True)
class Dispute:
    example: Example
    answers: list[LabelRow]
    flag: Flag | None = None


def agreement_on(project: Project, batch: Batch = DEMONSTRATIONS) -> TeamAgreement:
    """On each person's own last answer, whatever a reviewer has made of it since."""
    task = project.task
    with project.read("review") as db:
        answers = _own_answers(labels.history(db, batch), collected_from(db))
        shared = {each: by for each, by in answers.items() if len(by) > 1}
        texts = examples.with_ids(db, batch.split, shared)
        # A renaming leaves the answers that had been replaced as they were.
        names = project_spellings(db, task, (label for by in shared.values() for label in by.values()))
    everyone = []
    by_pair: dict[tuple[str, str], list[tuple[Example, list[Label]]]] = defaultdict(list)
    for each, by in shared.items():
        given = {person: renamed(task, texts[each].text, label, names) for person, label in by.items()}
        everyone.append((texts[each], list(given.values())))
        for one, other in combinations(sorted(given), 2):
            by_pair[one, other].append((texts[each], [given[one], given[other]]))
    pairs = [Pair(people, agreement(task, by_pair[people])) for people in sorted(by_pair)]
    return TeamAgreement(agreement(task, everyone), pairs)


def disputes_in(project: Project, batch: Batch = DEMONSTRATIONS) -> list[Dispute]:
    """In the batch's order, less any that this person has still to answer blind."""
    with project.read("review") as db:
        standing, picks = labels.standing(db, batch), batches.queue(db, batch)
        given, flagged = assignments.listed(db, batch), flags.raised(db, batch)
    mine = {each.example_id for each in given if (each.person, each.state) == (project.author, "held")}
    return [
        Dispute(pick.example, rows, flagged.get(pick.example.id))
        for pick in picks
        if (rows := standing.get(pick.example.id)) and not labels.resolve(rows)
        if pick.example.id not in mine or labels.typed_by(rows, project.author)
    ]


def to_settle(project: Project) -> dict[Batch, int]:
    """How many disputes each batch has, if any."""
    with project.read("review") as db:
        differing = labels.batches_with_differences(db)
        possible = [batch for batch in batches.listed(db) if batch.id in differing]
    return {batch: len(found) for batch in possible if (found := disputes_in(project, batch))}


def take_answer(project: Project, dispute: Dispute, answer: LabelRow, batch: Batch = DEMONSTRATIONS) -> None:
    """Settles the dispute as it was seen. Everyone's answer stays on record."""
    example_id = dispute.example.id
    with project.write("review") as db:
        if labels.standing(db, batch, example_id).get(example_id) != dispute.answers:
            raise ConflictError("That example’s answers changed after you opened it, so nothing was settled.")
        labels.add(db, batch, [LabelRow(example_id, answer.label, "adjudicated", project.author)])


def _own_answers(history: Sequence[LabelRow], collected: Sequence[str]) -> dict[str, dict[str, Label]]:
    """By example and person. Editing someone else's label is not answering for oneself."""
    answers: dict[str, dict[str, Label]] = defaultdict(dict)
    author_of: dict[str | None, str] = {}
    for row in history:
        theirs = row.source == "typed" or (row.source == "imported" and row.author in collected)
        if theirs and (not row.replaces or author_of.get(row.replaces) == row.author):
            answers[row.example_id][row.author], author_of[row.key] = row.label, row.author
    return answers
