"""An experiment's settings: the designs, a grid of choices, and the cells that it spans."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product

from verbicl_core.predictors.icl.recipe import Feedback, NotePlacement, Recipe, with_preset
from verbicl_core.records import EncoderSettings, ModelSettings
from verbicl_core.selection import SELECTORS
from verbicl_core.selection.pool import Columns

# These two read the gold of the whole pool, so they exist only in simulation.
BALANCED, WHOLE_POOL = "balanced", "whole-pool"
SELECTOR_TITLES = {name: each.title for name, each in SELECTORS.items()} | {
    BALANCED: "Label-balanced",
    WHOLE_POOL: "Whole pool",
}
BERT = "google-bert/bert-base-uncased"


@dataclass(frozen=True)
class Design:
    """What a cell does with its labels. A `label_free` writer of notes does not see the gold."""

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


@dataclass(frozen=True)
class Picking:
    """How a cell's examples are picked. `model` is None for a selector that asks none."""

    selector: str
    budget: int | None
    seed: int
    encoder: EncoderSettings
    columns: Columns = "sampled"
    top_k: int = 10
    model: ModelSettings | None = None


@dataclass(frozen=True)
class Cell:
    """One simulated loop. Settings that it does not use are left out, so that equal work compares equal."""

    picking: Picking
    design: str
    model: ModelSettings
    recipe: Recipe = field(default_factory=Recipe)
    writer: ModelSettings | None = None

    @property
    def unpriced(self) -> "Cell":
        """Returns the cell without prices, which change no answer."""
        picking = replace(self.picking, model=self.picking.model and self.picking.model.unpriced)
        return replace(
            self, picking=picking, model=self.model.unpriced, writer=self.writer and self.writer.unpriced
        )

    @property
    def control(self) -> "Cell | None":
        """Returns the cell with the same labels, retriever and model with no feedback of either kind."""
        if self.design == "none" or DESIGNS[self.design].fine_tunes:
            return None
        plain = replace(self.recipe, notes="none", verified_notes_only=False, feedback=None)
        return Cell(self.picking, "none", self.model, plain)


@dataclass(frozen=True)
class Grid:
    """The choices to combine. A writer of None is the model itself; `tuned` is the encoder to fine-tune."""

    models: tuple[ModelSettings, ...]
    encoders: tuple[EncoderSettings, ...]
    selectors: tuple[str, ...] = ("random", "coverage")
    budgets: tuple[int, ...] = (16, 64)
    retrievers: tuple[str, ...] = ("set-bsr",)
    designs: tuple[str, ...] = ("none", "notes")
    seeds: tuple[int, ...] = (0, 1, 2)
    shots: tuple[int, ...] = (8,)
    writers: tuple[ModelSettings | None, ...] = (None,)
    feedbacks: tuple[Feedback, ...] = (Feedback(),)
    columns: tuple[tuple[Columns, int], ...] = (("sampled", 10),)
    recipes: tuple[str, ...] = ("paper",)
    tuned: str = BERT

    def cells(self) -> Iterator[Cell]:
        """Yields the cells, with repeats. Each design comes after its control."""
        for seed, model, budget, selector, encoder, columns in product(
            self.seeds, self.models, self.budgets, self.selectors, self.encoders, self.columns
        ):
            asks = selector in SELECTORS and SELECTORS[selector].needs_model
            size = None if selector == WHOLE_POOL else budget
            picking = Picking(selector, size, seed, encoder, model=model if asks else None)
            if selector == "coverage":
                picking = replace(picking, columns=columns[0], top_k=columns[1])
            for cell in self._uses(picking, model):
                yield from filter(None, (cell.control, cell))

    def _uses(self, picking: Picking, model: ModelSettings) -> Iterator[Cell]:
        for retriever, shots, name, writer, feedback, preset in product(
            self.retrievers, self.shots, self.designs, self.writers, self.feedbacks, self.recipes
        ):
            design = DESIGNS[name]
            if design.fine_tunes:
                yield Cell(picking, name, ModelSettings(f"local:{self.tuned}"))
                continue
            shown = feedback if design.feedback else None
            recipe = with_preset(
                Recipe(retriever, shots, design.notes, design.verified, shown, picking.seed), preset
            )
            yield Cell(picking, name, model, recipe, (writer or model) if design.writes_notes else None)


@dataclass(frozen=True)
class Experiment:
    """Some cells to run. `limit` is the test sample's size, and `preset` names the table or figure to follow."""

    cells: tuple[Cell, ...]
    limit: int | None = None
    scoring: str = "strict"
    preset: str | None = None
