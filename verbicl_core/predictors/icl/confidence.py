"""How sure a prediction is. docs/methods.md gives the parts."""

from collections.abc import Sequence

from verbicl_core.coverage.words import content_words
from verbicl_core.models import Reply
from verbicl_core.records import Prediction


def confidence_in(prediction: Prediction, replies: Sequence[Reply], text: str, shown: Sequence[str]) -> float:
    """`prediction` comes with the chance of its decision, which already takes in a model's alternatives."""
    own = own_confidence(prediction, replies)
    if own is None or any(len(reply.alternatives) > 1 for reply in replies):
        own = 1.0
    return round((prediction.confidence or 0.0) * own * (3 + _familiarity(text, shown)) / 4, 6)


def own_confidence(prediction: Prediction, replies: Sequence[Reply]) -> float | None:
    """The model's alone, if it gives one. However sure it was, a reply that gives no label deserves none."""
    own = min((reply.confidence for reply in replies if reply.confidence is not None), default=None)
    return own if prediction.answer or own is None else 0.0


def _familiarity(text: str, shown: Sequence[str]) -> float:
    """The share of the text's words that the demonstrations also use."""
    own, others = set(content_words(text)), {word for each in shown for word in content_words(each)}
    return len(own & others) / len(own) if own else 0.0
