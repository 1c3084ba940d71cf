"""Active learning rounds: more texts to label from where a pool run was least confident, and each round's score."""

from dataclasses import dataclass

from verbicl_core import selection
from verbicl_core.coverage import Encoder
from verbicl_core.errors import UserError
from verbicl_core.records import Progress, silent
from verbicl_core.selection import SelectionJob
from verbicl_core.store import batches, pool
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.runs import Run
from verbicl_core.workflow.predict.encoders import encoder_of
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.default_runs import rank_runs, resolve_run, result_runs
from verbicl_core.workflow.results.evaluation import CACHE_SIZE
from verbicl_core.workflow.results.scoring import Score, score
from verbicl_core.workflow.select.picks import SPARES, add_picks, coverage_record, effort_of, measure_coverage
from verbicl_core.workflow.wording import counted

DEFAULT_ROUND_SIZE = 16
_CANDIDATE_SHARE = 0.25
# In a small run, coverage still needs some texts to choose among.
_CANDIDATES_PER_PICK = 2


@dataclass(frozen=True)
class Round:
    """Lists all the picks that a run has led to, in order, of which `added` are new."""

    run: int
    ids: list[str]
    added: int
    remarks: list[str]


def propose_round(
    project: Project,
    count: int = DEFAULT_ROUND_SIZE,
    run_id: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Round:
    """Picks the texts that best cover what the picks so far do not, among those that the run was least confident of.

    `count` is the total for this run, so asking twice adds nothing and a larger one extends the round. `run_id`
    defaults to the newest of the fullest pool runs. Raises UserError if none has finished, or it has no text left.
    """
    if count < 1:
        raise UserError("A round must have at least 1 text.")
    run = resolve_run(project, run_id, of_pool=True)
    if run.purpose != "predict" or not run.finished:
        raise UserError(f"Run {run.id} is not a finished prediction of the pool. Finish one first.")
    earlier = picked_after(project, run.id)
    if count <= len(earlier):
        remark = f"Run {run.id} has led to {counted(len(earlier), 'pick')} already."
        return Round(run.id, earlier[:count], 0, [remark])

    wanted, encoder = count - len(earlier), Encoder(encoder_of(project), progress)
    before = coverage_record(project)
    with project.read() as db:
        candidates = pool.least_confident_rows(db, run.id)
        if not candidates:
            raise UserError(
                f"Every text that run {run.id} answered is picked, skipped or in an audit. Predict more of the pool."
            )
        del candidates[max(int(_CANDIDATE_SHARE * len(candidates)), _CANDIDATES_PER_PICK * wanted) :]
        known = [pick.example.id for pick in batches.picks(db, DEMONSTRATIONS)]
        texts = pool.of_rows(db, candidates, known)
        budget = len(known) + min(wanted, len(candidates))
        job = SelectionJob(texts, budget, pool.indices(texts, known), seed=seed, spare=SPARES)
        result = selection.select("coverage", job, encoder, progress)
        new, spares = ([texts[index].id for index in part] for part in (result.picks, result.spares))
        effort = effort_of(project) if before and before.minutes else None
        record = measure_coverage(pool.all_rows(db), [*known, *new], spares, encoder, seed, effort)
        remarks = []
        if len(new) < wanted:
            left = counted(len(new), "text")
            remarks.append(
                f"Run {run.id} has only {left} left that no one has picked, skipped or drawn for an audit."
            )
        if not pool.has_confidence(db, run.id):
            remarks.append(
                f"Run {run.id} has no confidences, so only the texts with no answer counted as unsure."
            )
        if result.remarks:
            remarks.append(
                f"The picks come from a random sample of the {len(candidates):,} least sure texts."
            )
    with project.write() as db:
        add_picks(db, new, spares, _method(run.id), record)
    return Round(run.id, [*earlier, *new], len(new), remarks)


def picked_after(project: Project, run_id: int) -> list[str]:
    with project.read() as db:
        picks = batches.picks(db, DEMONSTRATIONS)
    return [pick.example.id for pick in picks if pick.method == _method(run_id)]


def _method(run_id: int) -> str:
    return f"after run {run_id}"


def latest_pool_run(project: Project) -> Run | None:
    try:
        return resolve_run(project, of_pool=True)
    except UserError:
        return None


def scores_by_round(project: Project) -> list[tuple[Run, Score]]:
    """Returns the fullest, newest run and its score for each split and number of labels, fewest labels first.

    Only runs that are set up as the best ranked scored one count, so that what differs is the labels.
    """
    found: dict[tuple[int, str], tuple[Run, Score]] = {}
    with project.read() as db:
        best_first = rank_runs(db, result_runs(project, with_baselines=False))
    for run in best_first:
        leading = next(iter(found.values()))[0] if found else run
        comparable = _setup(run) == _setup(leading)
        if run.finished and comparable and (run.label_count, run.split) not in found:
            try:
                found[run.label_count, run.split] = run, score(project, run.id)
            except UserError:
                continue
        # More would push each other out of memory, and all be scored again for every click.
        if len(found) == CACHE_SIZE:
            break
    return [found[key] for key in sorted(found)]


def _setup(run: Run) -> tuple[object, ...]:
    return run.model.name, run.recipe, run.cascade and (run.cascade.llm_share, run.cascade.agreement)
