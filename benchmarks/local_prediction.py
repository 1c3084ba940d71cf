"""A local model through `predict` and `apply`, beside transformers' own generation in the same run.

    python -m benchmarks.local_prediction DATASETS [--sets NAME ...] [--texts 500] [--groups N] [--plain 3]
        [--retriever auto] [--model HUB_ID | --shape 360M|7B|tiny] [--float32 N]

The labels are 64 random training rows. The texts are other training rows, and test rows where those run out. Times
are by the clock, and leave out loading the model and grouping the pool. The baseline gets each text's own 8
demonstrations, for the first --plain texts. On a CPU it is float32 `generate`, a text at a time. On a GPU it is the
faster of `generate`, in batches of 64 sorted by length, and `generate_batch`.

The forecasts are of the `predict` run: before any call, and after our engine has answered the baseline's prompts.

--groups gives `apply` only the texts of so many groups, those nearest the mean size, which shortens a run and keeps
the number of texts that share a beginning. --float32 answers so many of them again without int8, and compares them.

--shape times random weights against the GPU's baselines, on any device. Such a model never ends a reply, so all
methods write freely, as many tokens as the mean label has. It also repeats itself, so guessing is turned off.
"""

import json
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    ContinuousBatchingConfig,
    GenerationConfig,
    LlamaConfig,
)

from benchmarks.public_data import arguments, training_rows
from verbicl_core import Project, hub, int8
from verbicl_core.metrics import scores
from verbicl_core.models import RunContext
from verbicl_core.models.local import decoding
from verbicl_core.models.local.model import LocalModel, load
from verbicl_core.predictors.icl.recipe import RECOMMENDED
from verbicl_core.records import DEFAULT_MODEL, Example, ModelSettings, silent
from verbicl_core.workflow.applying.files import label_file
from verbicl_core.workflow.predict.recipe_check import in_points
from verbicl_core.workflow.projects.datasets import data_set_named, rows_of

SETS = ("tweeteval-emotion", "geoquery", "ncbi-disease", "phee", "goemotions", "e2e", "crossre-ai")
LABELS, BATCH = 64, 64
BUILT_IN = DEFAULT_MODEL.removeprefix("local:")
# Width, inner width, layers, heads and key/value heads: SmolLM2-360M's, Mistral-7B's and a toy's.
SHAPES = {"360M": (960, 2560, 32, 15, 5), "7B": (4096, 14336, 32, 32, 8), "tiny": (64, 128, 2, 4, 2)}


def random_model(shape, folder):
    tokenizer = AutoTokenizer.from_pretrained(hub.fetch(BUILT_IN))
    names = (
        "hidden_size",
        "intermediate_size",
        "num_hidden_layers",
        "num_attention_heads",
        "num_key_value_heads",
    )
    sizes = dict(zip(names, SHAPES[shape], strict=True))
    config = LlamaConfig(vocab_size=len(tokenizer), max_position_embeddings=8192, **sizes)
    with hub.device():
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


class Baselines:
    """Each method takes requests, and writes up to the end of each line, or exactly `length` tokens."""

    def __init__(self, name, batched):
        folder, device = hub.fetch(name), hub.device()
        dtype = torch.float32 if device.type == "cpu" else getattr(torch, hub.half_precision(device))
        self.network = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).to(device)
        self.tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
        self.tokenizer.pad_token = self.tokenizer.eos_token
        pieces = self.tokenizer.decode([[token] for token in range(len(self.tokenizer))])
        self.ends = [self.tokenizer.eos_token_id, *(at for at, piece in enumerate(pieces) if "\n" in piece)]
        self.batch = BATCH if batched else 1
        self.methods = [self.generate, self.generate_batch] if batched else [self.generate]

    def settings(self, requests, length):
        limit = length or max(each.max_tokens for each in requests)
        ends = self.ends[:1] if length else self.ends
        return GenerationConfig(
            max_new_tokens=limit, eos_token_id=ends, pad_token_id=ends[0], do_sample=False
        )

    def generate(self, requests, length):
        requests = sorted(requests, key=lambda each: len(each.prompt))
        for batch in (requests[at : at + self.batch] for at in range(0, len(requests), self.batch)):
            inputs = self.tokenizer([each.prompt for each in batch], padding=True, return_tensors="pt")
            settings = self.settings(batch, length)
            self.network.generate(**inputs.to(self.network.device), generation_config=settings).tolist()

    def generate_batch(self, requests, length):
        prompts = self.tokenizer([each.prompt for each in requests]).input_ids
        # By default it takes most of the memory, which on a CPU is the whole machine's.
        small = ContinuousBatchingConfig(num_blocks=256, max_batch_tokens=512)
        memory = small if self.network.device.type == "cpu" else None
        outputs = self.network.generate_batch(prompts, self.settings(requests, length), memory)
        assert len(outputs) == len(prompts) and all(each.generated_tokens for each in outputs.values())

    def fastest(self, requests, length):
        """Returns the seconds that the faster method takes for a text."""
        for method in self.methods:
            method([replace(requests[0], prompt="Warm up")], 2)
        return min(seconds(method, requests, length) for method in self.methods) / len(requests)


def seconds(work, *values, **options):
    start = time.perf_counter()
    work(*values, **options)
    return time.perf_counter() - start


def requests_for(predictor, examples):
    return [predictor.request(each, call) for each in predictor.questions(examples) for call in each.calls]


