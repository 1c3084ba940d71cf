"""How long `verbicl serve` takes to answer one text, for each family of student, and whether its memory grows.

    python benchmarks/serving.py DATASETS FOLDER [--students NAME ...] [--texts 200] [--memory TEXTS]

Each student learns from 64 random labels, and is kept in FOLDER. A real server gets test texts that it has not seen,
one to a request and then all in one. Times by the clock need an idle machine, so the server's CPU time for each
request stands beside them. That clock is Linux's.
"""

import json
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from public_data import arguments

from verbicl_core.predictors.labeller import Labeller
from verbicl_core.predictors.student import StudentSettings, TrainingData
from verbicl_core.predictors.student.predictor import StudentPredictor, TrainedStudent
from verbicl_core.predictors.student.pretrained import E5_BASE, ROBERTA
from verbicl_core.records import Demonstration, Example
from verbicl_core.tasks import task_for
from verbicl_core.workflow.projects.datasets import data_set_named, rows_of

# A full student keeps the quick one's small encoder, or else takes a large one like these.
STUDENTS = {
    "classes": ("tweeteval-emotion", None),
    "multilabel": ("goemotions", None),
    "entities": ("ncbi-disease", None),
    "events": ("phee", None),
    "forms": ("mtop", None),
    "relations": ("crossre-ai", None),
    "fields": ("e2e", None),
    "classes-large": ("tweeteval-emotion", E5_BASE),
    "entities-large": ("ncbi-disease", ROBERTA),
}
LABELS = 64


def student_file(name, datasets, folder):
    data_set, encoder = STUDENTS[name]
    if not (path := folder / f"{name}.json").exists():
        spec = data_set_named(data_set).spec
        rows = shuffled_rows(data_set, next(iter(data_set_named(data_set).parts)), datasets)
        labels = tuple(
            Demonstration(Example(str(at), row.text), task_for(spec).validate(row.text, row.label))
            for at, row in enumerate(rows[:LABELS])
        )
        student = TrainedStudent.train(spec, TrainingData(labels), StudentSettings("quick", encoder=encoder))
        folder.mkdir(parents=True, exist_ok=True)
        Labeller(StudentPredictor(spec, labels, student)).save(path)
    return path


def shuffled_rows(data_set, part, datasets):
    """One row for each distinct text."""
    rows = list({row.text: row for row in rows_of(data_set_named(data_set), part, datasets)}.values())
    random.Random(0).shuffle(rows)
    return rows


def test_texts(name, datasets):
    return [row.text for row in shuffled_rows(STUDENTS[name][0], "test", datasets)]


@contextmanager
def served(path):
    """Yields the server's process, and a function that posts texts to it."""
    start = "from verbicl_core.cli.main import main; main()"
    command = [sys.executable, "-c", start, "serve", path, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            connection = HTTPConnection(urlsplit(json.loads(server.stdout.readline())["url"]).netloc)

            def post(texts):
                connection.request("POST", "/label", json.dumps({"texts": texts}).encode())
                assert len(json.load(connection.getresponse())["predictions"]) == len(texts)

            yield psutil.Process(server.pid), post
        finally:
            server.terminate()


def cpu_seconds(process):
    return time.clock_gettime(~process.pid << 3 | 2)  # This is what clock_getcpuclockid gives.


def milliseconds(process, post, texts):
    before = np.array([time.perf_counter(), cpu_seconds(process)])
    post(texts)
    return 1000 * ([time.perf_counter(), cpu_seconds(process)] - before)


def main():
    parser = arguments(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--students", nargs="+", choices=STUDENTS, default=list(STUDENTS))
    parser.add_argument("--texts", type=int, default=200)
    parser.add_argument(
        "--memory", type=int, default=0, help="Then serve this many more texts, and watch the memory."
    )
    options = parser.parse_args()
    files = {name: student_file(name, options.datasets, options.folder) for name in options.students}
    print(
        "| Student | Words | Start, CPU s | Clock ms, p50 and p95 | CPU ms, p50 and p95 | Batched, CPU ms | MB |"
    )
    for name, path in files.items():
        texts = test_texts(name, options.datasets)
        singly, together = texts[: options.texts], texts[options.texts :][:100]
        with served(path) as (process, post):
            start = cpu_seconds(process)
            times = np.percentile([milliseconds(process, post, [text]) for text in singly], [50, 95], axis=0)
            batched = milliseconds(process, post, together)[1] / max(1, len(together))
            megabytes = [process.memory_info().rss >> 20]
            for quarter in range(4 if options.memory else 0):
                for first in range(quarter * options.memory // 4, (quarter + 1) * options.memory // 4, 50):
                    post([f"{texts[at % len(texts)]} {at}" for at in range(first, first + 50)])
                megabytes.append(process.memory_info().rss >> 20)
        words = np.mean([len(text.split()) for text in singly])
        clock, cpu = (f"{p50:.0f}, {p95:.0f}" for p50, p95 in times.T)
        sizes = ", ".join(map(str, megabytes))
        print(
            f"| {name} | {words:.0f} | {start:.0f} | {clock} | {cpu} | {batched:.1f} | {sizes} |", flush=True
        )


if __name__ == "__main__":
    main()
