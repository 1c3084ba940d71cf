"""The student for entities and events: kernel ridge scores each word, and a span head chooses the spans."""

import random
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations, groupby
from typing import Self

import numpy as np

from verbicl_core.coverage.encoder import MULTILINGUAL
from verbicl_core.coverage.tokens import Floats, batches, best_first, unit
from verbicl_core.coverage.words import word_tokens
from verbicl_core.coverage.words import words as find_words
from verbicl_core.predictors.student import pretrained, span_head
from verbicl_core.predictors.student.base import (
    Download,
    Guess,
    State,
    Student,
    StudentSettings,
    TrainingData,
)
from verbicl_core.predictors.student.pretrained import Neighbours
from verbicl_core.predictors.student.ridge import Regression, Ridge
from verbicl_core.predictors.student.span_head import FIRST, INSIDE, LAST
from verbicl_core.predictors.windows import excerpt, joined, pieces, windows
from verbicl_core.records import (
    Answer,
    Demonstration,
    EncoderSettings,
    Example,
    Fragment,
    Item,
    Progress,
    from_json,
    silent,
    to_json,
)
from verbicl_core.tasks import Task
from verbicl_core.tasks.grounding import overlap

# Each pair holds the quick encoder and the one that a full student also tries. Middle layers know words best.
_ENGLISH = EncoderSettings(pretrained.E5_SMALL, 7), EncoderSettings(pretrained.ROBERTA, 8)
_MULTILINGUAL = EncoderSettings(MULTILINGUAL, 7), EncoderSettings(pretrained.XLM_ROBERTA, 8)
_STAGE = "Training the student"
_SHARPNESS, _DAMPING = 2.0, 0.1
_LANDMARKS = 3_072
_CHARACTERS_PER_BLOCK = 12_000
# The landmarks and the span head come from this much of the labels and answers.
_SAMPLE_CHARACTERS = 60_000
_SHAPES, _SHAPE_WEIGHT = 64, 0.3
# Two types may overlap in an answer if this share of the rarer one's spans do in the labels.
_OVERLAP_SHARE = 0.02
_LEAST_PROBABILITY = 0.02
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？\n]")


@dataclass(frozen=True)
class _Scheme:
    """What the labels show of spans. `groups` are the event types, and `overlaps` are pairs of `types`."""

    types: tuple[str, ...]
    groups: tuple[str, ...]
    overlaps: tuple[tuple[str, str], ...]
    widest: int
    crosses_sentences: bool

    @property
    def outputs(self) -> int:
        return 3 * (len(self.types) + 1) + len(self.groups)

    def split(self, scores: Floats) -> tuple[Floats, Floats]:
        """Views a text's scores as [word, 3, type] and [word, group]."""
        typed = self.outputs - len(self.groups)
        return scores[:, :typed].reshape(len(scores), 3, len(self.types) + 1), scores[:, typed:]


@dataclass(frozen=True, eq=False)
class _Words:
    """A text, with its words' places [n, 2] and their vectors."""

    text: str
    places: np.ndarray
    vectors: Floats

    def within(self, fragment: Fragment) -> slice:
        first = np.searchsorted(self.places[:, 1], fragment[0], side="right")
        return slice(int(first), int(np.searchsorted(self.places[:, 0], fragment[1])))

    def items(self, found: span_head.Candidates, scheme: _Scheme) -> list[Item]:
        places = self.places.tolist()
        spans = ((places[i][0], places[j][1], scheme.types[t]) for i, j, t in found.spans.tolist())
        return [Item(name, self.text[start:end], ((start, end),)) for start, end, name in spans]


