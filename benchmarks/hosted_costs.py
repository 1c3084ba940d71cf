"""A hosted model's bill for 10,000 texts, and the product's own work on each text. No real provider is called.

python -m benchmarks.hosted_costs DATASETS bill|work [--sets NAME ...] [--texts 300]

A loopback server gives each text its gold label. For `bill`, it caches and bills as OpenAI documents, and counts
with the built-in model's tokenizer. Half of the texts warm its cache, and the other half give the price of each
further text. For `work`, it answers at once from a process of its own, so that its time is not counted.
"""

import multiprocessing
import os
from collections import deque
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks.public_data import MINILM, arguments, timed, training_rows
from tests.support.dialects import EarlierOpenAI, OpenAI
from tests.support.projects import query_of
from tests.support.scripted_batches import Batches
from tests.support.scripted_server import ScriptedServer
from verbicl_core import Project
from verbicl_core.models.hosted import batch_backend
from verbicl_core.predictors.icl.recipe import RECOMMENDED
from verbicl_core.records import ModelSettings
from verbicl_core.store import batches, examples
from verbicl_core.tasks import task_for
from verbicl_core.workflow.applying import label_file
from verbicl_core.workflow.job_kinds import PredictJob
from verbicl_core.workflow.overview import spent
from verbicl_core.workflow.predict.prediction import forecast_prediction
from verbicl_core.workflow.projects.datasets import data_set_named
from verbicl_core.workflow.projects.home import build_project

LABELS, TEXTS = 64, 10_000
OWN, SHARED = "set-bsr", "groups"


@cache
def _tokenizer():
    return Tokenizer.from_file(hf_hub_download(ModelSettings().bare_name, "tokenizer.json"))


@cache
def _paragraph_tokens(text):
    return len(_tokenizer().encode(text))


def count(text):
    return sum(_paragraph_tokens(each) + 1 for each in text.split("\n\n"))


class Data:
    def __init__(self, name, folder, texts):
        self.spec, self.rows = data_set_named(name).spec, training_rows(name, folder)[: LABELS + texts]
        task = task_for(self.spec)
        self._gold = {
            " ".join(r.text.split()): task.render(task.validate(r.text, r.label)) for r in self.rows
        }

    def answer(self, prompt):
        return self._gold.get(query_of(prompt)) or next(iter(self._gold.values()))

    @contextmanager
    def project(self, name, url, retriever):
        """The first rows are labelled. Trying the model on them, which takes 64 calls once, is left out."""
        with TemporaryDirectory() as folder:
            with build_project(path := Path(folder, "p.verbicl"), self.spec):
                pass
            project = Project(path)
            project.import_rows(
                [replace(row, id=str(n), label=None) for n, row in enumerate(self.rows)], "pool"
            )
            with project.write() as db:
                examples.set_gold(db, "pool", {str(n): row.label for n, row in enumerate(self.rows[:LABELS])})
                batches.append(db, batches.DEMONSTRATIONS, [*map(str, range(LABELS))], "random")
            project.reveal()
            recipe = replace(RECOMMENDED, retriever=retriever, rerank=False)
            project.configure(model=ModelSettings(name, url, price_name=name), recipe=recipe, encoder=MINILM)
            yield project


def bill(data, dialect, retriever, batch):
    """Returns the dollars for 10,000 texts, and the forecast for the texts that were run against their bill."""
    texts, provider = len(data.rows) - LABELS, dialect(count)
    with (
        ScriptedServer(data.answer, dialect=provider, batches=Batches()) as server,
        data.project(provider.model, server.url, retriever) as project,
    ):
        expected = forecast_prediction(project, PredictJob("pool", batch=batch)).cost
        project.predict("pool", texts // 2, batch=batch)
        warm = provider.dollars
        assert project.predict("pool", batch=batch).statuses == {"ok": texts}
        assert abs(sum(each.cost for each in spent(project).values()) / provider.dollars - 1) < 1e-6
    each = (provider.dollars - warm) / (texts - texts // 2)
    return provider.dollars + (TEXTS - texts) * each, expected / provider.dollars - 1


def bills(name, data):
    shared = SHARED if task_for(data.spec).shared_demonstrations == "all" else "mixed"
    for dialect in (OpenAI, EarlierOpenAI):
        found = [bill(data, dialect, each, batch) for batch in (False, True) for each in (OWN, shared)]
        cells = [f"${dollars:.2f} ({dollars / found[0][0]:.0%})" for dollars, _ in found]
        errors = [error for _, error in found]
        print(
            f"| {name} | {dialect.model} | {' | '.join(cells)} | {min(errors):+.0%} to {max(errors):+.0%} |",
            flush=True,
        )


def serve(data, pipe):
    ScriptedServer.keeps_alive = True
    with ScriptedServer(data.answer) as server:
        server.calls = deque(maxlen=0)
        pipe.send(server.url)
        pipe.recv()


@contextmanager
def no_cached_vectors():
    with TemporaryDirectory() as folder, patch.dict(os.environ, VERBICL_CACHE=folder):
        yield


def work(name, data):
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(data, theirs), daemon=True)
    server.start()
    url, cells, texts = ours.recv(), [], [row.text for row in data.rows[LABELS:]]
    for retriever in (OWN, "mixed", SHARED):
        with data.project(OpenAI.model, url, retriever) as project:
            labeller, folder = project.labeller(), project.path.parent
            labeller.label(["This loads what every run needs."])
            (source := folder / "in.txt").write_text("\n".join(" ".join(text.split()) for text in texts))
            with no_cached_vectors():
                cells.append(timed(project.predict, "pool")[1])
            with no_cached_vectors():
                cells.append(timed(label_file, labeller, source, folder / "out.jsonl")[1])
    ours.send("stop")
    print(f"| {name} | {' | '.join(f'{each / len(texts) * 1e3:.1f}' for each in cells)} |", flush=True)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("measure", choices=["bill", "work"])
    parser.add_argument("--sets", nargs="+", default=["sst2", "ncbi-disease", "phee", "mtop"])
    parser.add_argument("--texts", type=int, default=300)
    options = parser.parse_args()
    batch_backend.FIRST_PAUSE = 0.01
    if options.measure == "bill":
        print(
            "| Set | Model | Own | Shared | Own, batch | Shared, batch | Forecast's error |\n"
            + "|---" * 7
            + "|"
        )
    else:
        print("| Set | Own: predict, ms | apply | Mixed | apply | Shared | apply |\n" + "|---" * 7 + "|")
    for name in options.sets:
        (bills if options.measure == "bill" else work)(name, Data(name, options.datasets, options.texts))
