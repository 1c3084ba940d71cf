"""Using a saved Labeller on a file of any size, with no project: labelling it, or scoring against its gold."""

from verbicl_core.workflow.applying.evaluation import evaluate_file
from verbicl_core.workflow.applying.files import forecast_file, label_file

__all__ = ["evaluate_file", "forecast_file", "label_file"]
