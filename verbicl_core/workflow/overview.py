"""Where a project stands: its counts, what to do next, and what it has spent."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sqlite_utils import Database

from verbicl_core.models.prices import with_cost
from verbicl_core.records import DEFAULT_MODEL, ModelSettings, Split, Usage
from verbicl_core.store import audits, batches, database, examples, labels, notes, replies, runs
from verbicl_core.store.batches import DEMONSTRATIONS, REFERENCE, Batch
from verbicl_core.store.examples import SplitSize
from verbicl_core.store.notes import Note
from verbicl_core.store.runs import Run
from verbicl_core.workflow.cache import cached_until_data_changes
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.wording import counted, money

Action = Literal[
    "collect", "resume", "import", "name", "select", "reveal", "label", "settle",
    "notes", "review", "test", "score", "predict", "audit", "export",
]  # fmt: skip
STATE_WORDS = {
    "pending": "waiting",
    "accepted": "accepted",
    "edited": "edited",
    "rejected": "rejected",
    "stale": "out of date",
}
_TO_REVIEW = ("pending", "stale")


@dataclass(frozen=True)
class NextStep:
    """Something to do, on a `page` of the app. The `sentence` asks for it, and `status` describes the project.

    `run` is the run that it concerns. A step that may be left out has the one to take `otherwise`.
    """

    action: Action
    page: str
    sentence: str
    status: str
    run: int | None = None
    otherwise: "NextStep | None" = None

    def __repr__(self) -> str:
        return f"<NextStep: {self.sentence}>"


@dataclass(frozen=True)
class Counts:
    """Counts a project's work. `picked` includes imported labels, `notes` is by state, and `runs` are the finished.

    The notes are on so many `cards`.
    """

    task: str
    pool: SplitSize
    test: SplitSize
    picked: int
    labelled: int
    disputed: int
    notes: dict[str, int]
    runs: int
    cards: int
    cards_to_review: int


@dataclass(frozen=True)
class Overview(Counts):
    next: NextStep

    def __repr__(self) -> str:
        return f"<Overview: {self.in_brief}. Next: {self.next.sentence}>"

    @property
    def in_brief(self) -> str:
        counts = (
            (self.pool.examples, "pool text"),
            (self.test.examples, "test text"),
            (self.labelled, "label"),
            (self.runs, "run"),
        )
        return ", ".join(counted(*each) for each in counts)


def overview(project: Project) -> Overview:
    """Returns the counts of texts, picks, labels, notes and runs, and the step to take next."""
    project = project.granted("open")  # Anyone may see these counts.
    size = sizes(project)
    with project.read() as db:
        resolved = list(labels.resolved(db, DEMONSTRATIONS, labels.active_rows(db, DEMONSTRATIONS)).values())
        all_notes, all_runs = notes.listed(db), runs.listed(db)
        now = Counts(
            task=read_settings(db).spec.kind,
            pool=size["pool"],
            test=size["test"],
            picked=len(batches.picked_ids(db, DEMONSTRATIONS)),
            labelled=len(resolved) - resolved.count(None),
            disputed=resolved.count(None),
            notes=dict(Counter(note.state for note in all_notes)),
            runs=sum(run.finished is not None for run in all_runs),
            cards=len({note.group for note in all_notes}),
            cards_to_review=len({note.group for note in all_notes if note.state in _TO_REVIEW}),
        )
        return Overview(**vars(now), next=_first(_open_steps(db, now, all_notes, all_runs)))


def _first(steps: Iterator[tuple[NextStep, bool]]) -> NextStep:
    step, is_optional = next(steps)
    return replace(step, otherwise=_first(steps)) if is_optional else step


def _open_steps(
    db: Database, now: Counts, all_notes: Sequence[Note], all_runs: Sequence[Run]
) -> Iterator[tuple[NextStep, bool]]:
    """Yields what is left to do, in order. Each step comes with whether it may be left out, and the last may not."""
    baselines = audits.baselines(db)
    results = [run for run in all_runs if run.id not in baselines]
    yield from _unfinished_runs(db, results)
    task = labels.task_of(db)
    if not now.pool.examples:
        yield NextStep("import", "data", "Import the texts to label.", "waiting for a file"), False
    if task.limits_names and not task.is_described:
        yield NextStep("name", "data", "Give the task its label names.", "waiting for label names"), False
    # A model can work from the label names alone, so a pool that is already predicted needs no picks.
    if not now.picked and not any(run.finished and run.split == "pool" for run in results):
        yield NextStep("select", "select", "Pick the texts to label.", "ready to pick"), False
    status = f"{now.labelled:,} of {now.picked:,} labelled"
    yield from _labelling(db, DEMONSTRATIONS, "pick", status, is_optional=now.labelled > 0)
    if now.disputed:
        sentence = f"Settle {counted(now.disputed, 'label')} on which people disagree."
        yield NextStep("settle", "team", sentence, status), now.labelled > 0

    # A run counts only if it finished after the labels, and the notes in use, last changed.
    labelled_at = _latest(at for *_, at in labels.authorship(db, DEMONSTRATIONS))
    changed_at = _latest([labelled_at, *(note.revised_at for note in all_notes)])
    current = [run for run in results if run.finished and run.finished >= changed_at and not run.stale]
    can_score = bool(now.test.with_gold or labels.count(db, REFERENCE))
    predicted_at = _latest(run.finished or "" for run in current)
    if any(note.state in _TO_REVIEW and note.at > predicted_at for note in all_notes):
        cards = counted(now.cards_to_review, "card")
        yield NextStep("review", "notes", f"Review the notes on {cards}.", f"{cards} to review"), True
    elif not current and now.labelled > 1:
        # With the built-in model the student labels the pool, and it reads no notes.
        could_help = can_score or read_settings(db).model.name != DEFAULT_MODEL or not task.reranker
        if could_help and not any((run.finished or "") >= labelled_at for run in runs.listed(db, "notes")):
            sentence = "Have notes written on the language model's mistakes."
            yield NextStep("notes", "notes", sentence, f"{now.labelled:,} labelled"), True
    yield from _predicting(db, now, current, can_score)


def _unfinished_runs(db: Database, results: Sequence[Run]) -> Iterator[tuple[NextStep, bool]]:
    if waiting := replies.open_batches(db):
        run_id = waiting[0]["run_id"]
        sentence = f"Collect the replies for run {run_id}, which is waiting at the provider."
        yield NextStep("collect", "predict", sentence, f"run {run_id} waiting", run_id), False
    # An older run that is not finished has been given up.
    if results and (run := results[0]).left and not run.stale:
        verb = "Retry" if run.finished else "Finish"
        sentence = (
            f"{verb} run {run.id}, which lacks a prediction for {run.left:,} of {counted(run.size, 'text')}."
        )
        yield NextStep("resume", "predict", sentence, f"run {run.id} unfinished", run.id), True


def _labelling(
    db: Database, batch: Batch, noun: str, status: str, is_optional: bool
) -> Iterator[tuple[NextStep, bool]]:
    waiting = set(batches.picked_ids(db, batch)).difference(labels.labelled_ids(db, batch))
    # Once people are labelling, the gold is no longer the way on.
    is_by_hand = any(source == "typed" for _, _, source, *_ in labels.authorship(db, batch))
    if not is_by_hand and (gold := len(examples.gold(db, "pool", waiting))):
        sentence = f"Label {counted(gold, noun)} with the gold, the known answers that came with the file."
        yield NextStep("reveal", "label", sentence, status, batch.run), True
    if waiting:
        sentence = f"Label {counted(len(waiting), noun)} yourself."
        yield NextStep("label", "label", sentence, status, batch.run), is_optional


def _predicting(
    db: Database, now: Counts, current: Sequence[Run], can_score: bool
) -> Iterator[tuple[NextStep, bool]]:
    unlabelled = now.pool.examples - now.labelled
    of_pool = next((run for run in current if run.split == "pool" and run.size >= unlabelled), None)
    status = f"{counted(now.runs, 'run')} finished" if current else "ready to predict"
    if can_score and not of_pool:
        if tested := max(
            (run for run in current if run.split == "test"), key=lambda run: run.size, default=None
        ):
            yield NextStep("score", "results", f"See the score of run {tested.id}.", status, tested.id), True
        else:
            sentence = "Predict the test set, to see how good the predictions are."
            yield NextStep("test", "predict", sentence, status), True
    if unlabelled and not of_pool:
        sentence = f"Predict the {counted(unlabelled, 'unlabelled text')} in the pool."
        yield NextStep("predict", "predict", sentence, status), False
    if of_pool and (audit := audits.get(db, of_pool.id)):
        yield from _labelling(
            db, audit.sample, "audit text", f"run {of_pool.id} being audited", is_optional=True
        )
    elif of_pool:
        sentence = f"Audit run {of_pool.id}: label a random sample of it, to learn its score."
        yield NextStep("audit", "results", sentence, status, of_pool.id), True
    sentence, page = "Export the labelled texts.", "results" if of_pool else "data"
    yield NextStep("export", page, sentence, "finished", of_pool.id if of_pool else None), False


def _latest(times: Iterable[str]) -> str:
    """Ignores a time in the future, which came from another machine's clock and would make every run look old."""
    present = database.now()
    return max((each for each in times if each <= present), default="")


