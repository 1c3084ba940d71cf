"""Judges logical forms: the model's own, and labelled ones adapted to the text."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import ClassVar

import numpy as np

from verbicl_core.coverage import Encoder
from verbicl_core.coverage.words import words
from verbicl_core.evidence.alignment import Alignment
from verbicl_core.evidence.classifier import Classifier
from verbicl_core.evidence.judging import Case, Judge, model_sign
from verbicl_core.evidence.tagger import UNMARKED, Tagged, Tagger
from verbicl_core.evidence.votes import Votes
from verbicl_core.evidence.weights import Lesson, Weights
from verbicl_core.records import Demonstration, Example, Item, Label
from verbicl_core.tasks import Task
from verbicl_core.tasks.structure import Reading

_ROOTS = 3
_MARKINGS = 6
# The tagger leans towards leaving a word unmarked, and towards many short values.
_UNMARKED_COST, _VALUE_COST = 0.15, 0.05
# What a tag loses for each word, under a root that was never seen to hold it.
_STRANGE_COST = 0.25
# How the parts of the evidence add up to one sign, on the scale of log-probabilities.
BLEND = {"tags": 3.0, "root": 8.0, "alignment": 0.3, "new links": -1.0, "stray values": -3.0}


class FormJudge(Judge):
    prior: ClassVar[Weights] = {"model": 0.5, "labels": 1.0}

    def __init__(self, task: Task, seen: Sequence[Demonstration], encoder: Encoder) -> None:
        super().__init__(task, seen, encoder)
        structure = task.structure(seen)
        assert structure
        self._structure = structure
        read = [(each.example.text, structure.read(each.example.text, each.label)) for each in seen]
        self._tagger = Tagger([(text, form.values) for text, form in read], encoder)
        descriptions = {form.root: _in_words(form.root) for _, form in read}
        self._roots = Classifier([(text, form.root) for text, form in read], descriptions, encoder)
        self._alignment = Alignment([(_plain_words(text, form), form.symbols) for text, form in read])
        self._held: dict[str, set[str]] = {}
        for _, form in read:
            self._held.setdefault(form.root, {UNMARKED}).update(value.type for value in form.values)

    def case(self, example: Example, votes: Votes) -> Case:
        text = example.text
        tagged, roots = self._tagger.tag(text), self._roots.scores(text)
        forms: dict[str, tuple[Label, Reading]] = {}
        shares: dict[str, float] = {}
        offered = [*((answer.label, share) for answer, share in votes)]
        offered += [(form, 0.0) for form in dict.fromkeys(self._adapted(text, tagged, roots))]
        for form, share in offered:
            reading = self._structure.read(text, form)
            forms.setdefault(reading.identity, (form, reading))
            shares[reading.identity] = shares.get(reading.identity, 0.0) + share
        parts = [self.parts(text, reading, tagged, roots) for _, reading in forms.values()]
        signs = [
            {"model": model_sign(share), "labels": sum(BLEND[name] * each[name] for name in BLEND)}
            for share, each in zip(shares.values(), parts, strict=True)
        ]
        return Case(example, votes, [form for form, _ in forms.values()], signs)

    def lessons(self, cases: Sequence[tuple[Case, Label]]) -> list[Lesson]:
        """Where no option is right, the nearest count as best. Picks differ widely, so that is common."""
        lessons = []
        for case, label in cases:
            right, *options = (self._structure.read(case.example.text, f) for f in (label, *case.options))
            likeness = [right.likeness(option) for option in options]
            if best := max(likeness):
                lessons.append(Lesson(case.signs, [each == best for each in likeness], best**2))
        return lessons

    def parts(self, text: str, form: Reading, tagged: Tagged, roots: dict[str, float]) -> dict[str, float]:
        scores = tagged.of(UNMARKED) - _UNMARKED_COST
        for value in form.values:
            inside = tagged.inside(value)
            scores[inside] = tagged.of(value.type)[inside]
        return {
            "tags": float(scores.sum()),
            "root": roots.get(form.root, 0.0),
            "alignment": self._alignment.fit(_plain_words(text, form), form.symbols),
            "new links": form.new_links,
            "stray values": form.stray_values,
        }

    def _adapted(self, text: str, tagged: Tagged, roots: dict[str, float]) -> Iterator[str]:
        for root in sorted(roots, key=lambda root: -roots[root])[:_ROOTS]:
            for values in _markings(text, tagged, self._held[root]):
                yield from self._structure.filled(root, values)


def _markings(text: str, tagged: Tagged, usual: set[str]) -> Iterator[list[Item]]:
    """The likeliest ways to mark the text's values, by beam search over its words."""
    costs = [_UNMARKED_COST * (tag == UNMARKED) + _STRANGE_COST * (tag not in usual) for tag in tagged.tags]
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
        runs = [
            (tag, [w for _, w in run]) for tag, run in groupby(zip(tags, tagged.words, strict=True), _tag)
        ]
        yield [
            Item(tag, text[run[0][0] : run[-1][1]], ((run[0][0], run[-1][1]),)) for tag, run in runs if tag
        ]


def _tag(word: tuple[str, object]) -> str:
    return word[0]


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
