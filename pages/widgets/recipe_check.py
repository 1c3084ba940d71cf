"""The check of which recipe suits the model, with its cost before and its verdict after."""

import streamlit as st

from pages.widgets import safe
from pages.widgets.job_panel import job_panel
from verbicl_core.prompting.recipe import Recipe
from verbicl_core.records import from_json
from verbicl_core.workflow import jobs
from verbicl_core.workflow.predict.recipe_check import (
    RecipeCheck,
    basis_of,
    forecast_check,
    in_points,
    recipes_to_try,
)
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import forecast_sentence


def recipe_check(project: Project, recipe: Recipe) -> None:
    latest = jobs.latest_job(project, "recipes")
    title = (
        "Do notes or prediction feedback help this model?"
        if project.task.choices
        else "Do notes help this model?"
    )
    # Changing `expanded` would reset the panel, and shut it just as the verdict arrives.
    st.session_state.setdefault("recipe_check", bool(latest and latest.active))
    panel = st.expander(title, key="recipe_check", on_change="rerun")
    if not panel.open:
        return
    with panel:
        job = job_panel(project, "recipes")
        if job and job.active:
            return
        found = from_json(RecipeCheck, job.result) if job and job.state == "done" else None
        if found and found.basis == basis_of(project):
            _findings(project, found, recipe)
        elif len(recipes_to_try(project, recipe=recipe)) < 2:
            safe.caption("There is nothing to compare yet. Label more examples, and accept some notes.")
        else:
            safe.caption(
                "Predicts each labelled text from the others, under each recipe. It needs no test set. "
                + forecast_sentence(forecast_check(project, recipe=recipe))
            )
            if st.button("Compare recipes", icon=":material/balance:"):
                jobs.submit(project, "recipes", recipe=recipe)
                st.rerun()


def _findings(project: Project, found: RecipeCheck, recipe: Recipe) -> None:
    safe.info(found.verdict)
    rows = [
        {
            "Recipe": each.name,
            found.metric: in_points(each.score),
            "Behind the best by": in_points(each.behind) if each.behind else "",
            "Gap": "" if not each.behind else "real" if each.clearly_behind else "within noise",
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
