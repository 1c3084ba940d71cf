"""From an audit to a confidence threshold, and a review queue of the predictions below it."""

import math
from dataclasses import dataclass

from sqlite_utils import Database

from verbicl_core.errors import UserError
from verbicl_core.metrics.confidence import (
    RISK,
    Cutoff,
    candidate_cutoffs,
    lowest_safe_cutoff,
    ranking_confidence,
    suggested_audit_size,
)
from verbicl_core.records import Prediction, digest, from_json
from verbicl_core.store import audits, batches, labels, runs
from verbicl_core.store.runs import Run
from verbicl_core.workflow.data.renames import in_current_names
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.audits import MAX_AUDIT_SIZE, AuditSample
from verbicl_core.workflow.results.default_runs import resolve_run
from verbicl_core.workflow.results.evaluation import EvaluatedRun, evaluate
from verbicl_core.workflow.wording import counted


@dataclass(frozen=True)
class Threshold:
    """Holds the cutoff for one error rate. With no `cut`, none was shown to meet it, and `more_labels` might do.

    The run had `predictions` in all, of which `usable` had an answer. `evidence` is a digest of which audited
    answers were right, and `tries` counts the different questions that the audit has been asked so far.
    """

    run: int
    error_rate: float
    cut: Cutoff | None
    more_labels: int | None
    predictions: int
    usable: int
    evidence: str
    tries: int

    def keeps(self, prediction: Prediction) -> bool:
        return self.cut is not None and ranking_confidence(prediction) >= self.cut.confidence

    @property
    def lines(self) -> list[str]:
        rate, cut = f"{100 * self.error_rate:g}%", self.cut
        if cut:
            above = "an answer"
            if cut.kept < self.usable:
                above = f"a confidence of {_format_confidence(cut.confidence)} or more"
            lines = [
                f"With {1 - RISK:.0%} certainty, at most {rate} are wrong among the {cut.kept:,} of "
                f"{counted(self.predictions, 'prediction')} that have {above}.",
                f"The audit checked {cut.audited:,} of them, and found {counted(cut.errors, 'mistake')}.",
            ]
        else:
            lines = [
                f"The audit cannot show that any group of predictions has at most {rate} mistakes.",
                f"About {counted(self.more_labels, 'more label')} might change that."
                if self.more_labels
                else "More labels are unlikely to change that. Accept more mistakes, or try a better model.",
            ]
        if cut and self.tries > 1:
            lines.append(
                f"You have tried {self.tries} thresholds. If you chose this for its result, the certainty could be "
                f"as low as {max(0, 1 - RISK * self.tries):.0%}."
            )
        return lines

    @property
    def summary(self) -> str:
        """Returns the guarantee and its caveat, without the counts behind it."""
        promise, _, *caveats = self.lines
        return " ".join([promise, *caveats])


@dataclass(frozen=True)
class ReviewQueue:
    """Holds the current threshold and its queue's progress. It is `outdated` if the audit has changed since."""

    threshold: Threshold
    outdated: bool
    queued: int
    reviewed: int
    corrected: int


def set_threshold(project: Project, error_rate: float, run_id: int | None = None) -> ReviewQueue:
    """Sets the threshold for this error rate, and queues what falls below it, the least confident first."""
    if not 0 < error_rate < 1:
        raise UserError("An error rate lies between 0 and 1. For one in twenty, give 0.05.")
    evaluated = evaluate(project, resolve_run(project, run_id, of_pool=True).id)
    run, sample = evaluated.run, evaluated.sample
    assert sample
    if sample.waiting:
        # Stopping when the count looks good would void the guarantee.
        raise UserError(f"The audit still has {counted(sample.waiting, 'text')} to label. Finish it first.")
    with project.read() as db:
        confidences = {
            each: ranking_confidence(Prediction(each, status, confidence=confidence))
            for each, status, confidence in runs.confidences(db, run.id)
        }
    correct = _correctness(evaluated, sample)
    cuts = candidate_cutoffs(
        list(confidences.values()), [(confidences[each], right) for each, right in correct.items()]
    )
    cut = lowest_safe_cutoff(cuts, error_rate, len(correct) / run.size)
    wanted = None if cut else suggested_audit_size(cuts, error_rate, len(correct), run.size)
    more = wanted - len(correct) if wanted and wanted <= MAX_AUDIT_SIZE else None
    below = [each for each in confidences if not cut or confidences[each] < cut.confidence]
    below.sort(key=confidences.__getitem__)
    with project.write("review") as db:
        evidence, usable = digest(correct), run.statuses.get("ok", 0)
        tried = {(each.error_rate, each.evidence) for each in _thresholds_tried(db, run)}
        tried.add((error_rate, evidence))
        threshold = Threshold(run.id, error_rate, cut, more, run.size, usable, evidence, len(tried))
        audits.add_threshold(db, run.id, threshold, project.author)
        # The sample's own texts have a person's label, or are waiting for a blind one.
        blind = {pick.example.id for pick in batches.picks(db, sample.audit.sample)}
        audits.fill_review(db, sample.audit, [each for each in below if each not in blind])
        return _review(db, evaluated, sample, threshold)


def review_of(project: Project, run_id: int) -> ReviewQueue | None:
    evaluated = evaluate(project, run_id)
    with project.read() as db:
        threshold = current_threshold(db, evaluated.run)
        return _review(db, evaluated, evaluated.sample, threshold) if threshold and evaluated.sample else None


def current_threshold(db: Database, run: Run) -> Threshold | None:
    """Returns the last threshold set, unless retried calls have since brought answers that it never covered."""
    tried = _thresholds_tried(db, run)
    return tried[-1] if tried and tried[-1].usable == run.statuses.get("ok", 0) else None


def _format_confidence(confidence: float) -> str:
    """Writes more digits near 1, where a model's confidences crowd."""
    nines = int(-math.log10(1 - confidence)) if confidence < 1 else 0
    return f"{confidence:.{3 + nines}g}"


def _thresholds_tried(db: Database, run: Run) -> list[Threshold]:
    return [from_json(Threshold, each) for each in audits.thresholds(db, run.id)]


def _correctness(evaluated: EvaluatedRun, sample: AuditSample) -> dict[str, bool]:
    """Returns whether each sampled prediction is known to be wholly right, strictly scored.

    The guarantee is about the run's own rows, so those that repeat a labelled example count here.
    """
    right = {each.example.id for each in (*evaluated.examples, *evaluated.leaked) if each.right}
    return {each: each in right and each not in sample.unreliable for each in sample.ids}


def _review(db: Database, evaluated: EvaluatedRun, sample: AuditSample, threshold: Threshold) -> ReviewQueue:
    batch = sample.audit.review
    done = labels.current(db, batch)
    _, predicted = in_current_names(db, evaluated.run.id, evaluated.predictor.spec, done)
    return ReviewQueue(
        threshold,
        outdated=threshold.evidence != digest(_correctness(evaluated, sample)),
        queued=batches.size(db, batch),
        reviewed=len(done),
        corrected=sum(
            not (p.answer and evaluated.task.same(e.text, p.answer.label, done[e.id].label))
            for e, p in predicted
        ),
    )
