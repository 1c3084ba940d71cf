"""Keeping a browser's work right when label names are renamed, swapped or merged behind its back."""

from dataclasses import replace

from sqlite_utils import Database

from verbicl_core.store import vocabulary
from verbicl_core.tasks import Renames, task_for
from verbicl_core.workflow.label.labelling import Save
from verbicl_core.workflow.project import Project, read_settings


def renames_in(db: Database) -> list[Renames]:
    """Every renaming so far, oldest first. A browser says how many of them it has seen."""
    return [each for each in vocabulary.renames_by_change(db) if any(each.values())]


def renames(project: Project) -> list[Renames]:
    with project.read("label") as db:
        return renames_in(db)


def in_todays_names(project: Project, save: Save, renames_seen: int | None) -> Save:
    """Applies the renamings that the save's page had not seen. A swap cannot be told from the names alone."""
    if renames_seen is None:
        return save
    with project.read("label") as db:
        task, missed = task_for(read_settings(db).spec), renames_in(db)[renames_seen:]
    for each in missed:
        suggestion = save.suggestion and task.rename(save.suggestion, each)
        save = replace(save, label=task.rename(save.label, each), suggestion=suggestion)
    return save
