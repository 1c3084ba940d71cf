"""Runs a causal language model on token ids, with as few passes as it can."""

import copy
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, PreTrainedConfig
from transformers.cache_utils import DynamicLayer

PASS_TOKENS = 256
LONGEST_MATCH = 4
GUESS_TOKENS = 8
# A choice this many nats behind the best one cannot win or move the confidence.
HOPELESS = 9.0


@dataclass(frozen=True, slots=True)
class Prompt:
    """Token ids, and the lengths of the beginnings that other prompts are likely to share."""

    tokens: list[int]
    shared: tuple[int, ...] = ()

    @property
    def passes(self) -> list[list[int]]:
        """Cuts the prompt into passes. Rounding depends on the cuts, so they depend on the prompt alone.

        A reply is then the same whether or not its first passes came from the last prompt's cache.
        """
        end = len(self.tokens)
        parts = pairwise(sorted({0, end, *(length for length in self.shared if length < end)}))
        return [
            self.tokens[at : min(at + PASS_TOKENS, stop)]
            for start, stop in parts
            for at in range(start, stop, PASS_TOKENS)
        ]


@dataclass(frozen=True, slots=True)
class Branch:
    """One continuation of a prompt: where the cache holds its tokens, and the log-probabilities of the next."""

    places: Tensor
    scores: Tensor


class Decoder:
    """Holds the key/value cache of the latest prompt, so one request runs at a time."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self._cache = new_cache(network.config)
        self._passes: list[list[int]] = []  # what the cache begins with
        # Architectures differ in what they call the cache, and ignore it silently under another name.
        parameters = inspect.signature(network.forward).parameters
        names = [name for name in ("cache", "past_key_values") if name in parameters]
        if not names:
            raise ValueError("it keeps no key/value cache")
        self._cache_name = names[0]
        # Sliding windows and recurrent states cannot be wound back, which rules out every short cut here.
        self._rewinds = all(type(layer) is PreallocatedLayer for layer in self._cache.layers)
        self.can_branch = self._rewinds and "position_ids" in parameters

    def generate(self, prompt: Prompt, temperature: float, seed: int) -> Iterator[tuple[int, float]]:
        """Yields each next token with its log-probability, for as long as the caller reads.

        Replies mostly copy from the prompt, so each pass also checks a guess at the tokens that follow.
        """
        generator = torch.Generator().manual_seed(seed)
        context = list(prompt.tokens)
        unread = self._read_up_to_last_pass(prompt)
        while True:
            guess = _guess(context)[: self._room(context)] if self._rewinds else []
            for place, scores in enumerate(self._forward(unread + guess, keep=len(guess) + 1)):
                if temperature:
                    token = int(torch.multinomial((scores / temperature).softmax(-1), 1, generator=generator))
                else:
                    token = int(scores.argmax())
                context.append(token)
                yield token, float(scores[token])
                if place == len(guess) or token != guess[place]:
                    break
            self._rewind(len(context) - 1)
            unread = context[-1:]

    def score(self, prompt: Prompt, choices: list[list[int]], endings: list[int]) -> Tensor:
        """Returns the log-probability of each choice followed by any of the `endings`."""
        [first] = self._forward(self._read_up_to_last_pass(prompt), keep=1)
        after_prompt = self._cache
        totals = torch.full((len(choices),), -torch.inf)
        for index in sorted(range(len(choices)), key=lambda index: -float(first[choices[index][0]])):
            tokens = choices[index]
            if first[tokens[0]] < totals.max() - HOPELESS:
                break
            self._cache = after_prompt if self._rewinds else copy.deepcopy(after_prompt)
            scores = self._forward(tokens, keep=len(tokens))
            inner = scores[range(len(tokens) - 1), tokens[1:]].sum()
            totals[index] = first[tokens[0]] + inner + scores[-1, endings].logsumexp(0)
            self._rewind(len(prompt.tokens))
        return totals

    def prefill(self, prompt: Prompt) -> Branch:
        [scores] = self._forward(self._read_up_to_last_pass(prompt), keep=1)
        return Branch(torch.arange(len(prompt.tokens)), scores)

    def extend_beams(self, extensions: list[tuple[Branch, list[int]]]) -> list[tuple[Branch, float, float]]:
        """Adds tokens to several branches in one pass, each blind to the others.

        Returns each new branch, its new tokens' log-probability, and that of the likeliest tokens in their places.
        """
        tokens = [token for _, own in extensions for token in own]
        held = self._cache.get_seq_length()
        sees = torch.zeros(len(tokens), held + len(tokens), dtype=torch.bool)
        rows = torch.arange(len(tokens)).split([len(own) for _, own in extensions])
        paths = [
            torch.cat([branch.places, held + own]) for (branch, _), own in zip(extensions, rows, strict=True)
        ]
        for path, own in zip(paths, rows, strict=True):
            sees[own[:, None], path] = path <= held + own[:, None]
        scores = self._forward(tokens, keep=len(tokens), sees=sees if self.can_branch else None)
        extended = []
        for (branch, new), path, own in zip(extensions, paths, rows, strict=True):
            before = torch.cat([branch.scores[None], scores[own[:-1]]])
            gain, best_gain = before[range(len(new)), new].sum(), before.amax(1).sum()
            extended.append((Branch(path, scores[own[-1]]), float(gain), float(best_gain)))
        return extended

    @property
    def context_length(self) -> int:
        return getattr(self._network.config.get_text_config(), "max_position_embeddings", None) or 1 << 20

    def _room(self, context: list[int]) -> int:
        return max(0, self.context_length - len(context))

    def _read_up_to_last_pass(self, prompt: Prompt) -> list[int]:
        """Puts all but the prompt's last pass in the cache, reusing what is there, and returns that pass."""
        *passes, last = prompt.passes
        kept = 0
        while self._rewinds and kept < len(passes) and self._passes[kept : kept + 1] == [passes[kept]]:
            kept += 1
        self._passes = []  # an interrupted pass leaves the cache half written
        if kept:
            self._rewind(sum(map(len, passes[:kept])))
        else:
            self._cache = new_cache(self._network.config)
        for tokens in passes[kept:]:
            self._forward(tokens, keep=1)
        self._passes = passes
        return last

    def _rewind(self, length: int) -> None:
        if self._rewinds:
            for layer in self._cache.layers:
                layer.crop(length - layer.get_seq_length())  # type: ignore[union-attr]

    def _forward(self, tokens: list[int], keep: int, sees: Tensor | None = None) -> Tensor:
        """Adds tokens to the cache, and returns the log-probabilities after the last `keep` of them.

        `sees` says which places each token attends to. By default, that is all before it.
        """
        device = self._network.device
        inputs: dict[str, Any] = {self._cache_name: self._cache}
        if sees is not None:
            mask = torch.where(sees, 0.0, -torch.inf).to(device, self._network.dtype)
            inputs |= {"attention_mask": mask[None, None], "position_ids": (sees.sum(1) - 1)[None].to(device)}
        ids = torch.tensor([tokens], device=device)
        output = self._network(ids, use_cache=True, logits_to_keep=keep, **inputs)
        scores: Tensor = output.logits[0, -keep:].float().log_softmax(-1).cpu()
        return scores


