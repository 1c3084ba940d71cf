import random

import numpy as np
import pytest

from verbicl_core.predictors.student.forms.alignment import Pair, align
from verbicl_core.predictors.student.forms.grammar import ROOT, Grammar
from verbicl_core.predictors.student.forms.productions import COPY, END, Step, induce
from verbicl_core.predictors.student.forms.values import Text
from verbicl_core.tasks.forms import identity

NOTATIONS = {
    "calls": [
        ("how big is New York", "answer(size(stateid('new york')))"),
        ("all rivers", "answer(river(all))"),
        ("name the lakes", "answer(lake(all))"),
        ("people in austin texas", "answer(population(cityid('austin', 'tx')))"),
    ],
    "lambda": [
        ("buses to new york", "( lambda $v0 e ( and ( bus $v0 ) ( to $v0 new_york:_ci ) ) )"),
        (
            "buses from oslo to a town with a port",
            "(lambda $x e (and (bus $x) (exists $y (and (town $y) (port $y) (to $x $y))) (from $x oslo:_ci)))",
        ),
        ("what is osl", "osl:_ap"),
    ],
    "prolog": [
        ("states next to ohio", "answer(A,(state(A),next_to(A,B),const(B,stateid(ohio))))"),
        ("how many lakes", "answer(A,count(B,lake(B),A))"),
        ("states with no lake", r"answer(A,(state(A),\+ (lake(B),loc(B,A))))"),
        ("what lies somewhere", "answer(A,(place(A),loc(A,B)))"),
    ],
    "intents": [
        ("wake me at 5pm on the 21st", "[IN:ALARM [SL:TIME at 5 pm ] [SL:DAY the 21st ] ]"),
        ("call Tim's mum", "[IN:CALL [SL:WHO [IN:FIND [SL:OF Tim ] [SL:KIN mum ] ] ] ]"),
        ("stop", "[IN:STOP ]"),
        ("給小明打電話", "[IN:CALL [SL:WHO 小明 ] ]"),
    ],
    "orders": [
        ("two pies with green olives", "(ORDER (PIZZA (NUMBER 2 ) (TOPPING GREEN_OLIVES ) ) )"),
        ("a pie, no ham, and a cola", "(ORDER (PIZZA (NUMBER 1 ) (NOT (TOPPING HAM ) ) ) (DRINK COLA ) )"),
    ],
}


def notation_of(pairs):
    return induce([(Text(text), form) for text, form in pairs])


@pytest.mark.parametrize("pairs", NOTATIONS.values(), ids=NOTATIONS)
def test_a_form_is_written_back_from_its_productions(pairs):
    notation = notation_of(pairs)
    for text, form in pairs:
        assert identity(notation.write(Text(text), notation.derive(Text(text), form))) == identity(form)


@pytest.mark.parametrize("pairs", NOTATIONS.values(), ids=NOTATIONS)
def test_any_walk_through_the_grammar_is_well_formed(pairs):
    notation, rng, numbers = notation_of(pairs), random.Random(0), {END: 0}
    paths = [
        [numbers.setdefault(step.production, len(numbers)) for step in notation.derive(Text(text), form)]
        for text, form in pairs
    ]
    grammar, text = Grammar(list(numbers), paths, [1.0] * len(paths), {}), Text("one two three")
    for _ in range(100):
        hole, steps = ROOT, []
        while hole:
            seen_here = grammar.features(hole)[:, -1] == 0
            options = seen_here.nonzero()[0] if seen_here.any() else range(not hole.repeats, len(numbers))
            production = grammar.productions[at := rng.choice(options)]
            steps.append(Step(production, (0, rng.randint(1, 3)) if COPY in production.gaps else None))
            hole = grammar.advance(hole, at)
        assert identity(notation.write(text, steps))


@pytest.mark.parametrize(
    ("seen", "form", "words", "written"),
    [
        ("to New York", "go(new_york:ci)", "San Jose", "go(san_jose:ci)"),
        ("green olives", "(TOPPING GREEN_OLIVES )", "red onion", "(TOPPING RED_ONION )"),
        ("green olives", "(TOPPING green olives )", "red onion", "(TOPPING red onion )"),
        ("at 5pm", "[SL:TIME 5 pm ]", "7pm 21st", "[SL:TIME 7 pm 21st ]"),
        ("in five minutes", "minutes(5)", "twenty-one", "minutes(21)"),
        ("at 9 pm", "time('21:00')", "6:15 am", "time('06:15')"),
        ("at 5pm", "time(1700)", "eight thirty am", "time(830)"),
    ],
)
def test_a_new_value_is_written_as_the_labelled_one_was(seen, form, words, written):
    notation, text = notation_of([(seen, form)]), Text(words)
    [(production, _)] = notation.derive(Text(seen), form)
    assert notation.write(text, [Step(production, (0, len(text.words)))]) == written


def test_two_arguments_stay_two_where_the_text_has_their_comma():
    text, form = "fly to Austin, Texas", "city(austin,texas)"
    assert [step.span for step in notation_of([(text, form)]).derive(Text(text), form)] == [(2, 3), (4, 5)]


def test_a_word_that_is_in_a_text_by_chance_is_not_copied():
    text, form = NOTATIONS["calls"][1]
    assert not any(step.span for step in notation_of(NOTATIONS["calls"]).derive(Text(text), form))


def test_words_are_aligned_with_the_symbols_that_they_come_with():
    # Word n calls for symbol n, and word 4 is in every text.
    forms = [[0, 2], [0, 3], [1, 2], [1, 3]] * 2
    pairs = [Pair(np.array([*each, 4]), np.array(each), np.ones((3, 2)), np.ones(2)) for each in forms]
    for links in align(pairs, 5, 4):
        assert (links > 0.5).tolist() == [[True, False], [False, True], [False, False]]
