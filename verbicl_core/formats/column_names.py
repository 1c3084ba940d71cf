"""What people call their columns, best first."""

import re

TEXT = (
    *("text", "sentence", "utterance", "question", "query", "tweet", "review", "comment", "message"),
    *("content", "body", "document", "abstract", "input", "source_text", "prompt", "verse", "headline"),
)
# Names that often mean the text, and as often something beside it.
MAYBE_TEXT = (
    *("feedback", "description", "answer", "response", "reply", "verbatim", "complaint", "narrative"),
    *("note", "remark", "summary", "title", "subject", "post", "transcript"),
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
ANY_LABEL = ("label", "labels", "gold", "gold_label", "true_label", "annotation")
LABEL = {
    "entities": (*ANY_LABEL, "entities", "spans", "ents", "annotations"),
    "events": (*ANY_LABEL, "events"),
    "parse": (
        *ANY_LABEL,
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
        *(*ANY_LABEL, "label_text", "label_name", "class", "sentiment", "polarity", "stance", "emotion"),
        *("intent", "category", "topic", "cats", "tag", "output", "label_id", "target"),
    ),
}
# A model's output, which is never gold.
PREDICTED = re.compile(
    r"pred|model|guess|llm|gpt|score|confidence|prob|^answered_by$|^dropped$", re.IGNORECASE
)
# What pandas, pyarrow and readr call a column that has no name, and what `grid` does.
UNNAMED = re.compile(r"Unnamed: [\d.]+|__index_level_\d+__|\.\.\.\d+")
# What R, Excel and others call the columns of a table that had no header.
PLACEHOLDER = re.compile(r"(v|x|col|column|field)?[ _]?\d+", re.IGNORECASE)
_ID_WORDS = {"id", "uid", "uuid", "guid"}
_NUMBER_WORDS = {"no", "nr", "num", "number", "ref", "reference", "key", "#"}
_NOT_OF_TEXTS = {"annotation", "annotator", "author", "user", "session", *LABEL["classify"]}


def plain(name: str) -> str:
    """A name without its case, spaces and punctuation, so that "Gold label" is "gold_label"."""
    return re.sub(r"[\W_]+", "", name.casefold())


def words(name: str) -> list[str]:
    """The words of "Ticket ID", "ticket_id" or "ticketId", in lower case."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def suggests_id(name: str, is_first: bool) -> bool:
    """Whether the name could be that of the texts' ids. "Ticket number" could, but only as the first column."""
    used = set(words(name))
    return bool(used & _ID_WORDS or (is_first and used & _NUMBER_WORDS)) and not used & _NOT_OF_TEXTS


def suggests_text(name: str) -> bool:
    return any(word.removesuffix("s") in (*TEXT, *MAYBE_TEXT) for word in words(name))


KNOWN = {
    *(
        plain(name)
        for names in (ID, CONTEXT, ("tokens", "ner_tags"), *PAIRS, *LABEL.values())
        for name in names
    ),
    *(plain(name) + ending for name in (*TEXT, *MAYBE_TEXT) for ending in ("", "s")),
}
