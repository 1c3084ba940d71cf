"""The text of PDFs. PDFium runs in a process of its own, so that a file which stalls or crashes it stops nothing."""

import json
import re
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import Event, Timer

from verbicl_core.formats import limits
from verbicl_core.formats.document_text import DAMAGED, LOCKED, Unreadable

# -P keeps this folder's modules from hiding the libraries that share their names.
_COMMAND = (sys.executable, "-P", str(Path(__file__).with_name("pdf_process.py")))
# PDFium joins a word that is hyphenated across lines, and leaves one of these control characters in the gap.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\ufffe]")


class PdfReader:
    """Reads one PDF after another in the same process, which `close` ends."""

    def __init__(self) -> None:
        self._process: Popen[bytes] | None = None

    def pages(self, data: bytes) -> list[str | None]:
        """Returns the text of each page, or None for a page that is damaged. Raises Unreadable."""
        process = self._process = self._process or Popen(_COMMAND, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        is_late = Event()

        def stop() -> None:
            is_late.set()
            process.kill()

        timer = Timer(limits.PDF_SECONDS, stop)
        timer.start()
        try:
            return self._ask(process, data)
        except (OSError, ValueError):  # The process has ended before its answer.
            self.close()
            too_slow = f"Not read within the limit of {limits.PDF_SECONDS} seconds (split it)"
            raise Unreadable(too_slow if is_late.is_set() else DAMAGED) from None
        finally:
            timer.cancel()
            timer.join()
            if is_late.is_set():  # The time may have run out just after the last page.
                self.close()

    def _ask(self, process: Popen[bytes], data: bytes) -> list[str | None]:
        assert process.stdin and process.stdout
        process.stdin.writelines([b"%d\n" % len(data), data])
        process.stdin.flush()
        if isinstance(count := json.loads(process.stdout.readline()), str):
            raise Unreadable(LOCKED if count == "locked" else DAMAGED)
        if count > limits.PAGES:
            self.close()
            raise Unreadable(f"Over the limit of {limits.PAGES:,} pages (split it)")
        pages, length = [], 0
        for _ in range(count):
            text = json.loads(process.stdout.readline())
            pages.append(text and _CONTROL.sub("", text).strip())
            length += len(text or "")
            limits.check_extracted(length)
        return pages

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:  # Bytes that were never sent cannot be flushed.
                process.kill()
