"""Selecting 64 texts after encoding, beside the paper's dense matrix and apricot's facility location.

OMP_NUM_THREADS=1 python -m benchmarks.selection DATASETS [--set ncbi-disease] [--texts N] [--seeds 3] [--no-dense]

Needs `pip install apricot-select`. Coverage is the mean best cosine of all the pool's tokens, and gain is the share
of the way from random picks to exact greedy. The dense matrix of all of NCBI takes 4 GB and five minutes.
apricot gets the matrix of our sampled columns, and its compiling is left out of its time.
"""

from itertools import islice

import numpy as np
from apricot import FacilityLocationSelection

from benchmarks.public_data import MINILM, Encoded, arguments, examples_of, timed, training_rows
from verbicl_core.coverage import Encoder
from verbicl_core.coverage.greedy import FacilityLocation, lazy_greedy
from verbicl_core.coverage.matrix import all_columns, coverage_matrix
from verbicl_core.selection import SelectionJob, select
from verbicl_core.selection.token_coverage import drawn_columns

BUDGET = 64


def greedy(matrix):
    return list(islice(lazy_greedy(FacilityLocation(matrix), range(len(matrix))), BUDGET))


def with_apricot(matrix, count=BUDGET):
    # It takes no negative values, and "ignore" lets the matrix be other than square.
    return FacilityLocationSelection(count, metric="ignore").fit(matrix.astype(float) + 1).ranking.tolist()


def measure(rows, seeds, dense):
    examples, texts = examples_of(rows), [row.text for row in rows]
    tokens = Encoder(MINILM).encode(texts)
    encoder = Encoded(texts, tokens)
    results = {"Ours": [], "apricot, with its matrix": []}
    for seed in range(seeds):
        selection, seconds = timed(select, "coverage", SelectionJob(examples, BUDGET, seed=seed), encoder)
        results["Ours"].append((selection.picks, seconds))
    columns = drawn_columns(tokens, texts, 0)
    matrix, building = timed(coverage_matrix, tokens, columns)
    compiling = min(timed(with_apricot, np.eye(4), 2)[1] for _ in range(2))
    picks, seconds = timed(with_apricot, matrix)
    results["apricot, with its matrix"].append((picks, building + seconds - compiling))
    note = f"On the same finished matrix: apricot {seconds - compiling:.2f} s, ours {timed(greedy, matrix)[1]:.2f} s."
    if not dense:
        for title, runs in results.items():
            print(f"{title}: {np.mean([seconds for _, seconds in runs]):.1f} CPU s")
        return print(note)

    matrix, building = timed(coverage_matrix, tokens, all_columns(tokens))
    picks, seconds = timed(greedy, matrix)
    exact, slowest = matrix[picks].max(axis=0).mean(dtype=float), building + seconds
    results["The paper's dense matrix"] = [(picks, slowest)]
    draws = (np.random.default_rng(seed).choice(len(texts), BUDGET, replace=False) for seed in range(10))
    chance = np.mean([matrix[draw].max(axis=0).mean(dtype=float) for draw in draws])
    print("| Method | CPU s | Faster than dense | Coverage | Gain | Lowest gain |\n|---|---|---|---|---|---|")
    for title, runs in results.items():
        seconds = np.mean([seconds for _, seconds in runs])
        covered = np.array([matrix[picks].max(axis=0).mean(dtype=float) for picks, _ in runs])
        gains = (covered - chance) / (exact - chance)
        print(
            f"| {title} | {seconds:.1f} | {slowest / seconds:.0f}x | {covered.mean():.4f} "
            f"| {gains.mean():.1%} | {gains.min():.1%} |"
        )
    return print(f"| Random | | | {chance:.4f} | 0% | |\n\n{note}")


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--set", default="ncbi-disease")
    parser.add_argument("--texts", type=int)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-dense", action="store_true", help="Only the times of ours and apricot.")
    options = parser.parse_args()
    rows = training_rows(options.set, options.datasets, shuffled=bool(options.texts))
    measure(rows[: options.texts], options.seeds, not options.no_dense)