def _guess(context: list[int]) -> list[int]:
    """Guesses the next tokens from what followed when the context's ending last occurred."""
    best = start = 0
    last = len(context) - 1
    for end in range(last - 1, -1, -1):
        length = 0
        while length < min(LONGEST_MATCH, end + 1) and context[end - length] == context[last - length]:
            length += 1
        if length > best:
            best, start = length, end + 1
    return context[start : start + GUESS_TOKENS] if best else []


_SPARE_TOKENS = 512


class PreallocatedLayer(DynamicLayer):
    """`keys` and `values` are views of larger tensors, so cropping and growing copy nothing."""

    _room: tuple[Tensor, ...] = ()

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
        new = key_states, value_states
        start = self.get_seq_length()
        end = start + key_states.shape[-2]
        if not self._room or end > self._room[0].shape[-2]:
            old = self._room
            self._room = tuple(
                each.new_empty(*each.shape[:2], end + _SPARE_TOKENS, each.shape[3]) for each in new
            )
            for room, kept in zip(self._room, old, strict=False):
                room[..., :start, :] = kept[..., :start, :]
        for room, states in zip(self._room, new, strict=True):
            room[..., start:end, :] = states
        keys, values = (room[..., :end, :] for room in self._room)
        self.keys, self.values = keys, values
        return keys, values


def new_cache(config: PreTrainedConfig) -> DynamicCache:
    cache = DynamicCache(config=config)
    cache.layers = [
        PreallocatedLayer() if type(layer) is DynamicLayer else layer  # type: ignore[no-untyped-call]
        for layer in cache.layers
    ]
    return cache
