"""Skipping a pick, so that the next best example takes its place."""

from sqlite_utils import Database

from verbicl_core.errors import ConflictError, UserError
from verbicl_core.selection import SELECTORS
from verbicl_core.store import assignments, batches, labels, pool
from verbicl_core.store.batches import DEMONSTRATIONS, IMPORTED, Batch, Pick
from verbicl_core.workflow import jobs
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.teamwork.assigning import check_is_theirs


def skip(project: Project, example_id: str, batch: Batch = DEMONSTRATIONS) -> None:
    """With no spare left, a job selects up to the same budget. A reference batch just gets smaller.

    An example that others share is skipped for this person alone.
    """
    with project.write("label") as db:
        queue = batches.queue(db, batch)
        picks = [pick for pick in queue if pick.state == "picked"]
        if all(pick.example.id != example_id for pick in picks):
            return
        if _pass_on(db, batch, example_id, project):
            return
        if labels.standing(db, batch, example_id):
            raise UserError("This example was labelled elsewhere, so it was not skipped.")
        pool.drop_audited_spares(db)
        replaced = batches.skip(db, batch, example_id)
        more = pool.has_more_distinct_than(db, len({pick.example.fingerprint for pick in queue}))
    if batch == DEMONSTRATIONS and more and not replaced:
        _select_again(project, [pick for pick in picks if pick.method != IMPORTED])


def put_back(project: Project, example_id: str, batch: Batch = DEMONSTRATIONS) -> None:
    with project.write("label") as db:
        if not project.person.can("review"):
            check_is_theirs(db, batch, example_id, project.author)
        states = {each.person: each.state for each in assignments.listed(db, batch, example_id)}
        if states.get(project.author) == "passed":
            assignments.put(db, batch, [(example_id, project.author)], "held")
        batches.put_back(db, batch, example_id)


def _pass_on(db: Database, batch: Batch, example_id: str, project: Project) -> bool:
    """Gives up this person's seat, if others have one too. Returns whether that is the end of it."""
    me, states = (
        project.author,
        {each.person: each.state for each in assignments.listed(db, batch, example_id)},
    )
    if not project.person.can("review"):
        check_is_theirs(db, batch, example_id, me)
    mine, authors = states.pop(me, None), {row.author for row in labels.history(db, batch, example_id)}
    if mine is None or me in authors or not (authors or "held" in states.values()):
        return False
    if mine == "released":
        raise ConflictError("This example went to someone else, so it was not skipped.")
    assignments.put(db, batch, [(example_id, me)], "passed")
    return True


def _select_again(project: Project, picks: list[Pick]) -> None:
    """Whoever may skip may have the owner's selection topped up, unless that would ask a model."""
    may_spend, project = project.person.can("spend"), project.granted("label")
    last = jobs.latest_job(project, "select")
    method = next((pick.method for pick in reversed(picks) if pick.method in SELECTORS), "coverage")
    arguments = {"method": method, "budget": len(picks)}
    running = last.arguments.get("method", "") if last and last.active else method
    if not may_spend and any(SELECTORS[each].needs_model for each in {method, running} & set(SELECTORS)):
        return
    if last and last.active:
        # It may have counted the picks before this skip, and its budget covers the earlier skips.
        jobs.cancel(project, last.id)
        arguments = last.arguments
    elif last:
        arguments = last.arguments | arguments | {"afresh": False, "minutes": None}
    jobs.submit(project, "select", **arguments)
