"""A labeller, a file and a model for tests of `apply`."""

import json

from tests.support.projects import query_of
from verbicl_core import Labeller
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Demonstration, EncoderSettings, Example, ModelSettings, Price, TaskSpec, Term

CLASSES = ("even", "odd")


def labeller_at(url, price=Price(1, 1)):  # noqa: B008
    """Its retriever needs no encoder."""
    predictor = InContextPredictor(
        TaskSpec("classify", tuple(map(Term, CLASSES))),
        tuple(Demonstration(Example(str(n), f"Example {n}"), CLASSES[n % 2]) for n in range(4)),
        EncoderSettings("sentence-transformers/all-MiniLM-L6-v2"),
        ModelSettings("scripted", url, max_tokens=8, price=price),
        Recipe("random"),
    )
    return Labeller(predictor)


def parity(prompt):
    """A script for ScriptedServer, for texts that end in a number."""
    return CLASSES[int(query_of(prompt).split()[-1]) % 2]


def numbered_texts(path, numbers):
    path.write_text("".join(f"Café visit {n}\n" for n in numbers), encoding="utf-8")
    return path


def labels_in(path):
    return [json.loads(line)["label"] for line in path.read_bytes().splitlines()]
