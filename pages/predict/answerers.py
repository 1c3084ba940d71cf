"""The choice of who answers: the language model, the student, or the student first."""

from dataclasses import dataclass

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.shared import layout
from pages.shared.session import CHOSEN_SHARE
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Cascade, Split
from verbicl_core.workflow.predict.prediction import cascade_for, has_student
from verbicl_core.workflow.predict.runs import list_runs
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.cascade_curve import USUAL_SHARE

_MODEL, _STUDENT, _BOTH = "The language model", "The student alone", "The student first"
_CAPTIONS = {
    _MODEL: "It is shown your labels as examples.",
    _STUDENT: "A small, free model that learns from your labels.",
    _BOTH: "It hands the hard texts to the language model.",
}
_SHARE, _AGREEMENT = "A fixed share of the texts", "Just enough to match its answers"


@dataclass(frozen=True)
class Answerers:
    """Holds `predict`'s options. With neither, the student answers and the model then gets a run of its own."""

    llm_share: float | None = None
    agreement: float | None = None

    @property
    def student(self) -> bool:
        return self.llm_share != 1

    @property
    def model(self) -> bool:
        return self.llm_share != 0

    @property
    def cascade(self) -> Cascade:
        """Returns how the student's own run shares out its texts."""
        return Cascade(agreement=self.agreement) if self.agreement else Cascade(self.llm_share or 0.0)


def choose_answerers(project: Project, split: Split, recipe: Recipe, above: DeltaGenerator) -> Answerers:
    """Draws the choice `above`. What depends on the split goes here, so that choosing one moves no control."""
    if not has_student(project):
        return Answerers(1.0)
    default = _STUDENT if cascade_for(project, recipe=recipe) else _MODEL
    # A choice lasts until another model or recipe brings another default.
    key, state = f"answerers_{default}", st.session_state
    share = state.pop(CHOSEN_SHARE, None if key in state else _last_share(project))
    state.setdefault(key, default)
    if share is not None:
        state[key] = {0.0: _STUDENT, 1.0: _MODEL}.get(share, _BOTH)
        if state[key] == _BOTH:
            state["llm_gets"], state["llm_share"] = _SHARE, min(99, max(1, round(100 * share)))
    captions = list(_CAPTIONS.values())
    who = above.radio("Who answers", _CAPTIONS, captions=captions, horizontal=True, **layout.kept(key))
    if who == _BOTH:
        with above:
            return _limit()
    if who == _STUDENT == default and split == "test":
        label = "Then ask the language model about the same texts, to compare the two"
        if st.checkbox(label, True, **layout.kept("also_the_model")):
            return Answerers()
    return Answerers(1.0 if who == _MODEL else 0.0)


def _last_share(project: Project) -> float | None:
    """Returns the share that the latest run sent to the model, if it labelled the pool with a student.

    A run from before this model was connected, or was given notes, says nothing of how much to ask it.
    """
    last = max([*list_runs(project), *list_runs(project, "notes")], key=lambda run: run.id, default=None)
    if last and last.cascade and last.split == "pool" and last.model.name == project.settings.model.name:
        return last.cascade.llm_share
    return None


def _limit() -> Answerers:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        how = st.selectbox(
            "The language model gets",
            (_SHARE, _AGREEMENT),
            **layout.kept("llm_gets"),
            width=280,
        )
        if how == _SHARE:
            return Answerers(llm_share=_share("At most, %", 1, round(100 * USUAL_SHARE), "llm_share"))
        return Answerers(agreement=_share("Matching, at least %", 50, 95, "agreement"))


def _share(label: str, least: int, usual: int, key: str) -> float:
    st.session_state.setdefault(key, usual)
    percent: int = st.number_input(label, least, 99, step=1, **layout.kept(key), width=170)
    return percent / 100