@dataclass(frozen=True, eq=False)
class SpanStudent(Student):
    """`moments` holds the mean and deviation of word vectors, and a span is kept above the probability `keep`."""

    task: Task
    encoder: EncoderSettings
    scheme: _Scheme
    moments: Floats
    ridge: Ridge
    head: Floats
    keep: float
    neighbours: Neighbours

    @classmethod
    def downloads(cls, task: Task, data: TrainingData, settings: StudentSettings) -> list[Download]:
        return [pretrained.download(each.name) for each in _encoders(data, settings)]

    @classmethod
    def train(
        cls, task: Task, data: TrainingData, settings: StudentSettings, progress: Progress = silent
    ) -> Self:
        """Keeps the encoder with the best held-out F1, and of equals the quicker."""
        fits = (cls._fit(task, data, each, settings.seed, progress) for each in _encoders(data, settings))
        return max(fits, key=lambda fit: fit[1])[0]

    @classmethod
    def _fit(
        cls, task: Task, data: TrainingData, encoder: EncoderSettings, seed: int, progress: Progress
    ) -> tuple[Self, float]:
        rng = random.Random(seed)
        rows = [(part, weight, whole) for whole, weight in data.weighted for part in pieces(task, whole)]
        # People's labels come first, so that they fill the sample before any answer does.
        rows = sorted(rng.sample(rows, len(rows)), key=lambda row: -row[1])
        scheme = _learn_scheme(task, [part for part, _, _ in rows])
        sampled = len(next(batches(rows, lambda row: len(row[0].example.text), _SAMPLE_CHARACTERS)))
        sample = _read(encoder, [part.example for part, _, _ in rows[:sampled]], progress)
        raw = np.concatenate([each.vectors for each in sample])
        raw = raw if len(raw) > 1 else np.eye(2, raw.shape[1], dtype=np.float32)
        moments = np.stack([raw.mean(axis=0), raw.std(axis=0) + 1e-3])
        targets = [_targets(task, scheme, words, row[0]) for words, row in zip(sample, rows, strict=False)]
        features = _features(sample, moments)
        regression = Regression(
            _landmarks(features, np.concatenate(targets), rng), _SHARPNESS, scheme.outputs
        )

        done, labelled = 0, {}
        for block in batches(rows, lambda row: len(row[0].example.text), _CHARACTERS_PER_BLOCK):
            report = pretrained.step(progress, _STAGE, done, len(rows))
            read = _read(encoder, [part.example for part, _, _ in block], report)
            wanted = [_targets(task, scheme, words, row[0]) for words, row in zip(read, block, strict=True)]
            weights = np.repeat([weight for _, weight, _ in block], [len(each) for each in wanted])
            regression.add(_features(read, moments), np.concatenate(wanted), weights)
            for words, (_, weight, whole) in zip(read, block, strict=True):
                if weight == 1:
                    labelled[whole.example.id] = labelled.get(whole.example.id, 0) + _total(words, moments)
            done += len(block)
        ridge = regression.solve(_DAMPING)
        progress(_STAGE, done, len(rows))

        sizes = [len(each) for each in targets]
        weights = np.repeat([weight for _, weight, _ in rows[:sampled]], sizes)
        held_out = np.split(
            regression.held_out(features, np.concatenate(targets), weights, sizes), np.cumsum(sizes)[:-1]
        )
        found = [span_head.candidates(scheme.split(each)[0], scheme.widest) for each in held_out]
        items = [words.items(each, scheme) for words, each in zip(sample, found, strict=True)]
        truths = [set(task.items(part.label)) for part, _, _ in rows[:sampled]]
        right = [item in truth for each, truth in zip(items, truths, strict=True) for item in each]
        head = span_head.fit_weights(
            np.concatenate([each.features for each in found]), np.array(right, float)
        )
        chosen = [
            {*_choose(own, each.probabilities(head), 0.3, scheme)}
            for own, each in zip(items, found, strict=True)
        ]
        f1 = (
            2
            * sum(map(len, map(set.intersection, chosen, truths)))
            / max(1, sum(map(len, [*chosen, *truths])))
        )
        neighbours = Neighbours(
            [*labelled], unit(np.array([*labelled.values()]).reshape(-1, moments.shape[1]))
        )
        # F1 is highest when spans are kept down to half that F1, and new texts score a little below held-out ones.
        return cls(task, encoder, scheme, moments, ridge, head, max(0.2, 0.4 * f1), neighbours), f1

    def predict(self, examples: Sequence[Example], progress: Progress = silent) -> list[Guess]:
        guesses = []
        for at, own in groupby(self._predict_windows(examples, progress), lambda each: each[0]):
            parts = [(window, guess) for _, window, guess in own]
            answer = joined(self.task, examples[at].text, [(window, guess.answer) for window, guess in parts])
            items: dict[Item, float] = {}
            for (start, _), guess in parts:
                for item, probability in guess.items:
                    moved = replace(item, fragments=tuple((a + start, b + start) for a, b in item.fragments))
                    items[moved] = max(probability, items.get(moved, 0))
            ranked = tuple(sorted(items.items(), key=lambda pair: -pair[1]))
            confidence = float(np.prod([guess.confidence for _, guess in parts]))
            guesses.append(Guess(answer, confidence, items=ranked, nearest=parts[0][1].nearest))
        return guesses

    def _predict_windows(
        self, examples: Sequence[Example], progress: Progress
    ) -> Iterator[tuple[int, Fragment, Guess]]:
        cuts = (
            (at, window)
            for at, each in enumerate(examples)
            for window in windows(each.text, self.task.window)
        )
        for block in batches(cuts, lambda cut: cut[1][1] - cut[1][0] + 10, 5 * _CHARACTERS_PER_BLOCK):
            report = pretrained.step(progress, "Labelling texts", block[0][0], len(examples))
            read = _read(self.encoder, [excerpt(examples[at], window) for at, window in block], report)
            pretrained.check_width(self.encoder.name, read[0].vectors, self.moments)
            scores = self.ridge.scores(_features(read, self.moments))
            each_text = np.split(scores, np.cumsum([len(words.places) for words in read])[:-1])
            nearest = self.neighbours.nearest(np.stack([_total(words, self.moments) for words in read]))
            for cut, words, own, near in zip(block, read, each_text, nearest, strict=True):
                yield *cut, replace(self._decode(words, own), nearest=near)

    def _decode(self, words: _Words, scores: Floats) -> Guess:
        """The confidence is the probability that every candidate was rightly kept or dropped."""
        typed, grouped = self.scheme.split(scores)
        found = span_head.candidates(typed, self.scheme.widest)
        items, probabilities = words.items(found, self.scheme), found.probabilities(self.head)
        kept = _choose(items, probabilities, self.keep, self.scheme)
        pairs = list(zip(items, probabilities.tolist(), strict=True))
        confidence = float(np.prod([odds if item in kept else 1 - odds for item, odds in pairs]))
        label = self.task.with_groups(words.text, list(self._group(words, kept, grouped)))
        return Guess(
            Answer(label), confidence, items=tuple(each for each in pairs if each[1] > _LEAST_PROBABILITY)
        )

    def _group(
        self, words: _Words, items: Sequence[Item], scores: Floats
    ) -> Iterator[tuple[str, list[Item]]]:
        """Makes an event of each type that some argument clearly prefers. An argument joins those that it suits."""
        ends = (
            []
            if self.scheme.crosses_sentences
            else [each.end() for each in _SENTENCE_END.finditer(words.text)]
        )
        sentences = defaultdict(list)
        for item in items:
            sentences[np.searchsorted(ends, item.fragments[0][0], side="right")].append(item)
        for own in sentences.values():
            suits = np.stack([scores[words.within(item.fragments[0])].mean(axis=0) for item in own])
            main = suits.sum(axis=0).argmax()
            events = sorted({main, *suits[suits.max(axis=1) > suits[:, main] + 0.3].argmax(axis=1)})
            joins = suits[:, events] >= suits[:, events].max(axis=1, keepdims=True) - 0.15
            for event, members in zip(events, joins.T, strict=True):
                if members.any():
                    yield self.scheme.groups[event], [own[at] for at in np.flatnonzero(members)]

    def state(self) -> State:
        near = self.neighbours.state()
        config = {"encoder": to_json(self.encoder), "scheme": to_json(self.scheme), "keep": self.keep}
        tensors = {"moments": self.moments, "head": self.head, **self.ridge.tensors(), **near.tensors}
        return State(config | near.config, tensors)

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        encoder, scheme = (
            from_json(EncoderSettings, state.config["encoder"]),
            from_json(_Scheme, state.config["scheme"]),
        )
        ridge = Ridge.restore(state.tensors, _SHARPNESS, scheme.outputs)
        moments = state.tensors["moments"].reshape(2, ridge.landmarks.shape[1] - _SHAPES)
        head = state.tensors["head"].reshape(span_head.PRIOR.shape)
        return cls(
            task,
            encoder,
            scheme,
            moments,
            ridge,
            head,
            float(state.config["keep"]),
            Neighbours.restore(state),
        )


