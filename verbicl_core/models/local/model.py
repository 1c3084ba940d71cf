"""Loads a local model, and turns requests into tokens and tokens into replies."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer
from numpy import logaddexp
from transformers import AutoModelForCausalLM, AutoTokenizer

from verbicl_core import hub, int8
from verbicl_core.models.local.beam_search import is_looping, line_end, object_end, search
from verbicl_core.models.local.decoding import Decoder, Prompt
from verbicl_core.models.replies import Finish, Reply, Request
from verbicl_core.records import ModelSettings, Progress, Usage, digest

KEPT_MODELS = 2  # a predictor and a note writer
# What a reply loses, in nats, for using what no label has shown.
OUTSIDE_GRAMMAR = 2.0
_PLACEHOLDER = "<<the message>>"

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
        self._network, self._precision = _network(folder)
        self._decoder = Decoder(self._network)
        ends = self._network.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id} - {None}
        self._lock = Lock()

    def answer(
        self, request: Request, model: ModelSettings, check_cancelled: Callable[[], None] = lambda: None
    ) -> Reply:
        """Answers one request. `check_cancelled` is called before each pass, and raises to stop the reply."""
        if request.prompt != request.prompt.encode(errors="replace").decode():
            return Reply("", "failed", remark="The text holds a broken Unicode character.")
        with self._lock, self._cancellable(check_cancelled), torch.inference_mode():
            start = time.monotonic()
            prompt = self._prompt(request)
            choices = [self._continuation(request, choice) for choice in request.choices]
            context = self._decoder.context_length
            if len(prompt.tokens) + max(map(len, choices), default=1) > context:
                remark = (
                    f"The prompt has {len(prompt.tokens):,} tokens, and the model reads at most {context:,}. "
                    "Use fewer demonstrations, shorter texts or a model with a longer context."
                )
                return Reply("", "failed", remark=remark)
            if choices:
                reply, written = self._choose(request, prompt, choices)
            elif request.grammar:
                reply, written = self._search(request, prompt, model)
            else:
                reply, written = self._write(request, prompt, model)
        usage = Usage(1, len(prompt.tokens), written, 0.0, time.monotonic() - start)
        sent = {"model": model.name, "precision": self._precision, **reply.sent}
        return replace(reply, usage=usage, sent=sent)

    @contextmanager
    def _cancellable(self, check_cancelled: Callable[[], None]) -> Iterator[None]:
        try:
            with self._network.register_forward_pre_hook(lambda network, inputs: check_cancelled()):
                yield
        except BaseException:
            self._decoder = Decoder(self._network)  # the old one's cache may be half written
            raise

    def _choose(self, request: Request, prompt: Prompt, choices: list[list[int]]) -> tuple[Reply, int]:
        shares = self._decoder.score(prompt, choices, self._line_ends).softmax(0)
        best = int(shares.argmax())  # a tie goes to the earlier choice
        sent = {"choices": list(request.choices)}
        pairs = zip(request.choices, shares.tolist(), strict=True)
        weighed = {choice: math.log(share) for choice, share in pairs if share}
        reply = Reply(request.choices[best], "stop", float(shares[best]), sent=sent, alternatives=weighed)
        return reply, len(choices[best])

    def _search(self, request: Request, prompt: Prompt, model: ModelSettings) -> tuple[Reply, int]:
        """Searches inside the grammar. If no whole reply is found there, the model answers freely."""
        space = '" " ' if request.continues else ""
        rules = f"start: {space}reply /\\n\\n?/?\n{request.grammar}"
        matcher = LLMatcher(self._vocabulary, rules, log_level=0)
        found = search(self._decoder, prompt, matcher, request.beams, self._limit(request, prompt))
        if not found:
            return self._write(request, prompt, model)
        weighed: dict[str, float] = {}
        for each in found:  # one text can be spelt in several ways
            text = self._text(prompt.tokens[-1], each.tokens).strip()
            weighed[text] = float(logaddexp(weighed.get(text, -math.inf), each.score))
        written = sum(len(each.tokens) for each in found)
        confidence = math.exp(found[0].log_probability / len(found[0].tokens))
        # A score of 0 means that the grammar already holds what the model would write freely.
        if request.partial and found[0].score < 0:
            free, more = self._write(request, prompt, replace(model, temperature=0.0))
            weighed = dict.fromkeys(free.alternatives, -OUTSIDE_GRAMMAR) | weighed
            written += more
        best = max(weighed, key=weighed.__getitem__)
        return Reply(best, "stop", confidence, sent={"beams": request.beams}, alternatives=weighed), written

    def _write(self, request: Request, prompt: Prompt, model: ModelSettings) -> tuple[Reply, int]:
        limit = self._limit(request, prompt)
        opening, find_end = ("", line_end) if request.continues else (request.opening, object_end)
        seed = int(digest([model.seed, request.prompt])[:15], 16)
        tokens: list[int] = []
        total = 0.0
        text = opening
        finish: Finish = "length"
        remark = f"The reply reached its limit of {limit:,} tokens."
        for token, log_probability in islice(self._decoder.generate(prompt, model.temperature, seed), limit):
            tokens.append(token)
            total += log_probability
            text = opening + self._text(prompt.tokens[-1], tokens)
            end = find_end(text)
            if end is not None or token in self._ends:
                text, finish, remark = text[:end], "stop", ""
                break
            if is_looping(tokens):
                remark = "The model kept repeating itself."
                break
        sent = {"max_tokens": limit, "temperature": model.temperature, "seed": model.seed}
        confidence = math.exp(total / max(1, len(tokens)))
        weighed = {text.strip(): total} if finish == "stop" else {}
        reply = Reply(text.strip(), finish, confidence, remark=remark, sent=sent, alternatives=weighed)
        return reply, len(tokens)

    def _limit(self, request: Request, prompt: Prompt) -> int:
        return min(request.max_tokens, self._decoder.context_length - len(prompt.tokens))

    def _prompt(self, request: Request) -> Prompt:
        if request.continues:
            tokens = self._tokens(request.prompt, starts=True)
            beginnings = _instruction(request.prompt), request.prompt.rpartition("\n\n")[0]
            return Prompt(tokens, tuple(len(self._tokens(each)) for each in beginnings))
        if not self._tokenizer.chat_template:
            return Prompt(self._tokens(f"{request.prompt}\n\n{request.opening}", starts=True))
        chat = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": _PLACEHOLDER}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        before, after = (
            self._tokenizer.encode(part, add_special_tokens=False) for part in str(chat).split(_PLACEHOLDER)
        )
        return Prompt([*before, *self._tokens(request.prompt), *after, *self._tokens(request.opening)])

    def _tokens(self, text: str, starts: bool = False) -> list[int]:
        """Tokenises text. What spells a control token, such as the end of a turn, stays text."""
        return list(self._tokenizer.encode(text, add_special_tokens=starts, split_special_tokens=True))

    def _continuation(self, request: Request, choice: str) -> list[int]:
        """Tokenises a choice after a colon, since tokenizers treat the start of a text specially."""
        if request.continues:
            return self._tokens(f": {choice}")[len(self._tokens(":")) :]
        return self._tokens(choice)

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
        # Without this, transformers copies the whole key/value cache for each head on every masked pass.
        os.environ.setdefault("TRANSFORMERS_SDPA_FORCE_GQA", "1")
        if int8.suits(network):
            int8.quantise(network)
            return network.float(), "int8"
        return network.float(), "float32"
    precision = hub.half_precision(device)
    for weights in network.parameters():  # not the buffers: rotary angles need float32
        weights.data = weights.data.to(getattr(torch, precision))
    return network.to(device), precision
