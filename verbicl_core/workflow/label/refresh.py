"""Keeps the suggestions and the learning curve up with the labels, by a job in the background.

The latest job's arguments record what it started from, so the next one is due once the labels have moved on from there.
"""

from dataclasses import replace

from sqlite_utils import Database

from verbicl_core import hub
from verbicl_core.errors import UserError
from verbicl_core.predictors.student.base import Download
from verbicl_core.records import Progress, digest, from_json, silent, to_json
from verbicl_core.store import batches, labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.tasks import task_for
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import RefreshJob
from verbicl_core.workflow.jobs import Job
from verbicl_core.workflow.label.learning_curve import add_points
from verbicl_core.workflow.label.suggestions import suggest_by_student
from verbicl_core.workflow.label.training_set import read_training_set
from verbicl_core.workflow.predict.prediction import download_sentence, missing_downloads
from verbicl_core.workflow.project import Project, read_settings

# A refresh is due once the labels have grown by an eighth, or by this many.
_GROWTH, _LONGEST_WAIT = 1 / 8, 100


def turn_suggestions(project: Project, on: bool) -> None:
    """Turning them on also agrees to the student's download. Turning them off stops a refresh."""
    project.configure(suggestions=on)
    if on:
        request_refresh(project)
    else:
        cancel_refresh(project)


def cancel_refresh(project: Project) -> None:
    project = project.granted("review")
    if (job := jobs.latest_job(project, RefreshJob.kind)) and job.active:
        jobs.cancel(project, job.id)


def request_refresh(project: Project) -> None:
    """Starts a refresh for someone who asked for it, and so has seen what it downloads."""
    project = project.granted("review")
    with project.read() as db:
        request = _request(db)
    if request:
        jobs.submit(project, replace(request, may_download=True))


def refresh_if_due(project: Project) -> Job | None:
    """Starts a refresh if suggestions are on and one is due. Returns the latest, as this person may see it."""
    owner = project.granted("label")
    last = jobs.latest_job(owner, RefreshJob.kind)
    if not (last and last.active):
        finished = from_json(RefreshJob, last.arguments) if last and last.state != "cancelled" else None
        request = _next_request(owner, finished)
        # One that failed for want of a download would only fail again.
        if request and not (last and last.state == "failed" and _missing_downloads(owner)):
            jobs.submit(owner, request)
    return jobs.latest_job(owner if project.person.can("review") else project, RefreshJob.kind)


def refresh(project: Project, request: RefreshJob, progress: Progress = silent) -> RefreshJob | None:
    """Makes the suggestions, and then the curve's points. It returns the next refresh as soon as one is due."""
    project.person.require("manage")
    missing = _missing_downloads(project)
    if missing and not request.may_download:
        raise UserError(f"The student has not started. {download_sentence(missing)}")
    for each in missing:
        hub.fetch(each.name, progress)
    if project.settings.suggestions:
        suggest_by_student(project, progress)
    add_points(project, progress, stop=lambda: _next_request(project, request))
    return _next_request(project, request)


def download_notice(project: Project) -> str:
    """Says what the quick student must download before it is first used, if anything."""
    return download_sentence(_missing_downloads(project.granted("review")))


def _missing_downloads(project: Project) -> list[Download]:
    with project.read() as db:
        training = read_training_set(db)
    return missing_downloads(project, training.labels, training.settings)


def _request(db: Database) -> RefreshJob | None:
    """Describes the project as it stands, or returns None if its task has no student. It reads no label."""
    settings = read_settings(db)
    if task_for(settings.spec).reranker is None:
        return None
    # A skip changes only the states of the picks, and so not this.
    basis = [settings.spec, settings.student, settings.suggestions, batches.all_rows(db, DEMONSTRATIONS)]
    return RefreshJob(digest(to_json(basis)), labels.count(db, DEMONSTRATIONS))


def _next_request(project: Project, last: RefreshJob | None) -> RefreshJob | None:
    """Returns the refresh that is due after this one, if any. The batch's last label always brings one."""
    with project.read() as db:
        now = _request(db) if read_settings(db).suggestions else None
        if now is None or last is None:
            return now if now and now.saves else None
        finished = set(batches.picked_ids(db, DEMONSTRATIONS)) <= set(labels.labelled_ids(db, DEMONSTRATIONS))
    wait = 1 if finished else max(1, min(_LONGEST_WAIT, int(_GROWTH * last.saves)))
    return now if abs(now.saves - last.saves) >= wait or now.basis != last.basis else None
