import re

from hypothesis import given
from hypothesis import strategies as st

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
