"""How pages, commands and the report all put a cost, a duration, a model or a run into words."""

import re
from collections.abc import Iterable, Mapping

from verbicl_core.models import backend_for
from verbicl_core.models.spending import exact_money
from verbicl_core.predictors.icl.recipe import RECOMMENDED, Recipe, preset_of
from verbicl_core.records import Cascade, Item, Label, ModelSettings, from_json
from verbicl_core.retrieval import RETRIEVERS
from verbicl_core.store.runs import Run
from verbicl_core.tasks import Task

STATUS_WORDS = {
    "ok": "answered",
    "invalid": "unreadable",
    "truncated": "cut off",
    "refused": "refused",
    "failed": "failed",
}
SPLIT_WORDS = {"pool": "the pool", "test": "the test set"}
# A larger total is of bytes or of parts of a whole, which read better as a share.
_MOST_COUNTED = 2_000_000
# This matches what Markdown, or a forge that renders it, would read as markup, a link or a mention.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$@#!]|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return "free" if dollars == 0 else "under $0.01" if dollars < 0.005 else f"${dollars:,.2f}"


def price_line(model: ModelSettings) -> str:
    # This prices short calls, since some models charge more for each token of a very long one.
    read, written = backend_for(model).price(1000, 0), backend_for(model).price(0, 1000)
    if read is None or written is None:
        return "unknown"
    if not read and not written:
        return "free"
    source = "as entered" if model.price else "as listed"
    return f"{exact_money(read * 1000)} a million input tokens and {exact_money(written * 1000)} output, {source}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def likely_range(interval: tuple[float, float], decimals: int = 1) -> str:
    """Writes a 95% interval of a share, as in "61.0% to 83.5%"."""
    return " to ".join(f"{end:.{decimals}%}" for end in interval)


def points(share: float) -> str:
    """Writes a difference between two shares, with its sign."""
    return f"{100 * share:+z.1f}".replace("-", "−").replace("+0.0", "0.0")


def tally(statuses: Mapping[str, int]) -> str:
    return ", ".join(f"{statuses[each]:,} {word}" for each, word in STATUS_WORDS.items() if each in statuses)


def label_in_words(task: Task, label: Label) -> str:
    return (_named(task.items(label)) or task.empty_words) if task.many_items else task.one_line(label)


def dropped_sentence(items: Iterable[Item]) -> str:
    return f"Dropped from the reply, as not in the text or not allowed by the task: {_named(items)}."


def _named(items: Iterable[Item]) -> str:
    return ", ".join(
        f'"{item.text}"' + (f" ({item.type})" if item.type != item.text else "") for item in items
    )


def markdown_text(value: object) -> str:
    """Puts a value on one line, escaped so that Markdown shows it as it was written."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))


def progress_line(stage: str, done: int, total: int) -> str:
    if total <= 1:
        return f"{stage}…" if done < max(total, 1) else f"{stage}: done"
    return f"{stage}: {done / total:.0%}" if total > _MOST_COUNTED else f"{stage}: {done:,} of {total:,}"


def remaining_line(stage: str, done: int, total: int) -> str:
    """Says what is left of some stopped work, from the last progress that it reported."""
    if done >= total or total > _MOST_COUNTED:
        return ""
    return f"{stage}: {done:,} of {total:,} done, {total - done:,} left."


def short_name(model: ModelSettings) -> str:
    return model.name.rstrip("/").rpartition("/")[2]


def model_location(model: ModelSettings) -> str:
    """Says where texts go when this model is asked."""
    return backend_for(model).location


def cascade_sentence(cascade: Cascade) -> str:
    """Says how a run's texts were shared between the student and the language model."""
    if not cascade.asked:
        sentence = "The student answered every text, and the language model saw none."
    else:
        sentence = (
            f"The language model saw {cascade.asked:,} of {counted(cascade.texts, 'text')} "
            f"({cascade.asked / cascade.texts:.0%}), and the student answered the rest."
        )
    if cascade.agreement is None:
        return sentence
    share = f"{100 * cascade.agreement:g}%"
    return f"{sentence} With 95% certainty, at least {share} of the answers are the same as the model's."


def run_name(run: Run) -> str:
    return f'Run {run.id} "{run.name}"' if run.name else f"Run {run.id}"


def run_settings(run: Run) -> list[str]:
    recipe, default = from_json(Recipe, run.recipe), Recipe()
    notes = counted(run.note_count, "note") if run.note_count else "no notes"
    parts = [short_name(run.model), counted(run.label_count, "label"), notes]
    if run.cascade and not run.cascade.asked:
        parts, recipe = ["Student alone", parts[1]], RECOMMENDED
    elif run.cascade:
        parts[0] = f"Student, and {parts[0]} for {run.cascade.asked / run.size:.0%}"
    elif preset_of(recipe) == "paper":
        parts.append("the paper's recipe")
    if recipe.feedback:
        parts.append("prediction feedback")
    if recipe.votes > 1:
        parts.append(counted(recipe.votes, "vote"))
    if recipe.shots != default.shots:
        parts.append(f"{counted(recipe.shots, 'example')} a prompt")
    if recipe.retriever not in (default.retriever, RECOMMENDED.retriever):
        parts.append(RETRIEVERS[recipe.retriever].title)
    return parts


def run_title(run: Run) -> str:
    parts = run_settings(run)
    scope = ("" if run.finished else f"{run.done:,} of ") + counted(run.size, f"{run.split} text")
    return f"{run_name(run)} ({scope}{', old label names' if run.stale else ''}): {', '.join(parts)}"
