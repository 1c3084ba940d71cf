"""Verb-ICL: label text with a person and an LLM together."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from verbicl_core.predictors.labeller import Labeller
    from verbicl_core.workflow.notebook import Project

__all__ = ["Labeller", "Project"]

_HOMES = {"Labeller": "predictors.labeller", "Project": "workflow.notebook"}


def __getattr__(name: str) -> Any:
    """Imports a public class on first use, so that importing one layer does not import them all."""
    if name not in _HOMES:
        raise AttributeError(name)
    return pkgutil.resolve_name(f"verbicl_core.{_HOMES[name]}:{name}")
