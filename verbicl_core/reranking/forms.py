"""Ranks logical forms: the model's own, and labelled ones adapted to the text."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from verbicl_core.coverage import Encoder, Tokens
from verbicl_core.coverage.words import words
from verbicl_core.records import Demonstration, Example, Item, Label
from verbicl_core.reranking.alignment import Alignment
from verbicl_core.reranking.base import Candidates, Reranker, model_feature
from verbicl_core.reranking.classifier import Classifier, mean_pool
from verbicl_core.reranking.tagger import UNMARKED, Tagged, Tagger
from verbicl_core.reranking.votes import Votes
from verbicl_core.reranking.weights import TrainingExample, Weights
from verbicl_core.tasks import Task
from verbicl_core.tasks.parse import Parse
from verbicl_core.tasks.structure import Reading

_ROOTS = 3
_MARKINGS = 10
# The tagger leans towards leaving a word unmarked, and towards many short values.
_UNMARKED_COST, _VALUE_COST = 0.2, 0.15
# What a tag loses for each word, under a root that was never seen to hold it.
_STRANGE_COST = 0.25
# How the parts of the evidence add up to one feature, on the scale of log-probabilities.
_BLEND = {
    "tags": 6.0,
    "root": 8.0,
    "alignment": 0.4,
    "known values": 1.2,
    "values": -1.0,
    "repeated slots": -1.0,
    "new links": -2.0,
    "stray values": -3.0,
}


class FormReranker(Reranker):
    prior: ClassVar[Weights] = {"model": 0.5, "labels": 1.0}

    def __init__(self, task: Task, seen: Sequence[Demonstration], encoder: Encoder) -> None:
        super().__init__(task, seen, encoder)
        assert isinstance(task, Parse)
        structure = task.structure(seen)
        self._structure = structure
        texts = [each.example.text for each in seen]
        forms = [structure.read(each.example.text, each.label) for each in seen]
        self._held: dict[str, set[str]] = {}
        for form in forms:
            self._held.setdefault(form.root, {UNMARKED}).update(value.type for value in form.values)
        self._values = {(value.text.lower(), value.type) for form in forms for value in form.values}
        self._tagger = Tagger([(text, form.values) for text, form in zip(texts, forms, strict=True)], encoder)
        self._roots = Classifier(
            [
                (mean_pool(each, form.values), form.root)
                for each, form in zip(encoder.encode(texts), forms, strict=True)
            ],
            dict(zip(self._held, encoder.encode([_in_words(root) for root in self._held]), strict=True)),
        )
        self._alignment = Alignment(
            [(_plain_words(text, form), form.symbols) for text, form in zip(texts, forms, strict=True)]
        )

    def candidates(self, example: Example, votes: Votes) -> Candidates:
        text, [tokens] = example.text, self.encoder.encode([example.text])
        tagged = self._tagger.tag(text, tokens)
        said = [(answer.label, self._structure.read(text, answer.label), share) for answer, share in votes]
        adapted = dict.fromkeys(self._adapted(text, tokens, tagged, [reading for _, reading, _ in said]))
        forms: dict[str, tuple[Label, Reading]] = {}
        shares: dict[str, float] = defaultdict(float)
        for form, reading, share in [
            *said,
            *((form, self._structure.read(text, form), 0.0) for form in adapted),
        ]:
            forms.setdefault(reading.identity, (form, reading))
            shares[reading.identity] += share
        parts = [self._parts(text, tokens, tagged, reading) for _, reading in forms.values()]
        features = [
            {"model": model_feature(share), "labels": sum(_BLEND[name] * each[name] for name in _BLEND)}
            for share, each in zip(shares.values(), parts, strict=True)
        ]
        return Candidates(example, votes, [form for form, _ in forms.values()], features)

    def training_examples(self, candidates: Candidates, label: Label) -> list[TrainingExample]:
        right = [self.task.same(candidates.example.text, option, label) for option in candidates.options]
        return [TrainingExample(candidates.features, right)] if any(right) else []

    def _parts(self, text: str, tokens: Tokens, tagged: Tagged, form: Reading) -> dict[str, float]:
        scores = tagged.of(UNMARKED) - _UNMARKED_COST
        for value in form.values:
            inside = tagged.inside(value)
            scores[inside] = tagged.of(value.type)[inside]
        return {
            "tags": float(scores.sum()),
            "root": self._roots.scores(mean_pool(tokens, form.values)).get(form.root, 0.0),
            "alignment": self._alignment.fit(_plain_words(text, form), form.symbols),
            "known values": sum((value.text.lower(), value.type) in self._values for value in form.values),
            "values": len(form.values),
            "repeated slots": len(form.values) - len({value.type for value in form.values}),
            "new links": form.new_links,
            "stray values": form.stray_values,
        }

    def _adapted(self, text: str, tokens: Tokens, tagged: Tagged, said: Sequence[Reading]) -> Iterator[str]:
        """Under the likeliest roots and the model's: the tagger's values, and the model's with the tagger's tags."""
        scores = self._roots.scores(mean_pool(tokens))
        roots = [*sorted(scores, key=lambda root: -scores[root])[:_ROOTS], *(form.root for form in said[:1])]
        for root in dict.fromkeys(root for root in roots if root in self._held):
            costs = np.array([_STRANGE_COST * (tag not in self._held[root]) for tag in tagged.tags])
            fitting = replace(tagged, scores=tagged.scores - costs)
            for values in (*_markings(text, fitting), *(_retagged(form.values, fitting) for form in said)):
                yield from self._structure.filled(root, values)


def _retagged(values: Sequence[Item], tagged: Tagged) -> list[Item]:
    tags = [tag for tag in tagged.tags if tag != UNMARKED]
    return [
        replace(value, type=max(tags, key=lambda tag: tagged.of(tag)[inside].sum(), default=value.type))
        for value in sorted(values, key=lambda value: value.fragments)
        for inside in [tagged.inside(value)]
    ]


def _markings(text: str, tagged: Tagged) -> Iterator[list[Item]]:
    """The likeliest ways to mark the text's values, by beam search over its words."""
    costs = [_UNMARKED_COST * (tag == UNMARKED) for tag in tagged.tags]
    beams: list[tuple[float, tuple[str, ...]]] = [(0.0, ())]
    for row in tagged.scores - np.array(costs):
        likely = [(float(row[at]), tagged.tags[at]) for at in np.argsort(-row, kind="stable")[:3]]
        longer = (
            (total + score - _VALUE_COST * (tag != UNMARKED and tags[-1:] != (tag,)), (*tags, tag))
            for total, tags in beams
            for score, tag in likely
        )
        beams = sorted(longer, reverse=True)[:_MARKINGS]
    for _, tags in beams:
        yield tagged.marked(text, tags)


def _plain_words(text: str, form: Reading) -> list[str]:
    """The text's words, each copied one replaced by the name of what holds it."""
    return [
        next(
            (v.type for v in form.values if v.fragments[0][0] <= start < v.fragments[0][1]),
            text[start:end].lower(),
        )
        for start, end in words(text)
    ]


def _in_words(symbol: str) -> str:
    """`IN:GET_WEATHER` and `getWeather` both give "get weather"."""
    return (
        " ".join(re.findall(r"[^\W\d_][a-z]+|[^\W\d_a-z]+(?![a-z])", symbol.rpartition(":")[2])).lower()
        or symbol
    )
