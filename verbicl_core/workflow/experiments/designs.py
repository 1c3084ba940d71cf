"""What an experiment can do with the labels that it has bought."""

from dataclasses import dataclass

from verbicl_core.predictors.icl.recipe import NotePlacement


@dataclass(frozen=True)
class Design:
    """Notes are on `zero_shot` or leave-one-out predictions, and a `label_free` writer does not see the gold."""

    title: str
    notes: NotePlacement = "none"
    zero_shot: bool = False
    label_free: bool = False
    verified: bool = False
    feedback: bool = False
    fine_tunes: bool = False

    @property
    def writes_notes(self) -> bool:
        return self.notes != "none"


DESIGNS = {
    "none": Design("No feedback"),
    "notes": Design("Notes", "inline"),
    "zero-shot-notes": Design("All zero-shot notes in a block", "all", zero_shot=True),
    "all-notes": Design("All notes in a block", "all"),
    "block-notes": Design("Retrieved notes in a block", "block"),
    "self-critique": Design("Self-critique", "inline", label_free=True),
    "verified-notes": Design("Verified notes only", "inline", verified=True),
    "feedback": Design("Prediction feedback", feedback=True),
    "notes+feedback": Design("Notes and prediction feedback", "inline", feedback=True),
    "fine-tune": Design("Fine-tuned encoder", fine_tunes=True),
}
