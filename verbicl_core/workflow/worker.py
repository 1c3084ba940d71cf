"""The worker process. It does one project's jobs in order, and stays a while to keep its models loaded."""

import logging
import os
import sys
import time
from pathlib import Path
from typing import assert_never

from filelock import Timeout

from verbicl_core.errors import UserError
from verbicl_core.models import Batching, CapReached
from verbicl_core.models.backend import WAITING_FOR_A_BATCH
from verbicl_core.records import Progress, from_json, to_json
from verbicl_core.store import jobs
from verbicl_core.store.jobs import Job, JobState
from verbicl_core.workflow import job_kinds
from verbicl_core.workflow.experiments.cells import run_experiment
from verbicl_core.workflow.experiments.grid import Experiment
from verbicl_core.workflow.interrupts import interrupting_once
from verbicl_core.workflow.jobs import active_jobs, cancel_foreign_jobs, mark_as_local, unmark, worker_lock
from verbicl_core.workflow.label.checking import check_labels
from verbicl_core.workflow.label.refresh import refresh
from verbicl_core.workflow.label.suggestions import suggest_by_model
from verbicl_core.workflow.notes.feedback import make_priors
from verbicl_core.workflow.notes.review_jobs import check_all, check_note, rewrite_note, try_notes
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.predict.connection import try_connection
from verbicl_core.workflow.predict.prediction import open_prediction
from verbicl_core.workflow.predict.recipe_check import check_recipes
from verbicl_core.workflow.predict.runs import complete_run
from verbicl_core.workflow.predict.try_sentence import try_sentence
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.proposals import propose_classes
from verbicl_core.workflow.results.comparisons import make_baseline
from verbicl_core.workflow.results.counterparts import complete_pair
from verbicl_core.workflow.results.reruns import rerun_failures
from verbicl_core.workflow.results.rounds import propose_round
from verbicl_core.workflow.select.picks import select
from verbicl_core.workflow.wording import remaining_line

_IDLE_SECONDS = 300
_POLL_SECONDS = 0.15
_REPORT_SECONDS = 0.3
_CHECK_SECONDS = 0.05


class Cancelled(BaseException):
    """Stops a cancelled job. It is not an Exception, so that no library's error handling swallows it."""


class Reporter:
    """A job's progress callback, which writes to the project file now and then, and notices a cancellation."""

    def __init__(self, project: Project, job: Job) -> None:
        self._project, self._job = project, job
        self._stage, self._reported_at, self._checked_at = "", 0.0, 0.0
        self._first_step: tuple[int, float] | None = None
        self.latest = "", 0, 0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now, self.latest = time.monotonic(), (stage, done, total)
        if stage != self._stage:
            self._stage, self._first_step = stage, None
        elif self._first_step is None:
            # The pace is timed from the first step, since loading comes before it.
            self._first_step = done, now
        elif now - self._reported_at < _REPORT_SECONDS:
            return
        first, since = self._first_step or (done, now)
        has_pace = done > first and self._job.kind != job_kinds.BatchJob.kind
        left = (total - done) * (now - since) / (done - first) if has_pace else None
        self._reported_at = now
        with self._project.write() as db:
            jobs.report(db, self._job.id, stage, done, total, left)
            # Rereading stored replies up to the place of the last crash is not progress.
            got_further = stage == self._job.stage and done > self._job.done
            if self._job.crashes and (got_further or stage.startswith(WAITING_FOR_A_BATCH)):
                jobs.clear_crashes(db, self._job.id)
        self._checked_at = 0.0
        self.check_cancelled()

    def check_cancelled(self) -> None:
        if time.monotonic() - self._checked_at > _CHECK_SECONDS:
            self._checked_at = time.monotonic()
            with self._project.read() as db:
                if jobs.get(db, self._job.id).state in ("cancelling", "cancelled"):
                    raise Cancelled


