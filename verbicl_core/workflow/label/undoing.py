"""Taking back one's own last save, so that the example stands as it did before."""

from verbicl_core.errors import ConflictError
from verbicl_core.store import audits, labels
from verbicl_core.store.batches import DEMONSTRATIONS, Batch
from verbicl_core.workflow.label.name_changes import renames_in
from verbicl_core.workflow.project import Project


def take_back(
    project: Project, example_id: str, key: str | None, renames_seen: int, batch: Batch = DEMONSTRATIONS
) -> None:
    """Removes the label that this person saved under `key` or, with no key, the gold that they revealed.

    Whatever it replaced stands again, with its own author and source. A save that never arrived, or is already
    taken back, is no error. Raises ConflictError if anything has been built on the label since.
    """
    with project.write("label") as db:
        rows = labels.history(db, batch, example_id)
        mine = [row for row in rows if row.author == project.author]
        row = next((row for row in mine if (row.key == key if key else row.source == "revealed")), None)
        if row is None:
            return
        # An older row keeps the names of its time, so it cannot stand again after a renaming.
        if not labels.is_latest(db, row.key) or (len(rows) > 1 and len(renames_in(db)) != renames_seen):
            raise ConflictError("Your save was not undone, since the label or its names have changed since.")
        # A reviewer is shown the other answers once they give theirs, so a new first answer would not be blind.
        if project.person.can("review") and row.source == "typed" and not row.replaces and len(rows) > 1:
            raise ConflictError(
                "Your save was not undone, since others have answered too. Correct it instead."
            )
        labels.remove(db, [row.key])
        if row.source == "revealed":
            audits.add_hidden_again(db, batch, [example_id])