def of_some_groups(predictor, examples, count):
    groups = defaultdict(list)
    for question in predictor.questions(examples):
        groups[predictor._shared_in(question.calls[0])].append(question.example)
    typical = sorted(groups.values(), key=lambda each: abs(len(each) - len(examples) / len(groups)))
    return [example for group in typical[:count] for example in group]


def in_float32(predictor, examples, gold):
    """Says how many texts have the same label with int8 as without, and gives both scores."""

    def answers():
        found = dict(predictor.predict(examples, RunContext()))
        return [found[at].answer for at in range(len(examples))]

    task, rounded = predictor.task, answers()
    with patch.object(int8, "suits", return_value=False):
        model = LocalModel(hub.fetch(predictor.model.bare_name))
    with patch("verbicl_core.models.local.model.load", return_value=model):
        exact = answers()
    same = sum(
        (one and one.label) == (other and other.label) for one, other in zip(rounded, exact, strict=True)
    )
    outcomes = [list(map(task.compare, examples, gold, each)) for each in (rounded, exact)]
    ours, theirs = (scores.estimate(task.metrics[0], each, task.allowed()).value * 100 for each in outcomes)
    gap = in_points(scores.difference(task.metrics[0], *outcomes, task.allowed()), "+")
    return f"{same} of {len(examples)} the same; {ours:.1f} against {theirs:.1f}, {gap}"


def measure(name, model, baselines, options, folder):
    data_set, rows = data_set_named(name), training_rows(name, options.datasets)
    if len(rows) < LABELS + options.texts:
        rows += rows_of(data_set, "test", options.datasets)
    spec, labels, rows = data_set.spec, rows[:LABELS], rows[LABELS : LABELS + options.texts]
    project = Project.create(folder / f"{name}.verbicl", spec.kind)
    project.configure(spec=spec)
    project.import_rows(labels, "pool", "labels")
    project.import_rows(rows, "pool")
    length = None
    if options.shape:
        answers = [" " + project.task.render(project.task.validate(row.text, row.label)) for row in labels]
        length = round(sum(map(len, baselines.tokenizer(answers).input_ids)) / LABELS) + 1
    model = ModelSettings(f"local:{model}", max_tokens=length)
    # The reranker is fitted once, whatever the number of texts, so it is left out.
    recipe = replace(RECOMMENDED, rerank=False, constrained=not options.shape)
    own, timed = (replace(recipe, retriever=each) for each in ("set-bsr", options.retriever))
    examples = [Example(str(at), row.text, row.context) for at, row in enumerate(rows)]
    labeller, engine = project.labeller(model, timed), load(model.bare_name, silent).engine
    job = {"model": model, "recipe": timed, "llm_share": 1}

    few, unshared = examples[: options.plain], project.labeller(model, own).predictor
    forecasts = [project.forecast("pool", **job)]
    plain = baselines.fastest(requests_for(unshared, few), length)
    times = [seconds(lambda: list(unshared.predict(few, project.context()))) / len(few)]
    forecasts.append(project.forecast("pool", **job))
    with project.write() as db:
        db.execute("delete from replies")

    chosen = of_some_groups(labeller.predictor, examples, options.groups)
    source = folder / f"{name}.jsonl"
    source.write_text("".join(json.dumps({"text": each.text}) + "\n" for each in chosen))
    engine.clear()
    whole = seconds(project.predict, "pool", **job)
    engine.clear()
    applying = seconds(label_file, labeller, source, folder / f"{name}.labelled.jsonl")
    times += [whole / len(examples), applying / len(chosen)]
    checked = chosen[: options.float32]
    gold = [project.task.validate(each.text, rows[int(each.id)].label) for each in checked]
    same = in_float32(labeller.predictor, checked, gold) if checked else ""
    ours = " | ".join(f"{each:.3g} ({plain / each:.1f}x)" for each in times)
    errors = " | ".join(f"{each.seconds / whole - 1:+.0%}" for each in forecasts)
    retriever = labeller.predictor.recipe.retriever
    print(
        f"| {name} | {retriever} | {len(examples)} | {plain:.3g} | {ours} | {errors} | {same} |", flush=True
    )


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--texts", type=int, default=500)
    parser.add_argument("--groups", type=int)
    parser.add_argument("--retriever", default="auto")
    parser.add_argument("--plain", type=int, help="3 on a CPU, and 256 for the batched baselines")
    parser.add_argument("--float32", type=int, default=0)
    parser.add_argument("--model", default=BUILT_IN)
    parser.add_argument("--shape", choices=SHAPES)
    options = parser.parse_args()
    batched = bool(options.shape) or hub.device().type != "cpu"
    options.plain = options.plain or (256 if batched else 3)
    with TemporaryDirectory() as name:
        folder, model = Path(name), options.model
        if options.shape:
            model, decoding.LONGEST_GUESS = random_model(options.shape, folder / "model"), 0
        baselines = Baselines(model, batched)
        print(f"Seconds a text, on {hub.device().type} with {torch.get_num_threads()} threads.\n")
        head = ["Set", "Retriever", "Texts", "Baseline", "Own prompts", "`predict`", "`apply`"]
        head += ["First forecast", "Later", "As float32"]
        print(f"| {' | '.join(head)} |\n{'|---' * len(head)}|")
        for each in options.sets:
            measure(each, model, baselines, options, folder)


if __name__ == "__main__":
    main()
