"""A transformers encoder, run over whole texts in windows. Importing this module imports torch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

from verbicl_core import hub, int8
from verbicl_core.coverage import bert
from verbicl_core.coverage.tokens import Floats, Ints, Tokens, batches, unit
from verbicl_core.errors import UserError

WINDOW = 256
# A CPU is fastest while a batch's activations fit its cache.
_TOKENS_PER_BATCH = 512
_TOKENS_PER_GPU_BATCH = 8192
# More threads than this would queue for the interpreter's lock.
_MOST_WORKERS = 8
# These groups of windows go through the model together. The windows of each have one length.
_Pack = list[list[int]]


class Network:
    def __init__(self, name: str, folder: Path, layer: int | None, quick: bool) -> None:
        advice = "Name a Hugging Face encoder, or a folder that holds one."
        with hub.loading(lambda reason: f"{name} does not load as a text encoder: {reason} {advice}"):
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            if layer is not None:
                _truncate_layers(layer, config, name)
            model = AutoModel.from_pretrained(
                folder, config=config, dtype=torch.float32, trust_remote_code=False
            )
            # With the leading space, byte-level tokenizers read a first word like any other.
            self._tokenizer: Any = AutoTokenizer.from_pretrained(
                folder, add_prefix_space=True, split_special_tokens=True, trust_remote_code=False
            )
        if not self._tokenizer.is_fast:
            raise UserError(f"The tokenizer of {name} gives no character offsets. Choose another encoder.")
        self._model = (model.get_encoder() if config.is_encoder_decoder else model).to(hub.device()).eval()
        on_cpu = self._model.device.type == "cpu"
        if quick and on_cpu and int8.suits(self._model):
            int8.quantise(self._model)
        self._forward = bert.forward_of(self._model) if bert.suits(self._model) else self._any_forward
        self._batch = _TOKENS_PER_BATCH if on_cpu else _TOKENS_PER_GPU_BATCH
        self._width: int = config.hidden_size
        # RoBERTa and its kin reserve two positions.
        positions = getattr(config, "max_position_embeddings", WINDOW + 2) - 2
        self._window: int = min(WINDOW, self._tokenizer.model_max_length, positions)

    def encode(self, texts: Sequence[str]) -> list[Tokens]:
        # The tokenizer refuses lone surrogates. Each becomes one "?", which keeps the offsets.
        readable = [text.encode(errors="replace").decode() for text in texts]
        encodings = self._tokenizer(readable, verbose=False).encodings
        windows: list[list[int]] = []
        # For each text: its windows, and where its own tokens lie between their special ones.
        parts: list[list[tuple[int, slice]]] = []
        offsets = []
        for encoding in encodings:
            ids = encoding.ids
            real = np.flatnonzero(np.equal(encoding.special_tokens_mask, 0))
            offsets.append(np.array(encoding.offsets, np.int32).reshape(-1, 2)[real])
            parts.append([])
            if not len(real):
                continue
            prefix, suffix = ids[: real[0]], ids[real[-1] + 1 :]
            room = self._window - len(prefix) - len(suffix)
            for run in np.array_split(real, -(-len(real) // room)):
                parts[-1].append((len(windows), slice(len(prefix), len(prefix) + len(run))))
                windows.append(prefix + ids[run[0] : run[-1] + 1] + suffix)
        states = self._states(windows)
        empty = np.empty((0, self._width), np.float16)
        vectors = (np.concatenate([empty, *(states[at][body] for at, body in part)]) for part in parts)
        return list(map(_without_whitespace, texts, vectors, offsets))

    def _any_forward(self, groups: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        return [
            self._model(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state
            for ids in groups
        ]

    def _states(self, windows: list[list[int]]) -> dict[int, Floats]:
        """Returns each window's unit hidden states. Windows of one length go together, so none is padded."""
        by_length = defaultdict(list)
        for index, window in enumerate(windows):
            by_length[len(window)].append(index)
        groups = [
            batch
            for group in by_length.values()
            for batch in batches(group, lambda index: len(windows[index]), self._batch)
        ]

        packs = list(batches(groups, lambda group: len(group) * len(windows[group[0]]), self._batch))

        def run(pack: _Pack) -> list[Floats]:
            ids = [torch.tensor([windows[at] for at in group], device=self._model.device) for group in pack]
            with torch.inference_mode():
                states = self._forward(ids)
            return [each for group in states for each in unit(group.cpu().numpy()).astype(np.float16)]

        found = _side_by_side(run, packs) if self._model.device.type == "cpu" else map(run, packs)
        return dict(zip(chain(*groups), chain.from_iterable(found), strict=True))


def _side_by_side(run: Callable[[_Pack], list[Floats]], packs: list[_Pack]) -> list[list[Floats]]:
    """Gives each core batches of its own. Cores that share so small a batch mostly wait for each other."""
    cores = torch.get_num_threads()
    workers = min(cores, len(packs), _MOST_WORKERS)
    if workers < 2:
        return list(map(run, packs))

    def take_a_share() -> None:
        # A new thread takes the process's count at its first use, which would undo the next line.
        torch.get_num_threads()
        torch.set_num_threads(cores // workers)

    try:
        with ThreadPoolExecutor(workers, initializer=take_a_share) as threads:
            return list(threads.map(run, packs))
    finally:
        torch.set_num_threads(cores)


def _truncate_layers(layer: int, config: Any, name: str) -> None:
    if not 1 <= layer <= config.num_hidden_layers:
        raise UserError(f"{name} has no layer {layer}. Choose one from 1 to {config.num_hidden_layers}.")
    config.num_hidden_layers = layer


def _without_whitespace(text: str, vectors: Floats, offsets: Ints) -> Tokens:
    """Trims the leading space that some tokenizers count as part of a word, and drops tokens of spaces alone."""
    for row, (start, end) in enumerate(offsets.tolist()):
        offsets[row, 0] = end - len(text[start:end].lstrip())
    kept = offsets[:, 0] < offsets[:, 1]
    return Tokens(vectors[kept], offsets[kept])
