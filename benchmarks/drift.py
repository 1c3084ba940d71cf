"""How often `apply` warns of drift: falsely, for a changed mix of labels, and for texts of another kind.

    python benchmarks/drift.py DATASETS FOLDER [--trials 100]

The students are those of serving.py, and each predicts up to 500 test texts. A trial draws a reference and a file of
500 texts from those, with replacement. Beside our test stands the simplest rule: a share or the mean confidence has
moved by ten points.
"""

import random
from collections import Counter
from pathlib import Path
from statistics import fmean

from public_data import arguments
from serving import STUDENTS, shuffled_rows, student_file

from verbicl_core.metrics.drift import differences, profile_of
from verbicl_core.models import RunContext
from verbicl_core.predictors.labeller import Labeller
from verbicl_core.predictors.runner import predict_all
from verbicl_core.records import Example

# Each student's texts of another kind.
OTHERS = {"classes": "sst2", "multilabel": "sst2", "entities": "phee", "forms": "atis"}
TEST_TEXTS, OTHER_TEXTS, FILE_TEXTS, REFERENCES = 500, 200, 500, (50, 300)


def predictions(predictor, rows):
    examples = [Example(str(at), row.text) for at, row in enumerate(rows)]
    return list(predict_all(predictor, examples, RunContext()).values())


def by_ten_points(before, now):
    moves = [now.share(name) - before.share(name) for name in {*before.names, *now.names}]
    return max(map(abs, [*moves, fmean(now.confidences) - fmean(before.confidences)])) >= 0.1


def by_our_test(before, now):
    found = differences(before, now)
    return bool(found.shares or found.confidence)


def main():
    parser = arguments(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", type=int, default=100)
    options, rng = parser.parse_args(), random.Random(0)
    print("| Student | Reference | Same texts | One name +25 points | 30% other texts | All other texts |")
    for name, other in OTHERS.items():
        predictor = Labeller.load(student_file(name, options.datasets, options.folder)).predictor
        task, rows = predictor.task, shuffled_rows(STUDENTS[name][0], "test", options.datasets)[:TEST_TEXTS]
        own = predictions(predictor, rows)
        others = predictions(predictor, shuffled_rows(other, "test", options.datasets)[:OTHER_TEXTS])
        gold = [set(task.symbols(task.validate(row.text, row.label))) for row in rows]
        [(common, count)] = Counter(each for names in gold for each in sorted(names)).most_common(1)
        with_common = [each for each, names in zip(own, gold, strict=True) if common in names]
        # Each file has this share of its texts from the second list. The first raises the gold's commonest name.
        files = [(0, own), (0.25 / (1 - count / len(rows)), with_common), (0.3, others), (1, others)]
        for size in REFERENCES:
            cells = []
            for share, mixed_in in files:
                alarms, mixed = Counter(), round(share * FILE_TEXTS)
                for _ in range(options.trials):
                    before = profile_of(task, rng.choices(own, k=size))
                    now = profile_of(
                        task, rng.choices(own, k=FILE_TEXTS - mixed) + rng.choices(mixed_in, k=mixed)
                    )
                    alarms.update({rule: rule(before, now) for rule in (by_our_test, by_ten_points)})
                ours, simple = (alarms[rule] / options.trials for rule in (by_our_test, by_ten_points))
                cells.append(f"{ours:.0%} ({simple:.0%})")
            print(f"| {name} | {size} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
