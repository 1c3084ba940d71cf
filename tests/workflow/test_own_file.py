"""The labelled file, which has the user's own rows and columns."""

import csv
import io

import openpyxl
import pytest

from tests.support.audits import label, stored_run
from tests.support.data import file_of
from tests.support.labelling import stored
from verbicl_core.formats import ReadOptions
from verbicl_core.records import Answer, Prediction
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow.data.imports import import_file
from verbicl_core.workflow.export import export
from verbicl_core.workflow.project import Project

ADDED = ["label", "confidence", "labelled_by", "label_check"]


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "p.verbicl", "classify", ["cat", "dog"])


def table(written, delimiter=","):
    return list(csv.reader(io.StringIO(written.data.decode("utf-8-sig"), newline=""), delimiter=delimiter))


def test_every_row_and_column_keeps_its_name_and_place_and_corrections_come_back(project, tmp_path):
    own = [
        ["Branch", "Comment", "status", "Ticket ID", "confidence"],
        ["Hull", "", "open", "T-1", ""],
        ["York", "It purrs; a lot", "shut", "T-2", "low"],
        ["Hull", "- it barks\nall night", "open", "T-3", ""],
        ["York", " ", "open", "T-4", ""],
        ["Hull", "It sleeps all day", "", "T-5", "high"],
    ]
    with (tmp_path / "calls.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(own)
    import_file(project, tmp_path / "calls.csv", skip_bad_rows=True)
    label(project, DEMONSTRATIONS, "T-2", "cat")
    assert "Texts with no label yet: 2." in export(project, "file").remarks
    stored_run(project, [Prediction(each, "ok", Answer("dog"), 0.75) for each in ("T-3", "T-5")])

    written = export(project, "file")
    header, *rows = table(written, ";")
    assert header == [*own[0], "label", "new_confidence", "labelled_by", "label_check"]
    own[3][1] = f"'{own[3][1]}"  # A spreadsheet would run it as a formula.
    assert [row[:5] for row in rows] == own[1:]
    by_model, blank = ["dog", "0.75", "model"], ["", "", ""]
    assert [row[5:8] for row in rows] == [blank, ["cat", "", "person"], by_model, blank, by_model]

    (tmp_path / "again.csv").write_bytes(written.data.replace(b"high;dog", b"high;cat"))
    assert import_file(project, tmp_path / "again.csv", use="labels", skip_bad_rows=True).added == 0
    assert stored(project) == {"T-2": "cat", "T-5": "cat"}


def test_a_partly_filled_column_is_filled_in_and_test_rows_stay_in_their_places(project, tmp_path):
    own = [["cat" if n % 2 else "", f"pet number {n}"] for n in range(20)]
    content = "\n".join(",".join(row) for row in [["Animal", "Sentence"], *own, ["a", "b", "c"]])
    options = ReadOptions(label_column="Animal")
    import_file(
        project, file_of(tmp_path, content), None, "labels", options, test_share=0.4, skip_bad_rows=True
    )
    written = export(project, "file")
    header, *rows = table(written)
    assert header == ["Animal", "Sentence", *ADDED[1:]] and [row[:2] for row in rows] == own
    assert "Rows that could not be imported, and so are not in this file: 1." in written.remarks


def test_hidden_gold_is_written_only_on_request_and_never_under_a_prediction(project, tmp_path):
    import_file(project, file_of(tmp_path, "id,text,sentiment\na,It purrs,cat\nb,,cat\n"), skip_bad_rows=True)
    stored_run(project, [Prediction("a", "ok", Answer("dog"))])
    written = export(project, "file")
    assert table(written)[0] == ["id", "text", *ADDED] and b"cat" not in written.data
    header, first, _ = table(export(project, "file", with_gold=True))
    assert (first[header.index("label")], first[header.index("gold")]) == ("dog", "cat")


def test_a_workbook_comes_back_as_one_with_its_numbers(project, tmp_path):
    own = [
        ("Stars", "Code", "Price", "Review"),
        (4, "007", 1.5, "It purrs a lot"),
        (5, "008", 2, "It barks a lot"),
    ]
    book = openpyxl.Workbook()
    for row in own:
        book.active.append(row)
    book.save(tmp_path / "pets.xlsx")
    import_file(project, tmp_path / "pets.xlsx")
    written = export(project, "file")
    sheet = openpyxl.load_workbook(io.BytesIO(written.data)).active
    assert written.suffix == ".xlsx" and [row[:4] for row in sheet.values] == own
