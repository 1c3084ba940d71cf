"""PDFs, Word documents, web pages, Markdown and plain text: one file, or a folder or a zip of them.

Each page of a PDF is a text, and so is any other file. A file that gives no text is named, and stops nothing.
"""

import io
import itertools
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from verbicl_core.errors import UserError
from verbicl_core.formats import archives, document_text, limits
from verbicl_core.formats.base import ANY_SHAPE, Format, ReadOptions, ReadState, first_few, printable
from verbicl_core.formats.document_text import Unreadable
from verbicl_core.formats.pdf import PdfReader
from verbicl_core.formats.source import Source

NAME = "documents"
_WEB_PAGES = (".html", ".htm", ".xhtml")
_SUFFIXES = (".pdf", ".docx", ".md", ".markdown", *_WEB_PAGES)
_PDF = b"%PDF-"
_NAMES_LISTED = 200
_SCAN = "No text, as in a scan (run it through OCR first)"
_NOT_TEXT = "Not text in the encoding that it seems to have (save it as UTF-8)"
_TOO_LONG = f"Over the limit of {limits.TEXT_LENGTH:,} characters in one text (split it)"


def is_document(name: str) -> bool:
    """Returns whether this name is a document's. A .txt file alone is not, since it may hold a text on each line."""
    return name.lower().endswith(_SUFFIXES)


def as_folder(source: Source, options: ReadOptions) -> Source:
    """Makes a folder of a lone document, so that no other format takes its bytes for lines."""
    if options.format == NAME and source.members:  # A data file may have been singled out from among them.
        return replace(source, opener=io.BytesIO)
    is_lone = not source.members and (is_document(source.name) or source.start.startswith(_PDF))
    if options.format == NAME or (is_lone and not options.format and not options.labels_file):
        return replace(source, opener=io.BytesIO, members={source.name: source.data})
    return source


def _names(source: Source) -> list[str]:
    if len(source.members) == 1 and (source.name in source.members or is_document(*source.members)):
        return list(source.members)
    readable = (name for name in source.members if name.lower().endswith((*_SUFFIXES, ".txt")))
    return sorted(filter(archives.holds_texts, readable))


def recognise(source: Source, state: ReadState) -> bool:
    return holds_documents(source)


def holds_documents(source: Source) -> bool:
    """A folder of .txt files alone is brat's, and papers beside annotations or data files are about those."""
    is_one_file = source.start and (source.name in source.members or not source.members)
    if is_one_file or any(name.endswith(".ann") for name in source.members):
        return False
    names = _names(source)
    data = {name for name in source.members if archives.is_data(name) and archives.holds_texts(name)}
    has_documents = any(is_document(name) or source.members[name].startswith(_PDF) for name in names)
    return has_documents and len(names) > len(data - {*names})


def read(source: Source, state: ReadState) -> None:
    names = _names(source)
    if not names:
        raise UserError(f'"{source.name}" holds no .pdf, .docx, .html, .md or .txt file.')
    # Zipping a folder puts its name before every file's.
    first = names[0].partition("/")[0] + "/"
    folder = first if all(name.startswith(first) for name in names) else ""
    unread: dict[str, list[str]] = defaultdict(list)
    length = 0
    with closing(PdfReader()) as pdfs:
        for done, name in enumerate(names):
            if len(names) > 1:
                source.progress("Reading the documents", done, len(names))
            file = printable(name.removeprefix(folder))
            try:
                pages = _pages(source.member(name), file, pdfs, state)
            except Unreadable as error:
                unread[str(error)].append(file)
                continue
            for page, text in pages:
                length += len(text)
                limits.check_extracted(length)
                id_ = f"{file}#page={page}" if page else file
                state.add(len(state.records) + 1, {"id": id_, "text": text, "file": file, "page": page})
    others = sorted({name for name in source.members if not archives.is_tool_file(name)} - {*names})
    causes = [f"{cause}: {first_few(files, _NAMES_LISTED)}." for cause, files in unread.items()]
    if not state.records:
        raise UserError(" ".join(["No document gave any text.", *causes]))
    for cause in causes:
        state.remarks.say(f"Left out. {cause}")
    if others:
        state.remarks.say(f"Other files, which were not read: {first_few(others, _NAMES_LISTED)}.")
    state.resolve(text_column="text", id_column="id", label_column="", context_columns=())


def _pages(file: Source, name: str, pdfs: PdfReader, state: ReadState) -> Sequence[tuple[int | None, str]]:
    """Returns a file's texts, each with its page if it has pages."""
    if not file.data.strip():
        raise Unreadable("Empty")
    pages: Sequence[tuple[int | None, str]]
    if file.suffix == ".pdf" or file.start.startswith(_PDF):
        pages = _with_text(pdfs.pages(file.data), name, state)
    else:
        text = document_text.word_text(file.data) if file.suffix == ".docx" else _decoded(file)
        pages = [(None, document_text.html_text(text) if file.suffix in _WEB_PAGES else text)]
    if not pages[0][1].strip():
        raise Unreadable("No text")
    if any(len(text) > limits.TEXT_LENGTH for _, text in pages):
        raise Unreadable(_TOO_LONG)
    return pages


def _decoded(file: Source) -> str:
    try:
        text = file.text
    except UserError:
        raise Unreadable(_NOT_TEXT) from None
    if "\0" in text:
        raise Unreadable(_NOT_TEXT)
    return text


def _with_text(texts: Sequence[str | None], name: str, state: ReadState) -> list[tuple[int, str]]:
    """Returns a PDF's pages that have text, with their numbers, and remarks on the others."""
    every = list(enumerate(texts, 1))
    if not (pages := [(number, text) for number, text in every if text]):
        raise Unreadable(_SCAN if any(text == "" for _, text in every) else document_text.DAMAGED)
    for lost, cause in (("", "with no text, which may be scans"), (None, "that are damaged")):
        if numbers := [number for number, text in every if text == lost]:
            state.remarks.say(f'Left out. Pages of "{name}" {cause}: {_ranges(numbers)}.')
    return pages


def _ranges(numbers: Sequence[int]) -> str:
    """Writes rising numbers as "2, 5-9"."""
    runs = ([n for _, n in run] for _, run in itertools.groupby(enumerate(numbers), lambda at: at[1] - at[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


DOCUMENTS = Format("Documents: PDF, Word, HTML, Markdown", ".zip", ANY_SHAPE, recognise, read)
