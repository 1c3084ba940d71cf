"""The one runner: a Labeller over some of a project's examples, stored as it goes and resumable."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from verbicl_core import hub
from verbicl_core.errors import UserError
from verbicl_core.models import identified
from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.records import Example, Prediction, Progress, digest, silent, to_json
from verbicl_core.store import audits, runs
from verbicl_core.store.runs import Run as Run
from verbicl_core.store.runs import RunPurpose
from verbicl_core.workflow.predict.keys import keyed
from verbicl_core.workflow.predict.labellers import labeller_of_run
from verbicl_core.workflow.predict.targets import PAGE
from verbicl_core.workflow.project import Project

_STAGES: dict[RunPurpose, str] = {
    "predict": "Predicting",
    "notes": "Predicting each labelled example from the others",
    "priors": "Making prior predictions",
    "confidence": "Measuring the model's confidence",
    "suggestions": "Making suggestions",
}
_LEAVE_ONE_OUT = ("notes", "priors")
_SAVE_EVERY_SECONDS = 0.5


def open_run(
    project: Project,
    labeller: Labeller,
    targets: Sequence[Example],
    purpose: RunPurpose,
    *,
    as_baseline: bool = False,
) -> Run:
    """The run of this Labeller over these examples: the one there is, or a new one.

    A run counts as a baseline until someone asks for it in its own right. Another model behind the same
    name makes another run, but a baseline keeps to the model of the run that it is for.
    """
    project.person.require("manage")
    if not as_baseline:
        labeller = replace(labeller, model=identified(labeller.model, project.replies))
    frozen, ids, split = to_json(labeller), [example.id for example in targets], targets[0].split
    revisions = filter(None, [labeller.model.revision, hub.folder_state(labeller.encoder.name)])
    key = digest([purpose, keyed(labeller), split, sorted(ids), *revisions])
    with project.write() as db:
        earlier = runs.with_key(db, key)
        run_id = earlier or runs.add(db, key, purpose, split, frozen, ids, project.author)
        if not (earlier and as_baseline):
            audits.set_baseline(db, run_id, as_baseline)
    return get_run(project, run_id)


def complete_run(
    project: Project, run_id: int, concurrency: int | None = None, progress: Progress = silent
) -> Run:
    """Predicts what the run still lacks, and retries what got no reply or a server cut off."""
    project.person.require("manage")
    run, labeller = get_run(project, run_id), labeller_of_run(project, run_id)
    cut_off = 0 if run.model.is_local else run.statuses.get("truncated", 0)
    left, answered = _unanswered(project, run.id, bool(cut_off)), run.size - run.left - cut_off
    stream = labeller.answer(
        labeller.questions(left, leave_one_out=run.purpose in _LEAVE_ONE_OUT, progress=progress),
        replace(project.replies, same_revision=True),
        concurrency=concurrency or project.settings.concurrency,
        needs_confidence=run.purpose == "confidence",
        progress=progress,
    )
    unsaved: list[Prediction] = []
    saved_at = time.monotonic()

    def save() -> None:
        nonlocal saved_at
        with project.write() as db:
            runs.put_predictions(db, run, unsaved, time.monotonic() - saved_at)
        unsaved.clear()
        saved_at = time.monotonic()

    if answered < run.size:
        progress(_STAGES[run.purpose], answered, run.size)
        try:
            with closing(stream):
                for done, (_, prediction) in enumerate(stream, answered + 1):
                    # Each reply is already stored, so a crash here costs nothing but rereading it.
                    unsaved.append(prediction)
                    if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                        save()
                    progress(_STAGES[run.purpose], done, run.size)
        finally:
            save()
    with project.write() as db:
        runs.finish(db, run.id)
    return get_run(project, run.id)


def _unanswered(project: Project, run_id: int, with_cut_off: bool) -> Iterator[Example]:
    after = 0
    while True:
        with project.read() as db:
            page = runs.unanswered(db, run_id, after, PAGE, with_cut_off)
        if not page:
            return
        yield from page.values()
        after = max(page)


def run_to_end(
    project: Project,
    labeller: Labeller,
    targets: Sequence[Example],
    purpose: RunPurpose,
    concurrency: int | None = None,
    progress: Progress = silent,
) -> tuple[Run, dict[str, Prediction]]:
    """For runs that feed another step: the finished run, with its predictions by example id."""
    run = complete_run(project, open_run(project, labeller, targets, purpose).id, concurrency, progress)
    return run, {example.id: prediction for example, prediction in predictions_of(project, run.id)}


def get_run(project: Project, run_id: int) -> Run:
    with project.read() as db:
        run = runs.get(db, run_id)
    if run is None:
        raise UserError(f"There is no run {run_id}.")
    return run


def first_failure(project: Project, run_id: int) -> str | None:
    """Why the first text that completing this run would retry has no answer."""
    run = get_run(project, run_id)
    with project.read("manage") as db:
        first = runs.unanswered(db, run_id, 0, 1, not run.model.is_local)
        return next((runs.remark(db, run_id, row) for row in first), None)


def list_runs(project: Project, purpose: RunPurpose = "predict") -> list[Run]:
    with project.read() as db:
        return runs.listed(db, purpose)


def predictions_of(
    project: Project, run_id: int, limit: int = -1, offset: int = 0
) -> list[tuple[Example, Prediction]]:
    with project.read() as db:
        return runs.predictions(db, run_id, limit, offset)
