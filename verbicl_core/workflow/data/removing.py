"""Taking out the texts that a file brought, while nothing rests on them."""

from verbicl_core.errors import UserError
from verbicl_core.store import imports, jobs
from verbicl_core.store.imports import Import
from verbicl_core.workflow.data.splitting import forget_removed
from verbicl_core.workflow.project import Project


def remove_import(project: Project, entry: Import) -> None:
    """The label names that it taught the project stay, as does any gold that it gave to earlier texts."""
    with project.write() as db:
        imports.skip_slow_checks(db)
        if not entry.added:
            raise UserError("That import added no text, and the labels that it brought cannot be taken back.")
        if entry not in imports.listed(db):
            raise UserError("That import has been removed already.")
        if jobs.active(db):
            raise UserError(
                "A job is running in this project. Cancel it or wait for it, then remove the texts."
            )
        if imports.is_in_use(db, entry):
            raise UserError("Some of these texts have been picked, labelled or predicted, so they must stay.")
        imports.remove(db, entry)
        forget_removed(db)
