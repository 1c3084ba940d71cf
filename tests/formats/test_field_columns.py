"""Fields in tables: one column each, however a spreadsheet spells them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.data import file_of
from tests.support.fields import ORDERS, one_field, order_labels, task_of
from tests.support.readings import remarked
from verbicl_core.formats import TABLE_FORMATS, ReadOptions, guess_kind, read, write
from verbicl_core.records import Row, TaskSpec

TRIPS = task_of(
    {
        "properties": {
            "check_in": {"type": "string", "format": "date"},
            "price": {"type": "number"},
            "pets": {"type": "boolean"},
            "extras": {"type": "array", "items": {"type": "string"}},
        }
    }
)


def values(reading):
    assert not reading.problems
    return [row.label and list(row.label.values()) for row in reading.rows]


@pytest.mark.parametrize("format", TABLE_FORMATS)
@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.none() | order_labels, min_size=1, max_size=6))
def test_export_then_import_changes_nothing(format, tmp_path_factory, labels):
    copied = {"text": "Oslo", "_places": [{"path": ["text"], "start": 3, "end": 7}], "_removed": {"old": 1}}
    labels = [*labels, ORDERS.validate("", {}), ORDERS.validate("To Oslo", copied)]
    extra = {"status": "ok", "labelled_by": "person"}
    rows = [Row(f"To Oslo, trip {n}", f"r{n}", label, extra=extra) for n, label in enumerate(labels)]
    written = write(format, rows, ORDERS.spec)
    (path := tmp_path_factory.mktemp("rows") / f"rows{written.suffix}").write_bytes(written.data)
    reading = read(path, ORDERS.spec)
    assert (reading.problems, list(reading.rows)) == ([], rows)


def test_a_field_with_the_name_of_one_of_our_columns_takes_a_prefix():
    header = write(
        "csv", [Row("Hi", "1", ORDERS.validate("", {"gift": True}))], ORDERS.spec
    ).data.splitlines()[0]
    assert header.decode("utf-8-sig") == (
        "id,text,label.id,label.text,label.label,price,label.status,due,at,opens,gift,tags,notes,lines"
    )


def test_a_column_settles_what_one_cell_leaves_open(tmp_path):
    table = (
        "Request;Check in;Price;Pets;Extras;Agent\n"
        "A room by the sea;03/04/2027;1.200;ja;cot | late, quiet;Al\n"
        "A room with a view;25/04/2027;80,50 €;N/A;['a' 'b'];Bo\n"
        "Nobody has read this;;;;;Cy\n"
    )
    reading = read(file_of(tmp_path, table, "trips.csv"), TRIPS.spec)
    assert values(reading) == [
        ["2027-04-03", 1200, True, ["cot", "late, quiet"]],
        ["2027-04-25", 80.5, None, ["a", "b"]],
        None,
    ]
    assert reading.rows[0].extra == {"Agent": "Al"}
    assert 'The dates in "Check in" were read with the day first.' in reading.remarks


def test_a_doubtful_date_is_settled_by_its_text_or_is_a_bad_row(tmp_path):
    table = "text,check_in,price,pets\nFrom 3 April,04/03/2027,,\nFrom Easter,04/03/2027,,\nAny day,,lots,\n"
    reading = read(file_of(tmp_path, table, "trips.csv"), TRIPS.spec)
    assert [row.label["check_in"] for row in reading.rows] == ["2027-04-03"]
    doubtful, wrong = (problem.cause for problem in reading.problems)
    assert "2027-03-04 or 2027-04-03" in doubtful and '"price"' in wrong and '"lots" is not a number' in wrong


def test_a_stray_column_with_a_fields_name_is_no_label_unless_it_is_chosen(tmp_path):
    path = file_of(tmp_path, "text,price\nA room by the sea,80\n", "pool.csv")
    reading = read(path, TRIPS.spec)
    assert values(reading) == [None] and 'Only "price"' in reading.remarks[-1]
    assert values(read(path, TRIPS.spec, ReadOptions(label_column="price"))) == [[None, 80, None, []]]


def test_a_label_may_be_one_cell_of_json_or_of_slots(tmp_path):
    table = 'text,label\nA room,"{""price"": 80}"\nA dog,"pets[yes], extras[cot], extras[bowl]"\n'
    path = file_of(tmp_path, table, "whole.csv")
    assert values(read(path, TRIPS.spec)) == [[None, 80, None, []], [None, None, True, ["cot", "bowl"]]]
    assert (
        guess_kind(file_of(tmp_path, [{"text": "A room", "label": {"price": 80}}], "rows.jsonl")) == "fields"
    )


def test_with_no_schema_the_chosen_columns_are_typed_by_their_cells(tmp_path):
    table = 'text,zip,paid,sum,on\nA room,0150,yes,"$1,200",3 May 2027\nA bed,1020,No,7,\n'
    options = ReadOptions(label_columns=("zip", "paid", "sum", "on"))
    reading = read(file_of(tmp_path, table, "new.csv"), TaskSpec("fields"), options)
    assert values(reading) == [["0150", True, 1200, "2027-05-03"], ["1020", False, 7, None]]


def test_with_no_schema_a_joined_cell_stays_one_text_and_the_import_says_so(tmp_path):
    path = file_of(tmp_path, "text,who,paid,sum\nA room,Jo; Li,Y,1.2E+03\nA bed,Al,N,7\n", "new.csv")
    reading = read(path, TaskSpec("fields"), ReadOptions(label_columns=("who", "paid", "sum")))
    assert values(reading) == [["Jo; Li", True, 1200], ["Al", False, 7]]
    assert remarked(reading, 'Each cell of "who" was read as one text')


@pytest.mark.parametrize(
    ("member", "cell", "wanted"),
    [
        ({"type": "string"}, "[cot, bowl]", ["cot", "bowl"]),
        ({"type": "string"}, "{cot,bowl}", ["cot", "bowl"]),
        ({"type": "string"}, "• cot\n• bowl, large", ["cot", "bowl, large"]),
        ({"type": "string"}, '"Park, Jo", "Wei, Li"', ["Park, Jo", "Wei, Li"]),
        ({"enum": ["late", "Billing, fees"]}, "Billing, fees, late", ["Billing, fees", "late"]),
        ({"type": "string", "format": "date"}, "May 4, 2027, May 5, 2027", ["2027-05-04", "2027-05-05"]),
        ({"type": "number"}, "1,250, -3", [1250, -3]),
    ],
)
def test_a_list_is_read_as_people_write_it(tmp_path, member, cell, wanted):
    quoted = cell.replace('"', '""')
    path = file_of(tmp_path, f'text,x\nA room by the sea,"{quoted}"\n', "list.csv")
    assert values(read(path, one_field(type="array", items=member).spec)) == [[wanted]]


def test_other_columns_settle_what_a_whole_column_leaves_open(tmp_path):
    date, number = {"type": "string", "format": "date"}, {"type": "number"}
    spec = task_of({"properties": {"start": date, "end": date, "net": number, "tax": number}}).spec
    table = "text;start;end;net;tax\nA room by the sea;03/04/2027;25/04/2027;1.200;{}\n"
    settled, open_ = (read(file_of(tmp_path, table.format(tax), "a.csv"), spec) for tax in ("80,50", "80"))
    assert values(settled) == [["2027-04-03", "2027-04-25", 1200, 80.5]]
    assert values(open_)[0][2] == 1.2 and remarked(open_, '"1.200", under "net", was read as a decimal point')
