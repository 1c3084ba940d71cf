"""The worker process. It does one project's jobs in order, and stays a while to keep its models loaded."""

import inspect
import logging
import os
import pkgutil
import sys
import time
from pathlib import Path
from typing import get_type_hints

from filelock import Timeout

from verbicl_core.errors import UserError
from verbicl_core.models import CapReached
from verbicl_core.records import from_json
from verbicl_core.store import jobs
from verbicl_core.store.jobs import Job, JobState
from verbicl_core.workflow.interrupts import interrupting_once
from verbicl_core.workflow.jobs import JOBS, NextStep, cancel_foreign_jobs, mark_as_local, unmark, worker_lock
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import remaining_line

_IDLE_SECONDS = 300
_POLL_SECONDS = 0.15
_REPORT_SECONDS = 0.3
_CHECK_SECONDS = 0.05


class Cancelled(BaseException):
    """Not an Exception, so that no library's error handling swallows it."""


class Reporter:
    """A job's progress callback: writes to the project file now and then, and notices a cancellation."""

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
        left = (total - done) * (now - since) / (done - first) if done > first else None
        self._reported_at = now
        with self._project.write() as db:
            jobs.report(db, self._job.id, stage, done, total, left)
            # Rereading stored replies up to the place of the last crash is not progress.
            if self._job.crashes and stage == self._job.stage and done > self._job.done:
                jobs.clear_crashes(db, self._job.id)
        self._checked_at = 0.0
        self.check_cancelled()

    def check_cancelled(self) -> None:
        if time.monotonic() - self._checked_at > _CHECK_SECONDS:
            self._checked_at = time.monotonic()
            with self._project.read() as db:
                if jobs.get(db, self._job.id).state in ("cancelling", "cancelled"):
                    raise Cancelled


def run_job(path: Path, job: Job) -> None:
    project = Project(path, job.author)
    progress = Reporter(project, job)
    state: JobState = "failed"
    message, result = "", None
    try:
        step = pkgutil.resolve_name(f"verbicl_core.workflow.{JOBS[job.kind][1]}")
        types = get_type_hints(inspect.unwrap(step))
        arguments = {name: from_json(types[name], value) for name, value in job.arguments.items()}
        # The same job may carry on as another kind, so its spending stays on the books.
        with project.capped(job.cap, f"job {job.resumes or job.id}", ends=False) as capped:
            result = step(capped.cancellable(progress.check_cancelled), **arguments, progress=progress)
        state = "done"
    except Cancelled:
        state = "cancelled"
    except CapReached as stop:
        message = f"{stop} {remaining_line(*progress.latest)}".strip()
        with project.write() as db:
            jobs.note_cap_reached(db, job.id, stop.dollars)
    except UserError as error:
        message = str(error)
    except Exception as error:
        logging.exception("Job %s failed", job.id)
        message = f"The job met an unexpected {type(error).__name__}. The app's terminal has the details."
    with project.write() as db:
        if isinstance(result, NextStep):
            jobs.hand_on(db, job.id, result.kind, result.arguments)
            mark_as_local(path, jobs.get(db, job.id))
        else:
            jobs.end(db, job.id, state, message, result)
    unmark(path, job)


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
