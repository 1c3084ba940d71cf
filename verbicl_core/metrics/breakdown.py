"""Outcome rows sorted into what a reader can click: matrix cells, kinds of error, and classes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from verbicl_core.records import CORRECT, Outcome
from verbicl_core.tasks import Task

SPURIOUS = "(spurious)"
OTHERS = "(other classes)"
MIXED_UP = "(mixed up among them)"
# As many classes as a matrix can show with a number in each cell.
READABLE_CLASSES = 10


@dataclass(frozen=True)
class Group:
    """`count` is of outcome rows, and an example may hold several."""

    title: str
    count: int
    example_ids: tuple[str, ...]

    @classmethod
    def of(cls, title: str, rows: Sequence[Outcome]) -> "Group":
        return cls(title, len(rows), tuple(dict.fromkeys(row.example_id for row in rows)))


@dataclass(frozen=True)
class Cell:
    """`share` is of the cell's row."""

    group: Group
    share: float
    right: bool


@dataclass(frozen=True)
class Matrix:
    """Rows are the label's classes and columns the predicted ones. Only right answers lie on the diagonal.

    `cells` holds those that are not empty, by position. `folded` classes share one row and column.
    `largest` is the count to shade fully. It is the same for runs that stand side by side.
    """

    rows: list[str]
    columns: list[str]
    cells: dict[tuple[int, int], Cell]
    folded: int
    largest: int


@dataclass(frozen=True)
class ClassScore:
    """Precision is None for a class that was never predicted, and recall for one that no label has."""

    name: str
    gold: int
    predicted: int
    precision: float | None
    recall: float | None
    f1: float


def confusion(task: Task, runs: Sequence[Sequence[Outcome]], most: int | None = None) -> list[Matrix]:
    """A matrix for each run, all with the same axes. Past `most` classes, the least confused are folded."""
    everything = [row for run in runs for row in run]
    classes = _classes(task, everything)
    kept = _most_confused(everything, classes, most) if most and len(classes) > most + 1 else set(classes)
    shown = [name for name in classes if name in kept]
    folded = len(classes) - len(shown)
    placed = [_grouped(run, lambda row: _place(task, row, kept)) for run in runs]
    used = {name for cells in placed for place in cells for name in place}
    axis = [*shown, OTHERS] if folded else shown
    rows = [*axis, SPURIOUS] if task.many_items else axis
    occasional = sorted(used - {*axis, SPURIOUS, *task.error_columns})
    columns = [*axis, *occasional, *task.error_columns]
    row_at, column_at = ({name: i for i, name in enumerate(names)} for names in (rows, columns))
    # The folded classes' counts would leave every other cell pale.
    largest = max((len(own) for cells in placed for at, own in cells.items() if at[0] != OTHERS), default=1)
    matrices = []
    for cells in placed:
        totals: Counter[str] = Counter()
        for (gold, _), found in cells.items():
            totals[gold] += len(found)
        filled = {
            (row_at[gold], column_at[given]): Cell(
                Group.of(f"{gold} → {given}", found), len(found) / totals[gold], found[0].kind == CORRECT
            )
            for (gold, given), found in cells.items()
        }
        matrices.append(Matrix(rows, columns, dict(sorted(filled.items())), folded, largest))
    return matrices


def reading_guide(task: Task, matrix: Matrix, changed: int = 0) -> str:
    """Returns how to read a matrix, for someone who has never seen one. The learners `changed` so many answers."""
    sentences = ["Rows are what the label says, and columns what was predicted. Green is right."]
    if changed:
        sentences.append(f"Small learners changed {changed:,} of the model’s answers.")
    if SPURIOUS in matrix.rows:
        sentences.append("Spurious: marked in the answer alone. Missed: marked in the label alone.")
    sentences += [meaning for column, meaning in task.column_meanings.items() if column in matrix.columns]
    if matrix.folded:
        sentences.append(f"The {matrix.folded:,} least confused classes share a row and a column.")
    return " ".join(sentences)


