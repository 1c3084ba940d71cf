"""Label: saving what people mark and, in simulation, revealing gold."""

from collections.abc import Collection
from dataclasses import dataclass

from verbicl_core.errors import ConflictError, UserError
from verbicl_core.records import Json
from verbicl_core.store import batches, examples, labels
from verbicl_core.store.batches import DEMONSTRATIONS, Batch
from verbicl_core.store.labels import LabelRow, Source
from verbicl_core.tasks import task_for
from verbicl_core.workflow.project import Project, read_settings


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
) -> None:
    """Saving the same key twice does nothing. A save that has not seen the latest label overwrites nothing."""
    with project.write() as db:
        if labels.has(db, save.key):
            return
        example = examples.with_ids(db, batch.split, [save.example_id]).get(save.example_id)
        if example is None:
            raise UserError(f'The {batch.split} has no example "{save.example_id}".')
        task = task_for(read_settings(db).spec)
        label = task.validate(example.text, save.label)
        task.check_names(label)
        standing = labels.standing(db, batch, example.id).get(example.id, [])
        replaced = next((row for row in standing if row.key == save.replaces), None)
        if not replaced and (save.replaces or any(row.author == project.author for row in standing)):
            raise ConflictError(
                "This example was changed elsewhere after you opened it, so yours was not saved."
            )
        source: Source = (
            "adjudicated" if adjudicate or (replaced and replaced.source == "adjudicated") else "typed"
        )
        row = LabelRow(
            example.id, label, source, project.author, save.replaces, save.seconds, save.suggestion, save.key
        )
        batches.append(db, batch, [example.id], "manual")
        labels.add(db, batch, [row])


def reveal(project: Project, ids: Collection[str] | None = None) -> int:
    """Turns the hidden gold of unlabelled picks (all of them, or these) into labels. Returns how many."""
    with project.write() as db:
        picks = [pick.example.id for pick in batches.picks(db, DEMONSTRATIONS)]
        if not picks:
            raise UserError("Nothing is picked yet. Select some examples first.")
        labelled = labels.standing(db, DEMONSTRATIONS)
        wanted = [each for each in picks if each not in labelled and (ids is None or each in ids)]
        gold = examples.gold(db, "pool", wanted)
        if wanted and not gold:
            raise UserError("These picks came with no gold to reveal. Label them on the Label page.")
        rows = [LabelRow(each, gold[each], "revealed", project.author) for each in wanted if each in gold]
        labels.add(db, DEMONSTRATIONS, rows)
    return len(rows)
