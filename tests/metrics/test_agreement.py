import pytest

from verbicl_core.metrics.agreement import agreement, nominal_alpha
from verbicl_core.records import Example, TaskSpec, Term
from verbicl_core.tasks import task_for

TEXT = Example("1", "Bern to Graz")


@pytest.mark.parametrize(
    ("coders", "published"),
    [
        # Krippendorff (2011), Computing Krippendorff's Alpha-Reliability: four observers, with missing data.
        (["123321412...", "1233224125.3", ".3332342251.", "12332441251."], 0.743),
        # The computational example in Wikipedia's article on the measure.
        ([".....34121133.3", "1.213343.......", "..21344.21133.4"], 0.691),
    ],
)
def test_alpha_matches_published_worked_examples(coders, published):
    units = [[value for value in unit if value != "."] for unit in zip(*coders, strict=True)]
    assert nominal_alpha(units) == pytest.approx(published, abs=5e-4)


def measured(kind, *answers):
    task = task_for(
        TaskSpec(kind, (Term("pos"), Term("neg")), (Term("From"), Term("To")) * (kind == "events"))
    )
    return agreement(task, [(TEXT, [task.validate(TEXT.text, each) for each in given]) for given in answers])


def test_one_class_throughout_is_undefined_and_not_zero():
    found = measured("classify", *[["pos", "pos"]] * 3, ["neg"])
    assert (found.value, found.figure, found.shared, found.identical) == (None, "undefined", 3, 3)
    assert "same class" in found.undefined
    assert measured("classify", ["pos", "pos"], ["neg", "neg"]).value == 1
    assert measured("classify", ["pos", "neg"], ["neg", "pos"]).value == -0.5


@pytest.mark.parametrize("kind", ["classify", "entities", "events", "parse"])
def test_nothing_shared_is_undefined(kind):
    assert "two people" in measured(kind).undefined


def test_spans_and_events_pool_f1_over_every_pair():
    bern, graz = ({"start": start, "end": start + 4, "type": "pos"} for start in (0, 8))
    assert measured("entities", [[bern, graz], [bern], [bern | {"type": "neg"}]]).value == 2 / 8
    assert "marked anything" in measured("entities", [[], []]).undefined
    origin, goal = {"role": "From", "fragments": [[0, 4]]}, {"role": "To", "fragments": [[8, 12]]}
    one, other = ([{"type": "pos", "arguments": each}] for each in ([origin, goal], [origin]))
    assert measured("events", [one, other]).value == measured("events", [other, one]).value == 2 / 3


def test_forms_must_match_exactly():
    found = measured("parse", ["go(a, b)", "go( a,b )"], ["go(a)", "go(b)"])
    assert (found.measure, found.value) == ("Exact match", 0.5)
