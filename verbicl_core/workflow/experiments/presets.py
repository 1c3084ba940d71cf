"""The papers' tables and figures, as grids."""

from dataclasses import dataclass
from typing import Any, get_args

from verbicl_core.predictors.icl.recipe import FEEDBACK_WORDINGS, Feedback, FeedbackOrder, FeedbackPart
from verbicl_core.records import EncoderSettings
from verbicl_core.workflow.experiments.grid import BALANCED, BERT, WHOLE_POOL


@dataclass(frozen=True)
class Preset:
    """Each part is the fields of one Grid. `source` is where a paper reports it."""

    title: str
    source: str
    parts: tuple[dict[str, Any], ...]


def _verb_icl(**axes: Any) -> dict[str, Any]:
    paper = {"selectors": ("coverage",), "budgets": (16, 64), "retrievers": ("set-bsr",), "shots": (8,)}
    return paper | {"designs": ("none",)} | axes


def _ficl(**axes: Any) -> dict[str, Any]:
    paper = {"selectors": (BALANCED,), "budgets": (300,), "retrievers": ("bm25",), "shots": (4,)}
    return paper | {"designs": ("feedback",), "feedbacks": (Feedback(),)} | axes


def _wordings() -> tuple[Feedback, ...]:
    """Crosses each verdict with each piece of advice, as the paper does."""
    pairs = [
        [sentence.replace("! ", "!\n").replace(". ", ".\n").split("\n") for sentence in wording]
        for wording in FEEDBACK_WORDINGS.values()
    ]
    return tuple(
        Feedback(when_right=f"{verdict[0][0]} {advice[0][1]}", when_wrong=f"{verdict[1][0]} {advice[1][1]}")
        for verdict in pairs
        for advice in pairs
    )


WORDINGS = _wordings()
ORDERS = tuple(Feedback(order=o, ascending=up) for o in get_args(FeedbackOrder) for up in (False, True))
ABLATIONS = (
    Feedback(),
    *(Feedback(omit=(part,)) for part in get_args(FeedbackPart)),
    Feedback(priors="random"),
    Feedback(priors="zero-shot"),
)
ENCODERS = tuple(
    map(
        EncoderSettings,
        (
            "microsoft/deberta-large-mnli",
            "microsoft/deberta-base-mnli",
            BERT,
            "sentence-transformers/all-mpnet-base-v2",
        ),
    )
)
_GRAPHS = ("vote-k", "covericl", "ideal")
_SCALE = (16, 32, 64, 128, 256, 512)
_THREE = ("random", "bm25", "kmeans")

