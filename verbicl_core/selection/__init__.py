"""Which examples to label."""

from verbicl_core.selection.explain import Explanation, explain
from verbicl_core.selection.job import ConfidenceRequest, Selection, SelectionJob
from verbicl_core.selection.selectors import SELECTORS, Selector, select

__all__ = [
    "SELECTORS",
    "ConfidenceRequest",
    "Explanation",
    "Selection",
    "SelectionJob",
    "Selector",
    "explain",
    "select",
]
