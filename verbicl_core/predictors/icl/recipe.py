"""How a prompt is put together. Every variant in the two papers is a setting here."""

from dataclasses import dataclass, replace
from typing import Literal

from verbicl_core.errors import UserError
from verbicl_core.models import backend_for
from verbicl_core.records import ModelSettings
from verbicl_core.retrieval import RETRIEVERS

NotePlacement = Literal["inline", "block", "all", "none"]
FeedbackOrder = Literal["wrong-first", "correct-first", "alternating"]
FeedbackPart = Literal["instruction", "label", "prediction", "feedback"]
PriorSource = Literal["few-shot", "zero-shot", "random"]

MAX_SHOTS = 64
MAX_VOTES = 9

# The published wordings of Xu et al. (2024), as (after a right prediction, after a wrong one).
FEEDBACK_WORDINGS = {
    "encouraging": (
        "You are correct! Stay determined and keep moving forward.",
        "You are wrong! Make sure your prediction is accurate.",
    ),
    "neutral": (
        "The answer is accurate. Please keep up the good work.",
        "The answer is incorrect. Please adjust to ensure the prediction is correct.",
    ),
}


@dataclass(frozen=True, slots=True)
class Feedback:
    """Prediction feedback: each demonstration shows what the model once predicted, and whether it was right."""

    wrong_share: float = 0.5
    order: FeedbackOrder = "wrong-first"
    ascending: bool = False
    when_right: str = FEEDBACK_WORDINGS["encouraging"][0]
    when_wrong: str = FEEDBACK_WORDINGS["encouraging"][1]
    priors: PriorSource = "few-shot"
    omit: tuple[FeedbackPart, ...] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.wrong_share <= 1:
            raise UserError("The share of wrong examples must be between 0 and 1.")


@dataclass(frozen=True, slots=True)
class Recipe:
    """How a model is asked. The defaults are the paper's recipe, and the fields after `seed` go beyond it.

    `notes` puts the retrieved demonstrations' notes `inline` or in one `block`, or `all` notes in a block.
    A `constrained` reply keeps to a grammar or a schema. With `rerank`, small learners may overrule it. Each of the
    `votes` is a call with other demonstrations. `skip_unreviewed_rule_notes` shortens a slow model's prompts, by
    leaving out the notes that were made by rule and accepted in bulk.
    """

    retriever: str = "set-bsr"
    shots: int = 8
    notes: NotePlacement = "inline"
    verified_notes_only: bool = False
    feedback: Feedback | None = None
    seed: int = 0
    constrained: bool = False
    rerank: bool = False
    votes: int = 1
    skip_unreviewed_rule_notes: bool = False

    def __post_init__(self) -> None:
        if self.retriever not in RETRIEVERS:
            raise UserError(f'There is no retriever "{self.retriever}". Choose from {", ".join(RETRIEVERS)}.')
        if not 0 <= self.shots <= MAX_SHOTS:
            raise UserError(f"A prompt holds between 0 and {MAX_SHOTS} demonstrations.")
        if not 1 <= self.votes <= MAX_VOTES:
            raise UserError(f"A text takes between 1 and {MAX_VOTES} votes.")

    def skips_rule_notes(self, model: ModelSettings) -> bool:
        return self.skip_unreviewed_rule_notes and not backend_for(model).capabilities.parallel


RECOMMENDED = Recipe("auto", constrained=True, rerank=True, skip_unreviewed_rule_notes=True)
PRESETS = {"recommended": RECOMMENDED, "paper": Recipe()}


def with_preset(recipe: Recipe, name: str) -> Recipe:
    """Applies a preset, which sets what goes beyond the paper and leaves the choice of examples and notes as it is."""
    preset = PRESETS[name]
    return replace(
        recipe,
        constrained=preset.constrained,
        rerank=preset.rerank,
        skip_unreviewed_rule_notes=preset.skip_unreviewed_rule_notes,
    )


def preset_of(recipe: Recipe) -> str | None:
    return next((name for name in PRESETS if with_preset(recipe, name) == recipe), None)
