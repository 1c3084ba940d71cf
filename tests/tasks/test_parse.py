import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from verbicl_core.errors import LabelError
from verbicl_core.records import Answer, Example, TaskSpec
from verbicl_core.tasks import task_for

TASK = task_for(TaskSpec("parse"))
EXAMPLE = Example("1", "a question")


def judged(gold, predicted):
    [row] = TASK.compare(EXAMPLE, gold, Answer(predicted) if predicted else None)
    return row


@pytest.mark.parametrize(
    ("gold", "predicted", "kind"),
    [
        ("f(g('new york', _))", "f ( g('new york',_) )", "correct"),
        ("f(g('new york'))", "f(g('newyork'))", "value"),
        ("f(g('ohio'))", "f(g('Ohio'))", "value"),
        ("f(g('a (b'))", "f(g('o'hare'))", "value"),
        ("f(g('ohio'))", "f(h('ohio'))", "structural"),
        ("f(ohio)", "f(new york)", "value"),
        ("f(a, b)", "f(a)", "structural"),
        ("f(a, b)", "f(a b)", "structural"),
        ("(lambda $0 e (to $0 oslo:ci))", "( lambda $v0 e ( to $v0 oslo : ci ) )", "correct"),
        ("(lambda x (f x))", "(lambda y (f y))", "correct"),
        ("(lambda $0 (some $1 (p $0 $1)))", "(lambda $0 (some $1 (p $1 $0)))", "structural"),
        ("(and (some $1 (p $1)) (some $2 (q $2)))", "(and (some $1 (p $1)) (some $1 (q $1)))", "correct"),
        ("(lambda $0 e (to $0 oslo:ci))", "(lambda $0 e (to $0 rome:ci))", "value"),
        ("(lambda $0 e (to $0 oslo:ci))", "(lambda $0 e (to $0 oslo:ap))", "structural"),
        ("answer(A,(city(A),loc(A,B),state(B)))", "answer(X,(city(X),loc(X,Y),state(Y)))", "correct"),
        ("pay($5)", "pay($6)", "value"),
        ("grade(A)", "grade(B)", "value"),
        ("ewr:_ap", "jfk:_ap", "value"),
        ("[IN:PLAY [SL:ARTIST AC / DC ] ]", "[IN:PLAY [SL:ARTIST AC/DC]]", "correct"),
        ("[IN:SEND [SL:TEXT it 's $5 :) ] ]", "[IN:SEND [SL:TEXT $6 ] ]", "value"),
        ("[IN:SEND [SL:TEXT hi ] ]", "[IN:SEND [SL:TEXT re:you ] ]", "value"),
        ("[IN:SEND [SL:TEXT hi ] ]", "[IN:SEND [SL:TO hi ] ]", "structural"),
        ("cat(x) AND run(x)", "cat(x) AND run(x)", "correct"),
        ("f(a)", None, "structural"),
    ],
)
def test_forms_are_compared_up_to_spacing_and_variable_names(gold, predicted, kind):
    assert judged(gold, predicted).kind == kind


@pytest.mark.parametrize(
    "form",
    ["", "f(a", "f(a))", "f(a]", "f(a) oops", "I do not know", "f('a)", "[IN:A [SL:B x ]", "()", "f(" * 500],
    ids=lambda form: form[:20],
)
def test_a_broken_form_is_refused(form):
    with pytest.raises(LabelError):
        TASK.validate("", form)


def test_a_form_is_read_from_its_wrapping():
    assert TASK.parse("", "```lisp\nOutput: (f a)\n```").label == "(f a)"


@pytest.mark.parametrize(
    ("gold", "predicted", "cause"),
    [
        ("f(g(a))", None, "unparseable"),
        ("f(g(a))", "f(zz(a))", "unknown symbol"),
        ("f(g(a))", "f(g(a, b))", "arity"),
        ("f(g(a))", "f(g(h(a)))", "missing or extra part"),
        ("f(g(h(a)))", "f(h(g(a)))", "parts misplaced"),
        ("[IN:A [SL:X a ] ]", "[IN:A [SL:Y a ] ]", "slot not seen with its intent"),
    ],
)
def test_structural_errors_have_a_cause(gold, predicted, cause):
    [row] = TASK.with_causes([judged(gold, predicted)], ["h(b)", "[IN:B [SL:Y b ] ]"])
    assert row.cause == cause


def test_a_rule_note_names_the_part_that_differs():
    mistake = judged("answer(size(city('austin', 'tx')))", "answer(size(city('austin', 'texas')))")
    assert TASK.rule_note(EXAMPLE, mistake) == "Here write city('austin', 'tx'), not city('austin', 'texas')."


def test_renaming_a_predicate_leaves_constants_alone():
    assert (
        TASK.rename("on(lamp(on), on('on'))", {"labels": {"on": "start"}}) == "start(lamp(on), start('on'))"
    )


@given(st.text(alphabet="ab$x0 ()[]{},:'\"\\", max_size=25))
def test_any_string_is_refused_or_matches_itself(form):
    with contextlib.suppress(LabelError):
        form = TASK.validate("", form)
        assert judged(form, form).kind == "correct"
        assert TASK.outline(form)
