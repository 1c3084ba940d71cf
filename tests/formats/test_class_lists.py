"""Several classes a text, as spreadsheets and other tools hold them."""

import csv
import io
import json
import random
import zipfile

import pytest

from tests.support.data import file_of
from verbicl_core.formats import FORMATS, ReadOptions, guess_kind, read, write
from verbicl_core.records import Row, TaskSpec, Term

BOTH, LATE = ["damage", "late"], ["late"]


@pytest.fixture
def reading(tmp_path):
    def of(content, names=(), kind="multilabel", **options):
        path = file_of(tmp_path, content, "rows.csv" if isinstance(content, str) else "rows.jsonl")
        return read(path, TaskSpec(kind, tuple(map(Term, names))), ReadOptions(**options))

    return of


def table(header, rows):
    text = io.StringIO()
    texts = ([f"This is message number {at} to the shop.", *cells] for at, cells in enumerate(rows))
    csv.writer(text).writerows([["text", *header], *texts])
    return text.getvalue()


def cells(*values, column="topics"):
    return table([column], [[each] for each in values])


def labels(found):
    assert found.problems == []
    return [row.label for row in found.rows]


def said(found):
    return " ".join(found.remarks)


@pytest.mark.parametrize(
    "cell",
    [
        *(f"late{joiner}damage" for joiner in (";", "; ", ",", " , ", "|", "\n", "#", "、")),
        *(
            '["late", "damage"]',
            "['late' 'damage']",
            "{'late', 'damage'}",
            'c("late", "damage")',
            "{late,damage}",
        ),
        *("[late, damage]", "late;damage;", "Late; damage; late", '{"late": 1, "damage": true, "rude": 0}'),
    ],
)
def test_a_cell_lists_its_classes_in_any_usual_way(reading, cell):
    assert labels(reading(cells("late", "damage", cell))) == [LATE, ["damage"], BOTH]


@pytest.mark.parametrize("joiner", ["+", " / ", " & ", " "])
def test_a_mark_that_names_often_hold_joins_only_classes(reading, joiner):
    joined = [joiner.join(pair) for pair in ("ab", "bc", "ca")]
    assert labels(reading(cells("a", "b", "c", *joined)))[3:] == [["a", "b"], ["b", "c"], ["a", "c"]]
    assert labels(reading(cells("a", joined[0]), names="ab"))[1] == ["a", "b"]
    assert labels(reading(cells("a", joined[0])))[1] == [joined[0]]


@pytest.mark.parametrize(
    ("values", "names", "first"),
    [
        (["fees, tax; late", "late"], (), ["fees, tax", "late"]),
        (["late, fees, tax", "late"], ("late", "fees, tax"), ["fees, tax", "late"]),
        (['late, "fees, tax"', "late"], (), ["fees, tax", "late"]),
        (["late, other (fees, tax)", "late"], (), ["late", "other (fees, tax)"]),
        (["Late, Fees, tax and duty", "Late", "Fees, tax and duty"], (), ["Fees, tax and duty", "Late"]),
        (["late, damage", "late; damage"], (), BOTH),
        (["C#, I/O", "food#quality"], (), ["C#", "I/O"]),
        (["food#quality", "food#prices", "drinks#prices"], (), ["food#quality"]),
    ],
)
def test_names_keep_their_commas_and_other_marks(reading, values, names, first):
    assert labels(reading(cells(*values), names))[0] == first


def test_no_classes_is_not_the_same_as_not_labelled(reading):
    content = cells("late;damage", "[]", "None", "", "N/A", "#N/A")
    assert labels(found := reading(content)) == [BOTH, [], [], None, None, None]
    assert "read as not labelled yet: 1." in said(found) and "--blank-is-none" in said(found)
    assert labels(reading(content, blank_is_none=True)) == [BOTH, [], [], [], None, None]
    assert labels(reading(content, names=["none"]))[2] == ["none"]
    rows = [{"text": "a", "label": []}, {"text": "b", "label": None}, {"text": "c"}]
    assert labels(reading(rows)) == [[], None, None]


