"""Learns which pairs of labelled entities are linked, and by which type."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from verbicl_core.coverage.tokens import Floats, batches
from verbicl_core.predictors.student import logistic, pretrained
from verbicl_core.predictors.student.relations import pairs
from verbicl_core.predictors.student.relations.pairs import PairEncoder
from verbicl_core.predictors.student.ridge import Regression, Ridge, sample_landmarks
from verbicl_core.predictors.student.spans.words import read
from verbicl_core.records import Demonstration, Progress
from verbicl_core.tasks.relations import Relations
from verbicl_core.tasks.relations.triples import Triple, entities_of, triples_of

SHARPNESS, _DAMPING = 2.0, 0.3
_LANDMARKS = 1_536
# Pairs come in blocks. The first few give the landmarks and the head, and the ridge learns from the first many.
_BLOCK_PAIRS, _SAMPLE_BLOCKS, _MOST_BLOCKS = 2_000, 3, 30
# This is where the head's weights start and, with few labels, stay. It follows the order of `head_features`.
PRIOR = np.array([4, 1, 0, 3, -5], np.float32)
_PRIOR_VARIANCE = 10.0


def head_features(scores: Floats) -> Floats:
    """Turns scores [pair, type and any] into features [pair, type, feature] for the head that all types share."""
    own, linked = scores[:, :-1], scores[:, -1:]
    best = own.max(axis=1, keepdims=True, initial=0)
    return np.stack(np.broadcast_arrays(own, linked, best, np.sqrt(own.clip(0)), np.float32(1)), axis=-1)


@dataclass(frozen=True)
class _Row:
    """One of the labels, with its place among them and its pairs of entities."""

    at: int
    labelled: Demonstration
    weight: float
    pairs: list[pairs.Pair]


class LinkFit:
    """Fits on weighted labels of short texts, a block at a time, so that memory does not grow with them.

    `types` are the relation types that the labels use, and `f1` is the held-out score on their own entities.
    """

    def __init__(
        self,
        task: Relations,
        encoder: PairEncoder,
        weighted: Iterable[tuple[Demonstration, float]],
        seed: int,
        progress: Progress,
    ) -> None:
        self._task, self._encoder, self._progress, self._rng = task, encoder, progress, random.Random(seed)
        rows = [
            _Row(at, each, weight, listed)
            for at, (each, weight) in enumerate(weighted)
            if (listed := pairs.pairs_of(entities_of(each.label)))
        ]
        # People's labels come first, so that they fill the sample before any answer does.
        rows = sorted(self._rng.sample(rows, len(rows)), key=lambda row: -row.weight)
        self.types = tuple(sorted({each["type"] for row in rows for each in row.labelled.label["relations"]}))
        self._blocks = list(batches(rows, lambda row: len(row.pairs), _BLOCK_PAIRS))
        self._sample: list[tuple[Floats, Floats, Floats]] = []
        self._sample += [self._arrays(at) for at in range(len(self._blocks))[:_SAMPLE_BLOCKS]]
        self._regression = Regression(self._landmarks(), SHARPNESS, len(self.types) + 1)
        for at in range(len(self._blocks))[:_MOST_BLOCKS]:
            self._regression.add(*self._arrays(at))
        self.ridge: Ridge = self._regression.solve(_DAMPING)
        self.head, self.f1 = self._fit_head()

    def held_out(self) -> Iterator[tuple[int, dict[Triple, float]]]:
        """Yields each label's place, and a logit for each triple that it could hold, by a fit that left it out."""
        for at, block in enumerate(self._blocks):
            logits = iter((self._held_out_features(at) @ self.head).ravel().tolist())
            for row in block:
                every = zip(self._triples(row), logits, strict=False)
                yield row.at, {triple: logit for triple, logit in every if self._task.allows(triple)}

    def _fit_head(self) -> tuple[Floats, float]:
        found: list[Floats] = [np.zeros((0, len(PRIOR)))]
        right: list[Floats] = [np.zeros(0)]
        for at, (_, targets, _) in enumerate(self._sample):
            triples = (each for row in self._blocks[at] for each in self._triples(row))
            allowed = np.fromiter(map(self._task.allows, triples), bool).reshape(targets[:, :-1].shape)
            found.append(self._held_out_features(at)[allowed])
            right.append(targets[:, :-1][allowed])
        features, truth = np.concatenate(found), np.concatenate(right)
        head = logistic.fit(features, truth, PRIOR, _PRIOR_VARIANCE)
        kept = logistic.probabilities(features, head) > 0.3
        return head, float(2 * truth[kept].sum() / max(1, truth.sum() + kept.sum()))

    def _held_out_features(self, at: int) -> Floats:
        arrays, sizes = self._arrays(at), (len(row.pairs) for row in self._blocks[at])
        is_learnt = at < _MOST_BLOCKS
        return head_features(
            self._regression.held_out(*arrays, sizes) if is_learnt else self.ridge.scores(arrays[0])
        )

    def _triples(self, row: _Row) -> Iterator[Triple]:
        return (Triple(head, name, tail) for head, tail in row.pairs for name in self.types)

    def _arrays(self, at: int) -> tuple[Floats, Floats, Floats]:
        """Returns the features of a block's pairs, their targets for each type and then for any, and their weights."""
        block, report = self._blocks[at], pretrained.step(self._progress, "Fitting", at, len(self._blocks))
        if at < len(self._sample):
            return self._sample[at]
        texts = read(self._encoder.encoder, [row.labelled.example for row in block], report)
        pairs_of_words = zip(block, texts, strict=True)
        vectors = [
            self._encoder.features(words, entities_of(row.labelled.label)) for row, words in pairs_of_words
        ]
        weights = np.repeat([row.weight for row in block], [len(row.pairs) for row in block])
        linked = np.array([each for row in block for each in self._linked(row)], np.float32)
        linked = linked.reshape(len(weights), len(self.types))
        return np.concatenate(vectors), np.c_[linked, linked.any(axis=1)], weights

    def _linked(self, row: _Row) -> Sequence[bool]:
        own = set(triples_of(row.labelled.label))
        return [each in own for each in self._triples(row)]

    def _landmarks(self) -> Floats:
        if not self._sample:
            return np.zeros((1, self._encoder.width), np.float32)
        vectors, targets, _ = map(np.concatenate, zip(*self._sample, strict=True))
        return sample_landmarks(vectors, targets, _LANDMARKS, self._rng)
