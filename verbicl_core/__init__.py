"""Verb-ICL: label text with a person and an LLM together.

`Project` has a method for each step of the work, and a `Labeller` labels new texts with no project.
"""

import pkgutil
from typing import TYPE_CHECKING

__all__ = ["Labeller", "Project"]

if TYPE_CHECKING:
    from verbicl_core.notebook.labeller import Labeller
    from verbicl_core.notebook.project import Project
else:

    def __getattr__(name):
        """Imports a public class on first use, so that importing one layer does not import them all."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return pkgutil.resolve_name(f"{__name__}.notebook.{name.lower()}:{name}")

    def __dir__():
        return [*__all__, *globals()]
