"""The check for spans: the span student's held-out scores, and how each string is marked in the other texts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from verbicl_core.coverage.tokens import Floats
from verbicl_core.predictors.label_errors.base import STAGE, Suspect, placed_pieces
from verbicl_core.predictors.label_errors.words import WordScores
from verbicl_core.predictors.student import StudentSettings, TrainingData
from verbicl_core.predictors.student.spans import head
from verbicl_core.predictors.student.spans.scheme import Scheme
from verbicl_core.predictors.student.spans.student import encoders
from verbicl_core.predictors.student.spans.words import Words, by_text, read
from verbicl_core.records import Demonstration, Fragment, Item, Label, Progress
from verbicl_core.tasks import Task
from verbicl_core.tasks.grounding import overlap
from verbicl_core.tasks.spans import in_whole_text

_MARKED, _LEFT_OUT, _TOUCHED = range(3)
# These are the first weights of the span head's features, of `_edges` and of `_usage`.
_PRIOR = np.concatenate([head.PRIOR, np.zeros(16), [1, -1, 0, 0, 0]])
# The logits of the words beyond a text's ends are taken to be this.
_OUTSIDE = -6.0
# A span's logit must speak this much against the label for an error to be as likely as not, and to be sure.
_EVEN, _SURE = 3.0, 5.0
# The student overlooks true spans more often than it invents them, so a mark that it lacks says this much less.
_SPURIOUS = 1.5


@dataclass(frozen=True)
class _Window:
    """A stretch of the text at position `at`."""

    at: int
    place: Fragment
    words: Words
    label: Label


def check_spans(
    task: Task, labels: Sequence[Demonstration], judged: int, settings: StudentSettings, progress: Progress
) -> list[Suspect]:
    scheme = Scheme.learn(task, labels)
    windows = _read(task, labels, settings, progress)
    if not scheme.types or not windows:
        return []
    texts = [each.words for each in windows]
    targets = np.concatenate([scheme.targets(task, each.words, each.label) for each in windows])
    scorer = WordScores(texts, settings.seed, progress)
    scores = by_text(scorer.by_ridge(targets), texts)
    word_logits = by_text(scorer.logits(scheme.of_any_type(targets)), texts)
    logits = _span_logits(task, scheme, windows, scores, word_logits, progress)
    suspects = []
    for at, own in groupby(zip(windows, logits, scores, strict=True), lambda each: each[0].at):
        if at < judged and (suspect := _suspect(task, scheme, labels[at], list(own))):
            suspects.append(suspect)
    return suspects


def _read(
    task: Task, labels: Sequence[Demonstration], settings: StudentSettings, progress: Progress
) -> list[_Window]:
    parts = list(placed_pieces(task, labels))
    encoder = encoders(TrainingData(labels), settings)[-1]
    texts = read(encoder, [part.example for _, _, part in parts], progress)
    pairs = zip(parts, texts, strict=True)
    return [_Window(at, place, words, part.label) for (at, place, part), words in pairs if len(words)]


def _span_logits(
    task: Task,
    scheme: Scheme,
    windows: Sequence[_Window],
    scores: Sequence[Floats],
    word_logits: Sequence[Floats],
    progress: Progress,
) -> list[dict[Item, float]]:
    """Gives a logit to each window's own spans, its plausible ones, and the strings that are marked elsewhere."""
    given = [[item for item in task.items(each.label) if _is_on_words(item, each.words)] for each in windows]
    marks = Counter(_key(item) for own in given for item in own)
    types = defaultdict(list)
    for string, name in marks:
        types[string].append(name)
    fates, rows, proposed = [], [], []
    for window, own, its_scores, its_logits in zip(windows, given, scores, word_logits, strict=True):
        progress(STAGE, 1, 1)
        words, here = window.words, Counter(map(_key, own))
        known = [
            each for each in _occurrences(words, types, scheme.widest) if marks[_key(each)] > here[_key(each)]
        ]
        items, features = scheme.candidates(words, its_scores, [*known, *own])
        items = items[: len(items) - len(own)]
        found, plausible = dict(zip([*items, *own], features, strict=True)), set(items)
        padded = np.pad(its_logits, ((1, 1), (0, 0)), constant_values=_OUTSIDE)
        rows += [np.concatenate([row, _edges(padded, words, item)]) for item, row in found.items()]
        fates.append({item: _fate(item, own) for item in found})
        proposed += [item in plausible for item in found]
    if not rows:
        return [{} for _ in windows]
    table, taught = np.hstack([rows, _usage(fates)]), np.array(proposed)
    right = np.array([fate == _MARKED for own in fates for fate in own.values()], float)
    # A span that only its label proposes would teach that unlikely spans are right.
    logits = iter((table @ head.fit_weights(table[taught], right[taught], _PRIOR)).tolist())
    return [{item: next(logits) for item in own} for own in fates]


