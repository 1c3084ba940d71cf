"""Which examples to label."""

from verbicl_core.selection.effort import Effort, estimate_effort
from verbicl_core.selection.explanation import Explanation, explain
from verbicl_core.selection.pool import ConfidenceRequest, Selection, SelectionJob
from verbicl_core.selection.selectors import SELECTORS, Selector, select

__all__ = [
    "SELECTORS",
    "ConfidenceRequest",
    "Effort",
    "Explanation",
    "Selection",
    "SelectionJob",
    "Selector",
    "estimate_effort",
    "explain",
    "select",
]
