"""Large made-up files, and a real command's time and memory, for the benchmarks of size."""

import csv
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass

from verbicl_core.paths import DATA

_COMMAND = [sys.executable, "-c", "from verbicl_core.cli.main import main; main()"]


@dataclass
class Measured:
    output: dict
    seconds: float
    cpu_seconds: float
    megabytes: float


def measured(*arguments):
    """Runs `verbicl ARGUMENTS --json`. The memory is the process's peak resident size."""
    start = time.perf_counter()
    with subprocess.Popen([*_COMMAND, *map(str, arguments), "--json"], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"verbicl {arguments[0]} failed.")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    seconds = time.perf_counter() - start
    return Measured(json.loads(output), seconds, usage.ru_utime + usage.ru_stime, megabytes)


def write_texts(path, size, distinct=None):
    """Texts that are each two sample reviews and a number. All but plain lines have an id and a label."""
    lines = (DATA / "samples" / "reviews" / "pool.jsonl").read_text(encoding="utf-8").splitlines()
    reviews = list(map(json.loads, lines))
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",")
        if path.suffix in (".csv", ".tsv"):
            table.writerow(["id", "text", "label"])
        for number in range(size):
            visit = number % (distinct or size)
            first, second = reviews[visit % len(reviews)], reviews[visit // len(reviews) % len(reviews)]
            text = " ".join(f"{first['text']} {second['text']} Visit {visit}".split())
            row = {"id": f"r{number}", "text": text, "label": first["label"]}
            if path.suffix == ".jsonl":
                file.write(json.dumps(row) + "\n")
            elif path.suffix == ".txt":
                file.write(text + "\n")
            else:
                table.writerow(row.values())
