"""Error analysis: outcome rows grouped by cell of the confusion matrix, by kind of error, and by class."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from verbicl_core.metrics.scores import f1_interval
from verbicl_core.records import CORRECT, Outcome, T
from verbicl_core.tasks import Task

SPURIOUS = "(not in the label)"
OTHERS = "(other names)"
MIXED_UP = "(mixed up among them)"
# A matrix can show this many classes with a number in each cell.
READABLE_CLASSES = 10


@dataclass(frozen=True)
class OutcomeGroup:
    """Counts some outcome rows and lists their examples. An example may hold several of the rows."""

    title: str
    count: int
    example_ids: tuple[str, ...]

    @classmethod
    def of(cls, title: str, rows: Sequence[Outcome]) -> "OutcomeGroup":
        return cls(title, len(rows), tuple(dict.fromkeys(row.example_id for row in rows)))


@dataclass(frozen=True)
class MatrixCell:
    """Holds a cell's outcomes, and their `share` of the cell's row."""

    group: OutcomeGroup
    share: float
    right: bool


@dataclass(frozen=True)
class Matrix:
    """Has a row for each labelled class and a column for each predicted one, with only right answers on the diagonal.

    `cells` holds those that are not empty, by position. `folded` classes share one row and column. `largest` is the
    count to shade fully. It is the same for runs that stand side by side.
    """

    rows: list[str]
    columns: list[str]
    cells: dict[tuple[int, int], MatrixCell]
    folded: int
    largest: int


@dataclass(frozen=True)
class ClassScore:
    """Scores one label name: a class, a type or a field. `interval` is the 95% interval of its F1.

    Precision is None for a name that was never predicted, and recall for one that no label has.
    """

    name: str
    gold: int
    predicted: int
    precision: float | None
    recall: float | None
    f1: float
    interval: tuple[float, float]


def confusion(task: Task, runs: Sequence[Sequence[Outcome]], max_classes: int | None = None) -> list[Matrix]:
    """Builds a matrix for each run, all with the same axes. Past `max_classes`, the least confused are folded."""
    everything = [row for run in runs for row in run]
    classes = _classes(task, everything)
    kept = set(classes)
    if max_classes and len(classes) > max_classes + 1:
        kept = _most_confused(everything, classes, max_classes)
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
        totals = Counter(gold for (gold, _), found in cells.items() for _ in found)
        filled = {}
        for (gold, predicted), found in cells.items():
            group, right = OutcomeGroup.of(f"{gold} → {predicted}", found), found[0].kind == CORRECT
            filled[row_at[gold], column_at[predicted]] = MatrixCell(group, len(found) / totals[gold], right)
        matrices.append(Matrix(rows, columns, dict(sorted(filled.items())), folded, largest))
    return matrices


def reading_guide(task: Task, matrix: Matrix, changed: int = 0) -> str:
    """Returns how to read a matrix, for someone who has never seen one. The student `changed` so many answers."""
    sentences = ["Rows are labels and columns are predictions. Green is right, and red is a mistake."]
    if changed:
        sentences.append(f"The student changed {changed:,} of the model’s answers.")
    sentences += [meaning for column, meaning in task.column_meanings.items() if column in matrix.columns]
    if matrix.folded:
        sentences.append(f"The {matrix.folded:,} least confused names share a row and a column.")
    return " ".join(sentences)


def kinds_guide(task: Task) -> str:
    """Explains the kinds of error whose titles do not say what they mean."""
    return " ".join(f"{task.error_kinds[kind]}: {meaning}." for kind, meaning in task.error_meanings.items())


def by_kind(task: Task, rows: Iterable[Outcome]) -> list[OutcomeGroup]:
    """Returns a group for every kind of error that the task has, even one that never happened."""
    found = _grouped(rows, lambda row: row.kind)
    return [OutcomeGroup.of(title, found.get(kind, [])) for kind, title in task.error_kinds.items()]


def by_cause(rows: Iterable[Outcome]) -> list[OutcomeGroup]:
    """Returns a group for each cause of error, the commonest first."""
    found = _grouped((row for row in rows if row.cause), lambda row: row.cause)
    return _commonest_first(OutcomeGroup.of(cause.capitalize(), own) for cause, own in found.items())


def _commonest_first(groups: Iterable[OutcomeGroup]) -> list[OutcomeGroup]:
    return sorted(groups, key=lambda group: (-group.count, group.title))


def confusions(task: Task, rows: Sequence[Outcome]) -> list[OutcomeGroup]:
    """Returns the full matrix's wrong cells, the commonest first."""
    [matrix] = confusion(task, [rows])
    return _commonest_first(cell.group for cell in matrix.cells.values() if not cell.right)


def all_mistakes(rows: Iterable[Outcome]) -> OutcomeGroup:
    return OutcomeGroup.of("All mistakes", [row for row in rows if row.kind != CORRECT])


def mistakes_by_class(rows: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    """Lists each mistake under both the labelled class and the predicted one."""
    found = defaultdict(list)
    for row in rows:
        for name in _types(row) if row.kind != CORRECT else ():
            found[name].append(row)
    return dict(found)


def by_class(task: Task, rows: Sequence[Outcome]) -> list[ClassScore]:
    gold = Counter(row.gold.type for row in rows if row.gold)
    predicted = Counter(row.predicted.type for row in rows if row.predicted)
    right = Counter(row.gold.type for row in rows if row.gold and row.kind == CORRECT)
    by_text: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for name in _types(row):
            by_text[name][row.example_id].append(row)
    return [
        ClassScore(
            name,
            gold[name],
            predicted[name],
            precision=right[name] / predicted[name] if predicted[name] else None,
            recall=right[name] / gold[name] if gold[name] else None,
            f1=2 * right[name] / (gold[name] + predicted[name]),
            interval=f1_interval(task, name, list(by_text[name].values())),
        )
        for name in _classes(task, rows)
    ]


def _types(row: Outcome) -> set[str]:
    return {item.type for item in (row.gold, row.predicted) if item}


def _classes(task: Task, rows: Iterable[Outcome]) -> list[str]:
    """Returns the classes that occur: in the task's order, and then the commonest first."""
    seen = Counter(name for row in rows for name in _types(row))
    names = [name for each in (task.marked_with, *task.vocabularies) for name in task.allowed(each)]
    order = {name: i for i, name in enumerate(dict.fromkeys(names))}
    return sorted(seen, key=lambda name: (order.get(name, len(order)), -seen[name], name))


def _most_confused(rows: Iterable[Outcome], classes: Sequence[str], max_classes: int) -> set[str]:
    """Takes classes a mistake at a time, so that both ends of a common confusion stay in sight."""
    mistakes = Counter(tuple(sorted(_types(row))) for row in rows if row.kind != CORRECT)
    ranked = (name for pair in sorted(mistakes, key=lambda pair: (-mistakes[pair], pair)) for name in pair)
    return set(list(dict.fromkeys([*ranked, *classes]))[:max_classes])


def _place(task: Task, row: Outcome, kept: set[str]) -> tuple[str, str]:
    """Returns the names of an outcome's row and column."""
    gold = SPURIOUS if row.gold is None else row.gold.type if row.gold.type in kept else OTHERS
    if row.kind != CORRECT and (column := task.error_column(row)):
        return gold, column
    if row.predicted and row.predicted.type in kept:
        return gold, row.predicted.type
    return gold, MIXED_UP if gold == OTHERS and row.kind != CORRECT else OTHERS


def _grouped(rows: Iterable[Outcome], key: Callable[[Outcome], T]) -> dict[T, list[Outcome]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)
