"""Labelling a file of any size with a saved Labeller, with no project."""

from verbicl_core.workflow.applying.file_labelling import label_file

__all__ = ["label_file"]
