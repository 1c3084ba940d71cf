"""Where a project stands."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from verbicl_core.models.prices import with_cost
from verbicl_core.records import Split, Usage
from verbicl_core.store import batches, examples, labels, notes, replies, runs
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.examples import SplitSize
from verbicl_core.workflow.cache import cached_until_data_changes
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.wording import counted, money


@dataclass(frozen=True)
class Overview:
    """`picked` includes imported labels. `notes` counts by state, and `runs` those that have finished."""

    task: str
    pool: SplitSize
    test: SplitSize
    picked: int
    labelled: int
    disputed: int
    notes: dict[str, int]
    runs: int

    @property
    def notes_to_review(self) -> int:
        return self.notes.get("pending", 0) + self.notes.get("stale", 0)


def overview(project: Project) -> Overview:
    project = project.granted("open")  # it gives only counts
    size = sizes(project)
    with project.read() as db:
        resolved = list(labels.resolved(db, DEMONSTRATIONS, labels.standing(db, DEMONSTRATIONS)).values())
        return Overview(
            task=read_settings(db).spec.kind,
            pool=size["pool"],
            test=size["test"],
            picked=len(batches.picks(db, DEMONSTRATIONS)),
            labelled=len(resolved) - resolved.count(None),
            disputed=resolved.count(None),
            notes=dict(Counter(note.state for note in notes.listed(db))),
            runs=sum(run.finished is not None for run in runs.listed(db)),
        )


@cached_until_data_changes
def sizes(project: Project) -> dict[Split, SplitSize]:
    with project.read() as db:
        return {"pool": examples.size(db, "pool"), "test": examples.size(db, "test")}


def spent(project: Project) -> dict[str, Usage]:
    """Everything that the project has bought, by model. A price entered later counts for the calls that had none."""
    with project.read("spend") as db:
        bought, settings = replies.spent(db), read_settings(db)
    totals: dict[str, Usage] = {}
    for name, usage in bought:
        if model := next((each for each in settings.models if each.name == name), None):
            usage = with_cost(usage, model)
        totals[name] = totals.get(name, Usage()) + usage
    return totals


def possibly_billed(project: Project) -> dict[str, Usage]:
    """Returns the worst case of those calls, by the model's name."""
    totals: dict[str, Usage] = defaultdict(Usage)
    with project.read("spend") as db:
        saved = {model.name: model for model in read_settings(db).models}
        for name, usage in replies.lost(db):
            totals[name] += with_cost(usage, saved[name]) if name in saved else usage
    return dict(totals)


def possibly_billed_sentence(name: str, usage: Usage) -> str:
    most = f" Worst case: {money(usage.cost)}." if usage.cost else ""
    return f"{counted(usage.calls, 'call')} to {name} got no reply, and may have been billed.{most}"