def _edges(padded: Floats, words: Words, item: Item) -> Floats:
    """Sums up the words' logits within a span, at its two ends and just outside it."""
    run = words.within(item.fragments[0])
    around = padded[run.start : run.stop + 2].reshape(-1, 2, 3)
    inside = around[..., head.INSIDE]
    ends = around[1, :, head.FIRST], around[-2, :, head.LAST], *inside[[1, -2, 0, -1]]
    return np.concatenate([inside[1:-1].mean(axis=0), inside[1:-1].min(axis=0), *ends]) / 4


def _usage(fates: Sequence[Mapping[Item, int]]) -> Floats:
    """Describes how often each span's string meets each fate in the other windows."""
    own_counts = [Counter((_key(item), fate) for item, fate in own.items()) for own in fates]
    everywhere = Counter(each for own in own_counts for each in own.elements())
    counts = np.array(
        [
            [everywhere[_key(item), fate] - here[_key(item), fate] for fate in (_MARKED, _LEFT_OUT, _TOUCHED)]
            for own, here in zip(fates, own_counts, strict=True)
            for item in own
        ]
    )
    return np.hstack([0.5 * np.log1p(counts), counts[:, :2] / (counts.sum(axis=1, keepdims=True) + 1)])


def _key(item: Item) -> tuple[str, str]:
    return item.text.casefold(), item.type


def _is_on_words(item: Item, words: Words) -> bool:
    """Returns whether the student can judge a span, which it cannot if that is in pieces or holds no word."""
    return len(item.fragments) == 1 and (run := words.within(item.fragments[0])).start < run.stop


def _fate(item: Item, given: Sequence[Item]) -> int:
    if item in given:
        return _MARKED
    return _TOUCHED if any(overlap(item.fragments, each.fragments) for each in given) else _LEFT_OUT


def _occurrences(words: Words, types: Mapping[str, Sequence[str]], widest: int) -> Iterator[Item]:
    places = words.places.tolist()
    for first, (start, _) in enumerate(places):
        for _, end in places[first : first + widest]:
            for name in types.get(words.text[start:end].casefold(), ()):
                yield Item(name, words.text[start:end], ((start, end),))


def _suspect(
    task: Task,
    scheme: Scheme,
    given: Demonstration,
    parts: Sequence[tuple[_Window, dict[Item, float], Floats]],
) -> Suspect | None:
    """Suggests the likeliest change, with any others that the student is sure of."""
    from scipy.special import expit

    changes = []
    for window, logits, scores in parts:
        own = [item for item in task.items(window.label) if item in logits]
        for gain, removed, added in _changes(scheme, own, logits):
            # A label with no event takes its type from the student.
            groups = [] if given.label else list(scheme.group(window.words, added, scores))
            out, put = ([item for _, item in in_whole_text(window.place, each)] for each in (removed, added))
            changes.append((gain, out, put, groups))
    if not changes:
        return None
    changes.sort(key=lambda each: -each[0])
    text, items, groups = given.example.text, task.items(given.label), changes[0][3]
    for gain, removed, added, _ in changes:
        if gain >= min(_SURE, changes[0][0]):
            items = [item for item in items if item not in removed and item not in added] + added
    if given.label:
        suggested = task.with_items(text, items, [given.label])
    else:
        suggested = task.with_groups(text, [(groups[0][0], items)])
    if task.same(text, suggested, given.label):
        return None
    return Suspect(given.example.id, given.label, suggested, float(expit(changes[0][0] - _EVEN)))


def _changes(
    scheme: Scheme, own: Sequence[Item], logits: Mapping[Item, float]
) -> Iterator[tuple[float, list[Item], list[Item]]]:
    """Yields each place where the likeliest spans differ from the label, with its gain and what to remove and add."""
    likeliest = scheme.choose(logits.items(), 0)
    unwanted = [item for item in own if item not in likeliest]
    missing = [item for item in likeliest if item not in own]
    while unwanted or missing:
        linked = [(unwanted or missing)[0]]
        for item in linked:
            touching = (e for e in (*unwanted, *missing) if overlap(e.fragments, item.fragments))
            linked += [each for each in touching if each not in linked]
        removed, added = ([item for item in each if item in linked] for each in (unwanted, missing))
        unwanted, missing = ([item for item in each if item not in linked] for each in (unwanted, missing))
        gain = max([*(logits[item] for item in added), *(-logits[item] for item in removed)])
        yield gain if added else gain - _SPURIOUS, removed, added
