"""What work will cost and how long it will take, worked out before it starts and without loading a model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from math import ceil

from verbicl_core import hub
from verbicl_core.models import CONCURRENCY, Backend, backend_for
from verbicl_core.models.prices import repriced
from verbicl_core.models.tokens import CallSize
from verbicl_core.predictors.base import Predictor, Workload
from verbicl_core.records import DEFAULT_MODEL, Example, ModelSettings, Usage
from verbicl_core.store import replies, runs
from verbicl_core.workflow.predict.targets import drawn
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted, duration, money

_TEXTS_SAMPLED, _LONG_TEXTS_SAMPLED = 30, 1_000
_DEFAULT_MODEL_MEGABYTES = 730
_BATCH_SECONDS = 24 * 3600


@dataclass(frozen=True, slots=True)
class Forecast(Usage):
    """The usage to expect if no reply is cached. `measured` says whether its time comes from this project's calls."""

    measured: bool = True

    def __add__(self, other: Usage) -> "Forecast":
        measured = self.measured and (not isinstance(other, Forecast) or other.measured)
        return Forecast(**asdict(Usage.__add__(self, other)), measured=measured)


def estimate(predictor: Predictor, targets: Sequence[Example], count: int | None = None) -> list[Workload]:
    """Estimates from a sample. A task that cuts texts into windows needs a larger one, to count its calls."""
    sample = drawn(targets, _LONG_TEXTS_SAMPLED if predictor.task.window else _TEXTS_SAMPLED)
    return predictor.estimate(sample, len(targets) if count is None else count)


def forecast(
    project: Project | None,
    workloads: Iterable[Workload],
    concurrency: int | None = None,
    batch: bool = False,
) -> Forecast:
    """Prices the workloads, and times them by the pace of the project's latest calls to each model, if there is one.

    A `batch` is given all the time that it may take.
    """
    settings = project.settings if project else None
    saved = settings.models if settings else ()
    concurrency = concurrency or (settings.concurrency if settings else CONCURRENCY)
    total, read = Forecast(), defaultdict[str, float](float)
    for each in (_as_seen(project, each) if project else each for each in workloads if each.calls):
        backend = backend_for(repriced(each.model, saved), batch)
        pace = _pace(project, backend) if project else None
        at_once = concurrency if backend.capabilities.parallel else 1
        tokens = round(each.input_tokens), round(each.output_tokens), round(each.shared_tokens)
        shared = each.shared_tokens
        call = backend.forecast_seconds(
            CallSize(each.input_tokens, each.output_tokens, shared, each.answers, each.forced_share)
        )
        unread, reused = (backend.forecast_seconds(CallSize(shared, 0, tokens)) for tokens in (0, shared))
        # A run goes on with the beginnings that its fitting has read.
        beginnings = max(0, each.beginnings * (unread - reused) - read[each.model.name])
        read[each.model.name] += beginnings
        total += Forecast(
            each.calls,
            round(each.calls * each.input_tokens),
            round(each.calls * each.output_tokens),
            backend.forecast_cost(each.calls, *tokens, each.beginnings),
            (ceil(each.calls / at_once) * call + beginnings) * (pace or backend.first_pace()),
            measured=bool(pace),
        )
    return replace(total, seconds=_BATCH_SECONDS, measured=False) if batch and total.calls else total


def _as_seen(project: Project, workload: Workload) -> Workload:
    """Takes the replies' length from the model's latest run, since it may reason or write more than the labels hold."""
    with project.read() as db:
        seen = runs.reply_tokens(db, workload.model) if workload.label else None
    return replace(workload, output_tokens=seen or workload.output_tokens)


def _pace(project: Project, backend: Backend) -> float | None:
    """Returns how many times as long as expected the latest calls took, or None if there are none."""
    with project.read() as db:
        calls = replies.recent(db, backend.model.name)
    expected = sum(
        own or backend.forecast_seconds(CallSize(used.input_tokens, used.output_tokens))
        for used, own in calls
    )
    return sum(used.seconds for used, _ in calls) / expected if expected else None


def forecast_sentence(expected: Forecast, batch: bool = False) -> str:
    if not expected.calls:
        return "There is nothing to ask the model, so this costs nothing."
    guess = "" if expected.measured else " (a rough guess)"
    time = "up to 24 h for each batch" if batch else f"about {duration(expected.seconds)}{guess}"
    return (
        f"Up to {counted(expected.calls, 'call')}, about {expected.input_tokens + expected.output_tokens:,} tokens. "
        f"Cost: {money(expected.cost)}. Time: {time}."
    )


def model_download_sentence(model: ModelSettings) -> str:
    """Says what must be downloaded before this model can answer, or returns "" if nothing."""
    if not model.is_local or hub.is_cached(model.bare_name):
        return ""
    size = f" ({_DEFAULT_MODEL_MEGABYTES} MB)" if model.name == DEFAULT_MODEL else ""
    return f"The language model{size} is downloaded first, once."
