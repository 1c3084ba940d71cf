"""Audits: a random sample of a pool run, which people label without seeing the predictions."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.records import Label
from verbicl_core.store import assignments, audits, batches, fixes, labels, runs
from verbicl_core.store.audits import Audit
from verbicl_core.store.runs import Run
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.default_runs import resolve_run
from verbicl_core.workflow.wording import counted

DEFAULT_AUDIT_SIZE = 200
MAX_AUDIT_SIZE = 10_000


@dataclass(frozen=True)
class AuditSample:
    """Holds an audit's `ids` in the order drawn, and its labels so far in `truth`.

    `unreliable` gives the reason for each text whose label is missing or cannot be trusted. `seen` counts the
    waiting texts that someone has had in a review queue, and `partly_labelled` the shared ones that lack an answer.
    """

    audit: Audit
    ids: list[str]
    truth: dict[str, Label]
    unreliable: dict[str, str]
    waiting: int
    seen: int
    partly_labelled: int

    @property
    def remarks(self) -> list[str]:
        remarks = []
        if self.waiting and self.truth:
            remarks.append(f"Provisional: the audit still has {counted(self.waiting, 'text')} to label.")
        if self.partly_labelled:
            remarks.append(partly_labelled_remark(self.partly_labelled))
        if reasons := Counter(self.unreliable.values()):
            remarks.append(
                f"Some audit labels are in doubt: {', '.join(f'{count:,} {why}' for why, count in reasons.items())}. "
                "They widen the likely range, and a threshold counts them as mistakes."
            )
        if self.seen:
            remarks.append(
                f"The texts to label include {self.seen:,} already seen in review. Leave them to someone "
                "who did not review them, or they will be in doubt."
            )
        return remarks


def partly_labelled_remark(count: int) -> str:
    texts = counted(count, "shared text")
    return f"Waiting for a second person to label {texts}. To go without, end the split on the Team page."


def default_audit_size(run: Run) -> int:
    return min(DEFAULT_AUDIT_SIZE, (run.size + 1) // 2)


def audit_order(size: int, run_id: int, seed: int) -> list[int]:
    """Shuffles a run's positions. Every prefix is a uniform sample, so a larger audit keeps the smaller one.

    Each run has its own order, since a later run may have been tuned on an earlier one's audit.
    """
    order: list[int] = np.random.default_rng([run_id, seed]).permutation(size).tolist()
    return order


def draw_audit(
    project: Project, run_id: int | None = None, size: int | None = None, seed: int | None = None
) -> AuditSample:
    """Draws or extends a pool run's audit to `size` texts in all. With no size, an existing audit stays as it is."""
    run = resolve_run(project, run_id, of_pool=True)
    if run.purpose != "predict" or run.done < run.size:
        raise UserError(f"Run {run.id} is not a finished prediction of the pool. Finish one, and audit that.")
    if size is not None and not 1 <= min(size, run.size) <= MAX_AUDIT_SIZE:
        raise UserError(f"An audit holds from 1 to {MAX_AUDIT_SIZE:,} texts. Choose a size in that range.")
    if seed is not None and not 0 <= seed < 2**63:
        raise UserError("A seed is a whole number from 0 up, of at most 18 digits.")
    with project.write("review") as db:
        audit = audits.get(db, run.id) or audits.add(db, run.id, seed or 0, project.author)
        if seed not in (None, audit.seed):
            raise UserError(
                f"Run {run.id} was sampled with seed {audit.seed}, and drawing again could pick a luckier "
                "sample. Leave the seed out."
            )
        drawn = batches.size(db, audit.sample)
        if size is not None and size < drawn:
            raise UserError(f"This audit has {drawn:,} texts, and can only grow. Give a larger size.")
        ids = runs.ids(db, run.id)
        order = audit_order(len(ids), run.id, audit.seed)[drawn : size or drawn or default_audit_size(run)]
        new = [ids[index] for index in order]
        batches.append(db, audit.sample, new, "random")
        batches.drop_untouched(db, audit.review, new)
        return read_sample(db, audit)


def reveal_audit(project: Project, run_id: int | None = None) -> AuditSample:
    """Labels the sample with the gold that came with the pool, for a simulation."""
    audit = draw_audit(project, run_id).audit
    reveal(project, batch=audit.sample)
    with project.read() as db:
        return read_sample(db, audit)


def sample_of(project: Project, run_id: int) -> AuditSample | None:
    with project.read() as db:
        audit = audits.get(db, run_id)
        return read_sample(db, audit) if audit else None


def read_sample(db: Database, audit: Audit) -> AuditSample:
    """Reads an audit's state. The texts after the last label are still random, but one passed over before it is not."""
    picks, standing = batches.queue(db, audit.sample), labels.active_rows(db, audit.sample)
    # Results would show the prediction, and the first answer, to someone who has yet to give theirs.
    partly_labelled = assignments.partly_labelled(db, audit.sample)
    standing = {each: rows for each, rows in standing.items() if each not in partly_labelled}
    ids = [pick.example.id for pick in picks]
    truth = {each: row.label for each, row in labels.resolved(db, audit.sample, standing).items() if row}
    reached = max((at for at, each in enumerate(ids) if each in standing), default=0)
    not_blind, hidden_again = audits.not_blind(db, audit), audits.hidden_again(db, audit.sample)
    not_blind |= {e.example_id for e in fixes.listed(db, "pool") if (e.kind, e.run) == ("gold", audit.run)}
    unreliable, waiting = {}, []
    for at, (each, pick) in enumerate(zip(ids, picks, strict=True)):
        if each in standing and each not in truth:
            unreliable[each] = "disputed"
        elif each in not_blind:
            unreliable[each] = "labelled or changed when the prediction could be known"
        elif each in hidden_again and any(row.source != "revealed" for row in standing.get(each, ())):
            unreliable[each] = "labelled after the gold had been shown"
        elif pick.state == "skipped":
            unreliable[each] = "skipped"
        elif each not in standing:
            waiting.append(each)
            if at < reached:
                unreliable[each] = "passed over"
    seen = audits.seen_in_review(db, audit).intersection(waiting)
    return AuditSample(audit, ids, truth, unreliable, len(waiting), len(seen), len(partly_labelled))
