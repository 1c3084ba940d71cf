"""Keeps or drops each class as a span is, by the model's and the student's belief in it."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from verbicl_core.predictors.reranking.spans import SCALE, SpanReranker
from verbicl_core.predictors.student.multilabel import MultilabelStudent
from verbicl_core.predictors.weights import Features, Weights
from verbicl_core.records import Item


class MultilabelReranker(SpanReranker):
    prior: ClassVar[Weights] = {"any": -3.0, "model": 1.0, "student": 1.0}

    @property
    def _fewest_items(self) -> int:
        """Where hardly any label is empty, the likeliest class is a better answer than none."""
        assert isinstance(self.student, MultilabelStudent)
        return self.student.fewest

    def _known(self, text: str) -> Iterator[Item]:
        """A class's name in a text is no mention of it."""
        return iter(())

    def _features(self, item: Item, share: float, odds: Mapping[Item, float]) -> Features:
        """A model may lean towards some classes, so each has a weight for being named."""
        beliefs = {"model": SCALE * share, "student": SCALE * odds.get(item, 0.0)}
        return {"any": 1.0, **beliefs, f"named {item.type}": share}
