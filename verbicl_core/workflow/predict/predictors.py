"""A project's labels, notes and settings as a predictor, before it is fitted."""

from collections import defaultdict
from dataclasses import dataclass, replace

from verbicl_core.errors import UserError
from verbicl_core.models import check_settings
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.prompt import in_prompt_order
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Demonstration, ModelSettings
from verbicl_core.store import batches, labels, notes
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.notes import Note
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.predict.encoders import encoder_of
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

NO_LABELS = "No text is labelled yet. Pick some and label them, or reveal their gold."


def build_predictor(
    project: Project, model: ModelSettings | None = None, recipe: Recipe | None = None
) -> InContextPredictor:
    """Builds a predictor from the current labels, and the notes that a reviewer has accepted or edited.

    With no labels, the task's names are enough.
    """
    settings = project.settings
    model, recipe = model or settings.model, recipe or settings.recipe
    check_settings(model)
    with project.read() as db:
        current = labels.current(db, DEMONSTRATIONS)
        picks = batches.picks(db, DEMONSTRATIONS)
        reviewed = notes.listed(db) if recipe.notes != "none" else []
    hints = defaultdict(list)
    for note in reviewed:
        if _is_wanted(note, recipe) and not _is_skipped(note, recipe, model):
            hints[note.example.id].append(note.hint)
    labelled = [
        Demonstration(example, current[example.id].label, in_prompt_order(hints[example.id]))
        for example in (pick.example for pick in picks if pick.example.id in current)
    ]
    task = task_for(settings.spec)
    if not labelled and recipe.shots and not task.is_described:
        raise UserError(NO_LABELS)
    distinct = _without_copies(task, labelled)
    return InContextPredictor(settings.spec, distinct, encoder_of(project), model, recipe).settled()


def require_labels(predictor: InContextPredictor) -> InContextPredictor:
    """Returns the predictor, or raises UserError if its recipe shows examples and it has none."""
    if predictor.recipe.shots and not predictor.demonstrations:
        raise UserError(NO_LABELS)
    return predictor


def _without_copies(task: Task, labelled: list[Demonstration]) -> tuple[Demonstration, ...]:
    """Merges copies of a text that have the same label, which would crowd a prompt. The first takes all the notes."""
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


def _is_wanted(note: Note, recipe: Recipe) -> bool:
    has_a_place = recipe.notes == "all" or (recipe.notes != "none" and recipe.shots > 0)
    return has_a_place and note.in_use and bool(note.fixes or not recipe.verified_notes_only)


def _is_skipped(note: Note, recipe: Recipe, model: ModelSettings) -> bool:
    return recipe.skips_rule_notes(model) and note.origin == "rule" and not (note.read or note.convention)


@dataclass(frozen=True)
class NoteCount:
    """Of the `accepted` notes, a run draws on `used`. `reason` says why it goes without the others."""

    accepted: int
    used: int
    reason: str = ""

    @property
    def sentence(self) -> str:
        if self.used == self.accepted:
            return f"{counted(self.used, 'note')} in use."
        return f"{self.used:,} of {counted(self.accepted, 'accepted note')} in use. {self.reason}".strip()


def count_notes(
    project: Project, model: ModelSettings | None = None, recipe: Recipe | None = None
) -> NoteCount:
    """Counts the notes for a run that starts now, with this model and recipe or else the project's."""
    project.person.require("spend")
    with project.read() as db:
        accepted = [note for note in notes.listed(db) if note.in_use]
    if not accepted:
        return NoteCount(0, 0)
    predictor = build_predictor(project, model, recipe)
    recipe, used = predictor.recipe, predictor.note_count
    if recipe.notes == "none":
        return NoteCount(len(accepted), used, "Notes are turned off, under Advanced on Predict.")
    if not recipe.shots and recipe.notes != "all":
        return NoteCount(len(accepted), used, "Notes go with their examples, and the prompt shows none.")
    reasons = []
    if recipe.verified_notes_only and not all(note.fixes for note in accepted):
        reasons.append("Only notes that passed a check are used, as set under Advanced on Predict.")
    if skipped := sum(_is_wanted(n, recipe) and _is_skipped(n, recipe, predictor.model) for n in accepted):
        reasons.append(
            "With a local model, a note from a template is used only if you accept it on its own. This leaves out "
            f"{counted(skipped, 'note')}."
        )
    return NoteCount(len(accepted), used, " ".join(reasons))
