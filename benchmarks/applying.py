"""The memory of `verbicl apply` as the file grows, against a loopback server that answers at once.

python -m benchmarks.applying [--sizes 10000 100000] [--format csv] [--distinct 2000]

The smallest size is the baseline of the others. With --distinct, the texts repeat after that many, so that the
server is asked less and the rest come from the store. A multiple of 256 repeats whole partitions, which leaves
only the reading and the writing to grow.
"""

import argparse
import tempfile
from collections import deque
from pathlib import Path

from benchmarks.commands import measured, write_texts
from tests.support.applying import labeller_at, parity
from tests.support.scripted_server import ScriptedServer


def measure(size, format_, distinct):
    with tempfile.TemporaryDirectory() as name, ScriptedServer(parity) as server:
        server.calls = deque(maxlen=0)  # a child's peak counts this process's size when it began
        folder = Path(name)
        labeller_at(server.url).save(folder / "labeller.json")
        write_texts(file := folder / f"texts.{format_}", size, distinct)
        done = measured("apply", folder / "labeller.json", file, "-o", folder / "labelled.csv")
        assert done.output["statuses"] == {"ok": size}
        print(
            f"| {size:,} | {file.stat().st_size / 2**20:,.0f} | {done.output['spent']['calls']:,} "
            f"| {done.seconds:.0f} | {done.cpu_seconds / size * 1e3:.1f} | {done.megabytes:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--format", default="csv", choices=["jsonl", "csv", "tsv", "txt"])
    parser.add_argument("--distinct", type=int)
    options = parser.parse_args()
    print("| Texts | File, MB | Calls | Seconds | CPU a text, ms | Peak, MB |\n|---|---|---|---|---|---|")
    for size in options.sizes:
        measure(size, options.format, options.distinct)
