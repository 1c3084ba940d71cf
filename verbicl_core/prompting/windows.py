"""Long texts are asked about, and shown, a window at a time."""

import re
from collections.abc import Sequence
from dataclasses import replace

from verbicl_core.records import Answer, Demonstration, Example, Fragment
from verbicl_core.tasks import Task

# The best place to cut first: a line's end, a sentence's end, any space.
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*", r"[.!?]\s+|[。！？]", r"\s+")]


def windows(text: str, size: int | None, keep_whole: Sequence[Fragment] = ()) -> list[Fragment]:
    """Adjoining stretches that make up the text, none longer than `size`."""
    spans, start = [], 0
    while size and len(text) - start > size:
        cuts = (
            match.end()
            for pattern in _BREAKS
            for match in reversed(list(pattern.finditer(text, start + size // 3, start + size)))
        )
        end = next((cut for cut in cuts if not any(a < cut < b for a, b in keep_whole)), start + size)
        spans.append((start, end))
        start = end
    return [*spans, (start, len(text))]


def excerpt(example: Example, window: Fragment) -> Example:
    return replace(example, text=example.text[window[0] : window[1]])


def joined(task: Task, text: str, parts: Sequence[tuple[int, Answer]]) -> Answer:
    """A text's answer from those for its windows, each with its offset."""
    return parts[0][1] if len(parts) == 1 else task.merge(text, parts)


def pieces(task: Task, whole: Demonstration) -> list[Demonstration]:
    """A long demonstration as several short ones, with ids such as `7#2`. Each keeps its own notes."""
    text = whole.example.text
    marked = [
        (item.fragments[0][0], item.fragments[-1][1]) for item in task.items(whole.label) if item.fragments
    ]
    spans = windows(text, task.window, marked)
    if len(spans) == 1:
        return [whole]
    return [
        Demonstration(
            replace(excerpt(whole.example, (start, end)), id=f"{whole.example.id}#{number}"),
            task.clip(text, whole.label, start, end),
            tuple(hint for hint in whole.hints if start <= hint.at < end),
            whole.prior,
        )
        for number, (start, end) in enumerate(spans, 1)
    ]
