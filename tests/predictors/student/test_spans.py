"""The student for entities and events, and the kernel ridge under it."""

from dataclasses import replace

import numpy as np

from tests.support.projects import QUICK_STUDENT
from verbicl_core.coverage.tokens import unit
from verbicl_core.predictors.student import TrainingData, dumps, train
from verbicl_core.predictors.student.ridge import Regression
from verbicl_core.records import Demonstration, Example, Item, TaskSpec
from verbicl_core.tasks import task_for

ENTITIES, EVENTS = task_for(TaskSpec("entities")), task_for(TaskSpec("events"), "typed")
CITIES = ["Oslo", "Paris", "Rome", "Berlin", "Madrid", "Vienna", "Lisbon", "Prague"]
VEHICLES = ["truck", "bus", "train", "ferry", "van", "tram"]


def item(text, words, name):
    start = text.index(words)
    return Item(name, words, ((start, start + len(words)),))


def entities(text, **marked):
    items = [item(text, words, name) for name, words in marked.items()]
    return Demonstration(Example(text, text), ENTITIES.with_items(text, items, ()))


def events(text, **vehicles):
    groups = [(name, [item(text, words, "vehicle")]) for name, words in vehicles.items()]
    return Demonstration(Example(text, text), EVENTS.with_groups(text, groups))


def assert_learns(task, labels, wanted):
    guesses = train(task, TrainingData(labels), QUICK_STUDENT).predict([each.example for each in wanted])
    assert [guess.answer.label for guess in guesses] == [each.label for each in wanted]


def test_spans_nest_where_the_labels_do():
    rows = [
        entities(f"She studied at {c} University last year.", city=c, school=f"{c} University")
        for c in CITIES
    ]
    assert_learns(ENTITIES, rows[1:], rows[:1])


def test_a_span_may_end_before_an_apostrophe():
    rows = [entities(f"We met {city}'s mayor.", city=city) for city in CITIES]
    assert_learns(ENTITIES, rows[1:], rows[:1])


def test_a_long_text_is_learnt_from_and_labelled_to_its_end():
    filler = "Nothing else happened that day. " * 40
    labels = [entities(f"We flew to {city} on Monday.", city=city) for city in CITIES[1:]]
    long = entities(f"{filler}We flew to Oslo on Monday.", city="Oslo")
    student = train(ENTITIES, TrainingData([*labels, long]), QUICK_STUDENT)
    [guess] = student.predict([long.example])
    assert guess.answer.label == long.label
    assert guess.items[0][0] == item(long.example.text, "Oslo", "city")
    assert guess.nearest[0] == long.example.id


def test_arguments_are_grouped_into_typed_events():
    rows = [
        each
        for one, other in zip(VEHICLES, VEHICLES[1:] + VEHICLES[:1], strict=True)
        for each in (
            events(f"The {one} was late, and hail smashed the {other}.", delay=one, damage=other),
            events(f"The {one} was late.", delay=one),
            events(f"Hail smashed the {one}.", damage=one),
        )
    ]
    assert_learns(EVENTS, rows, rows[:3])


def test_a_full_student_learns_from_the_pool():
    labels = [entities(f"We flew to {city} on Monday.", city=city) for city in CITIES[:4]]
    pool = [Example(city, f"We drove to {city} on Friday.") for city in CITIES[4:]]
    full = replace(QUICK_STUDENT, effort="full")
    alone, taught = (train(ENTITIES, TrainingData(labels, each), full) for each in ((), pool))
    assert dumps(alone) != dumps(taught)
    assert [guess.answer.label[0]["text"] for guess in taught.predict(pool)] == CITIES[4:]


def test_held_out_scores_are_those_of_a_fit_without_the_rows():
    rng = np.random.default_rng(0)
    vectors, targets, weights = unit(rng.normal(size=(40, 8))), rng.random((40, 2)), rng.uniform(0.3, 2, 40)
    whole, rest = (Regression(vectors[::2], 2.0, 2) for _ in range(2))
    whole.add(vectors, targets, weights)
    whole.solve(0.1)
    rest.add(vectors[5:], targets[5:], weights[5:])
    held_out = whole.held_out(vectors, targets, weights, [5, 0, 35])
    np.testing.assert_allclose(held_out[:5], rest.solve(0.1).scores(vectors[:5]), atol=1e-3)
