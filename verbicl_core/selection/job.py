"""What a selector is asked, and what it answers. Indices are positions in the job's examples."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from verbicl_core.errors import UserError
from verbicl_core.records import Example
from verbicl_core.selection.effort import Effort

Columns = Literal["sampled", "top-k", "all"]


def cost(text: str, effort: Effort | None) -> int:
    """How much of a budget a text uses."""
    return effort.milliseconds(text) if effort else 1


@dataclass(frozen=True, slots=True)
class SelectionJob:
    """`budget` is the total, `chosen` included. It counts examples or, with an `effort`, milliseconds.

    A `barred` example was skipped by the annotator. It is never picked, covers nothing and uses no budget,
    even if it is also in `chosen`. `columns` and `top_k` are for the coverage selector.
    """

    examples: Sequence[Example]
    budget: int
    chosen: Sequence[int] = ()
    barred: Collection[int] = ()
    seed: int = 0
    columns: Columns = "sampled"
    top_k: int = 10
    spare: int = 0
    confidence: Mapping[int, float] | None = None
    effort: Effort | None = None

    def __post_init__(self) -> None:
        if self.budget < 1:
            raise UserError(f"A budget of {self.budget} selects nothing. Give a budget of at least 1.")
        if self.seed < 0:
            raise UserError(f"The seed {self.seed} is negative. Give a seed of 0 or more.")
        if self.columns not in get_args(Columns):
            raise UserError(f"There are no {self.columns!r} columns. Choose sampled, top-k or all.")
        if self.top_k < 1:
            raise UserError(f"Keeping {self.top_k} tokens a text leaves nothing to cover. Keep at least 1.")


@dataclass(frozen=True, slots=True)
class ConfidenceRequest:
    """Score these examples from 0 to 1 with the model, showing it `shots` labelled ones each time."""

    indices: list[int]
    shots: int


@dataclass(frozen=True, slots=True)
class Selection:
    """New picks in order, and the next best to replace skipped ones.

    With `wants`, the budget is not yet spent: label the picks, meet the request and select again.
    """

    picks: list[int]
    spares: list[int] = field(default_factory=list)
    wants: ConfidenceRequest | None = None
    remarks: list[str] = field(default_factory=list)
