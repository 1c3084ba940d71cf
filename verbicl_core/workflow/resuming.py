"""A stopped job goes on with the models that are saved now, since those are the ones that the pages name."""

from dataclasses import replace

from sqlite_utils import Database

from verbicl_core.records import Json, ModelSettings, from_json, to_json
from verbicl_core.store import runs
from verbicl_core.store.jobs import Job
from verbicl_core.workflow.predict.keys import keyed
from verbicl_core.workflow.project import read_settings


def saved_models(db: Database) -> list[ModelSettings]:
    """The model that labels, and the one that writes notes."""
    settings = read_settings(db)
    return [settings.model, settings.writer or settings.model]


def with_saved_models(db: Database, job: Job) -> Job:
    """The job with today's models in place of those that were saved when it was queued."""
    if not job.models or job.kind == "connection":
        return job
    then, now = from_json(list[ModelSettings], job.models), saved_models(db)
    changes = dict(zip(("model", "writer"), zip(then, now, strict=True), strict=True))
    run = runs.get(db, job.arguments["run_id"]) if job.kind == "resume" else None
    if run and keyed(run.model) == keyed(then[0]) != keyed(now[0]):
        # A run never changes its model, so the same texts get a new run.
        arguments = {"split": run.split, "limit": run.size, "model": to_json(now[0]), "recipe": run.recipe}
        return replace(job, kind="predict", arguments=arguments)
    return replace(job, arguments=_changed(job.arguments, changes))


def _changed(value: Json, changes: dict[str, tuple[ModelSettings, ModelSettings]], name: str = "") -> Json:
    if name in changes and value:
        old, new = changes[name]
        return to_json(new) if keyed(value) == keyed(old) != keyed(new) else value
    if isinstance(value, dict):
        return {key: _changed(each, changes, key) for key, each in value.items()}
    return [_changed(each, changes) for each in value] if isinstance(value, list) else value
