"""How well confidence tells right answers from wrong, and the threshold above which they meet an error rate.

The candidate thresholds, their order and their shares of the risk follow from the run's confidences and the audit's
size, and never from its labels. Each gets an exact test, and one that passes hands its share on to the next
(Wiens's fallback procedure). So the chance that any candidate passes wrongly is at most RISK.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from verbicl_core.metrics.scores import Estimate
from verbicl_core.records import Prediction

# This ranks below every confidence, so that no threshold lets an unusable reply through.
UNUSABLE = -1.0
_Z = 1.959964
_STEPS = 10_000
_MAX_POINTS = 100
RISK = 0.05
_CANDIDATES = 50
_STARTS = 3
# Each audit size that is tried is this many times the last. Finer steps find sizes that pass only by luck.
_GROWTH = 1.15

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class CurvePoint:
    """Holds a point of the risk-coverage curve. The last one's `confidence` is None if it takes in unusable replies."""

    confidence: float | None
    count: int
    coverage: float
    risk: float


@dataclass(frozen=True)
class Discrimination:
    """Holds the AUROC, or else why it is `undefined`, and a `curve` from the most confident answers to all of them."""

    auroc: Estimate | None
    undefined: str
    right: int
    wrong: int
    curve: list[CurvePoint]


def ranking_confidence(prediction: Prediction) -> float:
    """Returns the value that predictions are ranked by: their confidence, or UNUSABLE if there is no answer."""
    return (prediction.confidence or 0.0) if prediction.status == "ok" else UNUSABLE


def discrimination(predictions: Sequence[Prediction], rights: Sequence[bool]) -> Discrimination:
    """Measures the chance that a right answer is more confident than a wrong one, with a tie counting half."""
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
    curve = list({math.ceil(point.coverage * _MAX_POINTS): point for point in curve}.values())
    if not right or not wrong:
        why = f"Every answer is {'right' if right else 'wrong'}, so there is nothing to tell apart."
        return Discrimination(None, why, right, wrong, curve)
    area = wins / (right * wrong)
    interval = (_lower_end(area, right, wrong), 1 - _lower_end(1 - area, right, wrong))
    return Discrimination(Estimate(area, interval), "", right, wrong, curve)


def _lower_end(area: float, right: int, wrong: int) -> float:
    """Returns the lower end of Newcombe's score interval. It takes the variance there, so holds near 0 and 1."""
    others = (right + wrong) / 2 - 1

    def plausible(step: int) -> bool:
        end = step / _STEPS
        spread = 1 + others * ((1 - end) / (2 - end) + end / (1 + end))
        return area - end <= _Z * math.sqrt(end * (1 - end) * spread / (right * wrong))

    return min(area, bisect_left(range(_STEPS), True, key=plausible) / _STEPS)


@dataclass(frozen=True)
class Cutoff:
    """Counts the predictions at or above a confidence: `kept` in the run, `audited` of those, and `errors` of those."""

    confidence: float
    kept: int
    audited: int
    errors: int


def candidate_cutoffs(confidences: Sequence[float], audited: Sequence[tuple[float, bool]]) -> list[Cutoff]:
    """Returns cutoffs in even steps through the run, the strictest first. Ties stay together.

    `confidences` are of every prediction, and `audited` pairs each sampled one's with whether it is right.
    """
    ranked = np.sort(np.asarray(confidences))
    ranked = ranked[ranked > UNUSABLE]
    steps = np.arange(_CANDIDATES) * len(ranked) // _CANDIDATES
    levels = np.unique(ranked[steps])[::-1] if len(ranked) else ranked
    sampled = np.sort([confidence for confidence, _ in audited])
    wrong = np.sort([confidence for confidence, right in audited if not right])
    counts = ((len(each) - np.searchsorted(each, levels)).tolist() for each in (ranked, sampled, wrong))
    return [Cutoff(*fields) for fields in zip(levels.tolist(), *counts, strict=True)]


def lowest_safe_cutoff(cuts: Sequence[Cutoff], error_rate: float, sampled_share: float) -> Cutoff | None:
    """Returns the cutoff that keeps most, of those shown to meet the rate by an audit of `sampled_share` of the run."""
    kept, audited, errors = _counts(cuts)
    passed = _passed(kept, audited, errors, error_rate, sampled_share)
    return cuts[passed[-1]] if passed else None


def suggested_audit_size(cuts: Sequence[Cutoff], error_rate: float, size: int, population: int) -> int | None:
    """Returns a larger audit size at which some cutoff is more likely than not to pass, if there is one."""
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
    """Returns three rows: how many each cutoff keeps, how many of those were audited, and how many were wrong."""
    return np.array([(cut.kept, cut.audited, cut.errors) for cut in cuts]).reshape(-1, 3).T


def _passed(kept: Floats, audited: Floats, errors: Floats, rate: float, sampled_share: float) -> list[int]:
    """Returns the indices of the cutoffs that pass the fallback procedure."""
    passed, level = [], 0.0
    shares = _risk_shares(kept, rate, sampled_share)
    for index, p_value in enumerate(_p_values(kept, audited, errors, rate)):
        level += shares[index]
        if level and p_value <= level:
            passed.append(index)
        else:
            level = 0
    return passed


def _risk_shares(kept: Floats, rate: float, sampled_share: float) -> Floats:
    """Splits the risk among a few starting points, since one early error would end a single sequence.

    They are spread from the first cutoff that an audit with no errors could be expected to pass, to the last.
    """
    shares = np.zeros(len(kept))
    error_free = _p_values(kept, np.floor(kept * sampled_share), np.zeros(len(kept)), rate)
    attainable = np.flatnonzero(error_free <= RISK / _STARTS)
    if len(attainable):
        wanted = np.geomspace(kept[attainable[0]], kept[-1], 2 * _STARTS)[1::2]
        np.add.at(shares, np.abs(kept - wanted[:, None]).argmin(1), RISK / _STARTS)
    else:
        shares[-1:] = RISK
    return shares


def _p_values(kept: Floats, audited: Floats, errors: Floats, rate: float) -> Floats:
    """Returns the chance of so few audited errors, if the kept predictions held one more than the rate allows."""
    from scipy.stats import hypergeom

    too_many = np.floor(kept * rate + 1e-9) + 1
    p_values: Floats = hypergeom.cdf(errors, kept, too_many, audited)
    return np.where(audited > 0, p_values, 1)
