"""Chooses among a field's known values, by a logistic regression that all fields share.

Its evidence for an option comes from the text's cues, its words' vectors, its own vector and the option's name.
The weights are fitted on held-out texts.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from verbicl_core.coverage.tokens import Floats, batches, best_first, unit
from verbicl_core.predictors.student import pretrained
from verbicl_core.predictors.student.base import FOLDS, State, named_in
from verbicl_core.predictors.student.fields import cues
from verbicl_core.predictors.student.fields.cues import Cues
from verbicl_core.predictors.student.pretrained import Neighbours, embed, whole_text
from verbicl_core.predictors.student.ridge import Regression, Ridge
from verbicl_core.predictors.student.spans.words import SHAPES, Words, by_text, features, moments_of, read
from verbicl_core.records import EncoderSettings, Example, Json, Progress, from_json, to_json
from verbicl_core.tasks.fields.values import shown

_TEXT_SHARPNESS, _TEXT_DAMPING = 1.0, 1.0
_WORD_SHARPNESS, _WORD_DAMPING = 2.0, 0.3
_LANDMARKS = 1_536
_BLOCK_CHARACTERS = 12_000
# The cues come from this many characters of a text, and the words' vectors from fewer.
_READ, _READ_AS_WORDS = 8_000, 2_000
_MOST_HELD_OUT = 400
# The weights start here. The order is that of `_evidence`, and a constant comes last.
_PRIOR = np.array([2, 2, 2, 3, 2, 3, 1, 2, 2, -4], np.float32)
_SHARED_VARIANCE, _FIELD_VARIANCE = 2.0, 0.5


@dataclass(frozen=True)
class Option:
    """A value that a field could have. In a field of `many`, each option is taken or left on its own."""

    field: str
    value: Json
    many: bool

    @property
    def name(self) -> str:
        """Returns the words by which a text might name the option. Only the field's own say yes or no."""
        return cues.spoken(self.field if isinstance(self.value, bool) else shown(self.value))


@dataclass(frozen=True)
class Lesson:
    """A text with the positions of its options. It has an `id` if a person labelled it."""

    example: Example
    chosen: Sequence[int]
    weight: float
    id: str | None