PRESETS = {
    "selectors": Preset(
        "Which selector is best?",
        "Verb-ICL, Tables 1, 7 and 16",
        (
            _verb_icl(selectors=("random", "kmeans", "idds", "ldcal", *_GRAPHS)),
            _verb_icl(selectors=_GRAPHS, retrievers=("sentence",)),
            _verb_icl(designs=("notes",)),
        ),
    ),
    "budgets": Preset(
        "How many labels are enough?",
        "Verb-ICL, Figure 2",
        (
            _verb_icl(selectors=("random", "kmeans", "idds", "vote-k", "covericl"), budgets=_SCALE),
            _verb_icl(designs=("notes",), budgets=_SCALE),
        ),
    ),
    "note-designs": Preset(
        "Which kind of note helps?",
        "Verb-ICL, Table 2",
        (
            _verb_icl(
                budgets=(64,),
                designs=("zero-shot-notes", "all-notes", "block-notes", "notes", "self-critique"),
            ),
        ),
    ),
    "errors": Preset(
        "Which mistakes do selection and notes fix?",
        "Verb-ICL, Table 4",
        (
            _verb_icl(selectors=("random", "kmeans"), budgets=(64,), seeds=(0,)),
            _verb_icl(designs=("notes",), budgets=(64,), seeds=(0,)),
        ),
    ),
    "writers": Preset(
        "Which model should write the notes?",
        "Verb-ICL, Table 5",
        (_verb_icl(designs=("notes",), budgets=(64,)),),
    ),
    "costs": Preset(
        "What do selection and notes cost?",
        "Verb-ICL, Table 5",
        (
            _verb_icl(selectors=("vote-k", "covericl"), budgets=(64,), seeds=(0,)),
            _verb_icl(designs=("notes",), budgets=(64,), seeds=(0,)),
        ),
    ),
    "retrievers": Preset(
        "Which retriever is best with every label?",
        "Verb-ICL, Table 8",
        (_verb_icl(selectors=(WHOLE_POOL,), retrievers=("sentence", "bsr", "set-bsr"), seeds=(0,)),),
    ),
    "headroom": Preset(
        "What would labelling everything gain?",
        "Verb-ICL, Table 9",
        (_verb_icl(selectors=("random",), budgets=(16,)), _verb_icl(selectors=(WHOLE_POOL,), seeds=(0,))),
    ),
    "columns": Preset(
        "How many tokens of a text need covering?",
        "Verb-ICL, Table 10",
        (
            _verb_icl(
                budgets=(64,),
                columns=(("top-k", 5), ("top-k", 10), ("top-k", 15), ("all", 10), ("sampled", 10)),
            ),
        ),
    ),
    "fine-tuning": Preset(
        "Do the picks also suit fine-tuning BERT?",
        "Verb-ICL, Table 11",
        (_verb_icl(selectors=("random", "coverage"), budgets=(16, 64, 256), designs=("fine-tune",)),),
    ),
    "encoders": Preset("Which encoder is best?", "Verb-ICL, Table 12", (_verb_icl(encoders=ENCODERS),)),
    "verified-notes": Preset(
        "All notes, or only verified ones?",
        "Verb-ICL, Table 13",
        (_verb_icl(designs=("verified-notes", "notes"), seeds=(0,)),),
    ),
    "notes-everywhere": Preset(
        "Do notes help with any selector?",
        "Verb-ICL, Table 14",
        (_verb_icl(selectors=("random", "kmeans", "vote-k"), designs=("notes",), seeds=(0,)),),
    ),
    "simple-selectors": Preset(
        "Would words or length alone do?",
        "Verb-ICL, Table 15",
        (_verb_icl(selectors=("random", "bow", "longest", "coverage"), budgets=(64,)),),
    ),
    "feedback": Preset(
        "Does prediction feedback help?",
        "FICL, Tables 1, 5 and 12",
        (_ficl(designs=("fine-tune",)), _ficl(retrievers=("random", "bm25", "sentence", "mmr", "kmeans"))),
    ),
    "feedback-ablations": Preset(
        "Which part of prediction feedback matters?",
        "FICL, Tables 2, 6 and 7",
        (_ficl(retrievers=_THREE, feedbacks=ABLATIONS),),
    ),
    "feedback-models": Preset(
        "Does prediction feedback help other models?", "FICL, Table 3", (_ficl(retrievers=_THREE),)
    ),
    "wrong-share": Preset(
        "How many wrong examples should a prompt show?",
        "FICL, Figure 4",
        (_ficl(shots=(8,), feedbacks=tuple(Feedback(quarters / 4) for quarters in range(5))),),
    ),
    "shots": Preset(
        "How many examples should a prompt show?", "FICL, Figure 6", (_ficl(shots=(2, 4, 6, 8, 12)),)
    ),
    "wordings": Preset("Does the feedback's wording matter?", "FICL, Table 8", (_ficl(feedbacks=WORDINGS),)),
    "orders": Preset("Does the order of examples matter?", "FICL, Table 10", (_ficl(feedbacks=ORDERS),)),
}


def title_of(preset: str | None) -> str:
    return f"{PRESETS[preset].title} ({PRESETS[preset].source})" if preset else "Your own comparison"