def _perform(project: Project, job: job_kinds.JobRequest, progress: Progress) -> object:
    """Calls the job's function. One that returns another request carries on as that kind of job."""
    match job:
        case job_kinds.ProposeClassesJob():
            return propose_classes(project, job.count, job.ask_model, progress)
        case job_kinds.SelectJob():
            options = job.budget, job.method, job.seed, job.columns, job.top_k
            return select(project, *options, afresh=job.afresh, minutes=job.minutes, progress=progress)
        case job_kinds.NextRoundJob():
            return propose_round(project, count=job.count, run_id=job.run_id, progress=progress)
        case job_kinds.SuggestionsJob():
            return suggest_by_model(project, progress)
        case job_kinds.RefreshJob():
            return refresh(project, job, progress)
        case job_kinds.CheckLabelsJob():
            check_labels(project, job.split, job.ask_model, progress)
        case job_kinds.NotesJob():
            return make_notes(
                project,
                job.model,
                job.writer,
                job.zero_shot,
                job.label_free,
                progress=progress,
                preset=job.preset,
            )
        case job_kinds.PriorsJob():
            make_priors(project, progress)
        case job_kinds.CheckNoteJob():
            return check_note(project, job.note_id, progress)
        case job_kinds.CheckAllNotesJob():
            return check_all(project, progress)
        case job_kinds.RewriteNoteJob():
            rewrite_note(
                project, job.note_id, job.revision, job.wish, job.key, progress, whole_card=job.whole_card
            )
        case job_kinds.TryNoteJob():
            return try_notes(project, job.note_id, progress)
        case job_kinds.TryAllNotesJob():
            return try_notes(project, progress=progress)
        case job_kinds.PredictJob():
            return open_prediction(project, job, progress)
        case job_kinds.ResumeRunJob():
            return complete_run(project, job.run_id, job.concurrency, progress)
        case job_kinds.BatchJob():
            return complete_run(project, job.run_id, None, progress, Batching(job.run_id, job.cancels))
        case job_kinds.CompareRecipesJob():
            return check_recipes(project, recipe=job.recipe, progress=progress)
        case job_kinds.BaselineJob():
            return make_baseline(project, job.run_id, progress)
        case job_kinds.RerunJob():
            rerun_failures(project, job.run_id, job.control, job.scoring, job.part, progress)
        case job_kinds.CompletePairJob():
            return complete_pair(project, job.run_id, progress)
        case job_kinds.TrySentenceJob():
            return try_sentence(project, job.text, job.context, job.run_id, progress=progress)
        case job_kinds.ExperimentJob():
            return run_experiment(project, from_json(Experiment, job.experiment), progress=progress)
        case job_kinds.ConnectionJob():
            return try_connection(project, job.model, progress)
        case _:
            assert_never(job)
    return None


def run_job(path: Path, job: Job) -> None:
    project = Project(path, job.author)
    progress = Reporter(project, job)
    state: JobState = "failed"
    message, result = "", None
    try:
        request = job_kinds.parse_request(job.kind, job.arguments)
        taken_up = request.work if isinstance(request, job_kinds.BatchJob) else None
        work = f"job {job.resumes or job.id}" if taken_up is None else taken_up
        # The same job may carry on as another kind, so its own spending stays on the books.
        with project.capped(job.cap, work, ends=taken_up is not None) as capped:
            result = _perform(capped.cancellable(progress.check_cancelled), request, progress)
        state = "done"
    except Cancelled:
        state = "cancelled"
    except CapReached as stop:
        message = f"{stop} {remaining_line(*progress.latest)}".strip()
        with project.write() as db:
            jobs.set_cap_reached(db, job.id, stop.dollars)
    except UserError as error:
        message = str(error)
    except Exception as error:
        logging.exception("Job %s failed", job.id)
        message = (
            f"The work stopped with an unexpected {type(error).__name__}. The app's terminal has the details."
        )
    with project.write() as db:
        if isinstance(result, job_kinds.JobKind):
            jobs.continue_as(db, job.id, result.kind, result.lane, to_json(result))
            mark_as_local(path, jobs.get(db, job.id))
        else:
            jobs.end(db, job.id, state, message, result)
    unmark(path, job)
    if isinstance(result, job_kinds.JobKind) and result.lane != job.lane:
        active_jobs(project)  # This starts the other lane's worker.


def serve(path: Path, lane: str) -> None:
    project, app = Project(path), os.getppid()
    with project.write() as db:
        jobs.recover(db, lane)
    busy_at = time.monotonic()
    while path.exists():
        with project.read() as db:
            waiting = any(job.lane == lane for job in jobs.active(db))
        if waiting:
            cancel_foreign_jobs(path)
            with project.write() as db:
                job = jobs.take(db, lane)
            if job:
                run_job(path, job)
            busy_at = time.monotonic()
        elif os.getppid() != app or time.monotonic() - busy_at > _IDLE_SECONDS:
            return
        time.sleep(_POLL_SECONDS)


def main(path: Path, lane: str) -> None:
    try:
        with interrupting_once(), worker_lock(path, lane).acquire(timeout=2):
            serve(path, lane)
    # Ctrl-C in the app's terminal ends the worker too. Its job resumes when the project is next opened.
    except (Timeout, KeyboardInterrupt):
        return
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
