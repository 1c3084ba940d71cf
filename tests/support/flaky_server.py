"""A model server that fails a share of its calls, in six ways."""

import random
from collections import Counter
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

from tests.support.scripted_server import Fault, Raw
from verbicl_core.errors import UserError
from verbicl_core.models.hosted import client
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.runs import predictions_of

TIMEOUT = 1
FAULTS = {
    "429": Fault(429, retry_after=None),
    "500": Fault(500, retry_after=None),
    "hang": Raw(status=None, delay=3 * TIMEOUT),
    "dropped": Raw(status=None),
    "HTML": Raw("<html><body>Please wait</body></html>", headers={"Content-Type": "text/html"}),
    # Azure's replies begin like this, whether or not anything was filtered.
    "cut off": Raw('{"choices": [{"content_filter_results": {}, "message": {"content": "[{'),
}


class Flaky:
    """A script for ScriptedServer. A call's fate follows from the seed, its prompt and how often that has come."""

    def __init__(self, answer, share=0.3, seed=0):
        self._answer, self._share, self._seed, self._seen = answer, share, seed, Counter()
        self.faults = []

    def __call__(self, prompt):
        self._seen[prompt] += 1
        rng = random.Random(f"{self._seed} {self._seen[prompt]} {prompt}")
        if rng.random() >= self._share:
            return self._answer(prompt)
        self.faults.append(name := rng.choice(list(FAULTS)))
        return FAULTS[name]


@contextmanager
def impatient(**options):
    """Pauses and timeouts last moments, not minutes."""
    with (
        patch.object(client, "FIRST_PAUSE", 0.001),
        patch.object(client, "Client", partial(client.Client, timeout=TIMEOUT, **options)),
    ):
        yield


def answers_of(project, run):
    return {e.id: (each.status, each.answer, each.confidence) for e, each in predictions_of(project, run.id)}


def predict_until_clean(project, clean, **options):
    """Returns how each try ended: with so many marked failures, or with a message. No try may differ otherwise."""
    endings = []
    while endings[-1:] != [0]:
        assert len(endings) < 20
        try:
            run = predict(project, **options)
        except UserError as error:
            assert "run this again" in str(error).lower()
            endings.append(str(error))
            continue
        got = answers_of(project, run)
        failed = {each for each, (status, *_) in got.items() if status == "failed"}
        assert {each for each in clean if got[each] != clean[each]} == failed and run.left == len(failed)
        endings.append(run.left)
    return endings
