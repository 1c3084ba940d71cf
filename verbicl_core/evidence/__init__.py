"""What the labels themselves say about a text, and how that is weighed against what the model said."""

from collections.abc import Sequence

from verbicl_core.coverage import Encoder
from verbicl_core.evidence.classes import ClassJudge
from verbicl_core.evidence.forms import FormJudge
from verbicl_core.evidence.judging import Judge
from verbicl_core.evidence.spans import SpanJudge
from verbicl_core.evidence.validation import HeldOut, validated_weights
from verbicl_core.evidence.votes import Votes, tally
from verbicl_core.evidence.weights import Weights
from verbicl_core.records import Demonstration
from verbicl_core.tasks import Task

__all__ = ["HeldOut", "Judge", "Votes", "Weights", "judge_for", "tally", "validated_weights"]


def judge_for(task: Task, seen: Sequence[Demonstration], encoder: Encoder) -> Judge:
    kind = SpanJudge if task.marks_text else ClassJudge if task.choices else FormJudge
    return kind(task, seen, encoder)
