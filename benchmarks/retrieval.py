"""SET-BSR after encoding, beside a plain loop for each query.

OMP_NUM_THREADS=1 python -m benchmarks.retrieval DATASETS [--demonstrations 512] [--queries 100] [--sets NAME ...]

The last column is the time of the bare matrix product that gives every cosine, below which no exact method goes.
"""

from itertools import islice

import numpy as np

from benchmarks.public_data import MINILM, Encoded, arguments, timed, training_rows
from verbicl_core.coverage import Encoder
from verbicl_core.retrieval import build_retriever

SHOTS = 8


def plain_loop(candidates, query):
    covers = [(query @ candidate.T).max(axis=1).astype(float) for candidate in candidates]
    picks, best = [], np.full(len(query), -1.0)
    while len(picks) < SHOTS:
        scores = {i: np.maximum(cover, best).sum() for i, cover in enumerate(covers) if i not in picks}
        pick = max(scores, key=scores.get)
        if scores[pick] > best.sum():
            picks.append(pick)
            best = np.maximum(best, covers[pick])
        else:
            best = np.full(len(query), -1.0)
    return picks


def measure(name, folder, demonstrations, queries):
    texts = [row.text for row in training_rows(name, folder)[: demonstrations + queries]]
    tokens = Encoder(MINILM).encode(texts)
    vectors = [each.vectors.astype(np.float32) for each in tokens]
    shown, asked = vectors[:demonstrations], vectors[demonstrations:]

    def ours():
        retriever = build_retriever("set-bsr", texts[:demonstrations], Encoded(texts, tokens), 0)
        rankings = retriever.rank(texts[demonstrations:], [()] * len(asked))
        return [[hit.index for hit in islice(ranking, SHOTS)] for ranking in rankings]

    expected, plain = timed(lambda: [plain_loop(shown, query) for query in asked])
    picks, seconds = timed(ours)
    rows, columns = np.concatenate(shown), np.concatenate(asked)
    _, product = timed(lambda: [(rows[at : at + 2048] @ columns.T).shape for at in range(0, len(rows), 2048)])
    each = 1000 / len(asked)
    print(
        f"| {name} | {len(rows) / len(shown):.0f} | {plain * each:.1f} | {seconds * each:.2f} "
        f"| {plain / seconds:.1f}x | {sum(map(list.__eq__, picks, expected))} of {len(asked)} "
        f"| {product * each:.2f} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--demonstrations", type=int, default=512)
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--sets", nargs="+", default=["atis", "tweeteval-emotion", "ncbi-disease"])
    options = parser.parse_args()
    print(
        "| Data | Tokens a text | Plain loop, ms a query | Ours | Faster | Same picks | Bare product |\n"
        "|---|---|---|---|---|---|---|"
    )
    for name in options.sets:
        measure(name, options.datasets, options.demonstrations, options.queries)
