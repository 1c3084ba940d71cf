"""Trains the two learners on the values that suit each, and joins their answers into one label."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat
from math import prod
from typing import Self, cast

import numpy as np

from verbicl_core.coverage.encoder import MULTILINGUAL
from verbicl_core.errors import LabelError
from verbicl_core.predictors.student import pretrained
from verbicl_core.predictors.student.base import (
    Download,
    Guess,
    State,
    Student,
    StudentSettings,
    TrainingData,
    part,
)
from verbicl_core.predictors.student.fields import copier
from verbicl_core.predictors.student.fields.chooser import Chooser, Lesson, Option
from verbicl_core.predictors.student.fields.contexts import Contexts
from verbicl_core.predictors.student.fields.copier import Found, Reading
from verbicl_core.predictors.student.spans import SpanStudent
from verbicl_core.records import (
    Answer,
    EncoderSettings,
    Example,
    Item,
    Json,
    Progress,
    from_json,
    silent,
    to_json,
)
from verbicl_core.tasks import Task
from verbicl_core.tasks.fields import Fields
from verbicl_core.tasks.fields.values import fit, meaning, one_of, shown

# A field of open values gets an option for each that this many labels give where their text does not spell it.
_RECURS, _MOST_RECURRING = 2, 30
# F1 is highest when values are kept down to a chance of about half that F1.
_KEEP, _KEEP_SPAN = 0.4, 0.25
_CONTEXT_SHARE, _DOUBT = 0.5, 0.05
# About this much of the training's time goes to the spans.
_SPANS_SHARE = 0.6
_LEAST_PROBABILITY = 0.02
_WORD_LAYER = 7


@dataclass(frozen=True, eq=False)
class FieldStudent(Student):
    """Either learner is None if the labels give it nothing to learn."""

    task: Fields
    spans: SpanStudent | None
    contexts: Contexts
    reading: Reading
    chooser: Chooser | None

    @classmethod
    def downloads(cls, task: Task, data: TrainingData, settings: StudentSettings) -> list[Download]:
        marker = copier.span_task(cast(Fields, task))
        text, word = _encoders(data, settings)
        for_spans = SpanStudent.downloads(marker, data, settings) if marker.allowed() else []
        return list(dict.fromkeys([*for_spans, *map(pretrained.download, (text, word.name))]))

    @classmethod
    def train(
        cls, task: Task, data: TrainingData, settings: StudentSettings, progress: Progress = silent
    ) -> Self:
        task = cast(Fields, task)
        marker, marked, spans, chooser = copier.span_task(task), copier.span_data(task, data), None, None
        if any(each.label for each, _ in marked.weighted):
            spans = SpanStudent.train(marker, marked, settings, part(progress, 0, _SPANS_SHARE))
        contexts = Contexts.learn(
            [(each.example.text, marker.items(each.label)) for each, _ in marked.weighted]
        )
        options, lessons = _lessons(task, data)
        if options:
            rest = part(progress, _SPANS_SHARE, 1)
            chooser = Chooser.train(options, lessons, _encoders(data, settings), settings.seed, rest)
        return cls(task, spans, contexts, Reading.learn(task, [each for each, _ in data.weighted]), chooser)

    def predict(self, examples: Sequence[Example], progress: Progress = silent) -> list[Guess]:
        marked = self.spans.predict(examples, progress) if self.spans else repeat(None)
        chosen = self.chooser.predict(examples, progress) if self.chooser else repeat((np.zeros(0), ()))
        options = self.chooser.options if self.chooser else ()
        return [
            self._guess(
                example,
                spans,
                [(o.field, o.value, float(p)) for o, p in zip(options, odds, strict=True)],
                near,
            )
            for example, spans, (odds, near) in zip(examples, marked, chosen, strict=False)
        ]

    def _guess(
        self, example: Example, spans: Guess | None, options: list[Found], near: tuple[str, ...]
    ) -> Guess:
        """The confidence is the chance that every field is right."""
        odds_of_spans, taken = self._spans(example.text, spans)
        likely, copied = (
            self.reading.values(self.task, example.text, each.items()) for each in (odds_of_spans, taken)
        )
        label, chances = {}, [p if item in taken else 1 - p for item, p in odds_of_spans.items()]
        for name, type_ in self.task.types.items():
            own = [(value, p) for field, value, p in options if field == name]
            kept = [(value, p) for slot, value, p in copied if slot == name]
            if type_.fields:
                value: Json = self.reading.records(name, [term.name for term in type_.fields], copied)
            elif type_.many:
                value = list(
                    {
                        meaning(v, type_): v for v, _ in [*kept, *(each for each in own if each[1] > _KEEP)]
                    }.values()
                )
                chances += [p if p > _KEEP else 1 - p for _, p in own]
            else:
                none = 1 - sum(p for _, p in own)
                best = max(own, key=lambda each: each[1], default=(None, 0.0))
                best = best if best[1] > _KEEP or best[1] > none else (None, 0.0)
                value = max([best, *kept], key=lambda each: each[1])[0]
                chances.append(none if best[0] is None else best[1])
            with suppress(LabelError):  # A value outside the field's limits is no answer.
                label[name] = fit(value, type_)
        odds: dict[Item, float] = {}
        for slot, value, p in sorted([*likely, *options], key=lambda each: -each[2]):
            if p > _LEAST_PROBABILITY:
                odds.setdefault(Item(slot, shown(value)), p)
        answer = Answer(self.task.validate(example.text, label))
        # What a record implies is as likely as not, as far as anything here knows.
        odds |= {item: 0.5 for item in self.task.items(answer.label) if item not in odds}
        ranked = tuple(sorted(odds.items(), key=lambda each: -each[1]))
        return Guess(
            answer, max(0.0, prod(chances)), items=ranked, nearest=near or (spans.nearest if spans else ())
        )

    def _spans(self, text: str, guess: Guess | None) -> tuple[dict[Item, float], dict[Item, float]]:
        """Returns the likely spans by the mean of both learners, and those that are kept, in the text's order."""
        if not (guess and self.spans):
            return {}, {}
        judged = {*self.contexts.fields}
        odds = {item: p * (1 - _CONTEXT_SHARE * (item.type in judged)) for item, p in guess.items}
        for item, p in self.contexts.odds(text):
            odds[item] = odds.get(item, 0.0) + _CONTEXT_SHARE * p
        odds = {item: p for item, p in odds.items() if p > _LEAST_PROBABILITY}
        # A field that nearly every text fills is probably here too, however unsure each candidate is.
        for field in self.contexts.usual:
            total = sum(p for item, p in odds.items() if item.type == field)
            odds |= {item: p / min(1, total + _DOUBT) for item, p in odds.items() if item.type == field}
        kept = self.spans.scheme.choose(odds.items(), _KEEP_SPAN)
        return odds, {item: odds[item] for item in sorted(kept, key=lambda item: item.fragments)}

    def state(self) -> State:
        parts = {
            name: each.state() for name, each in (("spans", self.spans), ("chooser", self.chooser)) if each
        }
        tensors = {f"{name}.{key}": each for name, own in parts.items() for key, each in own.tensors.items()}
        return State(
            to_json({"contexts": self.contexts, "reading": self.reading})
            | {name: own.config for name, own in parts.items()},
            tensors,
        )

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        task = cast(Fields, task)
        spans = (
            SpanStudent.restore(copier.span_task(task), state.within("spans"))
            if "spans" in state.config
            else None
        )
        chooser = Chooser.restore(state.within("chooser")) if "chooser" in state.config else None
        learnt = {
            *(spans.scheme.types if spans else ()),
            *(each.field for each in (chooser.options if chooser else ())),
        }
        if not learnt <= task.slots.keys():
            raise ValueError("it was trained for other fields")
        contexts, reading = (
            from_json(Contexts, state.config["contexts"]),
            from_json(Reading, state.config["reading"]),
        )
        return cls(task, spans, contexts, reading, chooser)


