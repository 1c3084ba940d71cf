"""The texts that a prediction is about, read a page at a time however many there are."""

import random
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache

from verbicl_core.errors import UserError
from verbicl_core.records import Example, Split
from verbicl_core.store import examples, labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.stored_examples import StoredExamples
from verbicl_core.workflow.cache import cached_until_data_changes
from verbicl_core.workflow.project import Project

_SAMPLE_SEED = 0


def drawn(examples: Sequence[Example], count: int) -> list[Example]:
    """Draws a fixed random sample of at most `count`."""
    indices = random.Random(_SAMPLE_SEED).sample(range(len(examples)), min(count, len(examples)))
    return list(
        examples.at(indices) if isinstance(examples, StoredExamples) else (examples[i] for i in indices)
    )


def targets_of(project: Project, split: Split, limit: int | None = None) -> StoredExamples:
    """Returns the test set, or the pool's unlabelled texts. A larger `limit` takes the same sample and more."""
    if limit is not None and limit < 1:
        raise UserError("The limit must be at least 1 text.")
    with project.read("spend") as db:
        labelled = (
            examples.rows_of_ids(db, split, labels.current(db, DEMONSTRATIONS)) if split == "pool" else []
        )
    targets = StoredExamples(project.read, _without(_rows_of(project, split, False), labelled))
    if not targets and split == "test":
        raise UserError("This project has no test set. Import one, or predict the pool instead.")
    if not targets:
        raise UserError("The pool has no unlabelled text left to predict.")
    return targets if limit is None else targets.at(_shuffled(len(targets))[:limit])


def examples_of(project: Project, split: Split, with_gold: bool = False) -> StoredExamples:
    return StoredExamples(project.read, _rows_of(project, split, with_gold))


@cached_until_data_changes
def _rows_of(project: Project, split: Split, with_gold: bool) -> "array[int]":
    with project.read() as db:
        return examples.rows_of_split(db, split, with_gold)


def _without(ordered: "array[int]", unwanted: Iterable[int]) -> "array[int]":
    kept, start = array("q"), 0
    for position in sorted(bisect_left(ordered, row) for row in unwanted):
        kept += ordered[start:position]
        start = position + 1
    return kept + ordered[start:]


@lru_cache(4)
def _shuffled(count: int) -> "array[int]":
    order = array("q", range(count))
    random.Random(_SAMPLE_SEED).shuffle(order)
    return order
