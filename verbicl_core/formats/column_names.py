"""What people call their columns, best first."""

import re

TEXT = (
    *("text", "sentence", "utterance", "question", "query", "tweet", "review", "comment", "message"),
    *("content", "body", "document", "abstract", "input", "source_text", "prompt", "verse", "headline"),
)
PAIRS = (
    ("text1", "text2"),
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),
    ("question1", "question2"),
    ("text_a", "text_b"),
    ("question", "sentence"),
)
ID = ("id", "idx", "uid", "uuid", "guid", "example_id", "doc_id", "text_id", "sentence_id", "tweet_id")
CONTEXT = ("aspect", "aspect_term", "target", "context")
_ANY_LABEL = ("label", "labels", "gold", "gold_label", "true_label", "annotation")
LABEL = {
    "entities": (*_ANY_LABEL, "entities", "spans", "ents", "annotations"),
    "events": (*_ANY_LABEL, "events"),
    "parse": (
        *_ANY_LABEL,
        "form",
        "logical_form",
        "parse",
        "lf",
        "funql",
        "sql",
        "program",
        "output",
        "target",
    ),
    "classify": (
        *(*_ANY_LABEL, "label_text", "label_name", "class", "sentiment", "polarity", "stance", "emotion"),
        *("intent", "category", "topic", "cats", "tag", "output", "label_id", "target"),
    ),
}
# A model's output, which is never gold.
PREDICTED = re.compile(r"pred|model|guess|llm|gpt|score|confidence|prob", re.IGNORECASE)


def plain(name: str) -> str:
    """A name without its case, spaces and punctuation, so that "Gold label" is "gold_label"."""
    return re.sub(r"[\W_]+", "", name.casefold())


KNOWN = {plain(name) for names in (TEXT, ID, CONTEXT, *PAIRS, *LABEL.values()) for name in names}
