"""Batches that wait at a provider: listing them, and finishing or cancelling their runs."""

from dataclasses import dataclass

from verbicl_core.models import Batching
from verbicl_core.models.spending import exact_money
from verbicl_core.records import Progress, silent
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import BatchJob
from verbicl_core.workflow.predict.runs import Run, complete_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.stored_replies import StoredReplies
from verbicl_core.workflow.wording import counted


@dataclass(frozen=True)
class WaitingRun:
    """A run with so many `requests` in batches whose replies have not been collected. `batches` are their ids.

    `cap` is the spending cap that the last was sent under.
    """

    run: int
    requests: int
    batches: list[str]
    cap: float | None

    @property
    def sentence(self) -> str:
        cap = "" if self.cap is None else f", under a cap of {exact_money(self.cap)}"
        return f"Run {self.run} has {counted(self.requests, 'request')} in a batch at the provider{cap}."


def waiting_runs(project: Project) -> list[WaitingRun]:
    project.person.require("manage")
    batches = StoredReplies(project.path).open_batches()
    return [
        WaitingRun(
            run,
            sum(each.worst.calls for each in own),
            [each.remote_id for each in own if each.remote_id],
            own[-1].cap,
        )
        for run in sorted({each.run_id for each in batches})
        for own in [[each for each in batches if each.run_id == run]]
    ]


def finish_batches(project: Project, cancel: bool = False, progress: Progress = silent) -> list[Run]:
    """Waits for each run that has a batch at its provider, and finishes it, however the labels have changed since.

    The run keeps to the cap that it began under. With `cancel`, the batches are cancelled. What they have answered
    is paid for, and kept.
    """
    finished = []
    for each in waiting_runs(project):
        with project.taking_up(None if cancel else _work_of(project, each), each.cap) as capped:
            finished.append(complete_run(capped, each.run, None, progress, Batching(each.run, cancel)))
    return finished


def queue_finishing(project: Project, waiting: WaitingRun, cancel: bool = False) -> jobs.Job:
    """Has the app's worker do as `finish_batches` does, for one run."""
    if cancel:
        return jobs.submit(project, BatchJob(waiting.run, cancels=True))
    return jobs.submit(project, BatchJob(waiting.run, work=_work_of(project, waiting)), waiting.cap)


def _work_of(project: Project, waiting: WaitingRun) -> str | None:
    """Returns the name that the run's spending counts under, if it has a cap."""
    return {each.run_id: each.work for each in StoredReplies(project.path).open_batches()}.get(waiting.run)