def _encoders(data: TrainingData, settings: StudentSettings) -> Sequence[EncoderSettings]:
    if settings.encoder:
        return [EncoderSettings(settings.encoder)]
    return (_MULTILINGUAL if data.multilingual else _ENGLISH)[: 2 if settings.effort == "full" else 1]


def _learn_scheme(task: Task, labels: Sequence[Demonstration]) -> _Scheme:
    counts: dict[str, int] = defaultdict(int)
    overlaps: dict[tuple[str, str], int] = defaultdict(int)
    groups, crossings, widest = set(), [], 1
    for each in labels:
        items = task.items(each.label)
        for item in items:
            counts[item.type] += 1
            widest = max(widest, len(find_words(_split_possessives(item.text))))
        for one, other in combinations(sorted(items, key=lambda item: item.type), 2):
            overlaps[one.type, other.type] += overlap(one.fragments, other.fragments) > 0
        for name, members in task.groups(each.label):
            if starts := [item.fragments[0][0] for item in members]:
                groups.add(name)
                crossings.append(bool(_SENTENCE_END.search(each.example.text, min(starts), max(starts))))
    usual = (
        pair
        for pair, count in overlaps.items()
        if count > _OVERLAP_SHARE * min(map(counts.__getitem__, pair))
    )
    crosses = sum(crossings) > 0.1 * len(crossings)
    return _Scheme(tuple(sorted(counts)), tuple(sorted(groups)), tuple(sorted(usual)), widest + 2, crosses)


