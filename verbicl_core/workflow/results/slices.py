"""A run's score in slices: by a column that came with the texts, or by the import that brought them."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from verbicl_core.errors import UserError
from verbicl_core.metrics.scores import estimate
from verbicl_core.records import Json
from verbicl_core.store import examples, imports
from verbicl_core.store.fixes import Part
from verbicl_core.tasks.base import known_name, quoted
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.evaluation import CACHE_SIZE, EvaluatedRun, evaluate

IMPORT = "import"
EMPTY, OTHERS = "(empty)", "(others)"
# A column with more values than this shows the commonest. One of numbers is cut into ranges long before that.
MOST_SLICES, _MOST_NUMBERS, _RANGES = 50, 12, 4
SLICES_GUIDE = "A small group says little, and the lowest of many groups is often low by chance."


@dataclass(frozen=True)
class Slice:
    """Holds the headline metric on the `n` scored examples with one value, of which `right` are wholly right."""

    name: str
    n: int
    right: int
    value: float
    interval: tuple[float, float]
    mistakes: list[str]


def slices(
    project: Project, by: str, run_id: int | str | None = None, scoring: str = "strict", part: Part = "test"
) -> list[Slice]:
    """Scores a run for each value of a column or a context field, or for each import if `by` is "import".

    Raises UserError if the scored texts have no such column.
    """
    return slices_of(project, evaluate(project, run_id, scoring, part=part), by)


def slice_columns(project: Project, evaluated: EvaluatedRun) -> list[str]:
    project.person.require("see_results")
    return list(_columns(project.path, evaluated))


def slices_of(project: Project, evaluated: EvaluatedRun, by: str) -> list[Slice]:
    columns = slice_columns(project, evaluated)
    if (name := known_name(by, columns)) is None:
        raise UserError(f'The scored texts have no column "{by}". Choose from {quoted(columns)}.')
    return _slices(project.path, evaluated, name)


@lru_cache(CACHE_SIZE)
def _columns(path: Path, evaluated: EvaluatedRun) -> dict[str, dict[str, Json]]:
    """Returns each column's values by example id, with the imports last."""
    with Project(path).read() as db:
        extra = examples.other_columns(db, evaluated.run.split, evaluated.by_id)
        origins = imports.origins(db, evaluated.run.split, evaluated.by_id)
    columns: dict[str, dict[str, Json]] = defaultdict(dict)
    for each, scored in evaluated.by_id.items():
        for name, value in {**extra[each], **scored.example.context}.items():
            columns[f"{name} (column)" if name == IMPORT else name][each] = value
    sources = {each: f"{entry.number}: {entry.source}".removesuffix(": ") for each, entry in origins.items()}
    return {**columns, IMPORT: {each: f"Import {source}" for each, source in sources.items()}}


@lru_cache(CACHE_SIZE)
def _slices(path: Path, evaluated: EvaluatedRun, by: str) -> list[Slice]:
    values = _columns(path, evaluated)[by]
    groups: dict[str, list[str]] = defaultdict(list)
    for each in evaluated.by_id:
        value = values.get(each)
        # A list, such as one of tags, puts its example in a slice for each of its items.
        for name in dict.fromkeys(map(_name, value if isinstance(value, list) and value else [value])):
            groups[name].append(each)
    empty = {EMPTY: groups.pop(EMPTY)} if EMPTY in groups else {}
    found = []
    for name, ids in {**(_by_number(groups) or _commonest(groups)), **empty}.items():
        scored = [evaluated.by_id[each] for each in ids]
        score = estimate(evaluated.task.metrics[0], [each.outcomes for each in scored])
        wrong = [each.example.id for each in scored if not each.right]
        found.append(Slice(name, len(ids), len(ids) - len(wrong), score.value, score.interval, wrong))
    return found


def _name(value: Json) -> str:
    written = (
        value
        if isinstance(value, str)
        else ""
        if value in (None, [])
        else json.dumps(value, ensure_ascii=False)
    )
    return " ".join(written.split()) or EMPTY


def _commonest(groups: dict[str, list[str]]) -> dict[str, list[str]]:
    names = sorted(groups, key=lambda name: (-len(groups[name]), name))
    if len(names) <= MOST_SLICES:
        return {name: groups[name] for name in names}
    others = dict.fromkeys(each for name in names[MOST_SLICES - 1 :] for each in groups[name])
    return {name: groups[name] for name in names[: MOST_SLICES - 1]} | {OTHERS: list(others)}


def _by_number(groups: dict[str, list[str]]) -> dict[str, list[str]]:
    """Puts numbers in order, and many of them in ranges of about equal size. Returns nothing for other values."""
    try:
        names = sorted(groups, key=float)
    except ValueError:
        return {}
    if len(names) <= _MOST_NUMBERS:
        return {name: groups[name] for name in names}
    sizes = np.array([len(groups[name]) for name in names])
    ranges = defaultdict(list)
    for name, place in zip(names, (sizes.cumsum() - sizes) * _RANGES // sizes.sum(), strict=True):
        ranges[place].append(name)
    return {
        " to ".join(dict.fromkeys([own[0], own[-1]])): list(
            dict.fromkeys(e for name in own for e in groups[name])
        )
        for own in ranges.values()
    }
