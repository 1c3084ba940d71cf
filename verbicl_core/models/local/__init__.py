"""A transformers model on this machine. Importing this package imports torch."""

from verbicl_core.models.local.model import load

__all__ = ["load"]
