"""A file's texts in partitions: the unit that is saved when finished, and that a cluster's task takes."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from verbicl_core.formats.spool import batched
from verbicl_core.models import ReplyStore
from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.records import Example, Prediction, Progress, Row, digest, silent

# A multiple of the queries that are encoded at once, so that a text has the same company wherever it runs.
SIZE = 256


@dataclass(frozen=True)
class Partition:
    """`key` is the same only for the same texts and the same labeller."""

    key: str
    examples: list[Example]


# Each partition's key with its predictions, in any order.
Finished = Generator[tuple[str, list[Prediction]], None, None]
# Told how many more texts have a prediction.
Advance = Callable[[int], None]


def partitions(rows: Sequence[Row], labeller_key: str) -> Iterator[Partition]:
    for batch in batched(rows, SIZE):
        key = digest([labeller_key, [(row.text, row.context) for row in batch]])
        yield Partition(key, [Example("", row.text, row.context) for row in batch])


def label_here(
    labeller: Labeller,
    waiting: Iterable[Partition],
    replies: ReplyStore,
    concurrency: int,
    advance: Advance,
    progress: Progress = silent,
) -> Finished:
    """One stream runs through all the partitions, so that no call waits for the end of one."""
    begun: deque[Partition] = deque()

    def examples() -> Iterator[Example]:
        for partition in waiting:
            begun.append(partition)
            yield from partition.examples

    found = []
    with closing(labeller.stream(examples(), replies, concurrency, progress)) as predictions:
        for prediction in predictions:
            # The replies are kept only where they are needed, to tell which answers the learners changed.
            found.append(prediction if labeller.weights else replace(prediction, calls=()))
            advance(1)
            if len(found) == len(begun[0].examples):
                yield begun.popleft().key, found
                found = []
