"""A transformers encoder with a new head, trained end to end. Importing this module imports torch."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
)

from verbicl_core import hub
from verbicl_core.coverage.tokens import Floats
from verbicl_core.errors import UserError
from verbicl_core.records import Progress

# A stretch of one text, as its token ids, and each word's first token, start and end.
Window = tuple[list[int], list[tuple[int, int, int]]]

UNSCORED = -100
_MAX_TOKENS = 256


@dataclass(frozen=True)
class Tuning:
    """A few labels make few steps in an epoch, so training goes on for at least `least_steps`."""

    name: str
    seed: int = 0
    rate: float = 5e-5
    batch: int = 16
    epochs: int = 10
    least_steps: int = 100


class Network:
    def __init__(self, tuning: Tuning, outputs: int, per_token: bool, progress: Progress) -> None:
        head: Any = AutoModelForTokenClassification if per_token else AutoModelForSequenceClassification
        folder = hub.fetch(tuning.name, progress)
        torch.manual_seed(tuning.seed)
        advice = "Name an encoder such as BERT."
        with hub.loading(lambda reason: f"{tuning.name} cannot be fine-tuned: {reason} {advice}"):
            self.tokenizer: Any = AutoTokenizer.from_pretrained(
                folder, split_special_tokens=True, trust_remote_code=False
            )
            self._model = head.from_pretrained(
                folder,
                num_labels=outputs,
                ignore_mismatched_sizes=True,
                dtype=torch.float32,
                trust_remote_code=False,
            ).to(hub.device())
        if not self.tokenizer.is_fast or self.tokenizer.pad_token_id is None:
            raise UserError(f"{tuning.name} cannot be fine-tuned with its tokenizer. {advice}")
        # RoBERTa and its kin reserve two positions.
        positions = getattr(self._model.config, "max_position_embeddings", _MAX_TOKENS + 2) - 2
        self.room: int = min(_MAX_TOKENS, positions)
        self._tuning = tuning

    def weights(self) -> dict[str, Floats]:
        return {name: each.cpu().numpy() for name, each in self._model.state_dict().items()}

    def load(self, weights: Mapping[str, Floats]) -> None:
        if {name: each.shape for name, each in weights.items()} != {
            name: each.shape for name, each in self._model.state_dict().items()
        }:
            raise ValueError(f"its weights do not fit {self._tuning.name}")
        self._model.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})

    def ids(self, text: str) -> list[int]:
        """Tokenises a text, and cuts a long one."""
        return list(self.tokenizer(_readable(text), truncation=True, max_length=self.room).input_ids)

    def windows(self, text: str) -> Iterator[Window]:
        encoded = self.tokenizer(
            _readable(text), truncation=True, max_length=self.room, return_overflowing_tokens=True
        )
        seen = set()
        for window in encoded.encodings:
            words = []
            for word in dict.fromkeys(window.word_ids):
                if word is not None and word not in seen:
                    start, end = window.word_to_chars(word)
                    if visible := len(text[start:end].lstrip()):
                        words.append((window.word_to_tokens(word)[0], end - visible, end))
                seen.add(word)
            if words:
                yield window.ids, words

    def train(self, lessons: Sequence[tuple[list[int], list[int]]], progress: Progress) -> None:
        tuning, rng = self._tuning, random.Random(self._tuning.seed)
        steps = max(tuning.least_steps, tuning.epochs * ceil(len(lessons) / tuning.batch))
        optimiser = torch.optim.AdamW(self._model.parameters(), tuning.rate)
        schedule = get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
        self._model.train()
        left: list[tuple[list[int], list[int]]] = []
        for step in range(steps):
            left = left or rng.sample(lessons, len(lessons))
            batch, left = left[: tuning.batch], left[tuning.batch :]
            targets = self._padded([each for _, each in batch], UNSCORED)
            self._model(**self._inputs([ids for ids, _ in batch]), labels=targets).loss.backward()
            torch.nn.utils.clip_grad_norm_(self._model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
            progress("Fine-tuning", step + 1, steps)

    def predict(self, rows: Sequence[list[int]], progress: Progress) -> list[Floats]:
        """Returns the probabilities of the outputs for each row, or for each of its tokens."""
        self._model.eval()
        found: list[Floats] = []
        for start in range(0, len(rows), self._tuning.batch):
            with torch.inference_mode():
                logits = self._model(**self._inputs(rows[start : start + self._tuning.batch])).logits
            found += [*logits.softmax(-1).cpu().numpy()]
            progress("Predicting", len(found), len(rows))
        return found

    def _inputs(self, rows: Sequence[list[int]]) -> dict[str, torch.Tensor]:
        mask = self._padded([[1] * len(row) for row in rows], 0)
        return {"input_ids": self._padded(rows, self.tokenizer.pad_token_id), "attention_mask": mask}

    def _padded(self, rows: Sequence[list[int]], filler: int) -> torch.Tensor:
        width = max(map(len, rows))
        return torch.tensor([row + [filler] * (width - len(row)) for row in rows], device=self._model.device)


def _readable(text: str) -> str:
    """Turns each lone surrogate, which the tokenizer refuses, into one "?", so that the offsets stay."""
    return text.encode(errors="replace").decode()
