"""PDFs, Word documents, web pages and Markdown."""

import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.documents import paragraph, pdf, run, word
from tests.support.readings import remarked
from tests.support.scripted_server import ScriptedServer
from verbicl_core import Project
from verbicl_core.errors import UserError
from verbicl_core.formats import ReadOptions, limits, read
from verbicl_core.formats.archives import zipped
from verbicl_core.formats.document_text import Unreadable
from verbicl_core.formats.pdf import PdfReader
from verbicl_core.records import TaskSpec
from verbicl_core.tasks import TASKS
from verbicl_core.workflow.data.imports import Upload, bundled, kind_of_upload, read_upload

LOCKED_WORD = b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le")
GOOD = {
    "a.PDF": pdf("Café menu\nsecond line", "", "Third page"),
    "b.docx": word(paragraph("Dear Åse") + paragraph("Thanks 🌧")),
    "c.html": "<meta charset=windows-1252><title>Tab</title><p>Crème &amp; <b>b</b>un</p>".encode("cp1252"),
    "deep/d.md": b"# Title\r\n\r\n*kept* as typed\r\n",
    "e.txt": b"One\ntext",
}
TEXTS = [
    ("a.PDF", 1, "Café menu\nsecond line"),
    ("a.PDF", 3, "Third page"),
    ("b.docx", None, "Dear Åse\n\nThanks 🌧"),
    ("c.html", None, "Crème & bun"),
    ("deep/d.md", None, "# Title\r\n\r\n*kept* as typed\r\n"),
    ("e.txt", None, "One\ntext"),
]
BAD = {
    "scan.pdf": (pdf("", ""), "as in a scan"),
    "locked.pdf": (pdf("Secret", locked=True), "password"),
    "locked.docx": (LOCKED_WORD, "password"),
    "old.docx": (b"\xd0\xcf\x11\xe0", "old format"),
    "cut.pdf": (pdf("Some text")[:60], "Damaged"),
    "cut.docx": (word(paragraph("Some text"))[:90], "Damaged"),
    "unclosed.docx": (word("<w:p>"), "Damaged"),
    "pictures.html": (b"<img src=a.png>", "No text"),
    "deep.html": (b"<div>" * 5000 + b"lost", "Damaged"),
    "binary.md": (bytes(range(256)) * 4, "Not text"),
    "empty.pdf": (b"", "Empty"),
}


def placed(reading):
    assert reading.problems == [] and all(row.label is None and not row.context for row in reading.rows)
    return [(row.extra["file"], row.extra["page"], row.text) for row in reading.rows]


@pytest.mark.parametrize("kind", TASKS)
def test_a_folder_or_a_zip_gives_texts_with_their_file_and_page(load, tmp_path, kind):
    for name, data in GOOD.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    archive = zipped({f"papers/{name}": data for name, data in GOOD.items()})
    for reading in (read(tmp_path, TaskSpec(kind)), load("a.zip", archive, kind)):
        assert placed(reading) == TEXTS
        assert [row.id for row in reading.rows[:3]] == ["a.PDF#page=1", "a.PDF#page=3", "b.docx"]
        assert reading.remarks == ['Left out. Pages of "a.PDF" with no text, which may be scans: 2.']


def test_one_document_is_read_alone(load):
    for name in ("a.PDF", "b.docx", "c.html"):
        assert placed(load(name, GOOD[name])) == [each for each in TEXTS if each[0] == name]
    assert placed(load("README.md", "a\nb")) == [("README.md", None, "a\nb")]
    assert placed(load("download", pdf("Hello"))) == [("download", 1, "Hello")]
    assert placed(load("e.txt", "a\nb", format="documents")) == [("e.txt", None, "a\nb")]
    assert len(load("list.md", "a\nb", format="lines").rows) == len(load("e.txt", "a\nb").rows) == 2


def test_what_gives_no_text_is_named_and_the_rest_comes_in(tmp_path):
    files = GOOD | {name: data for name, (data, _) in BAD.items()} | {"old.rtf": b"{\\rtf", "~$b.docx": b"x"}
    (tmp_path / "a.zip").write_bytes(zipped(files))
    project = Project.create(tmp_path / "p.verbicl", "classify")
    done = project.import_file(tmp_path / "a.zip")
    assert done.added == len(TEXTS) and '"old.rtf"' in done.report and "~$" not in done.report
    for name, (_, cause) in BAD.items():
        assert [cause in remark for remark in done.remarks if f'"{name}"' in remark] == [True], name
    assert project.import_file(tmp_path / "a.zip").added == 0


@pytest.mark.parametrize("name", BAD)
def test_alone_it_is_refused_by_name(load, name):
    with pytest.raises(UserError, match=f'{BAD[name][1]}.*"{name}"'):
        load(name, BAD[name][0])


def test_a_word_document_keeps_its_tables_and_accepted_changes(load):
    cells = "".join(f"<w:tc>{paragraph(text)}</w:tc>" for text in ("Item", "Price"))
    changes = f"<w:del><w:r><w:delText>old</w:delText></w:r></w:del><w:ins>{run('new &lt;b&gt;')}</w:ins>"
    body = (
        f"<w:p>{run('Th')}{run('e ')}{changes}</w:p><w:tbl><w:tr>{cells}</w:tr><w:tr>{cells}</w:tr></w:tbl>"
    )
    document = word(body + paragraph("End"), **{"word/embeddings/chart.xlsx": b"not the data"})
    assert load("a.docx", document).rows[0].text == "The new <b>\n\nItem | Price\nItem | Price\n\nEnd"


