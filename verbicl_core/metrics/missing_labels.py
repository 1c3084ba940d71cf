"""Scores of a sample in which some labels are missing or cannot be trusted.

Such texts are seldom a random few, so the interval allows each to have turned out either way.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from verbicl_core.metrics.scores import METRICS, Estimate, Judged, estimate, positive_class
from verbicl_core.records import CORRECT, Answer, Item, Outcome
from verbicl_core.tasks import Task

_WRONG = "wrong"


def widened(
    measured: Estimate, metric: str, task: Task, certain: Judged, doubtful: Sequence[Answer | None]
) -> Estimate:
    """From the lower end with every doubtful answer wholly wrong, to the upper end with every one right."""
    if not doubtful:
        return measured
    best, worst = [*certain], [*certain]
    for answer, missed in zip(doubtful, _costliest_labels(metric, task, certain), strict=False):
        given = task.items(answer.label) if answer else []
        best.append([Outcome("", item, item, CORRECT) for item in given])
        spurious = [Outcome("", None, item, _WRONG) for item in (*given, *(answer.strays if answer else ()))]
        worst.append([*spurious, *(Outcome("", item, None, _WRONG) for item in missed)])
    low, high = (
        estimate(metric, rows, task.allowed()).interval[end] for end, rows in enumerate((worst, best))
    )
    return Estimate(measured.value, (min(low, measured.interval[0]), max(high, measured.interval[1])))


def _costliest_labels(metric: str, task: Task, certain: Judged) -> Iterator[list[Item]]:
    """Without end, the label that would lower the score most if it were missed, given those before it."""
    rows = [row for each in certain for row in each]
    right = Counter(row.gold.type for row in rows if row.gold and row.kind == CORRECT)
    sizes = Counter(item.type for row in rows for item in (row.gold, row.predicted) if item)
    fullest = max([1, *(sum(row.gold is not None for row in each) for each in certain)])
    binary = METRICS[metric].classes == "positive"
    names = [positive_class(task.allowed())] if binary else sorted(sizes) or [""]
    while True:
        name = max(names, key=lambda name: right[name] / max(1, sizes[name] * (sizes[name] + 1)))
        sizes[name] += 1
        yield [Item(name, "")] * fullest
