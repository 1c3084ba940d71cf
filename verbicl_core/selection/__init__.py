"""Which examples to label."""

from verbicl_core.selection.effort import Effort, estimate_effort
from verbicl_core.selection.explanation import explain
from verbicl_core.selection.pool import ConfidenceRequest, SelectionJob
from verbicl_core.selection.selectors import SELECTORS, select

__all__ = ["SELECTORS", "ConfidenceRequest", "Effort", "SelectionJob", "estimate_effort", "explain", "select"]
