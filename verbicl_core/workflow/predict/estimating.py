"""What a run will take, worked out before it starts and without loading a model."""

import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import ceil

from verbicl_core.models import price, repriced
from verbicl_core.models.tokens import mean_tokens
from verbicl_core.predictors.icl.fitting import needs_fitting, tried_on
from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.predictors.icl.note_writing import Case, note_prompt
from verbicl_core.predictors.icl.priors import prior_labeller
from verbicl_core.predictors.icl.windows import windows
from verbicl_core.records import Call, Example, ModelSettings, Prediction, Split, Usage
from verbicl_core.store import replies
from verbicl_core.workflow.predict.targets import drawn, targets_of
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.wording import counted, duration, money

_PROMPTS_SAMPLED, _TEXTS_SAMPLED, _LABELS_SAMPLED = 30, 1_000, 200
_REPLY_TOKENS_UNSEEN = 40
# Guesses for a note: the model's answer with the list of its errors, and the writer's reply.
_COMPARISON_TOKENS, _NOTE_TOKENS = 80, 120
# Starting guesses, until the project's own ledger has calls to this model: a small model on a
# laptop's CPU, and a hosted one. Each is seconds for (an input token, an output token).
_LOCAL_PACE, _HOSTED_PACE = (0.003, 0.04), (0.0005, 0.03)


@dataclass(frozen=True, slots=True)
class Forecast(Usage):
    """Assumes that no reply is cached. `measured` says whether the time comes from this project's own calls."""

    measured: bool = True

    def __add__(self, other: Usage) -> "Forecast":
        measured = self.measured and (not isinstance(other, Forecast) or other.measured)
        return Forecast(**asdict(Usage.__add__(self, other)), measured=measured)


def forecast_prediction(
    project: Project,
    labeller: Labeller,
    split: Split = "test",
    limit: int | None = None,
    concurrency: int | None = None,
) -> Forecast:
    total = forecast(project, labeller, targets_of(project, split, limit), concurrency)
    total += forecast_priors(project, labeller, concurrency)
    return total + forecast_trial(project, labeller, concurrency) if needs_fitting(labeller) else total


def forecast_priors(project: Project, labeller: Labeller, concurrency: int | None = None) -> Forecast:
    project.person.require("spend")
    if not (feedback := labeller.recipe.feedback):
        return Forecast()
    shown = [each.example for each in labeller.demonstrations]
    return forecast(project, prior_labeller(labeller, feedback.priors), shown, concurrency)


def forecast_trial(project: Project, labeller: Labeller, concurrency: int | None = None) -> Forecast:
    return forecast(project, labeller, [each.example for each in tried_on(labeller)], concurrency)


def forecast(
    project: Project, labeller: Labeller, targets: Sequence[Example], concurrency: int | None = None
) -> Forecast:
    """From a sample of prompts with demonstrations drawn at random."""
    project.person.require("spend")
    if not targets:
        return Forecast()
    rng, ids, size = random.Random(0), list(labeller.candidates), labeller.task.window
    # Only a task that cuts long texts into windows needs more texts, to tell how many calls they make.
    sample = drawn(targets, _TEXTS_SAMPLED if size else _PROMPTS_SAMPLED)
    spans = [windows(example.text, size) for example in sample]
    asked = [(example, span) for example, own in zip(sample, spans, strict=True) for span in own]
    prompts = [
        labeller.prompt(example, Call(span, tuple(rng.sample(ids, min(len(ids), labeller.recipe.shots)))))
        for example, span in rng.sample(asked, min(len(asked), _PROMPTS_SAMPLED))
    ]
    shown = rng.sample(ids, min(len(ids), _LABELS_SAMPLED))
    answers = [labeller.task.render(labeller.candidates[each].label) for each in shown]
    model, calls = labeller.model, labeller.recipe.votes * round(len(targets) * len(asked) / len(sample))
    each_out = mean_tokens(model, answers) if answers else _REPLY_TOKENS_UNSEEN
    return forecast_calls(project, model, calls, mean_tokens(model, prompts), each_out, concurrency)


def forecast_writing(
    project: Project, labeller: Labeller, writer: ModelSettings, concurrency: int | None = None
) -> Forecast:
    """At most: as if every demonstration were predicted wrongly, and so went to the writer."""
    project.person.require("spend")
    shown = labeller.demonstrations
    if not shown:
        return Forecast()
    cases = [Case(e.example, Prediction(e.example.id, "invalid"), e.label) for e in shown[:_PROMPTS_SAMPLED]]
    each_in = mean_tokens(writer, [note_prompt(labeller.task, case) for case in cases]) + _COMPARISON_TOKENS
    return forecast_calls(project, writer, len(shown), each_in, _NOTE_TOKENS, concurrency)


def forecast_calls(
    project: Project,
    model: ModelSettings,
    calls: int,
    each_in: float,
    each_out: float,
    concurrency: int | None = None,
) -> Forecast:
    """For calls of a known average size in tokens."""
    per_input, per_output = _LOCAL_PACE if model.is_local else _HOSTED_PACE
    with project.read("spend") as db:
        seen, settings = replies.recent(db, model.name), read_settings(db)
    if not calls:
        return Forecast()
    expected = seen.input_tokens * per_input + seen.output_tokens * per_output
    each_seconds = (each_in * per_input + each_out * per_output) * (
        seen.seconds / expected if expected else 1
    )
    rounds = calls if model.is_local else ceil(calls / (concurrency or settings.concurrency))
    each_cost = price(repriced(model, settings.models), round(each_in), round(each_out))
    cost = None if each_cost is None else each_cost * calls
    return Forecast(
        calls, round(calls * each_in), round(calls * each_out), cost, rounds * each_seconds, bool(expected)
    )


def forecast_sentence(expected: Forecast) -> str:
    if not expected.calls:
        return "There is nothing to ask the model, so this costs nothing."
    guess = "" if expected.measured else " (a rough guess)"
    return (
        f"Up to {counted(expected.calls, 'call')}, about {expected.input_tokens + expected.output_tokens:,} tokens. "
        f"Cost: {money(expected.cost)}. Time: about {duration(expected.seconds)}{guess}."
    )
