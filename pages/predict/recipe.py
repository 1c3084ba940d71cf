"""The controls for how prompts are built, and the check of which recipe suits the model."""

from dataclasses import replace

import streamlit as st

from pages.shared import layout, safe
from pages.shared.job_panel import job_panel
from verbicl_core.predictors.icl.recipe import (
    FEEDBACK_WORDINGS,
    MAX_SHOTS,
    MAX_VOTES,
    Feedback,
    FeedbackOrder,
    FeedbackPart,
    NotePlacement,
    PriorSource,
    Recipe,
    preset_of,
    with_preset,
)
from verbicl_core.records import from_json
from verbicl_core.retrieval import RETRIEVERS
from verbicl_core.tasks import Task
from verbicl_core.workflow import jobs
from verbicl_core.workflow.job_kinds import CompareRecipesJob
from verbicl_core.workflow.predict.forecasts import forecast_sentence
from verbicl_core.workflow.predict.recipe_check import (
    RecipeCheck,
    basis_of,
    forecast_check,
    in_points,
    recipes_to_try,
)
from verbicl_core.workflow.project import Project

_PRESETS: dict[str | None, str] = {
    "recommended": "Recommended: answers are checked and corrected",
    "paper": "The paper's: answers are taken as they come",
}
_NOTES: dict[NotePlacement, str] = {
    "inline": "Each beside its own example",
    "block": "In one block, only for the examples shown",
    "all": "In one block, all of them",
    "none": "Nowhere: leave them out",
}
_ORDERS: dict[FeedbackOrder, str] = {
    "wrong-first": "Mistakes first",
    "correct-first": "Mistakes last",
    "alternating": "Alternating",
}
_PRIORS: dict[PriorSource, str] = {
    "few-shot": "From 4 random examples",
    "zero-shot": "From no examples",
    "random": "Random mistakes",
}
_PARTS: list[FeedbackPart] = ["instruction", "label", "prediction", "feedback"]


def recipe_form(task: Task, saved: Recipe) -> Recipe:
    with st.container(horizontal=True):
        presets = _PRESETS | ({} if preset_of(saved) else {None: "As saved"})
        preset = layout.choose("Recipe", presets, preset_of(saved))
        saved = with_preset(saved, preset) if preset else saved
        retrievers = {key: each.title for key, each in RETRIEVERS.items()}
        retriever = layout.choose("How each text's examples are found", retrievers, saved.retriever)
        shots = st.number_input("Examples shown", 0, MAX_SHOTS, saved.shots, width=130)
        why = "Each vote asks the model again with other examples, and costs a call."
        votes = st.number_input("Votes", 1, MAX_VOTES, saved.votes, help=why, width=130)
    if retriever == "groups":
        safe.caption(
            "Similar texts share their examples, and see at least twice as many. That is faster with a local model, "
            "and can be cheaper where a provider caches prompts. It is less accurate at finding words in a text."
        )
    if retriever == "mixed":
        safe.caption("Similar texts share most of their examples, and each also sees its own closest ones.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        notes = layout.choose("Where notes go in the prompt", _NOTES, saved.notes, width=360)
        verified = st.checkbox(
            "Use only notes that passed a check", saved.verified_notes_only, disabled=notes == "none"
        )
        explanation = "Each example also shows what the model predicted for it, and whether that was right."
        wanted = task.takes_feedback and st.toggle(
            "Prediction feedback", saved.feedback is not None, help=explanation
        )
    feedback = _feedback_form(saved.feedback or Feedback()) if wanted else None
    return replace(
        saved,
        retriever=retriever,
        shots=shots,
        votes=votes,
        notes=notes,
        verified_notes_only=verified,
        feedback=feedback,
    )


def _feedback_form(saved: Feedback) -> Feedback:
    left, right = st.columns(2)
    with left:
        order = layout.choose("Order", _ORDERS, saved.order)
        share = st.slider(
            "Share of examples with a mistake", 0.0, 1.0, saved.wrong_share, 0.125, format="percent"
        )
    with right:
        priors = layout.choose("Earlier predictions", _PRIORS, saved.priors)
        omit = st.multiselect("Leave out", _PARTS, saved.omit, placeholder="Nothing")
    ascending = st.checkbox("Most relevant last", saved.ascending)
    published = st.selectbox(
        "Wording (from Xu et al., 2024)", FEEDBACK_WORDINGS, None, str.capitalize, placeholder="As below"
    )
    wording = FEEDBACK_WORDINGS[published] if published else (saved.when_right, saved.when_wrong)
    when_right = st.text_input("After a right prediction", wording[0])
    when_wrong = st.text_input("After a mistake", wording[1])
    return Feedback(share, order, ascending, when_right, when_wrong, priors, tuple(omit))


def recipe_check(project: Project, recipe: Recipe) -> None:
    feedback = " or prediction feedback" if project.task.takes_feedback else ""
    st.markdown(f"**Do notes{feedback} help this model?**")
    job = job_panel(project, "recipes")
    if job and job.active:
        return
    found = from_json(RecipeCheck, job.result) if job and job.state == "done" else None
    if found and found.basis == basis_of(project):
        _findings(project, found, recipe)
    elif len(recipes_to_try(project, recipe=recipe)) < 2:
        safe.caption("There is nothing to compare yet. Label more texts, and accept some notes.")
    else:
        safe.caption(
            "This predicts each labelled text from the others, with each recipe, so it needs no test set. "
            + forecast_sentence(forecast_check(project, recipe=recipe))
        )
        if st.button("Compare recipes", icon=":material/balance:"):
            jobs.submit(project, CompareRecipesJob(recipe=recipe))
            st.rerun()


def _findings(project: Project, found: RecipeCheck, recipe: Recipe) -> None:
    safe.info(found.verdict)
    rows = [
        {
            "Recipe": each.name,
            found.metric: in_points(each.score),
            "Behind the best by": in_points(each.behind) if each.behind else "",
            "Gap": "" if not each.behind else "real" if each.clearly_behind else "could be chance",
        }
        for each in found.recipes
    ]
    st.dataframe(rows, hide_index=True)
    safe.caption("Picks are chosen to differ from one another, so these scores run lower than a test set's.")
    best = found.recipes[0]
    ahead = any(each.clearly_behind for each in found.recipes)
    if ahead and best.recipe != recipe and st.button(f'Use "{best.name}"'):
        project.configure(recipe=best.recipe)
        st.rerun()
