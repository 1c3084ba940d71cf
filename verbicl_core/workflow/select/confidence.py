"""The model's confidence on unlabelled texts, which the two-phase selectors ask for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from verbicl_core.errors import UserError
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Example, Prediction
from verbicl_core.selection import ConfidenceRequest
from verbicl_core.workflow.wording import counted

# This returns the predictions for some examples, by their id.
Ask = Callable[[InContextPredictor, Sequence[Example]], Mapping[str, Prediction]]

# The first readable reply shows whether a model gives log-probabilities, before the pool is paid for.
_PROBE_SIZES = (3, 30)


def measure_confidence(
    predictor: InContextPredictor, texts: Sequence[Example], request: ConfidenceRequest, ask: Ask
) -> dict[int, float]:
    """Returns the model's confidence by index into `texts`. An unreadable reply counts as the least confident."""
    scorer = replace(
        predictor.without_notes(), recipe=Recipe("sentence", request.shots, notes="none"), mode="confidence"
    )
    wanted = [texts[index] for index in request.indices]
    for size in _PROBE_SIZES:
        tried = ask(scorer, wanted[:size])
        if any(each.status == "ok" for each in tried.values()):
            _check(tried)
            break
    predicted = ask(scorer, wanted)
    _check(predicted)
    return {i: predicted[each.id].confidence or 0.0 for i, each in zip(request.indices, wanted, strict=True)}


def _check(predicted: Mapping[str, Prediction]) -> None:
    if failed := sum(each.status == "failed" for each in predicted.values()):
        raise UserError(f"{counted(failed, 'call')} got no reply. Pick again to retry.")
    if all(each.confidence is None for each in predicted.values()):
        raise UserError(
            "This method needs the model's log-probabilities, and this model gave none. "
            "Use another model, or a method that needs none, such as fast-vote-k."
        )
