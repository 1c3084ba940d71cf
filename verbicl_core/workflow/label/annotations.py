"""What a person does in the label editor: save a label, undo it, or skip an example."""

from dataclasses import dataclass, replace

from sqlite_utils import Database

from verbicl_core.errors import ConflictError, UserError
from verbicl_core.records import Example, Json, Term, from_json
from verbicl_core.selection import SELECTORS
from verbicl_core.store import assignments, audits, batches, examples, labels, pool, vocabulary
from verbicl_core.store.batches import DEMONSTRATIONS, IMPORTED, Batch, Pick
from verbicl_core.store.labels import LabelRow, Source
from verbicl_core.tasks import Renames, Task, Vocabulary
from verbicl_core.workflow import jobs
from verbicl_core.workflow.data.renames import project_spellings, renamed
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.job_kinds import SelectJob
from verbicl_core.workflow.label.assignment import check_assigned
from verbicl_core.workflow.project import Project


@dataclass(frozen=True)
class Save:
    """One answer from an editor. `replaces` is the key of the label that the editor was showing."""

    key: str
    example_id: str
    label: Json
    replaces: str | None = None
    seconds: float | None = None
    suggestion: Json = None


def save_label(
    project: Project, save: Save, batch: Batch = DEMONSTRATIONS, *, adjudicate: bool = False
) -> bool:
    """Saves a label, and returns False if its key is saved already.

    Raises ConflictError if the save has not seen the latest label, so that it overwrites nothing.
    """
    reviews = project.person.can("review")
    with project.write("review" if adjudicate else "label") as db:
        if labels.has(db, save.key):
            return False
        example = example_in(db, batch, save.example_id)
        if batch.purpose == "audit" and not batches.holds(db, batch, example.id):
            raise UserError("This text is not in the audit's random sample, so it cannot be labelled there.")
        check_assigned(db, batch, example.id, project.person)
        task = labels.task_of(db)
        label = task.validate(example.text, save.label)
        # A draft, or a save that was waiting in a browser, may be older than a renaming.
        label = renamed(task, example.text, label, project_spellings(db, task, [label]))
        task.check_names(label)
        active = labels.active_rows(db, batch, example.id).get(example.id, [])
        active = active if reviews else labels.typed_by(active, project.author)
        replaced = next((row for row in active if row.key == save.replaces), None)
        # An annotator's label may have been corrected since, out of their sight.
        earlier = active if reviews else labels.history(db, batch, example.id)
        outdated = not replaced and (save.replaces or any(row.author == project.author for row in earlier))
        rulings = [row for row in active if row.source == "adjudicated"]
        if outdated or (adjudicate and rulings and replaced != rulings[-1]):
            raise ConflictError(
                "This label was changed elsewhere after you opened the text, so yours was not saved."
            )
        source: Source = "adjudicated" if adjudicate or replaced in rulings else "typed"
        # A ruling stands above other people's answers, which stay theirs.
        is_anothers = replaced and replaced.source == "typed" and replaced.author != project.author
        replaces = None if adjudicate and is_anothers else save.replaces
        row = LabelRow(
            example.id, label, source, project.author, replaces, save.seconds, save.suggestion, save.key
        )
        labels.add(db, batch, [row])
        batches.unskip(db, batch, example.id)
        batches.append(db, batch, [example.id], "manual")
        if batch.purpose == "review":
            _copy_review_to_pick(db, task, batch, example)
    return True


def _copy_review_to_pick(db: Database, task: Task, review: Batch, example: Example) -> None:
    """Updates a pick whose label came from a review, unless someone has labelled the pick itself."""
    pick, now = (labels.current(db, each, example.id).get(example.id) for each in (DEMONSTRATIONS, review))
    if pick and now and pick.source == "reviewed" and not task.same(example.text, pick.label, now.label):
        labels.add(db, DEMONSTRATIONS, [LabelRow(example.id, now.label, "reviewed", now.author, pick.key)])


def add_name(project: Project, vocabulary: Vocabulary, name: str) -> None:
    """Adds a label name, unless it is there already."""
    project = project.granted("review")
    try:
        apply_edit(project, Edit(added={vocabulary: (Term(name),)}))
    except UserError:
        # Checked afterwards, since someone else may add the same name at the same moment.
        if name not in project.task.allowed(vocabulary):
            raise


def without_gold(project: Project) -> int:
    """Counts the test texts that need a person's label before a run can be scored on them."""
    with project.read("label") as db:
        size = examples.size(db, "test")
    return size.examples - size.with_gold


def queued_in(project: Project, batch: Batch) -> int:
    """Counts the batch's examples, whoever has them, with the skipped ones."""
    with project.read("label") as db:
        return batches.size(db, batch)


def example_in(db: Database, batch: Batch, example_id: str) -> Example:
    example = examples.with_ids(db, batch.split, [example_id]).get(example_id)
    if example is None:
        raise UserError(f'The {batch.split} has no text with the id "{example_id}".')
    return example


