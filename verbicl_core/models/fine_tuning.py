"""The baseline without prompts: an encoder fine-tuned on the labels. Importing this module imports torch."""

import random
from collections.abc import Iterator, Sequence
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
from verbicl_core.errors import UserError
from verbicl_core.records import Progress, silent

# A start, an end and a type.
Span = tuple[int, int, str]
# A stretch of one text, as its token ids, and each word's first token, start and end.
Window = tuple[list[int], list[tuple[int, int, int]]]

_MAX_TOKENS = 256
_UNSCORED = -100


@dataclass(frozen=True)
class Tuning:
    """A few labels make few steps in an epoch, so training goes on for at least `least_steps`."""

    name: str
    seed: int = 0
    rate: float = 5e-5
    batch: int = 16
    epochs: int = 10
    least_steps: int = 100


def classify(
    tuning: Tuning, labelled: Sequence[tuple[str, str]], texts: Sequence[str], progress: Progress = silent
) -> list[str]:
    """Trains on (text, class) pairs, and gives each text's class. A long text is cut."""
    classes = sorted({name for _, name in labelled})
    if len(classes) == 1:
        return classes * len(texts)
    network = _Network(AutoModelForSequenceClassification, tuning, len(classes), progress)

    def encode(text: str) -> list[int]:
        return list(network.tokenizer(text, truncation=True, max_length=network.room).input_ids)

    network.train([(encode(text), [classes.index(name)]) for text, name in labelled])
    return [classes[best] for best in network.predict([encode(text) for text in texts])]


def tag(
    tuning: Tuning,
    labelled: Sequence[tuple[str, Sequence[Span]]],
    texts: Sequence[str],
    progress: Progress = silent,
) -> list[list[Span]]:
    """Trains on BIO tags at each word's first token, and gives each text's spans. A long text is read in windows."""
    kinds = sorted({kind for _, spans in labelled for _, _, kind in spans})
    tags = [("O", ""), *((part, kind) for kind in kinds for part in "BI")]
    if not kinds:
        return [[] for _ in texts]
    network = _Network(AutoModelForTokenClassification, tuning, len(tags), progress)
    lessons = []
    for text, spans in labelled:
        for ids, words in network.windows(text):
            targets = [_UNSCORED] * len(ids)
            for token, start, end in words:
                targets[token] = tags.index(_tag_of(start, end, spans))
            lessons.append((ids, targets))
    network.train(lessons)

    windows = [(index, window) for index, text in enumerate(texts) for window in network.windows(text)]
    tagged: list[list[tuple[int, int, str, str]]] = [[] for _ in texts]
    for (index, (_, words)), best in zip(windows, network.predict([w[0] for _, w in windows]), strict=True):
        tagged[index] += [
            (start, end, tags[best[token]][0], tags[best[token]][1]) for token, start, end in words
        ]
    return [_spans(words) for words in tagged]


def _tag_of(start: int, end: int, spans: Sequence[Span]) -> tuple[str, str]:
    """Tags cannot nest, so the longest span takes a word."""
    around = [span for span in spans if span[0] < end and start < span[1]]
    if not around:
        return "O", ""
    first, _, kind = max(around, key=lambda span: span[1] - span[0])
    return "B" if start <= first else "I", kind


def _spans(words: Sequence[tuple[int, int, str, str]]) -> list[Span]:
    spans: list[Span] = []
    before = ""
    for start, end, part, kind in words:
        if part == "I" and kind == before:
            spans[-1] = spans[-1][0], end, kind
        elif part != "O":
            spans.append((start, end, kind))
        before = kind
    return spans


class _Network:
    def __init__(self, head: Any, tuning: Tuning, outputs: int, progress: Progress) -> None:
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
        self._tuning, self._progress = tuning, progress

    def windows(self, text: str) -> Iterator[Window]:
        encoded = self.tokenizer(text, truncation=True, max_length=self.room, return_overflowing_tokens=True)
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

    def train(self, lessons: Sequence[tuple[list[int], list[int]]]) -> None:
        tuning, rng = self._tuning, random.Random(self._tuning.seed)
        steps = max(tuning.least_steps, tuning.epochs * ceil(len(lessons) / tuning.batch))
        optimiser = torch.optim.AdamW(self._model.parameters(), tuning.rate)
        schedule = get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
        self._model.train()
        left: list[tuple[list[int], list[int]]] = []
        for step in range(steps):
            left = left or rng.sample(lessons, len(lessons))
            batch, left = left[: tuning.batch], left[tuning.batch :]
            targets = self._padded([each for _, each in batch], _UNSCORED)
            self._model(**self._inputs([ids for ids, _ in batch]), labels=targets).loss.backward()
            torch.nn.utils.clip_grad_norm_(self._model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
            self._progress("Fine-tuning", step + 1, steps)

    def predict(self, rows: Sequence[list[int]]) -> list[Any]:
        """The best output for each row, or for each of its tokens."""
        self._model.eval()
        best = []
        for start in range(0, len(rows), self._tuning.batch):
            with torch.inference_mode():
                logits = self._model(**self._inputs(rows[start : start + self._tuning.batch])).logits
            best += logits.argmax(-1).tolist()
            self._progress("Predicting", len(best), len(rows))
        return best

    def _inputs(self, rows: Sequence[list[int]]) -> dict[str, torch.Tensor]:
        mask = self._padded([[1] * len(row) for row in rows], 0)
        return {"input_ids": self._padded(rows, self.tokenizer.pad_token_id), "attention_mask": mask}

    def _padded(self, rows: Sequence[list[int]], filler: int) -> torch.Tensor:
        width = max(map(len, rows))
        return torch.tensor([row + [filler] * (width - len(row)) for row in rows], device=self._model.device)
