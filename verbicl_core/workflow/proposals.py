"""Proposing classes from the pool, and taking the proposal into the task."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from verbicl_core import hub, proposals
from verbicl_core.coverage import Encoder
from verbicl_core.errors import UserError
from verbicl_core.models import backend_for
from verbicl_core.predictors.base import Workload
from verbicl_core.proposals import ProposedClass, naming
from verbicl_core.records import Progress, Term, from_json, silent
from verbicl_core.store import examples, jobs, settings
from verbicl_core.tasks import TASKS
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.job_kinds import ProposeClassesJob
from verbicl_core.workflow.predict.encoders import encoder_of
from verbicl_core.workflow.predict.forecasts import Forecast, forecast
from verbicl_core.workflow.project import Project

FEWEST_CLASSES, MOST_CLASSES = 2, 100
KEEP, LEAVE_OUT = -1, -2
_EDITS = "proposal_edits"
_FEWEST_TEXTS = 8
# A text with several classes is clustered as several sentences, so fewer are drawn.
_TEXTS_SAMPLED, _SPLIT_TEXTS_SAMPLED = 2_000, 1_000


@dataclass(frozen=True)
class Proposal:
    """Classes for `sampled` texts of the pool, the largest first. `count` is the number that was asked for.

    `model` names the language model that named them, if one did, and `unnamed` counts its unusable replies.
    """

    classes: tuple[ProposedClass, ...]
    sampled: int
    count: int | None = None
    model: str | None = None
    unnamed: int = 0

    def __repr__(self) -> str:
        return f"<Proposal: {', '.join(f'{each.name!r} ({each.share:.0%})' for each in self.classes)}>"

    @property
    def remarks(self) -> list[str]:
        remarks = []
        if self.count and len(self.classes) < self.count:
            remarks.append(f"The texts fall into only {len(self.classes)} groups.")
        if self.unnamed:
            remarks.append(
                f"The model gave no usable name for {self.unnamed} of them, so those are unchanged."
            )
        return remarks


@dataclass(frozen=True)
class ClassEdit:
    """What a person has made of a proposed class. `fate` is KEEP, LEAVE_OUT or the index of a class to merge into."""

    name: str
    definition: str
    fate: int = KEEP


def propose_classes(
    project: Project, count: int | None = None, ask_model: bool = False, progress: Progress = silent
) -> Proposal:
    """Clusters a fixed sample of the pool, and proposes a class for each cluster. The task does not change.

    Without `count`, the number of classes is chosen to suit the texts. Names come from distinctive phrases, or with
    `ask_model` from the model that writes notes. No label or gold is read. Raises UserError for another kind of task.
    """
    project.person.require("manage")
    if not (task := project.task).takes_proposals:
        kinds = " or ".join(kind for kind, each in TASKS.items() if each.takes_proposals)
        raise UserError(f"Classes can be proposed for {kinds}, and this task is {task.spec.kind}.")
    if count is not None and not FEWEST_CLASSES <= count <= MOST_CLASSES:
        raise UserError(f"Ask for {FEWEST_CLASSES} to {MOST_CLASSES} classes.")
    with project.read() as db:
        rows = examples.rows_of_split(db, "pool")
        size = min(len(rows), _SPLIT_TEXTS_SAMPLED if task.many_items else _TEXTS_SAMPLED)
        texts = [each.text for each in examples.at_rows(db, sorted(random.Random(0).sample(rows, size)))]
    if len(set(texts)) < _FEWEST_TEXTS:
        raise UserError(f"Proposing classes takes {_FEWEST_TEXTS} different texts in the pool. Import more.")
    progress("Reading the texts", 0, 0)
    encoder = Encoder(encoder_of(project), progress, pooled=True)
    classes = proposals.propose(texts, encoder, count, task.many_items, progress)
    proposal = Proposal(tuple(classes), len(texts), count)
    return name_classes(project, proposal, progress) if ask_model else proposal


def name_classes(project: Project, proposal: Proposal, progress: Progress = silent) -> Proposal:
    """Has the model that writes notes name and define the classes, with one call for each."""
    project.person.require("manage")
    model, guidelines = project.settings.models[-1], project.task.spec.guidelines
    named = naming.rename(
        proposal.classes, guidelines, backend_for(model), project.context(progress=progress)
    )
    unnamed = sum(new is old for new, old in zip(named, proposal.classes, strict=True))
    return replace(proposal, classes=tuple(named), model=model.name, unnamed=unnamed)


def forecast_naming(project: Project, proposal: Proposal) -> Forecast:
    project.person.require("manage")
    backend = backend_for(project.settings.models[-1])
    requests = naming.requests(proposal.classes, project.task.spec.guidelines, backend)
    tokens = backend.mean_tokens([each.prompt for each in requests])
    return forecast(project, [Workload(backend.model, len(requests), tokens, naming.REPLY_TOKENS)])


def encoder_notice(project: Project) -> str:
    """Says what a proposal must download first, if anything."""
    project.person.require("manage")
    name = encoder_of(project).name
    return "" if hub.is_cached(name) else f"It first downloads {name}, once."


def latest_proposal(project: Project) -> tuple[int, Proposal] | None:
    """Returns the last proposal that a job finished, with that job's number."""
    with project.read("manage") as db:
        job = jobs.last_done(db, ProposeClassesJob.kind)
    return (job.id, from_json(Proposal, job.result)) if job else None


