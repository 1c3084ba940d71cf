"""Someone who shares an example sees nobody else's answer to it until they have given their own."""

from verbicl_core.store import assignments, examples, labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow.project import Project


def hidden_from(project: Project) -> set[str]:
    """The fingerprints of the texts whose labels and notes this person may not see yet."""
    with project.read("open") as db:
        return assignments.blind_texts(db, project.author)


def has_hidden_picks(project: Project) -> bool:
    """Whether one of those texts is a labelled pick, and so may be in a prompt or under a note."""
    if not (hidden := hidden_from(project)):
        return False
    with project.read("open") as db:
        labelled = examples.with_ids(db, "pool", labels.standing(db, DEMONSTRATIONS))
    return any(example.fingerprint in hidden for example in labelled.values())
