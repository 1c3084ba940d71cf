"""Revealed gold. A simulation turns the gold that came with the pool into labels, and can take that back."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.store import assignments, audits, batches, examples, labels
from verbicl_core.store.batches import DEMONSTRATIONS, Batch
from verbicl_core.store.database import now
from verbicl_core.store.labels import LabelRow
from verbicl_core.workflow.project import Project


@dataclass(frozen=True)
class Gold:
    """A batch's examples whose gold is `hidden`, and those whose `revealed` gold can be taken back.

    Other people are to label `with_others` of the hidden ones. The `latest` were revealed together, and last.
    """

    hidden: list[str]
    with_others: int
    revealed: list[str]
    latest: list[str]


def gold_in(project: Project, batch: Batch = DEMONSTRATIONS) -> Gold:
    """Returns the batch's gold. A test set has none to reveal, and a review is there to have people check the model."""
    with project.read("review") as db:
        if batch.purpose not in ("demonstration", "audit"):
            return Gold([], 0, [], [])
        hidden, revealed = list(examples.gold(db, "pool", _unlabelled(db, batch))), _untouched(db, batch)
        given = assignments.listed(db, batch)
    held = {each.example_id for each in given if each.state == "held" and each.person != project.author}
    last = max((rows[0].at for rows in revealed.values()), default=None)
    latest = [each for each, rows in revealed.items() if rows[0].at == last]
    return Gold(hidden, len(held.intersection(hidden)), list(revealed), latest)


def reveal(project: Project, ids: Collection[str] | None = None, batch: Batch = DEMONSTRATIONS) -> int:
    """Turns the hidden gold of unlabelled picks (all of them, or these) into labels. Returns how many."""
    with project.write("review") as db:
        if not batches.picked_ids(db, batch):
            raise UserError("Nothing is picked yet. Pick some texts first.")
        wanted = _among(_unlabelled(db, batch), ids)
        gold, at = examples.gold(db, "pool", wanted), now()
        if wanted and not gold:
            raise UserError("These picks came with no gold to reveal. Label them on the Label page.")
        rows = [
            LabelRow(each, gold[each], "revealed", project.author, at=at) for each in wanted if each in gold
        ]
        labels.add(db, batch, rows)
    return len(rows)


def hide_gold(project: Project, ids: Collection[str] | None = None, batch: Batch = DEMONSTRATIONS) -> int:
    """Takes back revealed labels (all of them, or these), so that people can label those examples.

    Returns how many. One that a person has since edited or ruled on stays, and so does all that people typed.
    """
    with project.write("review") as db:
        untouched = _untouched(db, batch)
        wanted = _among(untouched, ids)
        # A revealed row is a copy of the gold and nobody's work, so deleting it loses nothing.
        labels.remove(db, [row.key for each in wanted for row in untouched[each]])
        audits.add_hidden_again(db, batch, wanted)
    return len(wanted)


def _among(found: Collection[str], ids: Collection[str] | None) -> list[str]:
    named = set(found if ids is None else ids)
    return [each for each in found if each in named]


def _unlabelled(db: Database, batch: Batch) -> list[str]:
    labelled = {each for each, *_ in labels.authorship(db, batch)}
    return [pick.example.id for pick in batches.picks(db, batch) if pick.example.id not in labelled]


def _untouched(db: Database, batch: Batch) -> dict[str, list[LabelRow]]:
    """Returns each example's revealed rows, oldest first, where nobody has built on them. A renaming adds a row."""
    by_example = defaultdict(list)
    for row in labels.history(db, batch):
        by_example[row.example_id].append(row)
    found = {}
    for each, rows in by_example.items():
        revealed = {row.key: row for row in rows if row.source == "revealed"}
        people = [row for row in rows if row.source != "revealed"]
        if revealed and not any(row.replaces in revealed or row.source == "adjudicated" for row in people):
            found[each] = list(revealed.values())
    return found
