"""A project's labels, notes and settings as a frozen Labeller."""

from collections import defaultdict

from verbicl_core.errors import UserError
from verbicl_core.models import check_settings
from verbicl_core.prompting.labeller import Labeller
from verbicl_core.prompting.recipe import Recipe
from verbicl_core.records import Demonstration, Hint, ModelSettings, from_json
from verbicl_core.store import batches, labels, notes, runs
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.notes import Note
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.select.encoders import encoder_of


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
    # Copies of a text with the same label would crowd other examples out of a prompt.
    distinct: dict[tuple[str, str], Demonstration] = {}
    for example in (pick.example for pick in picks if pick.example.id in current):
        label = current[example.id].label
        distinct.setdefault(
            (example.fingerprint, repr(label)), Demonstration(example, label, tuple(hints[example.id]))
        )
    if not distinct and recipe.shots:
        raise UserError("No example is labelled yet. Select some and label them, or reveal their gold.")
    return Labeller(settings.spec, tuple(distinct.values()), encoder_of(project), model, recipe)


def spared_notes(project: Project, labeller: Labeller) -> int:
    """How many notes its lean recipe leaves out."""
    recipe = labeller.recipe
    with project.read() as db:
        return sum(_is_wanted(n, recipe) and _is_spared(n, recipe, labeller.model) for n in notes.listed(db))


def _is_wanted(note: Note, recipe: Recipe) -> bool:
    return recipe.notes != "none" and note.in_use and bool(note.fixes or not recipe.verified_notes_only)


def _is_spared(note: Note, recipe: Recipe, model: ModelSettings) -> bool:
    return recipe.lean and model.is_local and note.origin == "rule" and not note.read


def labeller_of_run(project: Project, run_id: int) -> Labeller:
    with project.read() as db:
        return from_json(Labeller, runs.labeller(db, run_id))
