"""The header, and the text, id and label columns, of tables that do not use our names."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.readings import pairs, remarked
from verbicl_core.errors import UserError

ROWS = [
    ("The wait was far too long", "negative"),
    ("Lovely staff and a clean room", "positive"),
    ("Nobody answered the phone all day", "negative"),
    ("I was seen on time for once", "positive"),
    ("Parking cost more than the visit", "negative"),
    ("Good", "positive"),
]
TEXTS = [text for text, _ in ROWS]
ASKED = "Please tell us in your own words how your visit went"


def table(header, line):
    rows = (line.format(n=n, text=text, label=label, bit=n % 2) for n, (text, label) in enumerate(ROWS))
    return "\n".join([header, *rows] if header else rows) + "\n"


@pytest.mark.parametrize(
    ("header", "line"),
    [
        (f"Timestamp,{ASKED},Sentiment", "2026/03/0{n} 9:15:02 AM GMT+1,{text},{label}"),
        (f"Zeitstempel,{ASKED},Urteil", "0{n}.03.2026 09:15,{text},{label}"),
        (f"Submitted,{ASKED}", "{n} March 2026,{text}"),
        (f"Email,{ASKED}", "p{n}@example.org,{text}"),
        (f"{ASKED},Sentiment", "{text},{label}"),
        (f"{ASKED},Stars (1-5)", "{text},{n}"),
        ("How was your visit?,Urteil", "{text},{label}"),
        (f"{ASKED},Mood", "{text},{label}"),
        ("What did you think of us?", "{text}"),
        ("Q1,Q2", "{text},{bit}"),
        ("V1,V2", "{text},{label}"),
        ("Case,Avis", "T-10{n},{text}"),
        ("sha1,Avis", "{n}f3a9c0de11b2,{text}"),
        ("Feedback", "{text}"),
        ("Comments", "{text}"),
        ("Customer feedback", "{text}"),
        ("Spring survey\n\nFeedback", "{text}"),
        ("# Exported: 2026-03-01\nFeedback", "{text}"),
        ("Satz, Urteil", "{text}, {label}"),
        ("0", "{text}"),
        ("0,1", "{text},{label}"),
        ("0,1", "{text},{bit}"),
        (",0", "{n},{text}"),
        (",0,1", "{n},{text},{label}"),
        ('"","x"', '"{n}","{text}"'),
        ("Exported by,the shop\n\nSatz,Urteil", "{text},{label}"),
    ],
)
def test_a_header_in_any_words_is_no_example(load, header, line):
    reading = load("a.csv", table(header, line))
    assert [text for text, _ in pairs(reading)] == TEXTS
    assert {row.label for row in reading.rows} <= {None, "negative", "positive", "0", "1"}
    assert reading.options.header and remarked(reading, "as the header")


def test_one_unfamiliar_word_above_sentences_is_a_header(load):
    assert [row.text for row in load("a.csv", "\n".join(["Rückmeldung", *TEXTS[:5]])).rows] == TEXTS[:5]


@pytest.mark.parametrize(
    "line", ["{text}", "{text},{label}", "{label},{text}", "{n},{text},{bit}", "T-{n},2026-03-01,{text}"]
)
@settings(max_examples=8)
@given(
    first=st.sampled_from(
        ["Too slow", "Why so slow?", "No comment.", "Please send me your address", "5 stars", "Great!"]
    )
)
def test_a_first_example_is_no_header(load, line, first):
    content = line.format(n=9, text=first, label="negative", bit=1) + "\n" + table("", line)
    reading = load("a.csv", content)
    assert [text for text, _ in pairs(reading)] == [first, *TEXTS] and remarked(reading, "No header")


@pytest.mark.parametrize("rare", ["neutral", "no opinion"])
def test_a_class_that_only_the_first_row_has_is_no_header(load, rare):
    content = f"It was neither here nor there,{rare}\n" + table("", "{text},{label}")
    assert [label for _, label in pairs(load("a.csv", content))][:2] == [rare, "negative"]


def test_values_that_are_also_column_names_make_no_later_header(load):
    content = table("Satz,Art,Weg", "{text},Complaint,Web").replace("day,Complaint,Web", "day,Complaint,Post")
    assert [row.text for row in load("a.csv", content).rows] == TEXTS


def test_columns_that_pandas_numbered_are_told_by_what_they_hold(load):
    assert pairs(load("a.csv", table(",0,1", "{n},{text},{label}"))) == ROWS


def test_commas_in_a_table_of_one_column_are_text(load):
    content = 'Feedback\nSlow, but good\nFine\n"Cold, and ""late"""\n'
    assert [text for text, _ in pairs(load("a.csv", content))] == [
        "Slow, but good",
        "Fine",
        'Cold, and "late"',
    ]