def test_numbers_and_vectors_take_their_names(reading):
    names = {"0": "late", "1": "rude", "2": "damage"}
    assert labels(reading(cells("0,2", "0", "2 0"), label_names=names)) == [BOTH, LATE, BOTH]
    for values, second in (([[0, 2], [0]], LATE), ([[1, 0, 1], [0, 0, 0]], [])):
        rows = [{"text": "a", "labels": each} for each in values]
        assert labels(reading(rows, label_names=names)) == [BOTH, second]


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("1.0", "0.0"), ("TRUE", "FALSE"), ("Yes", "no"), ("x", "-")]
)
@pytest.mark.parametrize("names", [(), ("late", "damage")])
def test_a_column_for_each_class(reading, yes, no, names):
    rows = [[yes, yes], [yes, ""], [no, no], ["", ""], ["NA", "NA"]]
    assert labels(found := reading(table(["late", "damage"], rows), names)) == [BOTH, LATE, [], None, None]
    assert not found.rows[0].extra


def test_a_row_with_no_tick_is_unlabelled_unless_something_says_otherwise(reading):
    content = table(
        ["late", "damage", "None of the above"], [["x", "damage", ""], ["", "", "✓"], ["", "", ""]]
    )
    assert labels(reading(content)) == [BOTH, [], None]
    assert labels(reading(content, blank_is_none=True)) == [BOTH, [], []]


def test_other_columns_of_yes_and_no_are_not_classes(reading):
    content = table(["paid", "town", "topic_late", "topic_damage"], [[1, "Oslo", 1, 1], [0, "Rome", 1, 0]])
    assert labels(found := reading(content)) == [BOTH, LATE]
    assert '"paid"' in said(found) and found.rows[0].extra == {"paid": "1", "town": "Oslo"}
    assert labels(reading(content, label_columns=("paid", "topic_late"))) == [
        ["paid", "topic_late"],
        ["topic_late"],
    ]
    assert labels(reading(table(["paid", "seen", "tags"], [[1, 0, "late|damage"]]))) == [BOTH]


def test_a_column_that_says_yes_in_every_row_is_not_a_class(reading):
    found = reading(table(["late", "damage", "seen"], [["1.00", "☐", "checked"], ["", "", "checked"]] * 6))
    assert labels(found) == [LATE, None] * 6 and '"seen"' in said(found)


@pytest.mark.parametrize("names", [(), BOTH])
def test_a_cell_that_is_neither_yes_nor_no_is_a_bad_row(reading, names):
    found = reading(table(["late", "damage"], [[1, 0], ["maybe", 1], [0, 1], [0, 0]]), names)
    [problem] = found.problems
    assert problem.line == 3 and '"maybe" under "late"' in problem.cause


def test_a_first_row_with_a_class_is_no_header(reading):
    content = "It came on Friday,late\nLate and dented,late;damage\nDented and overdue,damage;late\n"
    assert labels(reading(content, ["late", "damage"])) == [LATE, BOTH, BOTH]


def test_a_classify_project_is_told_of_the_kind_and_a_new_one_gets_it(reading, tmp_path):
    [problem] = reading(cells("late", "damage", "late;damage", column="label"), kind="classify").problems
    assert '"multilabel"' in problem.cause and guess_kind(tmp_path / "rows.csv") == "multilabel"
    assert '"multilabel"' in said(reading(cells("late", "late;damage"), kind="classify"))
    assert '"multilabel"' in said(reading(table(["late", "damage"], [[1, 1], [1, 0]]), kind="classify"))
    assert guess_kind(tmp_path / "rows.csv") == "multilabel"