def kinds_guide(task: Task) -> str:
    """What the kinds of error mean, where their titles do not say."""
    return " ".join(f"{task.error_kinds[kind]}: {meaning}." for kind, meaning in task.error_meanings.items())


def by_kind(task: Task, rows: Iterable[Outcome]) -> list[Group]:
    """Every kind of error that the task has, also those that never happened."""
    found = _grouped(rows, lambda row: (row.kind,))
    return [Group.of(title, found.get((kind,), [])) for kind, title in task.error_kinds.items()]


def by_cause(rows: Iterable[Outcome]) -> list[Group]:
    """The commonest first."""
    found = _grouped((row for row in rows if row.cause), lambda row: (row.cause,))
    return commonest(Group.of(cause.capitalize(), own) for (cause,), own in found.items())


def commonest(groups: Iterable[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: (-group.count, group.title))


def confusions(task: Task, rows: Sequence[Outcome]) -> list[Group]:
    """The full matrix's wrong cells, the commonest first."""
    [matrix] = confusion(task, [rows])
    return commonest(cell.group for cell in matrix.cells.values() if not cell.right)


def all_mistakes(rows: Iterable[Outcome]) -> Group:
    return Group.of("All mistakes", [row for row in rows if row.kind != CORRECT])


def mistakes_by_class(rows: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    """A mistake belongs to the label's class and to the model's."""
    found = defaultdict(list)
    for row in rows:
        for name in _types(row) if row.kind != CORRECT else ():
            found[name].append(row)
    return dict(found)


def by_class(task: Task, rows: Sequence[Outcome]) -> list[ClassScore]:
    gold = Counter(row.gold.type for row in rows if row.gold)
    given = Counter(row.predicted.type for row in rows if row.predicted)
    right = Counter(row.gold.type for row in rows if row.gold and row.kind == CORRECT)
    return [
        ClassScore(
            name,
            gold[name],
            given[name],
            precision=right[name] / given[name] if given[name] else None,
            recall=right[name] / gold[name] if gold[name] else None,
            f1=2 * right[name] / (gold[name] + given[name]),
        )
        for name in _classes(task, rows)
    ]


def _types(row: Outcome) -> set[str]:
    return {item.type for item in (row.gold, row.predicted) if item}


def _classes(task: Task, rows: Iterable[Outcome]) -> list[str]:
    """Those that occur: in the owner's order, and then the commonest first."""
    seen = Counter(name for row in rows for name in _types(row))
    order = {name: i for i, name in enumerate([*task.allowed("roles"), *task.allowed()])}
    return sorted(seen, key=lambda name: (order.get(name, len(order)), -seen[name], name))


def _most_confused(rows: Iterable[Outcome], classes: Sequence[str], most: int) -> set[str]:
    """Classes are taken a mistake at a time, so that both ends of a common confusion stay in sight."""
    mistakes = Counter(tuple(sorted(_types(row))) for row in rows if row.kind != CORRECT)
    ranked = (name for pair in sorted(mistakes, key=lambda pair: (-mistakes[pair], pair)) for name in pair)
    return set(list(dict.fromkeys([*ranked, *classes]))[:most])


def _place(task: Task, row: Outcome, kept: set[str]) -> tuple[str, str]:
    gold = SPURIOUS if row.gold is None else row.gold.type if row.gold.type in kept else OTHERS
    if row.kind != CORRECT and (column := task.error_column(row)):
        return gold, column
    if row.predicted and row.predicted.type in kept:
        return gold, row.predicted.type
    return gold, MIXED_UP if gold == OTHERS and row.kind != CORRECT else OTHERS


def _grouped(
    rows: Iterable[Outcome], key: Callable[[Outcome], tuple[str, ...]]
) -> dict[tuple[str, ...], list[Outcome]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)
