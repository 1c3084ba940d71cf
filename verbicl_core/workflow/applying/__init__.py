"""Labelling a file of any size with a saved Labeller, with no project."""

from verbicl_core.workflow.applying.files import label_file

__all__ = ["label_file"]
