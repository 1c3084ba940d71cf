"""Agreement between people's answers to the same examples, and adjudication where they differ."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from sqlite_utils import Database

from verbicl_core.errors import ConflictError
from verbicl_core.metrics.agreement import Agreement, agreement
from verbicl_core.records import Example, Label
from verbicl_core.store import assignments, batches, examples, flags, imports, labels
from verbicl_core.store.batches import DEMONSTRATIONS, Batch
from verbicl_core.store.flags import Flag
from verbicl_core.store.labels import LabelRow as LabelRow
from verbicl_core.workflow.data.renames import project_spellings, renamed
from verbicl_core.workflow.label.annotations import example_in
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted


@dataclass(frozen=True)
class PairAgreement:
    people: tuple[str, str]
    agreement: Agreement


@dataclass(frozen=True)
class TeamAgreement:
    overall: Agreement
    pairs: list[PairAgreement]

    @property
    def summary(self) -> str:
        found = self.overall
        if not found.shared:
            return found.undefined
        same = f"{found.identical:,} ({found.identical / found.shared:.0%}) got the same answer from everyone"
        return f"Of {counted(found.shared, 'shared text')}, {same}. {found.undefined}".strip()


@dataclass(frozen=True)
class Dispute:
    """An example's differing answers. A `reopened` one has a ruling, which is its label still, and a later answer."""

    example: Example
    answers: list[LabelRow]
    flag: Flag | None = None
    reopened: bool = False


def agreement_on(project: Project, batch: Batch = DEMONSTRATIONS) -> TeamAgreement:
    """Measures agreement on each person's own last answer, whatever a reviewer has made of it since."""
    task = project.task
    with project.read("review") as db:
        answers = _own_answers(labels.history(db, batch), imports.collected_annotators(db))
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
    pairs = [PairAgreement(people, agreement(task, by_pair[people])) for people in sorted(by_pair)]
    return TeamAgreement(agreement(task, everyone), pairs)


def disputes_in(project: Project, batch: Batch = DEMONSTRATIONS) -> list[Dispute]:
    """Returns the disputes in the batch's order, less any that this person has still to answer blind."""
    with project.read("review") as db:
        active, picks = labels.active_rows(db, batch), batches.queue(db, batch)
        current, reopened = labels.resolved(db, batch, active), _dissenting_rows(db, batch, active)
        hidden, flagged = assignments.blind_texts(db, project.author), flags.raised(db, batch)
    return [
        Dispute(example, active[example.id], flagged.get(example.id), example.id in reopened)
        for example in (pick.example for pick in picks)
        if example.id in reopened or (example.id in active and not current[example.id])
        if example.fingerprint not in hidden
    ]


def settled_dispute(project: Project, example_id: str, batch: Batch = DEMONSTRATIONS) -> Dispute:
    """Returns a settled dispute, with its ruling among the answers, so that it can be settled anew."""
    with project.read("review") as db:
        example = example_in(db, batch, example_id)
        answers = labels.active_rows(db, batch, example_id).get(example_id, [])
        return Dispute(example, answers, flags.raised(db, batch, example_id).get(example_id))


def awaiting_adjudication(project: Project, batch: Batch = DEMONSTRATIONS) -> list[str]:
    """Returns the ids of the settled examples on which this person has since differed from the ruling."""
    with project.read("label") as db:
        if not labels.has_rulings(db, batch):
            return []
        dissenting = _dissenting_rows(db, batch, labels.active_rows(db, batch))
    return [each for each, rows in dissenting.items() if labels.typed_by(rows, project.author)]


def _dissenting_rows(
    db: Database, batch: Batch, active: Mapping[str, Sequence[LabelRow]]
) -> dict[str, list[LabelRow]]:
    """Returns, by example, the answers that came after its last ruling and differ from it."""
    since = {}
    for each, rows in active.items():
        rulings = [at for at, row in enumerate(rows) if row.source == "adjudicated"]
        if rulings and rulings[-1] < len(rows) - 1:
            since[each] = rows[rulings[-1] :]
    task, dissenting = labels.task_of(db), {}
    for each, example in examples.with_ids(db, batch.split, since).items():
        ruling, *later = since[each]
        if differing := [row for row in later if not task.same(example.text, ruling.label, row.label)]:
            dissenting[each] = differing
    return dissenting


def dispute_counts(project: Project) -> dict[Batch, int]:
    """Counts the disputes in each batch that has any."""
    with project.read("review") as db:
        differing = labels.batches_with_differences(db)
        possible = [batch for batch in batches.listed(db) if batch.id in differing]
    return {batch: len(found) for batch in possible if (found := disputes_in(project, batch))}


def adjudicate_with(
    project: Project, dispute: Dispute, answer: LabelRow, batch: Batch = DEMONSTRATIONS
) -> None:
    """Settles the dispute with this answer, unless its answers have changed. Everyone's answer stays on record."""
    example_id = dispute.example.id
    with project.write("review") as db:
        if labels.active_rows(db, batch, example_id).get(example_id) != dispute.answers:
            raise ConflictError("That text’s labels changed after you opened it, so nothing was settled.")
        rulings = [row.key for row in dispute.answers if row.source == "adjudicated"]
        replaces = rulings[-1] if rulings else None
        labels.add(db, batch, [LabelRow(example_id, answer.label, "adjudicated", project.author, replaces)])


def _own_answers(history: Sequence[LabelRow], collected: set[str]) -> dict[str, dict[str, Label]]:
    """Returns the answers by example and person. An edit of someone else's label is not one's own answer."""
    answers: dict[str, dict[str, Label]] = defaultdict(dict)
    author_of: dict[str | None, str] = {}
    for row in history:
        theirs = row.source == "typed" or (row.source == "imported" and row.author in collected)
        if theirs and (not row.replaces or author_of.get(row.replaces) == row.author):
            answers[row.example_id][row.author], author_of[row.key] = row.label, row.author
    return answers