def load_edits(project: Project, number: int, proposal: Proposal) -> list[ClassEdit]:
    """Returns each class of the proposal with this job's number, as it was last edited."""
    with project.read("manage") as db:
        stored = settings.get(db, _EDITS, {}).get(str(number), {})
    return [
        ClassEdit(**{"name": each.name, "definition": each.definition} | stored.get(str(at), {}))
        for at, each in enumerate(proposal.classes)
    ]


def store_edit(project: Project, number: int, at: int, part: str, value: str | int) -> None:
    """Keeps one part of a ClassEdit, in place of any edits to another proposal."""
    with project.write() as db:
        stored = settings.get(db, _EDITS, {}).get(str(number), {})
        stored.setdefault(str(at), {})[part] = value
        settings.put(db, _EDITS, {str(number): stored})


def destination(edits: Sequence[ClassEdit], at: int) -> int | None:
    """Follows merges to the class that takes this one in. Classes that merge into each other go to the first."""
    path = [at]
    while (fate := edits[path[-1]].fate) >= 0:
        if fate in path:
            return min(path[path.index(fate) :])
        path.append(fate)
    return None if fate == LEAVE_OUT else path[-1]


def edited_classes(edits: Sequence[ClassEdit]) -> list[Term]:
    """Returns the classes that are not left out. A merged one has its new name, and follows those kept."""
    moves = [(to, at) for at in range(len(edits)) if (to := destination(edits, at)) is not None]
    moves.sort(key=lambda move: move[0] != move[1])
    return [Term(edits[to].name, edits[at].definition) for to, at in moves]


def merged(classes: Iterable[ProposedClass | Term]) -> list[Term]:
    """Makes one term of the classes that have the same name, with their definitions joined."""
    alike: dict[str, list[ProposedClass | Term]] = {}
    for each in classes:
        alike.setdefault(" ".join(each.name.split()).casefold(), []).append(each)
    if "" in alike:
        raise UserError("A class has no name. Give it one, or leave it out.")
    return [
        Term(
            " ".join(group[0].name.split()),
            " ".join(dict.fromkeys(filter(None, (each.definition.strip() for each in group)))),
        )
        for group in alike.values()
    ]


def accept_classes(project: Project, classes: Iterable[ProposedClass | Term]) -> list[Term]:
    """Adds the classes to the task, and returns those that it did not have. Classes with one name are merged."""
    project.person.require("manage")
    if not (terms := merged(classes)):
        raise UserError("No class is left to accept. Keep at least one.")
    known = {name.casefold() for name in project.task.allowed()}
    if new := [term for term in terms if term.name.casefold() not in known]:
        apply_edit(project, Edit(added={"labels": tuple(new)}))
    return new