@dataclass(frozen=True, eq=False)
class Chooser:
    """`head` has a row of weights for each option, and `names` a vector for each."""

    options: Sequence[Option]
    encoders: tuple[str, EncoderSettings]
    cues: Cues
    centre: Floats
    names: Floats
    by_text: Ridge
    moments: Floats
    by_word: Ridge
    head: Floats
    neighbours: Neighbours

    @classmethod
    def train(
        cls,
        options: Sequence[Option],
        lessons: Sequence[Lesson],
        encoders: tuple[str, EncoderSettings],
        seed: int,
        progress: Progress,
    ) -> Self:
        # People's labels come first, so that they are held out and become landmarks before any answer does.
        lessons = sorted(random.Random(seed).sample(lessons, len(lessons)), key=lambda each: -each.weight)
        texts = [whole_text(each.example, _READ) for each in lessons]
        targets = np.zeros((len(lessons), len(options)), np.float32)
        for row, each in zip(targets, lessons, strict=True):
            row[list(each.chosen)] = 1
        weights, checked = np.array([each.weight for each in lessons]), min(len(lessons), _MOST_HELD_OUT)

        found, named = [*map(cues.runs, texts)], [cues.name_runs(each.name) for each in options]
        by_cue = np.zeros((checked, len(options), cues.FEATURES))
        for fold in range(min(FOLDS, checked)):
            rest = [at for at in range(len(found)) if at >= checked or at % FOLDS != fold]
            others = Cues.fit([found[at] for at in rest], targets[rest], named)
            by_cue[fold::FOLDS] = others.scores(found[fold:checked:FOLDS])

        described = [f"{cues.spoken(each.field)}: {shown(each.value)}" for each in options]
        vectors = embed(encoders[0], [*described, *texts], progress)
        centre = vectors.mean(axis=0)
        names, vectors = np.split(unit(vectors - centre), [len(options)])
        regression = Regression(vectors[:_LANDMARKS], _TEXT_SHARPNESS, len(options))
        regression.add(vectors, targets, weights)
        text_ridge = regression.solve(_TEXT_DAMPING)
        on_text = regression.held_out(vectors[:checked], targets[:checked], weights[:checked], [1] * checked)

        moments, word_ridge, on_words = _fit_words(
            lessons, targets, named, options, encoders[1], checked, progress
        )
        likeness = vectors[:checked] @ names.T
        evidence = _evidence(options, found[:checked], by_cue, on_words, on_text, likeness)
        labelled = [at for at, each in enumerate(lessons) if each.id is not None]
        neighbours = Neighbours([str(lessons[at].id) for at in labelled], vectors[labelled])
        head = _fit_head(options, evidence, targets[:checked], weights[:checked])
        learnt = Cues.fit(found, targets, named)
        return cls(
            options, encoders, learnt, centre, names, text_ridge, moments, word_ridge, head, neighbours
        )

    def predict(
        self, examples: Sequence[Example], progress: Progress
    ) -> Iterator[tuple[Floats, tuple[str, ...]]]:
        """Yields each text's probability for each option, and its nearest labelled texts."""
        done = 0
        for block in batches(examples, lambda each: len(each.text[:_READ]), 2 * _BLOCK_CHARACTERS):
            report = pretrained.step(progress, "Labelling texts", done, len(examples))
            texts = [whole_text(each, _READ) for each in block]
            vectors, words = embed(self.encoders[0], texts, report), _read(self.encoders[1], block, report)
            pretrained.check_width(self.encoders[0], vectors, self.centre)
            pretrained.check_width(self.encoders[1].name, words[0].vectors, self.moments)
            vectors, found = unit(vectors - self.centre), [*map(cues.runs, texts)]
            on_words = _strongest(self.by_word.scores(features(words, self.moments)), words)
            on_text, likeness = self.by_text.scores(vectors), vectors @ self.names.T
            evidence = _evidence(self.options, found, self.cues.scores(found), on_words, on_text, likeness)
            odds = _probabilities((evidence * self.head).sum(axis=2), _groups(self.options))
            yield from zip(odds, self.neighbours.nearest(vectors), strict=True)
            done += len(block)

    def state(self) -> State:
        near = self.neighbours.state()
        config = {
            "options": to_json(self.options),
            "encoders": to_json(self.encoders),
            "cues": self.cues.vocabulary,
        }
        tensors = {"centre": self.centre, "names": self.names, "moments": self.moments, "head": self.head}
        tensors |= named_in("text", self.by_text.tensors()) | named_in("word", self.by_word.tensors())
        return State(
            config | near.config, {**tensors, **near.tensors, "cues": self.cues.tables.astype(np.float16)}
        )

    @classmethod
    def restore(cls, state: State) -> Self:
        config, tensors = state.config, state.tensors
        options = from_json(list[Option], config["options"])
        on_text, on_words = (
            Ridge.restore(state.within(name).tensors, sharpness, len(options))
            for name, sharpness in (("text", _TEXT_SHARPNESS), ("word", _WORD_SHARPNESS))
        )
        vocabulary, width = [str(run) for run in config["cues"]], on_text.landmarks.shape[1]
        return cls(
            options,
            from_json(tuple[str, EncoderSettings], config["encoders"]),
            Cues(
                vocabulary,
                tensors["cues"].astype(np.float32).reshape(cues.FEATURES, len(vocabulary), len(options)),
            ),
            tensors["centre"].reshape(width),
            tensors["names"].reshape(len(options), width),
            on_text,
            tensors["moments"].reshape(2, on_words.landmarks.shape[1] - SHAPES),
            on_words,
            tensors["head"].reshape(len(options), len(_PRIOR)),
            Neighbours.restore(state),
        )


def _read(encoder: EncoderSettings, examples: Sequence[Example], progress: Progress) -> list[Words]:
    return read(encoder, [Example(each.id, whole_text(each, _READ_AS_WORDS)) for each in examples], progress)