@pytest.mark.parametrize("name", ["Ticket ID", "ticketId", "ID_ticket", "Ticket #", "Case number", "Ref"])
def test_an_id_column_is_known_by_its_words(load, name):
    reading = load("a.csv", table(f"{name},Description", "T-{n},{text}"))
    assert [(row.id, row.text) for row in reading.rows] == [(f"T-{n}", text) for n, text in enumerate(TEXTS)]
    assert remarked(reading, f'"Description" as the text, "{name}" as the id')


@pytest.mark.parametrize("header", ["text,user_id", "text,label_id", "text,Phone number", "text,Paid"])
def test_other_numbers_are_no_ids(load, header):
    assert load("a.csv", table(header, "{text},{n}")).options.id_column == ""


def test_a_column_that_repeats_outside_the_sample_is_no_id(load, monkeypatch):
    monkeypatch.setattr("verbicl_core.formats.columns._SAMPLE", 2)
    content = table("Customer ID,Ticket ID,text", "C{n},T{n},{text}").replace("C4", "C1")
    assert load("a.csv", content).options.id_column == "Ticket ID"


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("question,answer", ASKED + ",{text}"),
        ("prompt,response", ASKED + " ({bit}),{text}"),
        ("Frage,Antwort", ASKED + ",{text}"),
        ("review,details", "{n},{text}"),
        ("title,Description", "Visit {n},{text}"),
    ],
)
def test_the_text_is_the_column_that_varies(load, header, line):
    reading = load("a.csv", table(header, line))
    assert [row.text for row in reading.rows] == TEXTS
    assert remarked(reading, f'"{header.split(",")[1]}" as the text')


def test_one_word_answers_to_one_question_are_the_text(load):
    content = "question,answer\nHow was it?,Good\nHow was it?,Bad\nHow was it?,Good\n"
    assert [row.text for row in load("a.csv", content).rows] == ["Good", "Bad", "Good"]


def test_questions_that_vary_are_the_text(load):
    assert (
        load("a.csv", table("question,answer", "{text},It is number {n}")).options.text_column == "question"
    )


def test_our_own_names_need_no_remark(load):
    assert load("a.csv", table("id,text,label", "{n},{text},{label}")).remarks == []


COUNTS = [
    "2 taps are leaking",
    "3 lamps are broken",
    "1 window is cracked",
    "2 doors stick",
    "1 fan hums",
] * 2


@pytest.mark.parametrize("kind", ["classify", "entities"])
def test_a_count_at_the_start_of_each_line_is_text(load, kind):
    assert pairs(load("a.txt", "\n".join(COUNTS), kind)) == [(line, None) for line in COUNTS]


@pytest.mark.parametrize(
    ("lines", "classes"),
    [
        (COUNTS, "123"),
        (["0 taps work", "0 lamps work", *COUNTS], []),
        (["delivery was late", "billing is wrong", "delivery took a week"], ["delivery", "billing"]),
    ],
)
def test_lines_that_could_start_with_a_class_are_asked_about(load, lines, classes):
    with pytest.raises(UserError, match=r'"label-text".*"lines"'):
        load("a.txt", "\n".join(lines), labels=classes)
    assert load("a.txt", "\n".join(lines), labels=classes, format="lines").rows[0].text == lines[0]


def test_a_class_before_a_whole_sentence_is_a_label(load):
    content = "".join(f"{label} {text}\n" for text, label in ROWS)
    reading = load("a.txt", content, labels=["negative", "positive"])
    assert pairs(reading) == ROWS and remarked(reading, "a label, a space and a text")


def test_a_first_row_with_a_rare_class_is_an_example(load):
    rows = [("Not sure", "neutral"), *ROWS[:5]]
    assert pairs(load("a.csv", "".join(f"{text},{label}\n" for text, label in rows))) == rows


@pytest.mark.parametrize(
    ("header", "line"), [("v1,v2", "{label},{text}"), ("Column1,Column2", "{text},{label}")]
)
def test_placeholder_names_hide_no_labels(load, header, line):
    assert pairs(load("a.csv", table(header, line))) == ROWS


def test_all_three_header_rows_of_qualtrics_are_skipped(load):
    ids = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in ("startDate", "_recordId", "QID1_TEXT"))
    header = f"StartDate,ResponseId,Q1\nStart Date,Response ID,How was your visit?\n{ids}"
    reading = load("a.csv", table(header, "2026-03-0{n} 09:15:00,R_{n}x,{text}"))
    assert [(row.id, row.text) for row in reading.rows] == [(f"R_{n}x", text) for n, text in enumerate(TEXTS)]
