"""What a run will take, worked out before it starts and without loading a model."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from statistics import fmean

from verbicl_core.models import price, repriced
from verbicl_core.prompting.labeller import Labeller
from verbicl_core.prompting.priors import prior_labeller
from verbicl_core.prompting.recipe import Recipe
from verbicl_core.prompting.windows import windows
from verbicl_core.records import Call, Example, ModelSettings, Split
from verbicl_core.store import replies
from verbicl_core.workflow.labellers import build_labeller
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.targets import targets_of

_PROMPTS_SAMPLED = 30
_REPLY_TOKENS_UNSEEN = 40
# Starting guesses, until the project's own ledger has calls to this model: a small model on a
# laptop's CPU, and a hosted one. Each is seconds for (an input token, an output token).
_LOCAL_PACE, _HOSTED_PACE = (0.003, 0.04), (0.0005, 0.03)
# Brackets, quotes and digits take more tokens than their bytes suggest, and forms and JSON are full of them.
_TOKEN = re.compile(rb"[A-Za-z]{1,7}|[!-/:-@\[-`{-~]{1,2}|[0-9\n]|[\x80-\xff]{1,3}")


@dataclass(frozen=True)
class Forecast:
    """Assumes that no reply is cached. `measured` says whether the time comes from this project's own calls."""

    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    seconds: float
    measured: bool

    def __add__(self, other: "Forecast") -> "Forecast":
        return Forecast(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.seconds + other.seconds,
            self.measured and other.measured,
        )


def likely_tokens(text: str) -> int:
    return len(_TOKEN.findall(text.encode(errors="replace")))


def forecast_prediction(
    project: Project,
    split: Split = "test",
    limit: int | None = None,
    model: ModelSettings | None = None,
    recipe: Recipe | None = None,
    concurrency: int | None = None,
) -> Forecast:
    targets = targets_of(project, split, limit)
    labeller = build_labeller(project, model, recipe)
    total = forecast(project, labeller, targets, concurrency)
    if (feedback := labeller.recipe.feedback) and labeller.demonstrations:
        shown = [each.example for each in labeller.demonstrations]
        total += forecast(project, prior_labeller(labeller, feedback.priors), shown, concurrency)
    return total


def forecast(
    project: Project, labeller: Labeller, targets: Sequence[Example], concurrency: int | None = None
) -> Forecast:
    """From a sample of prompts with demonstrations drawn at random."""
    rng, ids, size = random.Random(0), list(labeller.candidates), labeller.task.window
    prompts = [
        labeller.prompt(example, Call(window, tuple(rng.sample(ids, min(len(ids), labeller.recipe.shots)))))
        for example in rng.sample(targets, min(len(targets), _PROMPTS_SAMPLED))
        for window in windows(example.text, size)
    ]
    answers = [likely_tokens(labeller.task.render(each.label)) for each in labeller.candidates.values()]
    calls = sum(len(windows(example.text, size)) for example in targets)
    each_in, each_out = fmean(map(likely_tokens, prompts)), fmean(answers or [_REPLY_TOKENS_UNSEEN])
    return forecast_calls(project, labeller.model, calls, each_in, each_out, concurrency)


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
    with project.read() as db:
        seen = replies.recent(db, model.name)
    expected = seen.input_tokens * per_input + seen.output_tokens * per_output
    each_seconds = (each_in * per_input + each_out * per_output) * (
        seen.seconds / expected if expected else 1
    )
    rounds = calls if model.is_local else ceil(calls / (concurrency or project.settings.concurrency))
    each_cost = price(repriced(model, project.settings.models), round(each_in), round(each_out))
    cost = None if each_cost is None else each_cost * calls
    return Forecast(
        calls, round(calls * each_in), round(calls * each_out), cost, rounds * each_seconds, bool(expected)
    )
