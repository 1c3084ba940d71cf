"""The sentences and the bars that Results and the report lead with."""

from dataclasses import replace

import pytest

from tests.support.pages import open_page
from tests.support.runs import by_a_student, laid_down, with_test_set
from verbicl_core.records import Demonstration, Example, Hint
from verbicl_core.workflow.results.report import report
from verbicl_core.workflow.results.summary import summarise
from verbicl_core.workflow.results.takeaway import takeaway

PETS = ["cat", "dog"] * 10
SHOWN = (Demonstration(Example("d", "a labelled text"), "cat"),)


def noted(text):
    return (replace(SHOWN[0], hints=(Hint(1, text),)),)


@pytest.mark.parametrize(
    ("changed", "sentence"),
    [
        ({}, "It made no mistakes."),
        ({0: "no idea"}, 'Its only mistake is giving no valid reply for "cat".'),
        ({0: "eel", 1: "eel"}, 'Its 2 mistakes are all different, such as predicting "eel" for "cat".'),
        (
            {0: "eel", 1: "cat", 3: "cat"},
            'Its commonest mistake is predicting "cat" for "dog" (2 of 3 mistakes).',
        ),
    ],
)
def test_it_names_the_commonest_mistake(tmp_path, changed, sentence):
    project = with_test_set(tmp_path, PETS)
    laid_down(project, [changed.get(place, each) for place, each in enumerate(PETS)])
    found = takeaway(summarise(project))
    why = " In the score, every class counts equally." if changed else ""
    assert (found.meaning, found.mistakes) == (f"It got {20 - len(changed)} of the 20 right.{why}", sentence)


def test_it_says_that_notes_helped_only_where_chance_is_unlikely(tmp_path):
    project = with_test_set(tmp_path, PETS)
    helped = laid_down(project, PETS, demonstrations=noted("Mind the dogs."))
    slightly = laid_down(project, ["cat"] * 19 + ["dog"], demonstrations=noted("Mind the last."))
    assert "has not been measured" in takeaway(summarise(project, helped.id)).notes
    laid_down(project, ["cat"] * 20, demonstrations=SHOWN)
    found = takeaway(summarise(project, helped.id))
    assert found.sentence == "The language model scores 100.0% on 20 test texts."
    assert (found.notes, found.tone) == ("The notes helped, and raised the score by 66.7 points.", "better")
    assert [(bar.name, round(bar.value, 2)) for bar in found.bars] == [
        ("With notes", 1),
        ("Without notes", 0.33),
    ]
    unclear = takeaway(summarise(project, slightly.id))
    assert unclear.notes.endswith("which could be chance.") and not unclear.tone
    html = report(project, helped.id)
    assert html.index(found.sentence) < html.index('class="matrix') < html.index("How good is it?")


def test_the_page_opens_on_the_matrix_and_follows_the_address(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    project = with_test_set(tmp_path, PETS)
    by_a_student(project, [("cat", 0.5)] * 20, SHOWN)
    page = open_page(project, "results")
    assert any("The student, a small model, scores 33.3%" in each.proto.body for each in page.get("html"))
    assert len(page.get("plotly_chart")) == 1
    page.query_params["view"] = "names"
    assert page.run().dataframe[0].value["Likely range"].str.fullmatch(r"\d+% to \d+%").all()
    # Going back leaves the address with no view, and an unknown one is no error.
    for address in ({}, {"view": "nothing"}):
        page.query_params = {"project": project.path.name, **address}
        assert len(page.run().get("plotly_chart")) == 1 and not page.exception
