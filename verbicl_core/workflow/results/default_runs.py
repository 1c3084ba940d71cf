"""Which run a page, a command or an export uses when none is named."""

from collections.abc import Sequence

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.store import audits, runs
from verbicl_core.store.runs import Run
from verbicl_core.workflow.predict.runs import get_run, list_runs
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted


def result_runs(project: Project, *, with_baselines: bool = True) -> list[Run]:
    """Returns the runs, newest first. An audit's baseline answers only a sample, and is never among them."""
    with project.read() as db:
        hidden = audits.baselines(db)
    return [
        run for run in list_runs(project) if run.id not in hidden or (with_baselines and run.split == "test")
    ]


def resolve_run(
    project: Project, run_id: int | str | None = None, *, of_pool: bool = False, to_score: bool = False
) -> Run:
    """Returns the run with this id or name, or else the best ranked of those that are finished and are not baselines.

    `of_pool` asks for a run over the pool, and `to_score` prefers one that has a test set or an audit.
    """
    if run_id is not None:
        run = get_run(project, run_id)
        if of_pool and run.split != "pool":
            raise UserError(f"Run {run.id} predicted the test set. Name a run over the pool.")
        return run
    candidates = result_runs(project, with_baselines=False)
    finished = [run for run in candidates if run.finished and (run.split == "pool" or not of_pool)]
    if not finished and of_pool:
        raise UserError("No run over the pool has finished yet. Predict the rest of the pool first.")
    if not finished:
        raise UserError("No run has finished yet. Predict first.")
    with project.read() as db:
        return rank_runs(db, finished, to_score=to_score)[0]


def rank_runs(
    db: Database, among: Sequence[Run], *, to_score: bool = False, test_first: bool = False
) -> list[Run]:
    """Sorts finished runs first, then the fullest, then the newest, so that a trial never displaces a full run.

    With `to_score`, the runs that can be scored lead. `test_first` puts a test run before an equally full pool run.
    """
    shares = _split_shares(db, among)

    def rank(run: Run) -> tuple[bool, bool, float, bool, str, int]:
        on_test = run.split == "test"
        scorable = to_score and (on_test or audits.get(db, run.id) is not None)
        preferred_split = test_first and on_test
        return bool(run.finished), scorable, shares[run.id], preferred_split, run.finished or "", run.id

    return sorted(among, key=rank, reverse=True)


def newer_run_remarks(db: Database, run: Run) -> list[str]:
    """Returns a remark if a smaller run finished after this one, since someone may have expected that one."""
    baselines = audits.baselines(db)
    later = [
        each
        for each in runs.listed(db)
        if run.finished and (each.finished or "") > run.finished and each.id not in baselines
    ]
    shares = _split_shares(db, [run, *later]) if later else {}
    return [
        f"This is run {run.id}, with {counted(run.size, f'{run.split} text')}. "
        f"Run {each.id} is newer, but has only {counted(each.size, f'{each.split} text')}."
        for each in later
        if shares[each.id] < shares[run.id]
    ][:1]


def _split_shares(db: Database, among: Sequence[Run]) -> dict[int, float]:
    """Returns how much of its split each run covers.

    Labelled texts do not count, or a full run would lose to an earlier one just because the pool has shrunk.
    """
    wanted = {split: runs.never_labelled(db, split) for split in {run.split for run in among}}
    return {run.id: (run.size - runs.labelled_since(db, run.id)) / max(1, wanted[run.split]) for run in among}
