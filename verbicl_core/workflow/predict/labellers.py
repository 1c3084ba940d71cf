"""A project's labels, notes and settings as a frozen Labeller."""

from collections import defaultdict
from dataclasses import replace

from verbicl_core.errors import UserError
from verbicl_core.models import check_settings
from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Demonstration, Hint, ModelSettings, from_json
from verbicl_core.store import batches, labels, notes, runs
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.notes import Note
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.predict.encoders import encoder_of
from verbicl_core.workflow.project import Project


def build_labeller(
    project: Project, model: ModelSettings | None = None, recipe: Recipe | None = None
) -> Labeller:
    """From the current labels, and the notes that a reviewer has accepted or edited."""
    settings = project.settings
    model, recipe = model or settings.model, recipe or settings.recipe
    check_settings(model)
    with project.read() as db:
        current = labels.current(db, DEMONSTRATIONS)
        picks = batches.picks(db, DEMONSTRATIONS)
        reviewed = notes.listed(db) if recipe.notes != "none" else []
    hints = defaultdict(list)
    for note in reviewed:
        if _is_wanted(note, recipe) and not _is_spared(note, recipe, model):
            hints[note.example.id].append(Hint(note.id, note.text, note.mistake.start if note.mistake else 0))
    labelled = [
        Demonstration(example, current[example.id].label, tuple(hints[example.id]))
        for example in (pick.example for pick in picks if pick.example.id in current)
    ]
    if not labelled and recipe.shots:
        raise UserError("No example is labelled yet. Select some and label them, or reveal their gold.")
    distinct = _without_copies(task_for(settings.spec), labelled)
    return Labeller(settings.spec, distinct, encoder_of(project), model, recipe)


def _without_copies(task: Task, labelled: list[Demonstration]) -> tuple[Demonstration, ...]:
    """Copies of a text with the same label would crowd a prompt, so the first takes the notes of all."""
    kept: list[Demonstration] = []
    places: dict[str, list[int]] = defaultdict(list)
    for each in labelled:
        copies = places[each.example.fingerprint]
        at = next((at for at in copies if task.same(each.example.text, kept[at].label, each.label)), None)
        if at is None:
            copies.append(len(kept))
            kept.append(each)
        else:
            kept[at] = replace(kept[at], hints=kept[at].hints + each.hints)
    return tuple(kept)


def spared_notes(project: Project, labeller: Labeller) -> int:
    """How many notes its lean recipe leaves out."""
    recipe = labeller.recipe
    with project.read() as db:
        return sum(_is_wanted(n, recipe) and _is_spared(n, recipe, labeller.model) for n in notes.listed(db))


def _is_wanted(note: Note, recipe: Recipe) -> bool:
    has_a_place = recipe.notes == "all" or (recipe.notes != "none" and recipe.shots > 0)
    return has_a_place and note.in_use and bool(note.fixes or not recipe.verified_notes_only)


def _is_spared(note: Note, recipe: Recipe, model: ModelSettings) -> bool:
    return recipe.skips_unread_rule_notes(model) and note.origin == "rule" and not note.read


def labeller_of_run(project: Project, run_id: int) -> Labeller:
    with project.read() as db:
        return from_json(Labeller, runs.labeller(db, run_id))