@cached_until_data_changes
def sizes(project: Project) -> dict[Split, SplitSize]:
    with project.read() as db:
        return {"pool": examples.size(db, "pool"), "test": examples.size(db, "test")}


def spent(project: Project) -> dict[str, Usage]:
    """Returns everything that the project has bought, by the model's name."""
    with project.read("spend") as db:
        return _totals_by_model(replies.spent(db), read_settings(db).models)


def possibly_billed(project: Project) -> dict[str, Usage]:
    """Returns the worst case of the calls that were sent and got no reply, by the model's name."""
    with project.read("spend") as db:
        return _totals_by_model(replies.lost(db), read_settings(db).models)


def _totals_by_model(calls: Iterable[tuple[str, Usage]], models: Sequence[ModelSettings]) -> dict[str, Usage]:
    """Adds up each model's calls. A price that was entered later counts for those that had none."""
    totals: dict[str, Usage] = defaultdict(Usage)
    for name, usage in calls:
        model = next((each for each in models if each.name == name), None)
        totals[name] += with_cost(usage, model) if model else usage
    return dict(totals)


def possibly_billed_sentence(name: str, usage: Usage) -> str:
    most = f" Worst case: {money(usage.cost)}." if usage.cost else ""
    return f"{counted(usage.calls, 'call')} to {name} got no reply, and may have been billed.{most}"
