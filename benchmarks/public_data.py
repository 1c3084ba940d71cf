"""Training rows of the public data sets, and a CPU stopwatch, for the benchmarks of selection."""

import argparse
import random
import time
from pathlib import Path

from verbicl_core.coverage.encoder import ENGLISH
from verbicl_core.records import EncoderSettings, Example
from verbicl_core.workflow.projects.datasets import data_set_named, rows_of

MINILM = EncoderSettings(ENGLISH)


def arguments(doc):
    parser = argparse.ArgumentParser(description=doc)
    parser.add_argument("datasets", type=Path, help="The folder that `verbicl dataset --from` takes.")
    return parser


def training_rows(name, folder, shuffled=True):
    """One row for each distinct text. A set that has no training part gives its development rows."""
    data_set = data_set_named(name)
    part = "train" if "train" in data_set.files else "dev"
    rows = list({row.text: row for row in rows_of(data_set, part, folder)}.values())
    if shuffled:
        random.Random(0).shuffle(rows)
    return rows


def examples_of(rows):
    return [Example(str(number), row.text) for number, row in enumerate(rows)]


def timed(work, *values):
    """The result, and the CPU seconds that it took on all threads."""
    start = time.process_time()
    return work(*values), time.process_time() - start


class Encoded:
    """An encoder whose work is already done, so that a timing leaves it out."""

    def __init__(self, texts, tokens):
        self._tokens = dict(zip(texts, tokens, strict=True))

    def quick(self):
        return self

    def encode(self, texts):
        return [self._tokens[text] for text in texts]
