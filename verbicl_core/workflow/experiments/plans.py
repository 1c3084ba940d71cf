"""From a preset or a user's choices to an experiment that this project can run."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

from verbicl_core.errors import UserError
from verbicl_core.models import check_settings
from verbicl_core.predictors.icl.recipe import PRESETS as RECIPES
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.experiments.grid import BALANCED, DESIGNS, SELECTOR_TITLES, Cell, Experiment, Grid
from verbicl_core.workflow.experiments.presets import PRESETS
from verbicl_core.workflow.predict.encoders import encoder_of
from verbicl_core.workflow.project import Project

MAX_COMBINATIONS = 5_000


def default_grid(project: Project) -> Grid:
    """Returns a grid with the project's own model, encoder and prompt settings."""
    saved = project.settings
    grid = Grid(
        (saved.model,),
        (encoder_of(project),),
        # An automatic choice could differ from cell to cell, and would blur what the grid compares.
        retrievers=("set-bsr" if saved.recipe.retriever == "auto" else saved.recipe.retriever,),
        shots=(saved.recipe.shots,),
        writers=(saved.writer,),
    )
    return replace(grid, feedbacks=(saved.recipe.feedback,)) if saved.recipe.feedback else grid


def plan(
    project: Project,
    preset: str | None = None,
    limit: int | None = None,
    scoring: str = "strict",
    **axes: Any,
) -> Experiment:
    """Lists an experiment's cells. `axes` are fields of Grid, and replace the preset's."""
    if preset:
        _check_names("preset", [preset], PRESETS)
    if empty := [name for name, values in axes.items() if not values]:
        raise UserError(f"The grid has no {empty[0]}. Choose at least one.")
    base, task = default_grid(project), task_for(project.settings.spec, scoring)
    cells: list[Cell] = []
    for part in PRESETS[preset].parts if preset else ({},):
        grid = replace(base, **(part | axes))
        _check(grid, task)
        cells += islice(grid.cells(), MAX_COMBINATIONS + 1)
    if len(cells) > MAX_COMBINATIONS:
        raise UserError(f"The grid has more than {MAX_COMBINATIONS:,} combinations. Run it in parts.")
    # One seed finishes before the next starts, so that an early look shows a whole table.
    ordered = sorted(dict.fromkeys(cells), key=lambda cell: cell.picking.seed)
    return Experiment(tuple(ordered), limit, scoring, preset)


def objection(task: Task, selectors: Iterable[str] = (), designs: Iterable[str] = ()) -> str | None:
    """Says why this task cannot use one of these selectors or designs, or returns None if it can."""
    chosen = [DESIGNS[name] for name in designs]
    if not task.takes_feedback and any(design.feedback for design in chosen):
        return "Prediction feedback is for classification. Use notes for this task."
    if not task.choices and BALANCED in selectors:
        return "A label-balanced pool is for classification. Choose another selector."
    if not task.encoder_head and any(design.fine_tunes for design in chosen):
        return "An encoder can be fine-tuned only for classes or entities. Choose another design."
    return None


def presets_for(task: Task) -> list[str]:
    return [
        name
        for name, preset in PRESETS.items()
        if not any(objection(task, part["selectors"], part["designs"]) for part in preset.parts)
    ]


def _check(grid: Grid, task: Task) -> None:
    _check_names("selector", grid.selectors, SELECTOR_TITLES)
    _check_names("design", grid.designs, DESIGNS)
    _check_names("recipe", grid.recipes, RECIPES)
    if min(grid.budgets) < 1 or min(grid.seeds) < 0:
        raise UserError("A budget must be at least 1, and a seed at least 0.")
    for model in filter(None, (*grid.models, *grid.writers)):
        check_settings(model)
    if reason := objection(task, grid.selectors, grid.designs):
        raise UserError(reason)


def _check_names(noun: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f'There is no {noun} "{name}". Choose from {", ".join(known)}.')