def _encoders(data: TrainingData, settings: StudentSettings) -> tuple[str, EncoderSettings]:
    """Returns the chooser's encoders for whole texts and for words. The second is the span student's quick one."""
    if settings.encoder:
        return settings.encoder, EncoderSettings(settings.encoder)
    if data.multilingual:
        return MULTILINGUAL, EncoderSettings(MULTILINGUAL, _WORD_LAYER)
    for_texts = pretrained.E5_BASE if settings.effort == "full" else pretrained.E5_SMALL
    return for_texts, EncoderSettings(pretrained.E5_SMALL, _WORD_LAYER)


def _lessons(task: Fields, data: TrainingData) -> tuple[list[Option], list[Lesson]]:
    """Returns the options of all fields, in their order, and each text with those that its label has."""

    def unspelt(text: str, label: Json) -> Iterator[tuple[str, Json]]:
        for path, value, _, place in task.located(text, label):
            if len(path) < 3 and not (place and copier.is_copied(task, str(path[0]))):
                yield str(path[0]), value

    given = [list(dict.fromkeys(unspelt(each.example.text, each.label))) for each, _ in data.weighted]
    counts, options = Counter(pair for pairs in given for pair in pairs), []
    for name, type_ in task.types.items():
        recurring = [value for (field, value), n in counts.most_common() if field == name and n >= _RECURS]
        listed = (True, False) if type_.kind == "boolean" else type_.choices or recurring[:_MOST_RECURRING]
        options += [
            Option(name, value, type_.many) for value in {meaning(v, type_): v for v in listed}.values()
        ]
    position = {
        (each.field, meaning(each.value, one_of(task.types[each.field]))): at
        for at, each in enumerate(options)
    }
    lessons = []
    for at, ((each, weight), pairs) in enumerate(zip(data.weighted, given, strict=True)):
        keys = ((name, meaning(value, task.types[name])) for name, value in pairs)
        chosen = sorted({position[key] for key in keys if key in position})
        lessons.append(
            Lesson(each.example, chosen, weight, each.example.id if at < len(data.labels) else None)
        )
    return options, lessons