def test_label_studio(reading):
    def task(*results):
        return {"data": {"text": "a"}, "annotations": [{"result": list(each)} for each in results]}

    choices = {"type": "choices", "value": {"choices": ["late", "damage"]}}
    tree = {"type": "taxonomy", "value": {"taxonomy": [["goods", "damage"]]}}
    assert labels(reading([task([choices]), task([]), task(), task([tree])])) == [
        BOTH,
        [],
        None,
        ["goods > damage"],
    ]
    header = ["id", "annotator", "annotation_id", "lead_time", "topic"]
    answers = [(1, json.dumps(choices["value"])), (2, "fees, tax"), (3, ""), ("", "")]
    flat = table(header, [[at, 1, id_, 2, answer] for at, (id_, answer) in enumerate(answers)])
    assert labels(reading(flat, blank_is_none=True)) == [BOTH, ["fees, tax"], [], None]


def test_label_studios_config_allows_several_choices():
    written = write("label-studio", [Row("a", "1", BOTH)], TaskSpec("multilabel"))
    assert b'choice="multiple"' in zipfile.ZipFile(io.BytesIO(written.data)).read("labelling_config.xml")


def test_doccano(reading):
    found = reading(
        [{"id": at, "text": "a", "label": each, "Comments": []} for at, each in enumerate([BOTH, []])]
    )
    assert labels(found) == [BOTH, []] and "look the same as unlabelled ones: 1." in said(found)


def test_prodigy(reading):
    answers = [(BOTH, "accept"), ([], "accept"), (LATE, "ignore")]
    assert labels(reading([{"text": "a", "accept": one, "answer": other} for one, other in answers])) == [
        BOTH,
        [],
        None,
    ]
    asked = ["a late accept", "b late reject", "c late reject", "a damage accept", "b damage reject"]
    rows = [dict(zip(("text", "label", "answer"), each.split(), strict=True)) for each in asked]
    assert labels(reading(rows, names=BOTH)) == [BOTH, [], None]
    [problem] = reading([*rows, rows[0] | {"answer": "reject"}]).problems
    assert "both accepted and rejected" in problem.cause


def test_fasttext(reading):
    content = "__label__late __label__damage Late and dented\n__label__late Late\n"
    assert labels(reading(content, format="label-text")) == [BOTH, LATE]


@pytest.mark.parametrize(
    ("name", "labelled"),
    [
        ("doccano/text_classification_example.jsonl", 3),
        ("label-studio/csv_test_history.json", 1),
        ("prodigy/annotated_github-issues-DOCUMENTATION-textcat.jsonl", 67),
    ],
)
def test_real_exports(shared, name, labelled):
    assert sum(map(bool, labels(read(shared / "formats" / name, TaskSpec("multilabel"))))) == labelled


PLAIN = ["late", "damage", "wrong item", "Übergröße", "配送", "won't fit", "re-order"]
AWKWARD = [
    "a, b",
    "a",
    "b",
    "a b",
    "x; y",
    "C#",
    "none",
    "NA",
    "0",
    "1",
    "007",
    "TRUE",
    "=1",
    "[z]",
    '"q"',
    "🙂|",
]


@pytest.mark.parametrize("format", [name for name, each in FORMATS.items() if "classes" in each.writes])
@pytest.mark.parametrize("seed", range(12))
def test_export_then_import_changes_nothing(tmp_path, format, seed):
    rng = random.Random(seed)
    names = rng.sample(PLAIN + AWKWARD * (seed % 2), rng.randint(1, 7))
    options = [None, *(sorted(rng.sample(names, rng.randint(0, len(names)))) for _ in range(8))]
    rows = [Row(f"Message {at}, as sent.", f"m{at}", label) for at, label in enumerate(options)]
    spec = TaskSpec("multilabel", tuple(map(Term, names)))
    written = write(format, rows, spec)
    (path := tmp_path / f"rows{written.suffix}").write_bytes(written.data)
    for known in (spec, TaskSpec("multilabel")):
        assert list(read(path, known).rows) == rows
