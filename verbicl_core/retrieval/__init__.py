"""Which demonstrations a query sees."""

from verbicl_core.retrieval.base import Hit, Retriever
from verbicl_core.retrieval.covering import WordCover, covering
from verbicl_core.retrieval.retrievers import RETRIEVERS, RetrievalMethod, build_retriever

__all__ = ["RETRIEVERS", "Hit", "RetrievalMethod", "Retriever", "WordCover", "build_retriever", "covering"]
