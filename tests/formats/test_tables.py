import datetime
import gzip
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from tests.support.readings import mentions, pairs, remarked
from verbicl_core.errors import UserError

ROWS = [("Good coffee, slow café", "yes"), ("They closed early again", "no"), ("I would go back", "yes")]
CLEAN = 'text,label\n"Good coffee, slow café",yes\nThey closed early again,no\nI would go back,yes\n'
BODY = CLEAN.partition("\n")[2]
SEMICOLONS = "text;label\n" + "".join(f"{text};{label}\n" for text, label in ROWS)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        BODY,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,\n"),
        CLEAN.replace("text,label", " Text , LABEL"),
        CLEAN.replace("text,label", "Satz,Urteil") + BODY.replace("o", "0").replace("n0", "no"),
        CLEAN.replace("back,yes", "back, YES "),
        "Reviews, spring\nExported by,the shop\n\n" + CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
    ids=range(17),
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(load, content):
    assert pairs(load("a.csv", content, labels=["yes", "no"]))[:3] == ROWS


def test_cells_stay_text(load):
    reading = load("a.csv", "id,text,label,zip\n007,NA,1,01\n008,None,0,\n009,null,1,2.50\n")
    assert pairs(reading) == [("NA", "1"), ("None", "0"), ("null", "1")]
    assert [(row.id, row.extra["zip"]) for row in reading.rows] == [
        ("007", "01"),
        ("008", ""),
        ("009", "2.50"),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,slow, but good,yes,web", "4 columns, and this row has 5"),
        ("2,slow, but good,yes,", "4 columns, and this row has 5"),
        ("2,slow", "this row has 2"),
        ('2,"slow" they said,no,web', "double quote"),
        ("2, ,no,web", "empty"),
        ("1,again,no,web", "also on line 2"),
        ("2,a\0b,no,web", "NUL"),
    ],
)
def test_a_bad_row_is_named_and_the_others_are_kept(load, row, cause):
    reading = load("a.csv", f'id,text,label,source\n1,"two\nlines",yes,web\n{row}\n3,fine,no,app\n')
    [problem] = reading.problems
    assert problem.line == 4 and cause in problem.cause
    assert [row.text for row in reading.rows] == ["two\nlines", "fine"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('text,label\n"never closed,yes\nfine,no\n', "Line 2: A double quote"),
        ("text,label,label\na,b,c\n", 'Two columns are called "label"'),
        ("id,label,source\n1,yes,web\n2,no,web\n", "No column seems to hold text"),
        ('{"id": 1, "note": " "}\n', "No column seems to hold text"),
        ("text,label\n", "no rows"),
        ("", "empty"),
    ],
    ids=range(6),
)
def test_an_unreadable_table_is_refused_with_its_cause(load, content, cause):
    with pytest.raises(UserError, match=cause):
        load("a.csv", content)


def test_quotes_in_a_tsv_are_text_unless_a_program_put_them_there(load):
    stray = 'text\tlabel\n"and so it opens\ta\nand here it closes"\tb\n'
    assert pairs(load("a.tsv", stray)) == [('"and so it opens', "a"), ('and here it closes"', "b")]
    written = 'text\tlabel\n"say ""hi"""\ta\n"two\nlines"\tb\n'
    assert pairs(load("a.tsv", written)) == [('say "hi"', "a"), ("two\nlines", "b")]


def test_a_class_named_like_a_column_is_no_header(load):
    content = "Is it open\tquestion\nIt is open\tcomment\nIs it shut\tquestion\nIt is shut\tcomment\n"
    assert len(pairs(load("a.tsv", content))) == 4


def test_a_title_above_a_headerless_table_is_not_taken_for_an_example(load):
    reading = load("a.tsv", "Questions\t\nrivers in ohio\triver(ohio)\nbig cities\tbig(city)\n", "parse")
    assert [problem.line for problem in reading.problems] == [1]
    assert [row.label for row in reading.rows] == ["river(ohio)", "big(city)"]


