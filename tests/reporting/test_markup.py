import json
import re

from hypothesis import given
from hypothesis import strategies as st

from tests.support.outcomes import entity_task
from verbicl_core.records import Example
from verbicl_core.reporting import markup
from verbicl_core.reporting.markup import Mark, marked_text

TEXT = "abcdefghijkl"
FRAGMENTS = st.lists(st.integers(0, len(TEXT)), min_size=2, max_size=2, unique=True).map(
    lambda ends: tuple(sorted(ends))
)
MARKS = st.builds(
    Mark,
    st.lists(FRAGMENTS, max_size=2),
    st.sampled_from("XY"),
    st.sampled_from(["right", "wrong", "wanted"]),
)


@given(st.lists(MARKS, max_size=6))
def test_each_character_takes_the_first_tone_over_it_that_is_not_right(marks):
    html = marked_text(TEXT, marks)
    shown = {c: tone for tone, piece in re.findall(r'<mark class="(\w+)">([a-l]+)', html) for c in piece}
    for at, character in enumerate(TEXT):
        tones = [mark.tone for mark in marks if any(a <= at < b for a, b in mark.fragments)]
        assert shown.get(character) == min(tones, key=lambda tone: tone == "right", default=None)
    named = {
        (c, name) for c, names in re.findall(r'(\w)<span class="v-name">([^<]+)', html) for name in names[::4]
    }
    assert named == {(TEXT[end - 1], mark.name) for mark in marks for _, end in mark.fragments}


def test_a_marks_place_is_read_only_once_however_many_marks_there_are():
    class Counted(list):
        reads = 0

        def __iter__(self):
            Counted.reads += 1
            return super().__iter__()

    html = marked_text("ab " * 500, [Mark(Counted([(3 * n, 3 * n + 2)])) for n in range(500)])
    assert html.count("<mark") == Counted.reads == 500


def test_two_answers_are_shown_against_one_label():
    task, text = entity_task(["ILL"]), "flu or <gout>"
    right, wrong = (
        task.parse(text, json.dumps({"named entities": [{"name": name, "type": "ILL"}]}))
        for name in ("flu", "gout")
    )
    html = markup.comparisons(task, Example("1", text), right.label, {"Run 1": wrong, "Run 2": right})
    assert [part.split('"')[0] for part in html.split('<mark class="')[1:]] == ["wanted", "wrong", "right"]
    assert html.count("&lt;") == 3


def test_words_under_several_roles_name_each_role_once():
    marks = [Mark([(0, 5)], name) for name in ("affected", "cargo", "affected")]
    assert 'grain<span class="v-name">affected · cargo</span></mark>' in marked_text("grain spilt", marks)
