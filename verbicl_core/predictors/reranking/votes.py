"""What a model said about one text, over all of its replies."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

from verbicl_core.records import Answer, Item
from verbicl_core.tasks import Task

# Each distinct answer with its share of the model's belief, the largest first. An unusable reply has no part
# in it, so the shares may add up to less than 1.
Votes: TypeAlias = Sequence[tuple[Answer, float]]


def item_shares(task: Task, votes: Votes) -> dict[Item, float]:
    shares: dict[Item, float] = defaultdict(float)
    for answer, share in votes:
        for item in task.items(answer.label):
            shares[item] += share
    return dict(shares)


def tally(task: Task, text: str, votes: Votes) -> Answer:
    """Returns the answer with the most support. Where none has half of it, items are voted on one by one."""
    (first, share), total = votes[0], sum(share for _, share in votes)
    if not task.many_items or 2 * share >= total:
        return first
    items = [item for item, share in item_shares(task, votes).items() if 2 * share > total]
    return Answer(task.with_items(text, items, [answer.label for answer, _ in votes]))
