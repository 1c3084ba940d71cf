"""Local prediction beside plain float32 `generate`, on the same prompts in one run.

    python benchmarks/local_prediction.py DATASETS [--items 12] [--model HUB_ID] [--sets NAME ...] [--fixed]

DATASETS holds ncbi-disease/conll/train.tsv, geoquery/geo_funql_train.tsv and tweeteval/emotion/train_*.txt.
Only training rows are read. Times are CPU seconds on one thread, without loading.
"""

import argparse
import json
import random
import re
import time
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support.asking import ask
from verbicl_core import hub
from verbicl_core.models import MemoryReplies, Request
from verbicl_core.records import DEFAULT_MODEL, ModelSettings, TaskSpec, Term
from verbicl_core.tasks import task_for

LABELLED = 64
SHOTS = 8


@dataclass
class Workload:
    spec: TaskSpec
    rows: list[tuple[str, str]]  # each text with its rendered answer
    max_tokens: int


def ncbi(folder):
    rows = []
    for block in (folder / "ncbi-disease/conll/train.tsv").read_text().strip().split("\n\n"):
        tagged = [line.split("\t") for line in block.splitlines()]
        mentions = []
        for inside, run in groupby(tagged, lambda pair: pair[1] != "O"):
            for word, tag in run if inside else ():
                mentions.append(word if tag.startswith("B") else f"{mentions.pop()} {word}")
        answer = {"named entities": [{"name": name, "type": "Disease"} for name in mentions]}
        rows.append((" ".join(word for word, _ in tagged), json.dumps(answer)))
    return Workload(TaskSpec("entities", (Term("Disease"),)), rows, 128)


def geoquery(folder):
    lines = (folder / "geoquery/geo_funql_train.tsv").read_text().splitlines()
    return Workload(TaskSpec("parse"), [tuple(line.split("\t")) for line in lines], 96)


def emotion(folder):
    names = ("anger", "joy", "optimism", "sadness")
    texts, labels = (
        (folder / f"tweeteval/emotion/train_{part}.txt").read_text().splitlines()
        for part in ("text", "labels")
    )
    rows = [(text.strip(), names[int(label)]) for text, label in zip(texts, labels, strict=True)]
    return Workload(TaskSpec("classify", tuple(map(Term, names))), rows, 8)


WORKLOADS = {"ncbi": ncbi, "geoquery": geoquery, "emotion": emotion}


def questions(workload, count, fixed):
    """Seeded requests with their gold. Each shows the labelled rows that share most words with it, or `fixed` ones."""
    task = task_for(workload.spec)
    rows = list(dict(workload.rows).items())
    random.Random(0).shuffle(rows)
    for text, gold in rows[LABELLED : LABELLED + count]:
        words = set(text.lower().split())
        shown = sorted(rows[:LABELLED], key=lambda row: len(words & set(row[0].lower().split())))[-SHOTS:]
        shown = rows[:SHOTS] if fixed else shown
        blocks = [
            task.instruction(),
            *(f"Input: {x}\nOutput: {y}" for x, y in shown),
            f"Input: {text}\nOutput:",
        ]
        yield Request("\n\n".join(blocks), workload.max_tokens, choices=task.choices), gold


def plain_generate(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    network = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    pieces = tokenizer.decode([[token] for token in range(len(tokenizer))])
    ends = [tokenizer.eos_token_id, *(token for token, piece in enumerate(pieces) if "\n" in piece)]

    def answer(request):
        inputs = tokenizer(request.prompt, return_tensors="pt")
        output = network.generate(
            **inputs, do_sample=False, max_new_tokens=request.max_tokens, eos_token_id=ends
        )
        return tokenizer.decode(output[0, inputs.input_ids.shape[1] :], skip_special_tokens=True).strip()

    return answer


def counts(gold, reply):
    """Right, gold and predicted units: mention strings for entities, and otherwise the whole answer."""
    pattern = r'"name": "(.*?)"' if gold.startswith("{") else r"(?s)\A.*"
    wanted, given = (Counter(re.findall(pattern, text)) for text in (gold, reply))
    return (wanted & given).total(), wanted.total(), given.total()


def score(golds, replies):
    """F1, which is accuracy where each text has one unit, with its 95% bootstrap interval."""
    table = np.array([counts(gold, reply) for gold, reply in zip(golds, replies, strict=True)])
    draws = np.random.default_rng(0).integers(len(table), size=(2000, len(table)))
    right, wanted, given = np.vstack([table.sum(0), table[draws].sum(1)]).T
    values = 200 * right / np.maximum(1, wanted + given)
    return "{:.0f} ({:.0f} to {:.0f})".format(values[0], *np.percentile(values[1:], [2.5, 97.5]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path)
    parser.add_argument("--items", type=int, default=12)
    parser.add_argument("--model", default=DEFAULT_MODEL.removeprefix("local:"))
    parser.add_argument("--sets", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--fixed", action="store_true", help="show every text the same demonstrations")
    options = parser.parse_args()
    torch.set_num_threads(1)
    model = ModelSettings(f"local:{options.model}")

    def ours(request):
        [(_, reply)] = ask(model, [request], MemoryReplies())
        return reply.text

    methods = [plain_generate(hub.fetch(options.model)), ours]
    for answer in methods:
        answer(Request("Input: warm up\nOutput:", 2, choices=("a", "b")))

    print("| Data | Plain, s an item | Ours | Faster | Plain score | Ours | Same reply |")
    print("|---|---|---|---|---|---|---|")
    for name in options.sets:
        requests, golds = zip(
            *questions(WORKLOADS[name](options.datasets), options.items, options.fixed), strict=True
        )
        seconds, replies = [0.0, 0.0], [[], []]
        for request in requests:  # taking turns, so that other load on the machine falls on both alike
            for method, answer in enumerate(methods):
                start = time.process_time()
                replies[method].append(answer(request))
                seconds[method] += (time.process_time() - start) / len(requests)
        same = sum(a == b for a, b in zip(*replies, strict=True))
        print(
            f"| {name} | {seconds[0]:.2f} | {seconds[1]:.2f} | {seconds[0] / seconds[1]:.1f}x "
            f"| {score(golds, replies[0])} | {score(golds, replies[1])} | {same} of {len(requests)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
