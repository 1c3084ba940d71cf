import gzip
from pathlib import Path

import pytest

from verbicl_core.errors import UserError
from verbicl_core.formats import limits, read
from verbicl_core.formats.archives import zipped
from verbicl_core.records import TaskSpec


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: zipped({"a.txt": data})])
def test_size_is_limited_before_and_after_unpacking(load, monkeypatch, pack):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    monkeypatch.setattr(limits, "WHOLE_BYTES", 1000)
    assert len(load("a", pack(b"line\n" * 200)).rows) == 200
    with pytest.raises(UserError, match="which is the limit"):
        load("a", pack(b"line\n" * 201))


@pytest.mark.parametrize(
    ("name", "line"), [("a.txt", "a b"), ("a.jsonl", '{"text": "a"}'), ("a.csv", "a b,c")]
)
def test_rows_are_limited(load, monkeypatch, name, line):
    monkeypatch.setattr(limits, "ROWS", 5)
    with pytest.raises(UserError, match="more than 5 rows"):
        load(name, f"{line}\n" * 6)


def test_a_text_may_be_as_long_as_the_limit(load):
    reading = load("a.csv", f"text,label\n{'a' * limits.TEXT_LENGTH},x\n{'a' * limits.TEXT_LENGTH}b,x\n")
    assert len(reading.rows) == 1 and "longer than the limit" in reading.problems[0].cause


def test_piled_up_spans_are_a_problem(load):
    rows = [
        {"text": "ab", "label": [[0, 2, f"T{n}"] for n in range(limits.NESTING + more)]} for more in (0, 1)
    ]
    reading = load("a.jsonl", rows, "entities")
    assert len(reading.rows) == 1 and "times over" in reading.problems[0].cause


@pytest.mark.parametrize("depth", [limits.NESTING, 100_000])
def test_deep_nesting_is_a_problem(load, depth):
    reading = load("a.jsonl", f'{{"text": "a"}}\n{{"text": "b", "x": {"[" * depth}{"]" * depth}}}\n')
    assert len(reading.rows) == 1 and "nested" in reading.problems[0].cause


@pytest.mark.parametrize(
    "data",
    [gzip.compress(b"some text")[:-9], b"PK\x03\x04cut", b"PAR1 cut PAR1", zipped({"xl/workbook.xml": b"<"})],
    ids=["gzip", "zip", "parquet", "xlsx"],
)
def test_a_damaged_file_is_refused(load, data):
    with pytest.raises(UserError, match="cannot be"):
        load("a", data)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(UserError, match="There is no file"):
        read(tmp_path / "gone.csv", TaskSpec("classify"))


def test_the_manual_states_the_limits():
    manual = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")
    figures = (limits.ROWS, limits.LINES, limits.COLUMNS, limits.FILES, limits.TEXT_LENGTH, limits.NESTING)
    sizes = (limits.FILE_BYTES // limits.MEGABYTE, limits.WHOLE_BYTES // limits.MEGABYTE)
    assert all(f"| {figure:,} " in manual for figure in (*figures, *sizes))
