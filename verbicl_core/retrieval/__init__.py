"""Which demonstrations a query sees. To add a retriever, write a Retriever and list it here."""

from collections.abc import Sequence
from dataclasses import dataclass

from verbicl_core.coverage import Encoder
from verbicl_core.errors import UserError
from verbicl_core.retrieval.base import Hit, Retriever
from verbicl_core.retrieval.baselines import Bm25, Fixed, KMeans, Random, Sentence
from verbicl_core.retrieval.bertscore import Bsr, Mmr, SetBsr, WordCover, word_covers

__all__ = ["RETRIEVERS", "Hit", "Retriever", "WordCover", "build_retriever", "word_covers"]


@dataclass(frozen=True, slots=True)
class RetrievalMethod:
    title: str
    summary: str
    kind: type[Retriever]


RETRIEVERS = {
    "set-bsr": RetrievalMethod("SET-BSR", "Examples that together match every word of the text.", SetBsr),
    "bsr": RetrievalMethod("BSR", "Examples that each match the text's words best on their own.", Bsr),
    "sentence": RetrievalMethod("Sentence embedding", "Examples closest in overall meaning.", Sentence),
    "bm25": RetrievalMethod("BM25", "Examples that share rare words with the text. Needs no encoder.", Bm25),
    "mmr": RetrievalMethod("MMR", "Examples like the text and unlike each other.", Mmr),
    "kmeans": RetrievalMethod(
        "K-Means", "Random examples from four groups of similar ones, in turn.", KMeans
    ),
    "random": RetrievalMethod("Random", "A fresh random draw for each text. Needs no encoder.", Random),
    "fixed": RetrievalMethod(
        "Fixed", "One random draw for all texts. The fastest with a local model.", Fixed
    ),
}


def build_retriever(name: str, texts: Sequence[str], encoder: Encoder, seed: int) -> Retriever:
    """Nothing is encoded until the first query."""
    if name not in RETRIEVERS:
        raise UserError(f"There is no retriever {name!r}. Choose one of: {', '.join(RETRIEVERS)}.")
    return RETRIEVERS[name].kind(texts, encoder, seed)
