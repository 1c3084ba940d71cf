"""Encoding a pool into token vectors, beside sentence-transformers with the same model.

OMP_NUM_THREADS=1 python -m benchmarks.encoding DATASETS [--set ncbi-disease] [--texts 2000] [--seeds 3]

Needs `pip install sentence-transformers`. Times leave out loading, and ours include writing an empty cache.
Each encoder's vectors select 64 texts. The gain is their coverage above random picks', judged for all by
sentence-transformers' vectors, on tokens drawn apart from the selector's.
"""

import os
import tempfile

import numpy as np
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

from benchmarks.public_data import MINILM, Encoded, arguments, examples_of, timed, training_rows
from verbicl_core import hub
from verbicl_core.coverage import Encoder, Tokens
from verbicl_core.coverage.matrix import coverage_matrix, sampled_columns
from verbicl_core.coverage.tokens import unit
from verbicl_core.selection import SelectionJob, select

BUDGET = 64


def measure(rows, seeds):
    examples, texts = examples_of(rows), [row.text for row in rows]
    network = Transformer(str(hub.fetch(MINILM.name)))
    rival = SentenceTransformer(modules=[network, Pooling(network.get_embedding_dimension())])
    encoders = {
        "sentence-transformers": lambda texts: rival.encode(texts, output_value="token_embeddings"),
        "Ours, for a large pool": Encoder(MINILM).quick().encode,
    }
    encoded, times = {}, {}
    for title, encode in encoders.items():
        encode(["Load the model."])
        encoded[title], times[title] = timed(encode, texts)
    reference = encoded["sentence-transformers"] = [
        Tokens(unit(each[1:-1].cpu().numpy()).astype(np.float16), np.zeros((len(each) - 2, 2), np.int32))
        for each in encoded["sentence-transformers"]
    ]
    columns = sampled_columns(reference, 20_000, np.random.default_rng(0))

    def coverage(method, tokens, draws):
        jobs = (SelectionJob(examples, BUDGET, seed=seed) for seed in range(draws))
        orders = (select(method, job, Encoded(texts, tokens)).picks for job in jobs)
        return np.mean(
            [coverage_matrix([reference[i] for i in picks], columns).max(axis=0) for picks in orders]
        )

    chance = coverage("random", reference, 5)
    gains = {title: coverage("coverage", tokens, seeds) - chance for title, tokens in encoded.items()}
    print("| Encoder | CPU s | Faster | Gain over random | Share of the baseline's |\n|---|---|---|---|---|")
    for title, seconds in times.items():
        print(
            f"| {title} | {seconds:.1f} | {times['sentence-transformers'] / seconds:.2f}x "
            f"| {gains[title]:.4f} | {gains[title] / gains['sentence-transformers']:.1%} |"
        )


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--set", default="ncbi-disease")
    parser.add_argument("--texts", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["VERBICL_CACHE"] = cache
        measure(training_rows(options.set, options.datasets)[: options.texts], options.seeds)
