"""Picking the examples to label, and what the picks cover and how long they take."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from sqlite_utils import Database

from verbicl_core import selection
from verbicl_core.coverage import Encoder
from verbicl_core.errors import UserError
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.records import Example, Fragment, ModelSettings, Prediction, Progress, from_json, silent
from verbicl_core.selection import ConfidenceRequest, Effort, SelectionJob
from verbicl_core.selection.pool import Columns, cost
from verbicl_core.store import batches, examples, labels, pool
from verbicl_core.store.batches import DEMONSTRATIONS, IMPORTED, REFERENCE
from verbicl_core.store.labels import LabelRow
from verbicl_core.store.stored_examples import StoredExamples
from verbicl_core.workflow.predict.encoders import encoder_of
from verbicl_core.workflow.predict.predictors import build_predictor, require_labels
from verbicl_core.workflow.predict.runs import run_to_end
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.select.confidence import measure_confidence
from verbicl_core.workflow.wording import counted, duration

SPARES = 24
MAX_MINUTES = 6_000
_MILLISECONDS_PER_MINUTE = 60_000
# People speed up, so only their latest times count.
_RECENT_LABELS = 200


@dataclass(frozen=True)
class CoverageRecord:
    """Holds the coverage after each pick, beside random picks, and the words that each pick or spare newly covers.

    With `minutes`, the time spent after each pick, the random picks are as many as take the same time.
    """

    curve: list[float]
    random_curve: list[float]
    new_words: dict[str, list[Fragment]]
    encoder: str
    minutes: list[float] = field(default_factory=list)

    @property
    def summary(self) -> str:
        count, reached = len(self.curve), self.random_curve[-1]
        sentence = (
            f"Coverage with {counted(count, 'pick')} is {self.curve[-1]:.0%}. Random picks would reach {reached:.0%}"
            f"{' in the same time' if self.minutes else ''}"
        )
        enough = next((n for n, value in enumerate(self.curve, 1) if value >= reached), count)
        when = duration(60 * self.minutes[enough - 1]) if self.minutes else counted(enough, "pick")
        return sentence + (f", which yours reach after only {when}." if enough < count else ".")


@dataclass(frozen=True)
class Selected:
    """Lists the picks, which take about `minutes` to label. A `waiting` method needs them labelled to go on."""

    ids: list[str]
    added: int
    waiting: bool = False
    coverage: float | None = None
    random_coverage: float | None = None
    remarks: list[str] = field(default_factory=list)
    minutes: float = 0.0

    def __repr__(self) -> str:
        covered = "" if self.coverage is None else f", covering {self.coverage:.0%} of the pool"
        counts = f"{counted(len(self.ids), 'pick')}, {self.added:,} of them new{covered}."
        return f"<Selected: {' '.join([counts, *self.remarks])}>"


def select(
    project: Project,
    budget: int | None = None,
    method: str = "coverage",
    seed: int = 0,
    columns: Columns = "sampled",
    top_k: int = 10,
    afresh: bool = False,
    model: ModelSettings | None = None,
    progress: Progress = silent,
    minutes: float | None = None,
) -> Selected:
    """Picks examples from the pool to label, and returns all the picks so far.

    Give either `budget`, the total number of picks, or `minutes`, the total time to label them, so a larger one
    extends the selection. Imported labels count towards coverage, and use neither. `method` is a key of SELECTORS.
    `columns` and `top_k` say which tokens to cover, and `model` is for vote-k and covericl. `afresh` first drops
    the picks that have no label. A text that awaits its audit label is passed over, since a suggestion for it would
    spoil a blind label. Raises UserError for an empty pool, or a bad budget or method.
    """
    total, pace = _job_budget(budget, minutes), effort_of(project)
    effort = pace if minutes else None
    with project.read() as db:
        texts = pool.all_rows(db)
        if not texts:
            raise UserError("The pool is empty. Import some texts first.")
        picks, labelled = batches.picks(db, DEMONSTRATIONS), labels.active_rows(db, DEMONSTRATIONS)
        kept = [pick for pick in picks if pick.example.id in labelled or not afresh]
        own = [pick.example for pick in kept if pick.method != IMPORTED]
        spent = [0, *accumulate(cost(each.text, effort) for each in own)]
        if total <= spent[-1] and len(kept) == len(picks):
            within = [each for each, used in zip(own, spent[1:], strict=True) if used <= total]
            remark = (
                f"The project has {counted(len(own), 'pick')} already. Ask for a larger number to add more."
            )
            ids = [each.id for each in within]
            return Selected(ids, 0, remarks=[remark], minutes=minutes_for(within, pace))

        known = [pick.example.id for pick in kept]
        audited = set(pool.awaiting_audit(db)).difference(known)
        excluded = [*audited, *(pick.example.id for pick in batches.picks(db, DEMONSTRATIONS, "skipped"))]
        total += sum(cost(pick.example.text, effort) for pick in kept if pick.method == IMPORTED)
        chosen, skip = pool.indices(texts, known), pool.indices(texts, excluded)
        job = SelectionJob(texts, total, chosen, skip, seed, columns, top_k, SPARES, effort=effort)
        encoder = Encoder(encoder_of(project), progress)
        result = selection.select(method, job, encoder, progress)
        if result.request and not result.picks and labelled.keys() >= set(known):
            job = replace(job, confidence=_ask_confidence(project, texts, result.request, model, progress))
            result = selection.select(method, job, encoder, progress)
        new = [texts[index] for index in result.picks]
        ids, spares = [each.id for each in new], [texts[index].id for index in result.spares]
        if not known and not new:
            raise UserError(
                "The time is too short for even one text. Give more minutes."
                if spares
                else "Every text is skipped or is waiting in an audit. Put some back, or import more."
            )
        # Picks that were made by time are short, and would look poor beside as many random ones.
        before = None if afresh else coverage_record(project)
        timed_by = pace if before and before.minutes else effort
        record = measure_coverage(texts, known + ids, spares, encoder, seed, timed_by)
    with project.write() as db:
        if afresh:
            batches.drop_unlabelled(db, DEMONSTRATIONS, "picked")
        add_picks(db, ids, spares, method, record)
    remarks = list(result.remarks)
    if result.request:
        remarks.append("This method goes on once these picks are labelled. Label them, then pick again.")
    if audited and not spares:
        remarks.append(f"Left out {counted(len(audited), 'text')} that an audit has not labelled yet.")
    if minutes and spares and not new:
        remarks.append("The time that is left is too short for the next text.")
    return Selected(
        ids=[each.id for each in own] + ids,
        added=len(new),
        waiting=result.request is not None,
        coverage=record.curve[-1],
        random_coverage=record.random_curve[-1],
        remarks=remarks,
        minutes=minutes_for(own + new, pace),
    )


def _job_budget(budget: int | None, minutes: float | None) -> int:
    """Checks the budget, and returns it in the units of a SelectionJob."""
    if minutes is None and budget is not None:
        if budget < 1:
            raise UserError("Pick at least 1 text.")
        return budget
    if minutes is None or budget is not None:
        raise UserError("Give either a number of texts (--budget) or of minutes (--minutes).")
    if not 0 < minutes <= MAX_MINUTES:
        raise UserError(f"The minutes must be above 0, and at most {MAX_MINUTES:,}.")
    return max(1, round(minutes * _MILLISECONDS_PER_MINUTE))


def _ask_confidence(
    project: Project,
    texts: Sequence[Example],
    request: ConfidenceRequest,
    model: ModelSettings | None,
    progress: Progress,
) -> dict[int, float]:
    def ask(scorer: InContextPredictor, wanted: Sequence[Example]) -> dict[str, Prediction]:
        return run_to_end(project, scorer, wanted, "confidence", project.context(progress=progress))[1]

    return measure_confidence(require_labels(build_predictor(project, model)), texts, request, ask)


def coverage_record(project: Project) -> CoverageRecord | None:
    with project.read() as db:
        stored = batches.coverage(db, DEMONSTRATIONS)
    return from_json(CoverageRecord, stored) if stored else None


def effort_of(project: Project) -> Effort:
    with project.read() as db:
        times = pool.labelling_times(db, _RECENT_LABELS)
    return selection.estimate_effort(project.task, times)


def minutes_for(texts: Sequence[Example], effort: Effort) -> float:
    return sum(effort.milliseconds(each.text) for each in texts) / _MILLISECONDS_PER_MINUTE


def pace_source(effort: Effort) -> str:
    if effort.timed:
        return f"at the pace of the last {counted(effort.timed, 'label')}"
    return "to judge by their length"


def measure_coverage(
    texts: StoredExamples,
    ids: Sequence[str],
    spares: Sequence[str],
    encoder: Encoder,
    seed: int,
    effort: Effort | None,
) -> CoverageRecord:
    found = selection.explain(
        texts, pool.indices(texts, ids), encoder, seed, pool.indices(texts, spares), effort
    )
    return CoverageRecord(
        found.curve,
        found.random_curve,
        dict(zip([*ids, *spares], found.new_words, strict=True)),
        encoder.settings.name,
        [each / _MILLISECONDS_PER_MINUTE for each in found.spent] if effort else [],
    )


def add_picks(
    db: Database, ids: Sequence[str], spares: Sequence[str], method: str, record: CoverageRecord
) -> None:
    batches.drop_unlabelled(db, DEMONSTRATIONS, "spare")
    batches.append(db, DEMONSTRATIONS, ids, method)
    batches.append(db, DEMONSTRATIONS, spares, method, "spare")
    batches.set_coverage(db, DEMONSTRATIONS, record)
    _copy_reviewed_labels(db, set(ids))


def _copy_reviewed_labels(db: Database, ids: set[str]) -> None:
    """Gives a picked text the label from its latest review, so that nobody is asked for it again."""
    reviews = [batch for batch in batches.listed(db) if batch.purpose == "review"]
    reviewed = {
        each: row for batch in reviews for each, row in labels.current(db, batch).items() if each in ids
    }
    for each, row in reviewed.items():
        if not labels.active_rows(db, DEMONSTRATIONS, each):
            copy = LabelRow(each, row.label, "reviewed", row.author, suggestion=row.suggestion)
            labels.add(db, DEMONSTRATIONS, [copy])


def picked(project: Project) -> list[Example]:
    """Returns the examples that selectors have picked, in order."""
    with project.read() as db:
        return [pick.example for pick in batches.picks(db, DEMONSTRATIONS) if pick.method != IMPORTED]


def imported_count(project: Project) -> int:
    """Returns how many examples came with finished labels, and so were never picked."""
    with project.read() as db:
        return batches.imported_count(db, DEMONSTRATIONS)


def select_reference(project: Project, size: int, seed: int = 0) -> list[str]:
    """Queues a random `size` of the test examples that lack gold, for people to label. Runs are scored on them."""
    with project.write() as db:
        with_gold = examples.gold(db, "test")
        ids = [each for each in examples.fingerprints(db, "test") if each not in with_gold]
        if not ids:
            raise UserError(
                "Every test text has gold already. Import unlabelled texts as the test set first."
            )
        random.Random(seed).shuffle(ids)
        batches.append(db, REFERENCE, ids[:size], "random")
    return ids[:size]
