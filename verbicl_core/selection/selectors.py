"""The selectors by name, and the handling of budgets, duplicates and spares that they share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from verbicl_core.coverage import Encoder
from verbicl_core.coverage.tokens import Ints
from verbicl_core.errors import UserError
from verbicl_core.records import Progress, silent
from verbicl_core.selection import baselines, token_coverage
from verbicl_core.selection.pool import (
    MAX_CANDIDATES,
    ConfidenceRequest,
    Pool,
    RandomStream,
    Selection,
    SelectionJob,
)

# Each candidate of a two-phase selector costs a model call.
MAX_SCORED = 3_000


def shuffled(job: SelectionJob) -> Ints:
    return RandomStream.CANDIDATES.rng(job.seed).permutation(len(job.examples))


def longest_first(job: SelectionJob) -> Ints:
    """Orders by words and then by characters, which decide in scripts with no spaces."""
    sizes = np.fromiter(((-len(each.text), -len(each.text.split())) for each in job.examples), (int, 2))
    return np.lexsort(sizes.T)


def in_candidate_order(pool: Pool) -> list[int]:
    free = set(pool.free)
    return [row for index in pool.candidate_order if (row := pool.row_of[index]) in free]


@dataclass(frozen=True, slots=True)
class SecondPhase:
    """Takes over once `after(budget)` picks are labelled. `order` is given the rows, least confident first."""

    after: Callable[[int], int]
    shots: int
    order: Callable[[Pool, list[int]], Iterable[int]]


@dataclass(frozen=True, slots=True)
class Selector:
    """Describes a method. The pool is the start of `candidates`, and `order` yields its free rows, best first.

    An order that `needs_count` depends on how many picks there will be, which a budget in minutes does not say.
    """

    title: str
    summary: str
    order: Callable[[Pool], Iterable[int]]
    second_phase: SecondPhase | None = None
    candidates: Callable[[SelectionJob], Ints] = shuffled
    needs_count: bool = False

    @property
    def needs_model(self) -> bool:
        return self.second_phase is not None


def _covericl_start(budget: int) -> int:
    return min(10, max(1, budget // 4))


SELECTORS = {
    "coverage": Selector(
        "Token coverage",
        "Texts that together hold a close match for as many of the pool's words as possible.",
        token_coverage.coverage,
    ),
    "random": Selector("Random", "A random sample: the baseline to beat.", in_candidate_order),
    "kmeans": Selector(
        "K-Means", "The most typical text of each group of similar texts.", baselines.kmeans, needs_count=True
    ),
    "idds": Selector("IDDS", "Texts like the rest of the pool and unlike those picked.", baselines.idds),
    "fast-vote-k": Selector(
        "Fast vote-k", "Texts with many close neighbours that no pick is near yet.", baselines.fast_vote_k
    ),
    "vote-k": Selector(
        "Vote-k",
        "Label a few, then take well-connected texts at every level of the model's confidence.",
        baselines.fast_vote_k,
        SecondPhase(lambda budget: max(1, round(budget / 10)), 10, baselines.vote_k),
        needs_count=True,
    ),
    "ideal": Selector(
        "IDEAL", "Texts whose influence spreads furthest through similar texts.", baselines.ideal
    ),
    "covericl": Selector(
        "CoverICL",
        "Label a few, then cover the regions where the model is least sure.",
        lambda pool: baselines.cluster_centres(pool, _covericl_start(pool.job.budget)),
        SecondPhase(_covericl_start, 5, baselines.covericl),
        needs_count=True,
    ),
    "ldcal": Selector(
        "LDCAL (certainty gain only)",
        "Texts that bring their neighbours much closer to a labelled text.",
        baselines.ldcal,
        needs_count=True,
    ),
    "bow": Selector(
        "Bag-of-words coverage",
        "Texts that together contain the most of the pool's words, spelt the same.",
        token_coverage.bag_of_words,
    ),
    "longest": Selector(
        "Longest", "The texts with the most words.", in_candidate_order, candidates=longest_first
    ),
}


def select(method: str, job: SelectionJob, encoder: Encoder, progress: Progress = silent) -> Selection:
    """Picks with the named method until the job's budget is spent, or the method needs the model's confidence."""
    if method not in SELECTORS:
        raise UserError(f"There is no selection method {method!r}. Choose one of: {', '.join(SELECTORS)}.")
    selector = SELECTORS[method]
    if job.effort and selector.needs_count:
        raise UserError(
            f"{selector.title} cannot pick by time. Give a number of texts, or choose another method."
        )
    phase = selector.second_phase
    pool = Pool(job, selector.candidates(job), MAX_SCORED if phase else MAX_CANDIDATES, encoder, progress)
    remarks = _remarks(selector, pool)
    count = min(pool.wanted, sum(pool.costs[row] for row in pool.free))

    if phase is None or count == 0 or (count == len(pool.free) and not pool.is_sample):
        picks, spares = _take(pool, selector.order, count)
        return Selection(picks, spares, remarks=remarks)

    if job.confidence is None:
        picks, spares = _take(pool, selector.order, max(0, phase.after(job.budget) - pool.spent))
        unpicked = sorted({pool.indices[row] for row in pool.free}.difference(picks))
        request = ConfidenceRequest(unpicked, min(phase.shots, pool.spent + len(picks)))
        return Selection(picks, spares, request if len(picks) < count else None, remarks)

    scores = {
        row: job.confidence[pool.indices[row]] for row in pool.free if pool.indices[row] in job.confidence
    }
    by_confidence = sorted(scores, key=scores.__getitem__)
    if len(by_confidence) < count:
        remarks.append(
            f"The model gave a confidence for only {len(by_confidence):,} texts, so the other picks do not use it."
        )
    picks, spares = _take(pool, lambda pool: phase.order(pool, by_confidence), count)
    return Selection(picks, spares, remarks=remarks)


def _take(pool: Pool, order: Callable[[Pool], Iterable[int]], room: int) -> tuple[list[int], list[int]]:
    """Returns the indices that `order` gives until `room` of the budget is used, and the spares after them."""
    picks: list[int] = []
    spares: list[int] = []
    # With a budget in minutes, the number of picks is known only at the end.
    total = 0 if pool.job.effort else min(room, len(pool.free))
    for row in order(pool) if pool.free and room + pool.job.spare else ():
        room -= pool.costs[row]
        (picks if room >= 0 else spares).append(pool.indices[row])
        pool.progress("Picking texts", min(len(picks), total), total)
        if room <= 0 and len(spares) >= pool.job.spare:
            break
    return picks, spares[: pool.job.spare]


def _remarks(selector: Selector, pool: Pool) -> list[str]:
    if sum(pool.costs[row] for row in pool.free) < pool.wanted:
        if pool.job.effort:
            return ["The time is more than enough for every text that is left, so all are picked."]
        total = pool.spent + len(pool.free)
        return [f"You asked for {pool.job.budget:,} picks, but the pool has only {total:,} distinct texts."]
    # A selector that takes the candidates in order picks the same whether or not the pool was cut short.
    if pool.is_sample and selector.order is not in_candidate_order:
        return [
            f"The pool is large, so the picks come from a random sample of {len(pool):,} "
            f"of its {len(pool.job.examples):,} texts."
        ]
    return []
