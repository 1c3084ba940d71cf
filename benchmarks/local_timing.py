"""Fits the constants of verbicl_core/models/local/timing.py, on the built-in model. Run it on a quiet machine.

    python -m benchmarks.local_timing DATASETS [--sets NAME ...] [--texts 32]

Each set's texts are answered with their own demonstrations and with shared ones. The passes' times are then fitted to
their work, by least squares with no negative cost. The labels and texts are the last training rows, which
benchmarks/local_prediction.py does not reach.
"""

import time
from dataclasses import astuple, fields, replace
from unittest.mock import patch

import numpy as np
from scipy.optimize import nnls

from benchmarks.public_data import MINILM, arguments, examples_of, training_rows
from verbicl_core.models import RunContext
from verbicl_core.models.local import engine, timing
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import RECOMMENDED
from verbicl_core.records import Demonstration
from verbicl_core.tasks import task_for
from verbicl_core.workflow.projects.datasets import data_set_named

SETS = ("tweeteval-emotion", "geoquery", "ncbi-disease", "goemotions", "e2e")
LABELS = 64


def predict(name, options):
    spec, rows = data_set_named(name).spec, training_rows(name, options.datasets)[-LABELS - options.texts :]
    task, examples = task_for(spec), examples_of(rows)
    labels = tuple(
        Demonstration(example, task.validate(row.text, row.label))
        for example, row in zip(examples[:LABELS], rows, strict=False)
    )
    for retriever in ("set-bsr", "groups"):
        recipe = replace(RECOMMENDED, retriever=retriever, rerank=False)
        predictor = InContextPredictor(spec, labels, MINILM, recipe=recipe).settled()
        list(predictor.predict(examples[LABELS:], RunContext()))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--texts", type=int, default=32)
    options = parser.parse_args()
    product, work, seconds, step = timing.product_seconds(), [], [], engine.Engine.step

    def timed_step(self, *values):
        jobs = [*self._jobs, *self._submitted]
        before, start = done_by(jobs), time.perf_counter()
        step(self, *values)
        seconds.append(time.perf_counter() - start)
        work.append(done_by(jobs) - before)

    with patch.object(engine.Engine, "step", timed_step):
        for name in options.sets:
            predict(name, options)
    # A long pass varies more, so it counts for less.
    weights = np.sqrt(seconds)
    costs, _ = nnls(np.array(work) / weights[:, None], weights)
    print(f"The matrix product takes {product:.2g} s. From {len(seconds):,} passes:")
    print(", ".join(f"{each.name}={cost:.2g}" for each, cost in zip(fields(timing.Work), costs, strict=True)))


def done_by(jobs):
    return np.array(astuple(sum((job.work for job in jobs), timing.Work())))


if __name__ == "__main__":
    main()