def _split_possessives(text: str) -> str:
    """Makes an apostrophe a word of its own, since a span often ends before one."""
    return text.replace("'", "`").replace("’", "`")


def _read(encoder: EncoderSettings, examples: Sequence[Example], progress: Progress) -> list[_Words]:
    """Gives each word the mean of its tokens. The encoder also sees any context, after the text."""
    texts = [" ".join([each.text, *each.context.values()]) for each in examples]
    read = []
    for example, tokens in zip(examples, pretrained.encode(encoder, texts, progress), strict=True):
        found = word_tokens(_split_possessives(example.text), tokens)
        runs = np.array([(*place, run.start, run.stop) for place, run in found], int).reshape(-1, 4)
        at = np.arange(len(tokens))
        shares = ((runs[:, 2:3] <= at) & (at < runs[:, 3:])) / (runs[:, 3:] - runs[:, 2:3])
        read.append(
            _Words(example.text, runs[:, :2], shares.astype(np.float32) @ tokens.vectors.astype(np.float32))
        )
    return read


def _total(words: _Words, moments: Floats) -> Floats:
    return np.asarray(((words.vectors - moments[0]) / moments[1]).sum(axis=0))


def _features(read: Sequence[_Words], moments: Floats) -> Floats:
    """Joins each word's standardised vector to its shape, which an uncased encoder cannot see."""
    vectors = unit((np.concatenate([each.vectors for each in read]) - moments[0]) / moments[1])
    shapes = [
        _shape(each.text[start - 1 : start], each.text[start:end], each.text[end : end + 1])
        for each in read
        for start, end in each.places.tolist()
    ]
    return unit(np.hstack([vectors, _SHAPE_WEIGHT * np.array(shapes, np.float32).reshape(-1, _SHAPES)]))


@lru_cache(50_000)
def _shape(before: str, word: str, after: str) -> Floats:
    """Hashes a word's pattern, such as `Aaa` or `A00`, and the marks that touch it."""
    letters = "".join("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word)
    pattern = re.sub(r"(.)\1+", r"\1\1", letters)
    marks = [
        side + mark for side, mark in (("<", before), (">", after)) if mark.strip() and not mark.isalnum()
    ]
    hashes = [
        zlib.crc32(each.encode(errors="replace")) % _SHAPES for each in (pattern, f"^{pattern[0]}", *marks)
    ]
    return unit(np.bincount(hashes, minlength=_SHAPES).astype(np.float32))


def _targets(task: Task, scheme: _Scheme, words: _Words, labelled: Demonstration) -> Floats:
    targets = np.zeros((len(words.places), scheme.outputs), np.float32)
    typed, grouped = scheme.split(targets)
    for name, items in task.groups(labelled.label):
        for item in items:
            columns = [scheme.types.index(item.type), -1]
            for run in map(words.within, item.fragments):
                if run.start < run.stop:
                    typed[run, INSIDE, columns] = typed[run.start, FIRST, columns] = 1
                    typed[run.stop - 1, LAST, columns] = grouped[run, scheme.groups.index(name)] = 1
    return targets


def _landmarks(features: Floats, targets: Floats, rng: random.Random) -> Floats:
    """Samples the words. Marked ones, which are often few, may fill half of the sample."""
    if not len(features):
        return np.zeros((1, features.shape[1]), np.float32)
    order = np.array(rng.sample(range(len(features)), len(features)))
    marked = targets[order].any(axis=1)
    return features[order[best_first(1.0 * (marked & (marked.cumsum() <= _LANDMARKS // 2)))[:_LANDMARKS]]]


def _choose(items: Sequence[Item], probabilities: Floats, keep: float, scheme: _Scheme) -> list[Item]:
    """Takes the likeliest spans first, and skips one that overlaps another in a way that the labels do not."""
    kept: list[Item] = []
    for at in best_first(probabilities)[: (probabilities > keep).sum()]:
        item = items[at]
        touched = (other.type for other in kept if overlap(item.fragments, other.fragments))
        if all((min(item.type, name), max(item.type, name)) in scheme.overlaps for name in touched):
            kept.append(item)
    return kept
