"""The program that runs PDFium for `pdf.py`. It imports nothing of ours, so that it starts at once.

It takes each PDF as a line with its length, and then its bytes. It answers in lines of JSON: the number of pages and
then each page's text, with null for a damaged page, or else "locked" or "damaged" alone.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import closing

import pypdfium2


def _answers(data: bytes) -> Iterator[int | str | None]:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        locks = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        yield "locked" if error.err_code in locks and b"/Encrypt" in data else "damaged"
        return
    with document:
        yield len(document)
        for index in range(len(document)):
            try:
                with closing(document[index]) as page, closing(page.get_textpage()) as text:
                    yield text.get_text_bounded()
            except pypdfium2.PdfiumError:
                yield None


if __name__ == "__main__":
    while length := sys.stdin.buffer.readline():
        for answer in _answers(sys.stdin.buffer.read(int(length))):
            print(json.dumps(answer), flush=True)
