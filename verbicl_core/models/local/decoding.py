"""Runs a causal language model on token ids, with as few passes as it can."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer

# Where a prompt is cut into passes. Rounding depends on the cuts, so they are the same for every prompt:
# a reply is then identical whether or not the passes before it came from the last prompt's cache.
CUTS = (64, 128, 256)
LONGEST_PASS = 1024
LONGEST_MATCH = 6
# A choice this many nats behind the best one cannot win or move the confidence.
HOPELESS = 9.0


class Decoder:
    """Holds the key/value cache of the latest prompt, so one request runs at a time."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self._cache = DynamicCache(config=network.config)
        self._cached: list[int] = []
        # Sliding windows and recurrent states cannot be wound back, which rules out every short cut here.
        self._rewinds = all(type(layer) is DynamicLayer for layer in self._cache.layers)

    def generate(self, prompt: list[int], temperature: float, seed: int) -> Iterator[tuple[int, float]]:
        """Yields each next token with its log-probability, for as long as the caller reads.

        Replies mostly copy from the prompt, so each pass also checks a guess at the tokens that follow.
        """
        generator = torch.Generator().manual_seed(seed)
        context = list(prompt)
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

    def score(self, prompt: list[int], choices: list[list[int]], endings: list[int]) -> Tensor:
        """The log-probability of each choice followed by any of the `endings`."""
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
            self._rewind(len(prompt))
        return totals

    @property
    def context_length(self) -> int:
        return getattr(self._network.config.get_text_config(), "max_position_embeddings", None) or 1 << 20

    def _room(self, context: list[int]) -> int:
        return max(0, self.context_length - len(context))

    def _read_up_to_last_pass(self, prompt: list[int]) -> list[int]:
        """Fills the cache up to the prompt's last cut, reusing what it can, and returns the rest."""
        cuts = [0, *(cut for cut in CUTS if cut < len(prompt))]
        cuts += range(cuts[-1] + LONGEST_PASS, len(prompt), LONGEST_PASS)
        start = max(cut for cut in cuts if prompt[:cut] == self._cached[:cut])
        self._cached = []  # an interrupted pass leaves the cache half written
        if start and self._rewinds:
            self._rewind(start)
        else:
            start, self._cache = 0, DynamicCache(config=self._network.config)
        for cut in cuts:
            if cut > start:
                self._forward(prompt[start:cut], keep=1)
                start = cut
        self._cached = prompt[:start]
        return prompt[start:]

    def _rewind(self, length: int) -> None:
        if self._rewinds:
            for layer in self._cache.layers:
                layer.crop(length - layer.get_seq_length())  # type: ignore[union-attr]

    def _forward(self, tokens: list[int], keep: int) -> Tensor:
        """Adds tokens to the cache, and returns the log-probabilities after the last `keep` of them."""
        ids = torch.tensor([tokens], device=self._network.device)
        output = self._network(
            input_ids=ids, past_key_values=self._cache, use_cache=True, logits_to_keep=keep
        )
        scores: Tensor = output.logits[0, -keep:].float().log_softmax(-1).cpu()
        return scores


def _guess(context: list[int]) -> list[int]:
    """What followed when the context's ending last occurred. The longer the match, the longer the guess."""
    best = start = 0
    last = len(context) - 1
    for end in range(last - 1, -1, -1):
        length = 0
        while length < min(LONGEST_MATCH, end + 1) and context[end - length] == context[last - length]:
            length += 1
        if length > best:
            best, start = length, end + 1
    return context[start : start + 2 * best]
