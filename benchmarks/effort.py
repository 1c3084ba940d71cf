"""What an annotator's time buys: random picks, coverage, and coverage for each unit of effort.

OMP_NUM_THREADS=1 python -m benchmarks.effort DATASETS [--sets NAME ...] [--seeds 5] [--effort 64]

A fifth of the training rows are held out, and the rest are the pool. Effort is words, plus 8 a text; 100% is that
of --effort average texts. No language model is asked. The labeller copies from the nearest labelled neighbour:
the form of the nearest text, or the type of the nearest token. "Gold seen" is the share of held-out mention words
that are in a labelled mention, or of held-out forms whose symbols are all in labelled forms.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby

import numpy as np

from benchmarks.public_data import MINILM, Encoded, arguments, examples_of, training_rows
from verbicl_core.coverage import Encoder
from verbicl_core.coverage.matrix import all_columns, by_text, coverage_matrix, sampled_columns
from verbicl_core.coverage.tokens import sentence_vectors
from verbicl_core.coverage.words import word_tokens
from verbicl_core.selection import Effort, SelectionJob, select
from verbicl_core.selection.pool import encoder_for
from verbicl_core.tasks import Task, task_for
from verbicl_core.workflow.projects.datasets import data_set_named

EFFORT = Effort(1.0)
SHARES = (0.25, 0.5, 1.0)
MOST_HELD_OUT = 600


@dataclass
class Judge:
    """The first `size` rows are the pool."""

    task: Task
    rows: list
    tokens: list
    size: int

    @cached_property
    def held_out(self):
        return range(self.size, len(self.rows))

    @cached_property
    def columns(self):
        return sampled_columns(self.tokens[self.size :], 4096, np.random.default_rng(0))

    def coverage(self, picks):
        return coverage_matrix([self.tokens[i] for i in picks], self.columns).max(axis=0).mean()


class Forms(Judge):
    def gold_seen(self, picks):
        seen = {symbol for i in picks for symbol in self.task.symbols(self.rows[i].label)}
        return np.mean([seen.issuperset(self.task.symbols(self.rows[i].label)) for i in self.held_out])

    def score(self, picks):
        """Exact match."""
        known, asked = (sentence_vectors([self.tokens[i] for i in part]) for part in (picks, self.held_out))
        nearest = zip(self.held_out, (asked @ known.T).argmax(axis=1), strict=True)
        return np.mean([self.rows[i].label == self.rows[picks[at]].label for i, at in nearest])


class Mentions(Judge):
    def gold_seen(self, picks):
        seen = set(self._mention_words(picks))
        return np.mean([word in seen for word in self._mention_words(self.held_out)])

    def score(self, picks):
        """F1 of exact spans. A word is in a mention if its tokens are, in all, nearer to labelled mentions."""
        inside = np.concatenate([self._inside(i) for i in picks])
        asked = self.tokens[self.size :]
        cosines = all_columns([self.tokens[i] for i in picks]) @ all_columns(asked).T
        leads = cosines[inside].max(axis=0, initial=-1) - cosines[~inside].max(axis=0, initial=-1)
        found = set()
        for i, lead in zip(self.held_out, by_text(leads, asked), strict=True):
            flags = [
                (span, lead[run].sum() > 0) for span, run in word_tokens(self.rows[i].text, self.tokens[i])
            ]
            runs = (list(run) for flagged, run in groupby(flags, lambda word: word[1]) if flagged)
            found |= {(i, run[0][0][0], run[-1][0][1]) for run in runs}
        gold = {(i, each["start"], each["end"]) for i in self.held_out for each in self.rows[i].label}
        return 2 * len(found & gold) / (len(found) + len(gold))

    def _inside(self, i):
        spans = [range(each["start"], each["end"]) for each in self.rows[i].label]
        return np.array(
            [any(start in span for span in spans) for start in self.tokens[i].offsets[:, 0].tolist()], bool
        )

    def _mention_words(self, indices):
        return [word for i in indices for each in self.rows[i].label for word in each["text"].lower().split()]


def prepared(name, folder):
    rows, task = training_rows(name, folder), task_for(data_set_named(name).spec)
    texts, examples = [row.text for row in rows], examples_of(rows)
    tokens = encoder_for(examples, Encoder(MINILM)).encode(texts)
    size = len(rows) - min(MOST_HELD_OUT, len(rows) // 5)
    return (
        examples[:size],
        Encoded(texts, tokens),
        (Mentions if task.marks_text else Forms)(task, rows, tokens, size),
    )


def measure(name, folder, seeds, average_texts):
    pool, encoder, judge = prepared(name, folder)
    costs = [EFFORT.milliseconds(example.text) for example in pool]
    budget = round(average_texts * np.mean(costs))
    ways = {
        "Random": ("random", budget, EFFORT, 4 * seeds),
        "Coverage": ("coverage", 2 * average_texts, None, seeds),
        "Coverage per effort": ("coverage", budget, EFFORT, seeds),
    }
    for title, (method, total, effort, draws) in ways.items():
        jobs = (SelectionJob(pool, total, seed=seed, effort=effort) for seed in range(draws))
        orders = [select(method, job, encoder).picks for job in jobs]
        for share in SHARES:
            results = []
            for order in orders:
                picks = order[: sum(spent <= share * budget for spent in accumulate(costs[i] for i in order))]
                results.append(
                    [len(picks), judge.coverage(picks), judge.gold_seen(picks), judge.score(picks)]
                )
            count, coverage, seen, score = np.mean(results, axis=0)
            print(
                f"| {name} | {title} | {share:.0%} | {count:.0f} | {coverage:.3f} | {seen:.1%} "
                f"| {100 * score:.1f} ± {100 * np.std(results, axis=0)[-1]:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=["ncbi-disease", "atis-anonymised", "geoquery"])
    parser.add_argument("--seeds", type=int, default=5, help="Random gets four times as many.")
    parser.add_argument("--effort", type=int, default=64)
    options = parser.parse_args()
    print(
        "| Data | Picks | Effort | Texts | Coverage | Gold seen | Neighbour's score, ± SD over seeds |\n"
        "|---|---|---|---|---|---|---|"
    )
    for name in options.sets:
        measure(name, options.datasets, options.seeds, options.effort)
