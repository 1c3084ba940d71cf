"""Label: saving what people mark."""

from dataclasses import dataclass

from sqlite_utils import Database

from verbicl_core.errors import ConflictError, UserError
from verbicl_core.records import Example, Json, Term
from verbicl_core.store import batches, examples, labels
from verbicl_core.store.batches import DEMONSTRATIONS, Batch
from verbicl_core.store.labels import LabelRow, Source
from verbicl_core.tasks import Task, Vocabulary, task_for
from verbicl_core.workflow.data.renames import project_spellings, renamed
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.label.revealing import reveal as reveal
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.teamwork.assigning import check_is_theirs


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
    """Returns False for a key that is already saved. A save that has not seen the latest label overwrites nothing."""
    reviews = project.person.can("review")
    with project.write("review" if adjudicate else "label") as db:
        if labels.has(db, save.key):
            return False
        example = example_in(db, batch, save.example_id)
        if batch.purpose == "audit" and not batches.holds(db, batch, example.id):
            raise UserError("This text is not in the audit's random sample, so it cannot be labelled there.")
        if not reviews:
            check_is_theirs(db, batch, example.id, project.author)
        task = task_for(read_settings(db).spec)
        label = task.validate(example.text, save.label)
        # A draft, or a save that was waiting in a browser, may be older than a renaming.
        label = renamed(task, example.text, label, project_spellings(db, task, [label]))
        task.check_names(label)
        standing = labels.standing(db, batch, example.id).get(example.id, [])
        standing = standing if reviews else labels.typed_by(standing, project.author)
        replaced = next((row for row in standing if row.key == save.replaces), None)
        # An annotator's label may have been corrected since, out of their sight.
        earlier = standing if reviews else labels.history(db, batch, example.id)
        outdated = not replaced and (save.replaces or any(row.author == project.author for row in earlier))
        rulings = [row for row in standing if row.source == "adjudicated"]
        if outdated or (adjudicate and rulings and replaced != rulings[-1]):
            raise ConflictError(
                "This example was changed elsewhere after you opened it, so yours was not saved."
            )
        source: Source = (
            "adjudicated" if adjudicate or (replaced and replaced.source == "adjudicated") else "typed"
        )
        # A ruling stands above other people's answers, which stay theirs.
        overrules = (
            adjudicate and replaced and replaced.source == "typed" and replaced.author != project.author
        )
        replaces = None if overrules else save.replaces
        row = LabelRow(
            example.id, label, source, project.author, replaces, save.seconds, save.suggestion, save.key
        )
        labels.add(db, batch, [row])
        batches.put_back(db, batch, example.id)
        batches.append(db, batch, [example.id], "manual")
        if batch.purpose == "review":
            _update_its_pick(db, task, batch, example)
    return True


def _update_its_pick(db: Database, task: Task, review: Batch, example: Example) -> None:
    """A pick that brought its label from a review follows it, until someone labels the pick itself."""
    pick, now = (labels.current(db, each, example.id).get(example.id) for each in (DEMONSTRATIONS, review))
    if pick and now and pick.source == "reviewed" and not task.same(example.text, pick.label, now.label):
        labels.add(db, DEMONSTRATIONS, [LabelRow(example.id, now.label, "reviewed", now.author, pick.key)])


def add_name(project: Project, vocabulary: Vocabulary, name: str) -> None:
    """Adding a name that is already there does nothing."""
    project = project.granted("review")
    if name not in project.task.allowed(vocabulary):
        apply_edit(project, Edit(added={vocabulary: (Term(name),)}))


def without_gold(project: Project) -> int:
    """How many test texts would need a person's label before a run could be scored on them."""
    with project.read("label") as db:
        size = examples.size(db, "test")
    return size.examples - size.with_gold


def queued_in(project: Project, batch: Batch) -> int:
    """Whoever has them, and with the skipped ones."""
    with project.read("label") as db:
        return batches.size(db, batch)


def example_in(db: Database, batch: Batch, example_id: str) -> Example:
    example = examples.with_ids(db, batch.split, [example_id]).get(example_id)
    if example is None:
        raise UserError(f'The {batch.split} has no example "{example_id}".')
    return example
