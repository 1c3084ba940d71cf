"""Importing large files, and then selecting 64 texts, through the real commands.

python -m benchmarks.importing [--sizes 10000 100000 1000000] [--formats jsonl csv txt] [--no-select]

The smallest size is the baseline of the others. Selection runs once a size, on the first format's project.
"""

import argparse
import sqlite3
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.commands import measured, write_texts


@contextmanager
def annotator(project):
    """Asks for the write lock five times a second, as a save would, and keeps each wait."""
    waits, stop = [0.0], threading.Event()

    def save():
        with closing(sqlite3.connect(project, timeout=600)) as connection:
            while not stop.wait(0.2):
                start = time.perf_counter()
                connection.execute("begin immediate")
                connection.rollback()
                waits.append(time.perf_counter() - start)

    thread = threading.Thread(target=save)
    thread.start()
    try:
        yield waits
    finally:
        stop.set()
        thread.join()


def measure(size, format_, selects, import_options):
    with tempfile.TemporaryDirectory() as folder:
        file, project = Path(folder, f"texts.{format_}"), Path(folder, "large.verbicl")
        write_texts(file, size)
        measured("init", project, "--task", "classify")
        with annotator(project) as waits:
            imported = measured("import", project, file, *import_options)
        assert imported.output["added"] == size
        selected = measured("select", project, "--budget", 64) if selects else None
        print(
            f"| {size:,} | {format_} | {file.stat().st_size / 2**20:,.0f} | {imported.seconds:.1f} "
            f"| {imported.cpu_seconds / size * 1e6:.0f} | {imported.megabytes:,.0f} | {max(waits):.1f} "
            + (f"| {selected.seconds:.1f} | {selected.megabytes:,.0f} |" if selected else "| | |"),
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--formats", nargs="+", default=["jsonl", "csv", "txt"])
    parser.add_argument("--test-share", default="0")
    parser.add_argument("--no-select", action="store_true")
    options = parser.parse_args()
    print(
        "| Texts | Format | File, MB | Import, s | CPU a text, µs | Peak, MB | A save waits, s "
        "| Select, s | Peak, MB |\n|---|---|---|---|---|---|---|---|---|"
    )
    for size in options.sizes:
        for format_ in options.formats:
            selects = format_ == options.formats[0] and not options.no_select
            measure(size, format_, selects, ["--test-share", options.test_share])
