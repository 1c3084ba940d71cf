"""The order in which an audit takes a run's predictions."""

import numpy as np


def audit_order(size: int, run_id: int, seed: int) -> list[int]:
    """Every start of it is a uniform sample, so a larger audit keeps the smaller one.

    Each run has its own order, since a later run may have been tuned on an earlier one's audit.
    """
    order: list[int] = np.random.default_rng([run_id, seed]).permutation(size).tolist()
    return order
