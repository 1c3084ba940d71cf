"""How well a run's confidence tells its right answers from its wrong ones."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from verbicl_core.metrics.scores import Estimate
from verbicl_core.records import Prediction

# Ranks below every confidence, so that no threshold lets an unusable reply through.
UNUSABLE = -1.0
_Z = 1.959964
_STEPS = 10_000
_MOST_POINTS = 100


@dataclass(frozen=True)
class CurvePoint:
    """The answers at least this sure: their number, their share of all, and the share of them that is wrong.

    The last point's `confidence` is None if it takes in unusable replies.
    """

    confidence: float | None
    count: int
    coverage: float
    risk: float


@dataclass(frozen=True)
class Discrimination:
    """`auroc` is the chance that a right answer is surer than a wrong one, a tie counting half.

    Where it is None, `undefined` says why. `curve` runs from the surest answers to all of them.
    """

    auroc: Estimate | None
    undefined: str
    right: int
    wrong: int
    curve: list[CurvePoint]


def ranking_confidence(prediction: Prediction) -> float:
    """What predictions are ranked by."""
    return (prediction.confidence or 0.0) if prediction.status == "ok" else UNUSABLE


def discrimination(predictions: Sequence[Prediction], rights: Sequence[bool]) -> Discrimination:
    right, wrong = sum(rights), len(rights) - sum(rights)
    if all(each.confidence is None for each in predictions if each.status == "ok"):
        return Discrimination(None, "None of these answers has a confidence.", right, wrong, [])
    counts = Counter(zip(map(ranking_confidence, predictions), rights, strict=True))
    curve, wins, kept, errors = [], 0.0, 0, 0
    for level in sorted({level for level, _ in counts}, reverse=True):
        good, bad = counts[level, True], counts[level, False]
        wins += bad * (kept - errors + good / 2)
        kept, errors = kept + good + bad, errors + bad
        curve.append(
            CurvePoint(None if level == UNUSABLE else level, kept, kept / len(rights), errors / kept)
        )
    curve = list({math.ceil(point.coverage * _MOST_POINTS): point for point in curve}.values())
    if not right or not wrong:
        why = f"Every answer is {'right' if right else 'wrong'}, so there is nothing to tell apart."
        return Discrimination(None, why, right, wrong, curve)
    area = wins / (right * wrong)
    interval = (_lower_end(area, right, wrong), 1 - _lower_end(1 - area, right, wrong))
    return Discrimination(Estimate(area, interval), "", right, wrong, curve)


def _lower_end(area: float, right: int, wrong: int) -> float:
    """Newcombe's score interval. It takes the variance at the end that it tests, so it holds near 0 and 1."""
    others = (right + wrong) / 2 - 1

    def plausible(step: int) -> bool:
        end = step / _STEPS
        spread = 1 + others * ((1 - end) / (2 - end) + end / (1 + end))
        return area - end <= _Z * math.sqrt(end * (1 - end) * spread / (right * wrong))

    return min(area, bisect_left(range(_STEPS), True, key=plausible) / _STEPS)


RISK = 0.05
_CANDIDATES = 50
_STARTS = 3
# From each audit size that is considered to the next. Finer steps find sizes that pass only by luck.
_GROWTH = 1.15

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Cutoff:
    """`kept` of the run's predictions are at least this sure. `audited` of them were, and `errors` were wrong."""

    confidence: float
    kept: int
    audited: int
    errors: int


def candidate_cutoffs(
    ranking_confidence: Sequence[float], audited: Sequence[tuple[float, bool]]
) -> list[Cutoff]:
    """The strictest first, in even steps through the run. Ties stay together.

    `ranking_confidence` is of every prediction, and `audited` pairs each sampled one's with whether it is right.
    """
    ranked = np.sort(np.asarray(ranking_confidence))
    ranked = ranked[ranked > UNUSABLE]
    steps = np.arange(_CANDIDATES) * len(ranked) // _CANDIDATES
    levels = np.unique(ranked[steps])[::-1] if len(ranked) else ranked
    sampled = np.sort([sure for sure, _ in audited])
    wrong = np.sort([sure for sure, right in audited if not right])
    counts = ((len(each) - np.searchsorted(each, levels)).tolist() for each in (ranked, sampled, wrong))
    return [Cutoff(*fields) for fields in zip(levels.tolist(), *counts, strict=True)]


def lowest_safe_cutoff(cuts: Sequence[Cutoff], error_rate: float, sampled_share: float) -> Cutoff | None:
    """The candidate that keeps the most, of those shown to meet the rate. The audit is that share of the run."""
    kept, audited, errors = _counts(cuts)
    passed = _passed(kept, audited, errors, error_rate, sampled_share)
    return cuts[passed[-1]] if passed else None


def suggested_audit_size(cuts: Sequence[Cutoff], error_rate: float, size: int, population: int) -> int | None:
    """A size to extend the audit to, at which some candidate is more likely than not to pass, if there is one."""
    from scipy.stats import beta

    kept, audited, errors = _counts(cuts)
    # No error so far does not mean none to come, so each rate is its median under a flat prior.
    rates = beta.median(errors + 1, audited - errors + 1)
    # A strict candidate has few audited answers, and is taken to be no worse than a looser one.
    rates = np.minimum.accumulate(rates[::-1])[::-1]
    larger = size
    while larger < population and (rates < error_rate).any():
        larger = min(population, math.ceil(larger * _GROWTH))
        more = np.floor((kept - audited) * (larger - size) / (population - size))
        if _passed(kept, audited + more, errors + np.round(more * rates), error_rate, larger / population):
            return larger
    return None


def _counts(cuts: Sequence[Cutoff]) -> Floats:
    """Three rows: how many each candidate keeps, how many of those were audited, and how many were wrong."""
    return np.array([(cut.kept, cut.audited, cut.errors) for cut in cuts]).reshape(-1, 3).T


def _passed(kept: Floats, audited: Floats, errors: Floats, rate: float, sampled_share: float) -> list[int]:
    passed, level = [], 0.0
    shares = _shares(kept, rate, sampled_share)
    for index, chance in enumerate(_chances(kept, audited, errors, rate)):
        level += shares[index]
        if level and chance <= level:
            passed.append(index)
        else:
            level = 0
    return passed


def _shares(kept: Floats, rate: float, sampled_share: float) -> Floats:
    """The risk is split among a few starting points, since one early error would end a single sequence.

    They are spread from the first candidate that a faultless audit could be expected to pass, to the last.
    """
    shares = np.zeros(len(kept))
    faultless = _chances(kept, np.floor(kept * sampled_share), np.zeros(len(kept)), rate)
    hopeful = np.flatnonzero(faultless <= RISK / _STARTS)
    if len(hopeful):
        wanted = np.geomspace(kept[hopeful[0]], kept[-1], 2 * _STARTS)[1::2]
        np.add.at(shares, np.abs(kept - wanted[:, None]).argmin(1), RISK / _STARTS)
    else:
        shares[-1:] = RISK
    return shares


def _chances(kept: Floats, audited: Floats, errors: Floats, rate: float) -> Floats:
    """Of so few errors in the audit, if the kept predictions held just one more than the rate allows."""
    from scipy.stats import hypergeom

    too_many = np.floor(kept * rate + 1e-9) + 1
    chances: Floats = hypergeom.cdf(errors, kept, too_many, audited)
    return np.where(audited > 0, chances, 1)
