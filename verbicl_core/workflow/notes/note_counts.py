"""How many of the accepted notes a run would really use."""

from dataclasses import dataclass

from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import ModelSettings
from verbicl_core.store import notes
from verbicl_core.workflow.predict.labellers import build_labeller, spared_notes
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted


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
    """Counts for a run that starts now, with this model and recipe or else the project's."""
    project.person.require("spend")
    with project.read() as db:
        accepted = [note for note in notes.listed(db) if note.in_use]
    if not accepted:
        return NoteCount(0, 0)
    labeller = build_labeller(project, model, recipe)
    recipe, used = labeller.recipe, labeller.note_count
    if recipe.notes == "none":
        return NoteCount(len(accepted), used, "Notes are turned off in Prompt options.")
    if not recipe.shots and recipe.notes != "all":
        return NoteCount(len(accepted), used, "Notes go with their examples, and the prompt shows none.")
    reasons = []
    if recipe.verified_notes_only and not all(note.fixes for note in accepted):
        reasons.append("Prompt options allows only notes that passed a check.")
    if spared := spared_notes(project, labeller):
        reasons.append(
            f'A local model gets the {spared:,} marked "Made by rule" only if you accept them one by one.'
        )
    return NoteCount(len(accepted), used, " ".join(reasons))