def _fit_words(
    lessons: Sequence[Lesson],
    targets: Floats,
    named: Sequence[set[str]],
    options: Sequence[Option],
    encoder: EncoderSettings,
    checked: int,
    progress: Progress,
) -> tuple[Floats, Ridge, Floats]:
    """Teaches a ridge the words of each option's strongest cue, so that it finds words like them.

    Returns the words' moments, the ridge, and each option's held-out score on the first `checked` texts.
    """
    marker = Cues.fit(
        [cues.runs(whole_text(each.example, _READ_AS_WORDS)) for each in lessons], targets, named
    )
    blocks = list(batches(lessons, lambda each: len(each.example.text[:_READ_AS_WORDS]), _BLOCK_CHARACTERS))

    def texts_of(at: int) -> list[Words]:
        report = pretrained.step(progress, "Training the student", at, len(blocks))
        return _read(encoder, [each.example for each in blocks[at]], report)

    def arrays(at: int, texts: Sequence[Words]) -> tuple[Floats, Floats, Floats]:
        marks = [np.zeros((len(words), len(options)), np.float32) for words in texts]
        for lesson, words, own in zip(blocks[at], texts, marks, strict=True):
            for option, place in zip(
                lesson.chosen, marker.best_places(cues.runs(words.text), lesson.chosen), strict=True
            ):
                own[words.within(place or (0, 0)), option] = 1
        weights = np.repeat([each.weight for each in blocks[at]], [len(words) for words in texts])
        return features(texts, moments), np.concatenate(marks), weights

    moments = moments_of(first := texts_of(0))
    vectors, marks, _ = arrays(0, first)
    landmarks = vectors[best_first(marks.max(axis=1))[:_LANDMARKS]]
    regression = Regression(
        landmarks if len(landmarks) else np.zeros((1, vectors.shape[1]), np.float32),
        _WORD_SHARPNESS,
        len(options),
    )
    for at in range(len(blocks)):
        regression.add(*arrays(at, texts_of(at)))
    ridge, held_out = regression.solve(_WORD_DAMPING), list[Floats]()
    for at in range(len(blocks)):
        if sum(map(len, held_out)) < checked:
            texts = texts_of(at)
            held_out.append(_strongest(regression.held_out(*arrays(at, texts), map(len, texts)), texts))
    return moments, ridge, np.concatenate(held_out)[:checked]


def _strongest(scores: Floats, texts: Sequence[Words]) -> Floats:
    """Returns [text, option, 2]: the best score of any word, and the sum over the words that score well."""
    own = by_text(scores, texts)
    return np.array(
        [[each.max(axis=0, initial=0), np.tanh((each - 0.15).clip(0).sum(axis=0))] for each in own]
    ).transpose(0, 2, 1)


def _evidence(
    options: Sequence[Option],
    found: Sequence[dict[str, Json]],
    by_cue: Floats,
    on_words: Floats,
    on_text: Floats,
    likeness: Floats,
) -> Floats:
    """Returns [text, option, feature]. The runs `found` in a text tell whether it has an option's name."""
    longest = [
        [run for run in runs if run.count(" ") == max(r.count(" ") for r in runs)]
        for runs in (cues.name_runs(each.name) for each in options)
    ]
    is_named = np.array(
        [[bool(name) and all(run in text for run in name) for name in longest] for text in found]
    )
    is_value = np.array([not isinstance(each.value, bool) for each in options])
    others = [on_text, likeness, is_named & is_value, is_named & ~is_value, np.ones_like(on_text)]
    return np.concatenate([by_cue, on_words, np.stack(others, axis=2)], axis=2, dtype=np.float32)


def _groups(options: Sequence[Option]) -> Floats:
    """Returns [option, group]. A text has at most one option of each group."""
    keys = [(each.field, at if each.many else None) for at, each in enumerate(options)]
    return np.array([[key == group for group, _ in groupby(keys)] for key in keys], np.float32)


def _probabilities(logits: Floats, groups: Floats) -> Floats:
    """Takes a softmax in each group, where having none of its options has the logit 0."""
    odds = np.exp(logits.clip(-30, 30), dtype=np.float64)
    return np.asarray(odds / (1 + odds @ groups @ groups.T))


def _fit_head(options: Sequence[Option], evidence: Floats, targets: Floats, weights: Floats) -> Floats:
    """Fits weights that all fields share, and each field's departures from them."""
    from scipy.optimize import minimize

    fields = list(dict.fromkeys(each.field for each in options))
    of_field = np.array([[each.field == name for name in fields] for each in options], float)
    groups = _groups(options)

    def rows(flat: Floats) -> Floats:
        shared, own = flat[: len(_PRIOR)], flat[len(_PRIOR) :].reshape(len(fields), -1)
        return np.asarray(_PRIOR + shared + of_field @ own)

    variances = np.repeat([_SHARED_VARIANCE, *[_FIELD_VARIANCE] * len(fields)], len(_PRIOR))

    def loss(flat: Floats) -> tuple[float, Floats]:
        logits = (evidence * rows(flat)).sum(axis=2).clip(-30, 30)
        each = np.log1p(np.exp(logits) @ groups).sum(axis=1) - (logits * targets).sum(axis=1)
        slopes = np.einsum(
            "to,tof->of", (_probabilities(logits, groups) - targets) * weights[:, None], evidence
        )
        gradient = np.concatenate([slopes.sum(axis=0), (of_field.T @ slopes).ravel()])
        return each @ weights + flat @ (flat / variances) / 2, gradient + flat / variances

    return rows(minimize(loss, np.zeros(len(variances)), jac=True, method="L-BFGS-B").x).astype(np.float32)