def _renames(db: Database) -> list[Renames]:
    return [each for each in vocabulary.renames_by_change(db) if any(each.values())]


def renames(project: Project) -> list[Renames]:
    """Returns every renaming so far, oldest first. A browser says how many of them it has seen."""
    with project.read("label") as db:
        return _renames(db)


def apply_missed_renames(project: Project, save: Save, renames_seen: int | None) -> Save:
    """Applies the renamings that the save's page had not seen. A swap cannot be told from the names alone."""
    if renames_seen is None:
        return save
    with project.read("label") as db:
        task, missed = labels.task_of(db), _renames(db)[renames_seen:]
    for each in missed:
        suggestion = save.suggestion and task.rename(save.suggestion, each)
        save = replace(save, label=task.rename(save.label, each), suggestion=suggestion)
    return save


def undo_save(
    project: Project, example_id: str, key: str | None, renames_seen: int, batch: Batch = DEMONSTRATIONS
) -> None:
    """Removes the label that this person saved under `key` or, with no key, the gold that they revealed.

    Whatever it replaced becomes active again, with its own author and source. A save that never arrived, or is
    undone already, is no error. Raises ConflictError if anything has been built on the label since.
    """
    with project.write("label") as db:
        rows = labels.history(db, batch, example_id)
        mine = [row for row in rows if row.author == project.author]
        row = next((row for row in mine if (row.key == key if key else row.source == "revealed")), None)
        if row is None:
            return
        # An older row keeps the names of its time, so it cannot become active again after a renaming.
        if not labels.is_latest(db, row.key) or (len(rows) > 1 and len(_renames(db)) != renames_seen):
            raise ConflictError("Your save was not undone, since the label or its names have changed since.")
        # A reviewer is shown the other answers once they give theirs, so a new first answer would not be blind.
        if project.person.can("review") and row.source == "typed" and not row.replaces and len(rows) > 1:
            raise ConflictError(
                "Your save was not undone, since others have labelled this text too. Correct it instead."
            )
        labels.remove(db, [row.key])
        if row.source == "revealed":
            audits.add_hidden_again(db, batch, [example_id])


def skip(project: Project, example_id: str, batch: Batch = DEMONSTRATIONS) -> None:
    """Skips a pick, so that the next best example takes its place.

    With no spare left, a job selects up to the same budget. A reference batch just gets smaller. An example that
    others share is skipped for this person alone.
    """
    with project.write("label") as db:
        queue = batches.queue(db, batch)
        picks = [pick for pick in queue if pick.state == "picked"]
        if all(pick.example.id != example_id for pick in picks):
            return
        if _pass_shared(db, batch, example_id, project):
            return
        if labels.active_rows(db, batch, example_id):
            raise UserError("This text was labelled elsewhere, so it was not skipped.")
        pool.drop_audited_spares(db)
        replaced = batches.skip(db, batch, example_id)
        more = pool.has_more_distinct_than(db, len({pick.example.fingerprint for pick in queue}))
    if batch == DEMONSTRATIONS and more and not replaced:
        _select_again(project, [pick for pick in picks if pick.method != IMPORTED])


def unskip(project: Project, example_id: str, batch: Batch = DEMONSTRATIONS) -> None:
    with project.write("label") as db:
        check_assigned(db, batch, example_id, project.person)
        states = {each.person: each.state for each in assignments.listed(db, batch, example_id)}
        if states.get(project.author) == "passed":
            assignments.put(db, batch, {(example_id, project.author): "held"})
        batches.unskip(db, batch, example_id)


def _pass_shared(db: Database, batch: Batch, example_id: str, project: Project) -> bool:
    """Gives up this person's slot if others have one too, and returns whether it did."""
    me = project.author
    states = {each.person: each.state for each in assignments.listed(db, batch, example_id)}
    check_assigned(db, batch, example_id, project.person)
    mine, authors = states.pop(me, None), {row.author for row in labels.history(db, batch, example_id)}
    if mine is None or me in authors or not (authors or "held" in states.values()):
        return False
    if mine == "released":
        raise ConflictError("This text went to someone else, so it was not skipped.")
    assignments.put(db, batch, {(example_id, me): "passed"})
    return True


def _select_again(project: Project, picks: list[Pick]) -> None:
    """Tops up the owner's selection, unless that would ask a model and this person may not."""
    may_spend, project = project.person.can("spend"), project.granted("label")
    last = jobs.latest_job(project, SelectJob.kind)
    request = from_json(SelectJob, last.arguments) if last else SelectJob()
    method = next((pick.method for pick in reversed(picks) if pick.method in SELECTORS), "coverage")
    # An active job may have counted the picks before this skip, so it starts again. Its budget covers earlier skips.
    if not (last and last.active):
        request = replace(request, method=method, budget=len(picks), minutes=None, afresh=False)
    methods = {method, request.method} & set(SELECTORS)
    if not may_spend and any(SELECTORS[each].needs_model for each in methods):
        return
    if last and last.active:
        jobs.cancel(project, last.id)
    jobs.submit(project, request)
