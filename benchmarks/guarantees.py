"""Do an audit's intervals, its threshold and a cascade's agreement hold as stated? Prints Markdown tables.

    python -m benchmarks.guarantees [--trials 400] [--sizes 30 100 300] [--only scores|thresholds|auroc|cascade]

Each row makes one run whose every label is known, and audits it again and again with the product's own
sampling, scoring and testing. No model is called.
"""

import argparse
from statistics import mean

import numpy as np

from tests.support.simulated_runs import (
    GUARANTEE_CASES,
    KINDS,
    auroc_trials,
    guarantee_trials,
    score_trials,
    simulated_run,
    threshold_trials,
)
from verbicl_core.metrics import scores

RATES = (0.05, 0.1, 0.2)


def table(title, header, rows):
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def bootstrap(metric, task, judged):
    """The baseline: a percentile bootstrap over texts."""
    tally = scores._Bootstrap(scores.METRICS[metric], [judged], task.allowed(), 0)
    return np.quantile(tally.resampled()[:, 0], [0.025, 0.975])


def score_rows(sizes, trials):
    for kind in KINDS:
        for accuracy in (0.1, 0.6, 0.9, 0.98):
            run = simulated_run(kind, accuracy)
            cells = []
            for size in sizes:
                held, width = score_trials(run, size, trials)
                plain, _ = score_trials(run, size, trials, interval=bootstrap)
                cells.append(f"{held:.1%} ±{50 * width:.0f} ({plain:.0%})")
            yield kind, f"{run.score:.1%}", *cells


def skipping_rows(sizes, trials):
    for kind in KINDS:
        run = simulated_run(kind, 0.7)
        cells = (score_trials(run, size, trials, skips=0.3) for size in sizes)
        yield kind, f"{run.score:.1%}", *(f"{held:.1%} ±{50 * width:.0f}" for held, width in cells)


def halving_rows(sizes, trials):
    for kind in KINDS:
        run, cells = simulated_run(kind, 0.8), []
        for size in sizes:
            samples = ([run.outcomes[i] for i in run.sample(size, seed)] for seed in range(trials))
            more = round(mean(scores.more_to_halve(run.metric, each, run.task.allowed()) for each in samples))
            before, after = (score_trials(run, n, trials)[1] for n in (size, size + more))
            cells.append(f"{after / before:.2f} after {more:,} more")
        yield kind, *cells


def threshold_rows(sizes, trials):
    for signal, levels in ((2.0, None), (2.0, 6), (0.0, None)):
        # The last three are the hardest: with useless confidence, every threshold just misses a rate.
        for accuracy in (0.7, 0.97, 0.945, 0.895, 0.795):
            run = simulated_run("accuracy", accuracy, signal, levels)
            for size in sizes:
                broken, kept = threshold_trials(run, size, RATES, trials)
                cells = (
                    f"{broken[:, i].mean():.1%}, keeps {kept[:, i].mean():.0%} of {run.best_share(rate):.0%}"
                    for i, rate in enumerate(RATES)
                )
                name = "useless" if not signal else "informative, 6 values" if levels else "informative"
                yield name, f"{run.score:.1%}", size, *cells, f"{broken.any(1).mean():.1%}"


def auroc_rows(sizes, trials):
    for signal, levels in ((0.0, None), (1.0, None), (2.5, None), (1.0, 6)):
        for accuracy in (0.6, 0.9):
            run = simulated_run("accuracy", accuracy, signal, levels)
            cells = (f"{auroc_trials(run, size, trials):.1%}" for size in sizes)
            yield f"{run.auroc:.2f}", levels or "many", f"{run.score:.0%}", *cells


def cascade_rows(trials):
    for case in GUARANTEE_CASES:
        for answers in (200, 1_000, 10_000):
            found = (guarantee_trials(case, answers, agreement, trials) for agreement in (0.9, 0.95, 0.99))
            cells = (f"{held:.1%}, asks {asked:.0%} ({fewest:.0%})" for held, asked, fewest in found)
            yield case, f"{answers:,}", *cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--sizes", type=int, nargs="+", default=[30, 100, 300])
    parser.add_argument("--only", choices=["scores", "thresholds", "auroc", "cascade"])
    arguments = parser.parse_args()
    sizes, trials, only = arguments.sizes, arguments.trials, arguments.only
    columns = [f"{size} labels" for size in sizes]
    if only in (None, "scores"):
        title = (
            "How often the interval holds the run's score, ± points (and how often a plain bootstrap does)"
        )
        table(title, ["Metric", "True score", *columns], score_rows(sizes, trials))
        title = "The same, when 30% of the texts that the model got wrong are skipped"
        table(title, ["Metric", "True score", *columns], skipping_rows(sizes, trials // 4))
        title = "The interval's width after the labels that were to halve it, as a share of that before"
        table(title, ["Metric", *columns], halving_rows(sizes, trials // 20))
    if only in (None, "thresholds"):
        title = (
            "How often the threshold misses its rate (5% is allowed), and what it keeps of the most possible"
        )
        header = [
            "Confidence",
            "Accuracy",
            "Labels",
            *(f"Rate {rate:.0%}" for rate in RATES),
            "Any of the three",
        ]
        table(title, header, threshold_rows(sizes, trials))
    if only in (None, "auroc"):
        header = ["True AUROC", "Confidence values", "Accuracy", *columns]
        table("How often the interval holds the run's AUROC", header, auroc_rows(sizes, trials))
    if only in (None, "cascade"):
        title = "How often a cascade keeps its agreement, and the share that it asks about (and the least possible)"
        table(title, ["Student", "Texts", "90%", "95%", "99%"], cascade_rows(trials))


if __name__ == "__main__":
    main()
