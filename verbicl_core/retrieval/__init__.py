"""Which demonstrations a query sees. To add a retriever, write a Retriever and list it here."""

from collections.abc import Sequence

from verbicl_core.coverage import Encoder
from verbicl_core.errors import UserError
from verbicl_core.retrieval.base import Hit, Retriever
from verbicl_core.retrieval.baselines import Bm25, Fixed, KMeans, Random, Sentence
from verbicl_core.retrieval.bertscore import Bsr, Mmr, SetBsr, WordCover, word_covers
from verbicl_core.retrieval.groups import Groups, Mixed, covering_sets, sets_among

__all__ = [
    "RETRIEVERS",
    "Groups",
    "Hit",
    "Retriever",
    "WordCover",
    "build_retriever",
    "covering_sets",
    "sets_among",
    "word_covers",
]


class Automatic(SetBsr):
    """Stands for SET-BSR, unless a predictor finds that shared sets suit its task and model."""

    title = "Automatic"


RETRIEVERS: dict[str, type[Retriever]] = {
    "auto": Automatic,
    "set-bsr": SetBsr,
    "groups": Groups,
    "mixed": Mixed,
    "bsr": Bsr,
    "sentence": Sentence,
    "bm25": Bm25,
    "mmr": Mmr,
    "kmeans": KMeans,
    "random": Random,
    "fixed": Fixed,
}


def build_retriever(name: str, texts: Sequence[str], encoder: Encoder, seed: int) -> Retriever:
    """Builds the named retriever over these candidates. Nothing is encoded until the first query."""
    if name not in RETRIEVERS:
        raise UserError(f"There is no retriever {name!r}. Choose one of: {', '.join(RETRIEVERS)}.")
    return RETRIEVERS[name](texts, encoder, seed)
