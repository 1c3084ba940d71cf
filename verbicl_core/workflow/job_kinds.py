"""The kinds of job, each with the record that is stored as its arguments. `worker.py` maps each to its function.

A kind's name and its field names are part of the file format, so changing one takes a migration. A new field
needs a default that keeps the meaning of the jobs that were stored without it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import ClassVar, Literal, get_args

from verbicl_core.errors import UserError
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Json, ModelSettings, Split, from_json
from verbicl_core.selection.pool import Columns
from verbicl_core.store.fixes import Part
from verbicl_core.workflow.roles import Ability


class JobKind:
    """The base of every kind of job.

    Each `lane` has its own worker, so that a quick question never waits behind a long run. A job runs with an
    owner's powers, and starting, resuming or cancelling it takes its `ability`. Its progress shows on its `page`.
    A kind that `recurs` never waits behind itself, and leaves no trail of ended jobs.
    """

    kind: ClassVar[str]
    page: ClassVar[str | None] = None
    lane: ClassVar[Literal["long", "quick", "background", "batch"]] = "long"
    recurs: ClassVar[bool] = False
    ability: ClassVar[Ability] = "manage"


@dataclass(frozen=True)
class ProposeClassesJob(JobKind):
    kind, page = "propose_classes", "data"
    count: int | None = None
    ask_model: bool = False


@dataclass(frozen=True)
class SelectJob(JobKind):
    kind, page = "select", "select"
    budget: int | None = None
    minutes: float | None = None
    method: str = "coverage"
    seed: int = 0
    columns: Columns = "sampled"
    top_k: int = 10
    afresh: bool = False


@dataclass(frozen=True)
class NextRoundJob(JobKind):
    kind, page = "next_round", "select"
    count: int
    run_id: int | None = None


@dataclass(frozen=True)
class SuggestionsJob(JobKind):
    kind = "suggestions"


@dataclass(frozen=True)
class RefreshJob(JobKind):
    """`basis` hashes the task, the settings and the picks. `saves` counts the labels, with corrections."""

    kind, lane, recurs = "refresh", "background", True
    basis: str
    saves: int
    may_download: bool = False


@dataclass(frozen=True)
class CheckLabelsJob(JobKind):
    kind, page, ability = "check_labels", "label", "review"
    split: Split = "pool"
    ask_model: int = 0


@dataclass(frozen=True)
class NotesJob(JobKind):
    kind, page, ability = "notes", "notes", "spend"
    model: ModelSettings | None = None
    writer: ModelSettings | None = None
    zero_shot: bool = False
    label_free: bool = False
    preset: str | None = None


@dataclass(frozen=True)
class PriorsJob(JobKind):
    kind, page, ability = "priors", "notes", "spend"


@dataclass(frozen=True)
class CheckNoteJob(JobKind):
    kind, lane, ability = "check", "quick", "spend"
    note_id: int


@dataclass(frozen=True)
class CheckAllNotesJob(JobKind):
    kind, page, ability = "check_all", "notes", "spend"


@dataclass(frozen=True)
class RewriteNoteJob(JobKind):
    kind, lane, ability = "rewrite", "quick", "spend"
    note_id: int
    revision: str
    wish: str = ""
    key: str = ""
    whole_card: bool = False


@dataclass(frozen=True)
class TryNoteJob(JobKind):
    kind, lane, ability = "try_note", "quick", "spend"
    note_id: int


@dataclass(frozen=True)
class TryAllNotesJob(JobKind):
    kind, page, ability = "try_all", "notes", "spend"


@dataclass(frozen=True)
class PredictJob(JobKind):
    kind, page = "predict", "predict"
    split: Split = "test"
    limit: int | None = None
    model: ModelSettings | None = None
    recipe: Recipe | None = None
    concurrency: int | None = None
    llm_share: float | None = 1.0
    agreement: float | None = None
    batch: bool = False


@dataclass(frozen=True)
class ResumeRunJob(JobKind):
    kind, page = "resume", "predict"
    run_id: int
    concurrency: int | None = None


@dataclass(frozen=True)
class BatchJob(JobKind):
    """Completes a run through its provider's Batch API, or else `cancels` its batches and keeps what they have.

    If it takes up a batch that other `work` sent, it shares that work's spending.
    """

    kind, page, lane = "batch", "predict", "batch"
    run_id: int
    cancels: bool = False
    work: str | None = None


@dataclass(frozen=True)
class CompareRecipesJob(JobKind):
    kind, page = "recipes", "predict"
    recipe: Recipe | None = None


@dataclass(frozen=True)
class BaselineJob(JobKind):
    kind, page, ability = "baseline", "results", "spend"
    run_id: int


@dataclass(frozen=True)
class RerunJob(JobKind):
    kind, page, ability = "rerun", "results", "spend"
    run_id: int
    control: int | None = None
    scoring: str = "strict"
    part: Part = "test"


@dataclass(frozen=True)
class CompletePairJob(JobKind):
    kind, page = "pair", "results"
    run_id: int


@dataclass(frozen=True)
class TrySentenceJob(JobKind):
    kind, lane, ability = "try", "quick", "spend"
    text: str
    context: Mapping[str, str] | None = None
    run_id: int | None = None


@dataclass(frozen=True)
class ExperimentJob(JobKind):
    kind, page = "experiment", "experiments"
    experiment: Json  # The worker parses it, since `Experiment` belongs to a higher layer.


@dataclass(frozen=True)
class ConnectionJob(JobKind):
    kind, lane = "connection", "quick"
    model: ModelSettings


JobRequest = (
    ProposeClassesJob
    | SelectJob
    | NextRoundJob
    | SuggestionsJob
    | RefreshJob
    | CheckLabelsJob
    | NotesJob
    | PriorsJob
    | CheckNoteJob
    | CheckAllNotesJob
    | RewriteNoteJob
    | TryNoteJob
    | TryAllNotesJob
    | PredictJob
    | ResumeRunJob
    | BatchJob
    | CompareRecipesJob
    | BaselineJob
    | RerunJob
    | CompletePairJob
    | TrySentenceJob
    | ExperimentJob
    | ConnectionJob
)
JOB_KINDS: dict[str, type[JobRequest]] = {each.kind: each for each in get_args(JobRequest)}


def parse_request(kind: str, arguments: dict[str, Json]) -> JobRequest:
    """Builds the record of a stored job. An unknown field is refused, since ignoring it could change the job."""
    record = JOB_KINDS.get(kind)
    if record is None or arguments.keys() - {each.name for each in fields(record)}:
        raise UserError("This version of Verb-ICL cannot read this job. Upgrade, or start the work again.")
    return from_json(record, arguments)
