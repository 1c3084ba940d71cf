import json
import os
import threading
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from verbicl_core.errors import UserError
from verbicl_core.formats import limits, read, source, spool
from verbicl_core.formats.spool import Spool
from verbicl_core.records import TaskSpec

EMOJI = {"text": "😀 Oslo", "label": [[3, 7, "LOC"]]}


@given(st.lists(st.integers(), max_size=12), st.slices(14))
def test_a_spool_is_the_list_that_went_in(items, part):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spool, "BATCH", 3)
        kept = Spool(items)
        assert (list(kept), len(kept), kept[part]) == (items, len(items), items[part])
        assert [kept[n] for n in range(-len(items), len(items))] == items * 2


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.csv", 'Survey\n\nid;text;label;\n1;"a\nb";Good;\n2;;x;\n3;c;good;\n1;d;good;\n', "classify"),
        ("a.csv", "\ufeffid,text\n1,'=1+1\n2,b\n3,'@c\n", "classify"),
        ("a.tsv", 'text\tlabel\nplain\tx\n"two\nlines"\ty\n"a ""b"""\tx\n', "classify"),
        ("a.jsonl", [EMOJI | {"offset_unit": "utf16"}] * 3, "entities"),
        ("a.jsonl", [EMOJI] * 3, "entities"),
        ("a.txt", "1|t|A title\n1|a|Words\n\n2|t|Another\n2|a|More\n\n3|t|Last\n3|a|End\n", "entities"),
    ],
)
def test_rows_that_spill_are_read_the_same(load, monkeypatch, name, content, kind):
    whole = load(name, content, kind)
    monkeypatch.setattr(spool, "BATCH", 1)
    assert load(name, content, kind) == whole and len(whole.rows) > 1


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "txt"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(spool, "BATCH", 8)
    monkeypatch.setattr(source, "_BLOCK", 4096)
    text, path = "word " * 2000, tmp_path / f"a.{suffix}"
    line = {"jsonl": json.dumps({"text": text}), "csv": f"{text},x", "txt": text}[suffix]
    monkeypatch.setattr(source, "SAMPLE", 8)
    monkeypatch.setattr("verbicl_core.formats.tables._HEADER_SAMPLE", 8)
    monkeypatch.setattr("verbicl_core.formats.columns._SAMPLE", 8)
    path.write_text("text,label\n" * (suffix == "csv") + f"{line}\n" * 400)
    read(path, TaskSpec("classify"))  # loads the libraries
    tracemalloc.start()
    try:
        assert len(read(path, TaskSpec("classify")).rows) == 400
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_late_accent_decides_the_encoding(load, monkeypatch, encoding):
    monkeypatch.setattr(source, "_BLOCK", 1000)
    last = "Le café était fermé à Noël, et déjà très cher."
    assert load("a.txt", ("plain words\n" * 500 + last).encode(encoding)).rows[-1].text == last


def test_only_what_cannot_stream_has_the_lower_limit(load, monkeypatch):
    monkeypatch.setattr(limits, "WHOLE_BYTES", 100)
    rows = [{"text": "some words"}] * 20
    assert len(load("a.jsonl", rows).rows) == 20
    with pytest.raises(UserError, match="must be read whole"):
        load("a.json", json.dumps(rows, indent=1))


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["one text\nanother\n"], daemon=True).start()
    assert [row.text for row in read(pipe, TaskSpec("classify")).rows] == ["one text", "another"]