def test_a_web_page_gives_what_a_reader_sees(load):
    page = (
        "<?xml version='1.0' encoding='utf-8'?><style>p {}</style><script>alert(1)</script><!-- note -->"
        "<section>One</section><section>Two<br>Three</section><p hidden>No</p><p style='display:none'>No</p>"
        "<ul><li>Four</li><li>Five</li></ul><noscript>No</noscript>Six"
    )
    assert load("a.htm", page).rows[0].text == "One\nTwo\nThree\n* Four\n* Five\nSix"


def test_a_word_that_is_hyphenated_across_lines_is_joined(load):
    assert load("a.pdf", pdf("a long exam-\nple of text")).rows[0].text == "a long example of text"


def test_nothing_is_fetched(load, tmp_path):
    (tmp_path / "private.txt").write_text("private words")
    with ScriptedServer(lambda prompt: "") as server:
        address = f"{server.url}/models"
        entities = f'<!ENTITY a SYSTEM "{address}"><!ENTITY b SYSTEM "{(tmp_path / "private.txt").as_uri()}">'
        prologue = f'<!DOCTYPE d SYSTEM "{address}" [{entities}]>'
        page = f'{prologue}<link rel=stylesheet href="{address}"><img src="{address}"><p>Hello &a; &b;'
        files = {"a.html": page.encode(), "b.docx": word(paragraph("Hello &a; &b;"), prologue)}
        reading = load("a.zip", zipped(files))
    assert reading.rows and not any("private words" in row.text for row in reading.rows)
    assert server.calls == server.listings == []


def test_limits(load, monkeypatch):
    monkeypatch.setattr(limits, "PAGES", 2)
    monkeypatch.setattr(limits, "MARKUP_BYTES", 500)
    monkeypatch.setattr(limits, "TEXT_LENGTH", 50)
    files = {
        "a.pdf": pdf("a", "b", "c"),
        "b.docx": word(" " * 501),
        "c.html": b"<p>x" * 200,
        "d.md": b"x" * 51,
    }
    reading = load("a.zip", zipped(files | {"e.md": b"fine"}))
    assert placed(reading) == [("e.md", None, "fine")]
    assert all(remarked(reading, f'(split it): "{name}"') for name in ("a.pdf", "b.docx", "d.md"))
    assert remarked(reading, '"c.html"')
    monkeypatch.setattr(limits, "WHOLE_BYTES", 3)
    with pytest.raises(UserError, match="limit"):
        load("a.pdf", pdf("long text"))


@pytest.mark.parametrize(
    ("mishap", "cause"), [("time.sleep(600)", "within the limit"), ("os._exit(1)", "Damaged")]
)
def test_a_pdf_that_stalls_or_ends_its_reader_is_named(monkeypatch, mishap, cause):
    with closing(PdfReader()) as reader:
        with monkeypatch.context() as patch:
            patch.setattr(limits, "PDF_SECONDS", 1 if "sleep" in mishap else 600)
            patch.setattr(
                "verbicl_core.formats.pdf._COMMAND", (sys.executable, "-c", f"import os, time; {mishap}")
            )
            with pytest.raises(Unreadable, match=cause):
                reader.pages(pdf("Long " * 50_000))
        assert reader.pages(pdf("Next", "")) == ["Next", ""]


def test_a_data_file_among_documents_is_read_unless_they_are_asked_for(load):
    archive = zipped({"index.csv": b"text\nx\n", "a.md": b"One", "b.md": b"Two"})
    assert remarked(load("a.zip", archive), 'choose the format "documents"')
    assert [row.text for row in load("a.zip", archive, format="documents").rows] == ["One", "Two"]


def test_uploads_keep_their_whole_names(tmp_path):
    name = "Minutes of the 3rd meeting: budget & plans (final).pdf"
    several = bundled([Upload("a.md", b"One"), Upload("a.md", b"Two"), Upload("a.md", b"One")])
    assert kind_of_upload(tmp_path, several) is kind_of_upload(tmp_path, Upload(name, pdf("Hi"))) is None
    readings = (
        read_upload(tmp_path, upload, TaskSpec("classify"), ReadOptions())
        for upload in (Upload(name, pdf("Hi")), several)
    )
    assert list(map(placed, readings)) == [
        [(name, 1, "Hi")],
        [("a (2).md", None, "Two"), ("a.md", None, "One")],
    ]


@given(
    st.sampled_from(["a.PDF", "b.docx", "c.html"]), st.integers(0, 999), st.binary(max_size=8), st.booleans()
)
def test_damage_anywhere_stops_nothing(load, name, place, junk, is_cut):
    place %= len(data := GOOD[name])
    damaged = data[:place] + junk + (b"" if is_cut else data[place + len(junk) :])
    reading = load("a.zip", zipped({name: damaged, "z.md": b"Fine"}))
    assert placed(reading)[-1] == ("z.md", None, "Fine")
    assert len(reading.rows) > 1 or remarked(reading, f'"{name}"')
