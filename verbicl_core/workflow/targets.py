"""The texts that a prediction is about."""

import random

from verbicl_core.errors import UserError
from verbicl_core.records import Example, Split
from verbicl_core.store import examples, labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow.project import Project

_SAMPLE_SEED = 0


def targets_of(project: Project, split: Split, limit: int | None = None) -> list[Example]:
    """The test set, or the pool's unlabelled texts. A larger `limit` takes the same sample and more."""
    if limit is not None and limit < 1:
        raise UserError("The limit must be at least 1.")
    with project.read() as db:
        labelled = labels.current(db, DEMONSTRATIONS) if split == "pool" else {}
        targets = [example for example in examples.of_split(db, split) if example.id not in labelled]
    if not targets and split == "test":
        raise UserError("This project has no test set. Import one, or predict the pool instead.")
    if not targets:
        raise UserError("The pool has no unlabelled text left to predict.")
    if limit is not None:
        random.Random(_SAMPLE_SEED).shuffle(targets)
    return targets[:limit]
