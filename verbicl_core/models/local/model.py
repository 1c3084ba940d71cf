"""Loads a local model, and turns requests into tokens and tokens into replies."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer
from numpy import logaddexp
from scipy.special import softmax
from transformers import AutoModelForCausalLM, AutoTokenizer

from verbicl_core import hub, int8
from verbicl_core.models.local.attention import common_length
from verbicl_core.models.local.decoding import (
    LONGEST_GUESS,
    MARGIN,
    NARROW_MARGIN,
    closings,
    constrained,
    is_looping,
    line_end,
    object_end,
    search,
    weigh,
    write,
)
from verbicl_core.models.local.engine import Decoding, Job, Prompt, engine_for
from verbicl_core.models.local.passes import Extension, Outcome
from verbicl_core.models.replies import Reply, Request
from verbicl_core.records import ModelSettings, Progress, Usage, digest

KEPT_MODELS = 2  # a predictor and a note writer
# What a reply loses, in nats, for using what no label has shown.
OUTSIDE_GRAMMAR = 2.0
# If one beam runs into a loop that cannot be cut short, so many look for a way round.
_RESCUE_BEAMS = 4
_PLACEHOLDER = "<<the message>>"
_REMEMBERED_TEXTS = 1024

# A reply, and its length in tokens.
_Answering = Decoding[tuple[Reply, int]]

_loaded: dict[str, "LocalModel"] = {}
_lock = Lock()


def load(name: str, progress: Progress) -> "LocalModel":
    """Loads the model once, and again only if its folder has changed."""
    key = name + hub.revision(name)
    with _lock:
        if key not in _loaded:
            folder = hub.fetch(name, progress)
            progress(f"Loading {name}", 0, 1)
            if len(_loaded) == KEPT_MODELS:
                del _loaded[next(iter(_loaded))]
            advice = "Name a text generation model that fits in memory and needs no code of its own."
            with hub.loading(lambda reason: f"{name} cannot be loaded. {advice} transformers said: {reason}"):
                _loaded[key] = LocalModel(folder)
            progress(f"Loading {name}", 1, 1)
        _loaded[key] = _loaded.pop(key)  # now the last to be dropped
        return _loaded[key]


class LocalModel:
    def __init__(self, folder: Path) -> None:
        self._tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        network, self._precision = _network(folder)
        # Beside int8's rounding, that of 16-bit keys and values is nothing, and twice as many fit.
        self.engine = engine_for(network, torch.float16 if self._precision == "int8" else network.dtype)
        self._context = getattr(network.config.get_text_config(), "max_position_embeddings", None) or 1 << 20
        ends = network.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id} - {None}
        # Requests repeat their beginnings and their classes.
        self._repeated_tokens = lru_cache(_REMEMBERED_TEXTS)(self._tokens)
        self._lock = Lock()

    def submit(self, request: Request, model: ModelSettings) -> Job[Reply] | Reply:
        """Gives the request to the engine, or returns why it cannot be read."""
        if request.prompt != request.prompt.encode(errors="replace").decode():
            return Reply("", "failed", remark="The text holds a broken Unicode character.")
        with self._lock:  # A tokenizer changes its own settings on each call.
            prompt = self._prompt(request)
            choices = [self._continuation(request, choice) for choice in request.choices]
            # The first of each is slow to make, which inside a pass would count towards the model's pace.
            endings = self._line_ends if choices else []
            matcher = self._matcher(request) if request.grammar and not choices else None
        if not prompt.tokens:
            return Reply("", "failed", remark="The prompt is empty.")
        if len(prompt.tokens) + max(map(len, choices), default=1) > self._context:
            remark = (
                f"The prompt has {len(prompt.tokens):,} tokens, and the model reads at most {self._context:,}. "
                "Use fewer demonstrations, shorter texts or a model with a longer context."
            )
            return Reply("", "failed", remark=remark)

        def decode(start: Extension) -> Decoding[Reply]:
            start = replace(start, samples=bool(model.temperature))
            if choices:
                reply, written = yield from self._choose(request, start, choices, endings)
            elif matcher:
                reply, written = yield from self._search(request, prompt.tokens, start, matcher, model)
            else:
                [outcome] = yield [start]
                reply, written = yield from self._write(request, prompt.tokens, outcome, model)
            sent = {"model": model.name, "precision": self._precision, **reply.sent}
            return replace(reply, usage=Usage(1, len(prompt.tokens), written), sent=sent)

        return self.engine.submit(prompt, decode)

    def _choose(
        self, request: Request, start: Extension, choices: list[list[int]], endings: list[int]
    ) -> _Answering:
        shares = softmax((yield from weigh(start, choices, endings)))
        best = int(shares.argmax())  # a tie goes to the earlier choice
        sent = {"choices": list(request.choices)}
        pairs = zip(request.choices, shares.tolist(), strict=True)
        weighed = {choice: math.log(share) for choice, share in pairs if share}
        reply = Reply(request.choices[best], "stop", float(shares[best]), sent=sent, alternatives=weighed)
        return reply, len(choices[best])

    def _search(
        self, request: Request, prompt: list[int], start: Extension, matcher: LLMatcher, model: ModelSettings
    ) -> _Answering:
        """Searches inside the grammar. If no whole reply is found there, the model answers freely."""
        width, widest = (max(n, request.beams) if self.engine.batches else 1 for n in (1, _RESCUE_BEAMS))
        [outcome] = yield [constrained(start, matcher, widest)]
        limit = self._limit(request, prompt)
        found = yield from search(outcome, matcher, width, limit, NARROW_MARGIN, self._closes)
        if not found and widest > 1:
            found = yield from search(outcome, matcher, widest, limit, MARGIN, self._closes)
        if not found:
            return (yield from self._write(request, prompt, outcome, model))
        weighed: dict[str, float] = {}
        for each in found:  # one text can be spelt in several ways
            text = self._text(prompt[-1], each.tokens).strip()
            weighed[text] = float(logaddexp(weighed.get(text, -math.inf), each.score))
        confidence = math.exp(found[0].log_probability / len(found[0].tokens))
        # A score of 0 means that the grammar already holds what the model would write freely.
        if request.partial and found[0].score < 0:
            greedy = replace(model, temperature=0.0)
            free, _ = yield from self._write(request, prompt, outcome, greedy, found[0].tokens)
            weighed = dict.fromkeys(free.alternatives, -OUTSIDE_GRAMMAR) | weighed
        best = max(weighed, key=weighed.__getitem__)
        reply = Reply(best, "stop", confidence, sent={"beams": request.beams}, alternatives=weighed)
        return reply, len(found[0].tokens)

    def _write(
        self,
        request: Request,
        prompt: list[int],
        outcome: Outcome,
        model: ModelSettings,
        likely: Sequence[int] = (),
    ) -> _Answering:
        """Writes freely. A `likely` reply only makes that quicker."""
        limit = self._limit(request, prompt)
        opening, find_end = ("", line_end) if request.continues else (request.opening, object_end)
        seed = int(digest([model.seed, request.prompt])[:15], 16)

        def text_of(tokens: list[int]) -> str:
            return opening + self._text(prompt[-1], tokens)

        def is_whole(tokens: list[int]) -> bool:
            return not self._ends.isdisjoint(tokens[-1:]) or find_end(text_of(tokens)) is not None

        context = [*prompt, *likely, *prompt[-LONGEST_GUESS:]] if likely else prompt
        tokens, total = yield from write(outcome, context, limit, is_whole, model.temperature, seed)
        text = text_of(tokens)
        text = text[: find_end(text)].strip()
        sent = {"max_tokens": limit, "temperature": model.temperature, "seed": model.seed}
        reply = Reply(text, "stop", math.exp(total / max(1, len(tokens))), sent=sent)
        if is_whole(tokens):
            return replace(reply, alternatives={text: total}), len(tokens)
        remark = f"The reply reached its limit of {limit:,} tokens."
        remark = "The model kept repeating itself." if is_looping(tokens) else remark
        return replace(reply, finish="length", remark=remark), len(tokens)

    def _matcher(self, request: Request) -> LLMatcher:
        space = '" " ' if request.continues else ""
        rules = f"start: {space}reply /\\n\\n?/?\n{request.grammar}"
        return LLMatcher(self._vocabulary, rules, log_level=0)

    def _closes(self, token: int) -> int:
        return closings(self._vocabulary.decode_bytes([token]))

    def _limit(self, request: Request, prompt: list[int]) -> int:
        return min(request.max_tokens, self._context - len(prompt))

    def _prompt(self, request: Request) -> Prompt:
        """Tokenises the prompt whole, so that what it shares changes none of its tokens."""
        text, before, after = request.prompt, list[int](), list[int]()
        plain = request.continues or not self._tokenizer.chat_template
        if not plain:
            before, after = self._chat
            after = [*after, *self._repeated_tokens(request.opening)]
        elif not request.continues:
            text = f"{text}\n\n{request.opening}"
        tokens = self._tokens(text, plain)
        beginnings = _instruction(request.prompt), request.prompt[: request.shared]
        shared = (common_length(self._repeated_tokens(each, plain), tokens) for each in beginnings if each)
        return Prompt([*before, *tokens, *after], tuple(len(before) + length for length in shared))

    @cached_property
    def _chat(self) -> list[list[int]]:
        """Returns the chat template's tokens before and after a user's message."""
        chat = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": _PLACEHOLDER}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return [
            self._tokenizer.encode(part, add_special_tokens=False) for part in str(chat).split(_PLACEHOLDER)
        ]

    def _tokens(self, text: str, starts: bool = False) -> list[int]:
        """Tokenises text. What spells a control token, such as the end of a turn, stays text."""
        return list(self._tokenizer.encode(text, add_special_tokens=starts, split_special_tokens=True))

    def _continuation(self, request: Request, choice: str) -> list[int]:
        """Tokenises a choice after a colon, since tokenizers treat the start of a text specially."""
        if request.continues:
            return self._repeated_tokens(f": {choice}")[len(self._repeated_tokens(":")) :]
        return self._repeated_tokens(choice)

    def _text(self, previous: int, tokens: list[int]) -> str:
        """Decodes after the previous token, which keeps a leading space."""
        before, whole = (
            str(self._tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False))
            for ids in ([previous], [previous, *tokens])
        )
        return whole.removeprefix(before)

    @cached_property
    def _vocabulary(self) -> LLTokenizer:
        return from_tokenizer(self._tokenizer, eos_token=sorted(self._ends))

    @cached_property
    def _line_ends(self) -> list[int]:
        """Returns every token that ends an answer's line."""
        pieces = self._tokenizer.decode([[token] for token in range(len(self._tokenizer))])
        return sorted(self._ends | {token for token, piece in enumerate(pieces) if piece.startswith("\n")})


def _instruction(prompt: str) -> str:
    """Returns what comes before the first paragraph that starts with the same field name as the last one."""
    field = prompt.rpartition("\n\n")[2].partition(":")[0]
    return prompt[: max(0, prompt.find(f"\n\n{field}:"))]


def _network(folder: Path) -> tuple[Any, str]:
    """Loads the network on the best device, and returns it with the name of its precision."""
    network: Any = AutoModelForCausalLM.from_pretrained(folder, dtype="auto", trust_remote_code=False)
    if network.config.is_encoder_decoder or not getattr(network.config, "is_decoder", True):
        raise ValueError("it is not a decoder-only model")
    device = hub.device()
    if device.type == "cpu":
        if int8.suits(network):
            int8.quantise(network)
            return network.float(), "int8"
        return network.float(), "float32"
    precision = hub.half_precision(device)
    for weights in network.parameters():  # not the buffers: rotary angles need float32
        weights.data = weights.data.to(getattr(torch, precision))
    return network.to(device), precision
