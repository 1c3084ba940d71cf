"""Zero-shot classes by natural language inference. It reads a text once for each class, so it only teaches."""

from collections.abc import Iterator, Sequence

import numpy as np

from verbicl_core import hub, paths
from verbicl_core.coverage import Tokens
from verbicl_core.coverage.encoder import VectorCache
from verbicl_core.coverage.tokens import Floats, batches
from verbicl_core.records import Progress, digest

_MAX_TOKENS = 256
_CHARACTERS_PER_BATCH = 1_500


def entailment(model: str, texts: Sequence[str], names: Sequence[str], progress: Progress) -> Floats:
    """Returns the log-odds that each text entails, rather than contradicts, "This text is NAME."."""
    claims = [f"This text is {name}." for name in names]
    cache = VectorCache(paths.cache() / "vectors" / "tokens.sqlite", digest([model, claims]))
    known = cache.read(texts)
    missing = sorted({*texts} - {*known}, key=lambda text: (len(text), text))
    for text, odds in _infer(model, missing, claims, progress) if missing else ():
        known[text] = Tokens(odds[None].astype(np.float16), np.zeros((1, 2), np.int32))
        cache.write({text: known[text]})
    return np.concatenate([known[text].vectors for text in texts], dtype=np.float32)


def _infer(
    model: str, texts: Sequence[str], claims: Sequence[str], progress: Progress
) -> Iterator[tuple[str, Floats]]:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    from verbicl_core import int8

    folder, device = hub.fetch(model, progress), hub.device()
    with hub.loading(
        lambda reason: f"{model} does not load: {reason} Delete it from the Hugging Face cache."
    ):
        tokenizer = AutoTokenizer.from_pretrained(folder, split_special_tokens=True, trust_remote_code=False)
        network = AutoModelForSequenceClassification.from_pretrained(
            folder, dtype=torch.float32, trust_remote_code=False
        ).to(device)
    if device.type == "cpu" and int8.suits(network):
        int8.quantise(network)
    yes, no = (network.config.label2id[each] for each in ("entailment", "contradiction"))
    done = 0
    for batch in batches(texts, lambda text: sum(len(text + each) for each in claims), _CHARACTERS_PER_BATCH):
        progress("Asking a zero-shot model", done, len(texts))
        # The tokenizer refuses lone surrogates.
        premises = [text.encode(errors="replace").decode() for text in batch for _ in claims]
        inputs = tokenizer(
            premises,
            [*claims] * len(batch),
            padding=True,
            truncation=True,
            max_length=_MAX_TOKENS,
            return_tensors="pt",
        )
        with torch.inference_mode():
            logits = network(**inputs.to(device)).logits.cpu().numpy()
        yield from zip(batch, (logits[:, yes] - logits[:, no]).reshape(len(batch), -1), strict=True)
        done += len(batch)
