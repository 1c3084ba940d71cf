"""How long a local model takes: the work in its passes, what that costs, and how fast this machine is.

The seconds are those of the built-in model on two cores with VNNI. `python -m benchmarks.local_timing` fits them.
"""

import json
import timeit
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from math import ceil
from pathlib import Path

import numpy as np

from verbicl_core.models.tokens import CallSize

_BUILT_IN_LAYERS, _BUILT_IN_WIDTH = 32, 960
_PRODUCT_SECONDS = 0.0055
# A pass of a long run holds about so many tokens of prompts, or steps of replies.
_TOKENS_A_PASS, _STEPS_A_PASS = 430, 28
# A prompt is read in chunks, and each of a chunk's tokens costs as much as its last.
_TOKENS_A_CHUNK = 256
# Of many classes, some share their first tokens and hopeless ones are dropped, so only this share of the rest is read.
_FEW_ANSWERS, _SHARE_OF_THE_REST = 5, 0.2
# A list in JSON sometimes runs on until it is cut short, so on average one beam writes so many times its reply.
_RUNS_ON = 1.3


@dataclass(frozen=True, slots=True)
class Work:
    """Counts of what takes time.

    `attended` counts each token once for each token that it attends to. In every pass, a request goes through its
    `keys`, and twice through those that it shares with no other. `outputs` are the tokens whose next one is weighed.
    """

    passes: float = 0
    tokens: float = 0
    attended: float = 0
    keys: float = 0
    outputs: float = 0

    def __add__(self, other: "Work") -> "Work":
        return Work(
            self.passes + other.passes,
            self.tokens + other.tokens,
            self.attended + other.attended,
            self.keys + other.keys,
            self.outputs + other.outputs,
        )

    def seconds(self, layers: float, width: float) -> float:
        """Returns the time for a model with so many times the built-in one's layers and width."""
        weights = self.passes * SECONDS.passes + self.tokens * SECONDS.tokens
        attention = self.attended * SECONDS.attended + self.keys * SECONDS.keys
        return width * (layers * (width * weights + attention) + self.outputs * SECONDS.outputs)


SECONDS = Work(passes=0.038, tokens=0.00078, attended=8.2e-07, keys=4.2e-06, outputs=0.00049)


def work_of_call(size: CallSize) -> Work:
    """Returns the work to expect of one call among many."""
    read, context = size.input_tokens - size.reused_tokens, size.input_tokens + size.output_tokens
    reply = size.output_tokens * (_RUNS_ON if size.forced_share and size.answers == 1 else 1)
    steps = reply * (1 - size.forced_share)
    answers = min(size.answers, _FEW_ANSWERS + (size.answers - _FEW_ANSWERS) * _SHARE_OF_THE_REST)
    # Beams part only where the grammar leaves a choice.
    written = reply * (1 + (answers - 1) * (1 - size.forced_share / 2))
    return Work(
        passes=read / _TOKENS_A_PASS + steps / _STEPS_A_PASS,
        tokens=read + written,
        attended=read * (size.reused_tokens + (read + min(read, _TOKENS_A_CHUNK)) / 2) + written * context,
        keys=(ceil(read / _TOKENS_A_CHUNK) + steps) * (2 * context - size.reused_tokens),
        outputs=written,
    )


def product_seconds() -> float:
    """Times a matrix product of a pass's size, which needs neither torch nor the model."""
    rows, weights, out = (np.ones(shape, np.float32) for shape in ((256, 960), (960, 2560), (256, 2560)))
    return min(timeit.repeat(lambda: np.matmul(rows, weights, out=out), number=1, repeat=12))


@cache
def machine_pace() -> float:
    """Returns how many times as long this machine's CPU is likely to take."""
    return product_seconds() / _PRODUCT_SECONDS


def shape_of(config: Path | None) -> tuple[float, float]:
    """Reads a model's layers and width from its config.json, against the built-in one's."""
    # Some architectures use other names, and loading the model explains a damaged file.
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        sizes = json.loads(config.read_bytes()) if config else {}
        sizes = sizes.get("text_config", sizes)
        return sizes["num_hidden_layers"] / _BUILT_IN_LAYERS, sizes["hidden_size"] / _BUILT_IN_WIDTH
    return 1, 1