def test_a_prediction_is_never_the_label(load):
    reading = load("a.csv", "text,predicted_label,prediction\nfine,yes,yes\n", labels=["yes"])
    assert pairs(reading) == [("fine", None)]
    assert reading.rows[0].extra == {"predicted_label": "yes", "prediction": "yes"}


def test_two_columns_that_could_be_the_label_are_left_to_the_user(load):
    content = "the soup was cold\tweb\tno\nthe bread was warm\tapp\tyes\n"
    unsure = load("a.tsv", content)
    assert unsure.options.label_column == "" and remarked(unsure, '"2", "3"')
    assert [label for _, label in pairs(load("a.tsv", content, label_column="3"))] == ["no", "yes"]
    assert load("a.tsv", content, labels=["yes", "no"]).options.label_column == "3"


@pytest.mark.parametrize(
    ("header", "context"),
    [
        ("premise,hypothesis,label", "hypothesis"),
        ("sentence,aspect,label", "aspect"),
        ("tweet,target,stance", "target"),
    ],
)
def test_context_is_recognised(load, header, context):
    [row] = load("a.csv", f"{header}\nfirst part,second part,yes\n").rows
    assert (row.text, row.context, row.label) == ("first part", {context: "second part"}, "yes")


def test_the_resolved_options_give_the_same_reading_and_can_be_overridden(load):
    content = "Report\nuid;review;aspect;sentiment\n1;slow but tasty;service;bad\n"
    guessed = load("a.csv", content)
    assert guessed.columns == ["uid", "review", "aspect", "sentiment"]
    assert load("a.csv", content, **vars(guessed.options)).rows == guessed.rows
    [row] = load("a.csv", content, text_column="3", label_column="", id_column="", context_columns=()).rows
    assert (row.text, row.id, row.label, len(row.extra)) == ("service", None, None, 3)
    with pytest.raises(UserError, match=r'no column "txt".*"review"'):
        load("a.csv", content, text_column="txt")


def test_the_tasks_spelling_wins_over_the_commonest(load):
    content = "text,label\na,POS\nb,pos\nc,pos\nd,other\n"
    assert [row.label for row in load("a.csv", content).rows] == ["pos", "pos", "pos", "other"]
    assert [row.label for row in load("a.csv", content, labels=["Pos"]).rows] == [
        "Pos",
        "Pos",
        "Pos",
        "other",
    ]


def test_spans_in_a_cell_as_pandas_writes_them(load):
    reading = load(
        "a.csv", ",text,entities\n0,Rain in Oslo,\"[(8, 12, 'LOC')]\"\n1,Dry,[]\n2,Later,\n", "entities"
    )
    assert mentions(reading) == [[("Oslo", "LOC")], [], None]


def saved(book):
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def test_a_workbook_reads_as_it_looks(load):
    book = openpyxl.Workbook()
    book.active.append(["About this survey"])
    sheet = book.create_sheet("Answers")
    for row in (
        ["Spring"],
        [],
        ["id", "text", "label", "day"],
        [7, "NA", 1, datetime.date(2024, 2, 1)],
        [8, "b"],
    ):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    reading = load("a.xlsx", saved(book))
    assert pairs(reading) == [("NA", "1"), ("b", None)]
    assert (reading.rows[0].id, reading.rows[0].extra) == ("007", {"day": "2024-02-01"})
    assert reading.options.sheet == "Answers" and remarked(reading, 'not "Sheet"')
    sheet["C5"] = "=1+1"
    with pytest.raises(UserError, match=r"C5.*formula"):
        load("a.xlsx", saved(book))


def parquet(columns, features):
    buffer = io.BytesIO()
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), buffer)
    return buffer.getvalue()


def test_parquet_brings_its_own_class_and_tag_names(load):
    classes = parquet({"text": ["a", "b"], "label": [1, -1]}, {"label": {"names": ["no", "yes"]}})
    assert pairs(load("a.parquet", classes)) == [("a", "yes"), ("b", None)]
    tags = parquet(
        {"tokens": [["in", "Oslo"]], "ner_tags": [[1, 0]]},
        {"ner_tags": {"feature": {"names": ["B-LOC", "O"]}}},
    )
    assert mentions(load("a.parquet", tags, "entities")) == [[("Oslo", "LOC")]]
