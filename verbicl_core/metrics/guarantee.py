"""How many of a student's answers may stand unchecked, with a guarantee from a random sample of them.

Take the answers surest first. The errors among the first k only grow with k, so one test at the largest safe count
covers every k, and nothing is lost to multiple testing.
"""

import math
from collections.abc import Iterable

import numpy as np

CERTAINTY = 0.95
# A sample is sized to hold this many errors if the whole is just at its limit. More gives a tighter bound.
_FEWEST_EXPECTED, _MOST_EXPECTED = 6, 30
_USUAL_SAMPLE = 0.04


def sample_size(answers: int, allowed: int) -> int:
    """Returns how many answers to check. It is 0 where all or none may stand, whatever a sample shows."""
    if not 0 < allowed < answers:
        return 0
    fewest, most = (math.ceil(each * answers / allowed) for each in (_FEWEST_EXPECTED, _MOST_EXPECTED))
    return min(answers, max(fewest, min(most, round(_USUAL_SAMPLE * answers))))


def safe_prefix(answers: int, sampled: int, wrong: Iterable[int], allowed: int) -> int:
    """Returns how many answers from the top hold at most `allowed` unchecked errors, with 95% certainty.

    `wrong` has the places of the errors in a uniform sample of `sampled` answers. Those are mended, and do not count.
    """
    from scipy.stats import hypergeom

    places = sorted(wrong)
    if sampled == answers or allowed >= answers:
        return answers
    # The chance of seeing no more than each count, had just one error too many been left outside the sample.
    seen = np.arange(len(places) + 1)
    chances = (
        hypergeom.cdf(seen, answers, np.minimum(answers, allowed + 1 + seen), sampled) if sampled else [1.0]
    )
    tolerated = (
        next((count for count, chance in enumerate(chances) if chance > 1 - CERTAINTY), len(places) + 1) - 1
    )
    if tolerated < 0:
        return allowed
    return max(allowed, places[tolerated] if tolerated < len(places) else answers)
