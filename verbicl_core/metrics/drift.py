"""Drift: whether a predictor's answers on new texts differ from those on the texts that it was tested on."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, Literal

from pydantic import Field

from verbicl_core.records import Prediction
from verbicl_core.tasks import Task

# A project's test set, a pool run that was audited, or a pool that nobody has scored.
Source = Literal["test", "audit", "pool"]
# These are counted beside the label names.
EMPTY, UNUSABLE = "(nothing)", "(no valid reply)"
# With fewer texts than this on either side, only a gross difference could show.
FEWEST_TEXTS = 20
# Two files of the same kind of text raise an alarm at most this often: half for the shares, half for the confidence.
FALSE_ALARMS = 0.02
# Enough texts make any difference significant, so it must also be this large. Cohen's h of 0.2 is the step from
# 50% to 60%, or from 5% to 10%. The other is how far from even the odds are that a new text is the more confident.
_LEAST_COHENS_H, _LEAST_RANK_SHIFT = 0.2, 0.1
_CONFIDENCES_KEPT = 1_000


@dataclass(frozen=True)
class Profile:
    """Sums up the predictions for some `texts`: how many use each label name, and a sample of the confidences."""

    texts: Annotated[int, Field(ge=0)]
    names: Mapping[str, Annotated[int, Field(ge=0)]]
    confidences: tuple[Annotated[float, Field(allow_inf_nan=False)], ...]

    def __post_init__(self) -> None:
        if max(self.names.values(), default=0) > self.texts:
            raise ValueError("a name is counted in more texts than there are")

    def share(self, name: str) -> float:
        return self.names.get(name, 0) / self.texts


@dataclass(frozen=True)
class Reference:
    """How a predictor answered in its project, which new texts are compared with."""

    source: Source
    profile: Profile


@dataclass(frozen=True)
class Shift:
    """A share of the texts or the mean confidence, in the reference and `now`."""

    reference: float
    now: float
    p_value: float


@dataclass(frozen=True)
class Differences:
    """Holds the label names whose share has shifted, the largest shift first, and the confidence if that has."""

    shares: dict[str, Shift]
    confidence: Shift | None


def profile_of(task: Task, predictions: Iterable[Prediction]) -> Profile:
    """Sums up any number of predictions in bounded memory. A call that got no reply says nothing of its text."""
    names, sample, rng = Counter[str](), list[float](), random.Random(0)
    texts = seen = 0
    for each in predictions:
        if each.status == "failed":
            continue
        texts += 1
        names.update((set(task.symbols(each.answer.label)) or [EMPTY]) if each.answer else [UNUSABLE])
        if each.answer and each.confidence is not None:
            seen += 1
            if seen <= _CONFIDENCES_KEPT:
                sample.append(each.confidence)
            elif (place := rng.randrange(seen)) < _CONFIDENCES_KEPT:
                sample[place] = each.confidence
    return Profile(texts, dict(sorted(names.items())), tuple(sorted(sample)))


def differences(reference: Profile, now: Profile) -> Differences:
    """Returns what differs both significantly and by enough to matter. Each side needs `FEWEST_TEXTS`."""
    return Differences(_shares(reference, now), _confidence(reference, now))


def _shares(reference: Profile, now: Profile) -> dict[str, Shift]:
    """Tests each name by Fisher's exact test, with Bonferroni's correction for the number of names."""
    from scipy.stats import fisher_exact

    def cohens_h(name: str) -> float:
        return 2 * abs(math.asin(now.share(name) ** 0.5) - math.asin(reference.share(name) ** 0.5))

    names, shifts = sorted({*reference.names, *now.names}), {}
    for name in sorted(names, key=lambda name: -abs(now.share(name) - reference.share(name))):
        if cohens_h(name) >= _LEAST_COHENS_H:
            table = [[count := each.names.get(name, 0), each.texts - count] for each in (reference, now)]
            p_value = min(1.0, len(names) * float(fisher_exact(table).pvalue))
            if p_value < FALSE_ALARMS / 2:
                shifts[name] = Shift(reference.share(name), now.share(name), p_value)
    return shifts


def _confidence(reference: Profile, now: Profile) -> Shift | None:
    """Tests by Mann and Whitney's ranks, since confidences are far from normal."""
    from scipy.stats import mannwhitneyu

    before, after = reference.confidences, now.confidences
    if min(len(before), len(after)) < FEWEST_TEXTS:
        return None
    test = mannwhitneyu(after, before)
    is_large = abs(test.statistic / (len(before) * len(after)) - 0.5) >= _LEAST_RANK_SHIFT
    if is_large and test.pvalue < FALSE_ALARMS / 2:
        return Shift(fmean(before), fmean(after), float(test.pvalue))
    return None
