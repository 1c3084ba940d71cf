"""Choosing a preset or building a grid, with what it will cost."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import streamlit as st

from pages.shared import layout, safe
from verbicl_core.errors import UserError
from verbicl_core.predictors.icl.recipe import PRESETS as RECIPES
from verbicl_core.records import EncoderSettings, ModelSettings
from verbicl_core.retrieval import RETRIEVERS
from verbicl_core.workflow import jobs
from verbicl_core.workflow.experiments.forecasts import forecast_experiment
from verbicl_core.workflow.experiments.grid import BERT, DESIGNS, SELECTOR_TITLES, Grid
from verbicl_core.workflow.experiments.plans import default_grid, objection, plan, presets_for
from verbicl_core.workflow.experiments.presets import PRESETS, title_of
from verbicl_core.workflow.job_kinds import ExperimentJob
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import model_location, short_name

_OWN = "own"
_MEANINGS = {
    "selectors": "How the texts to label are picked.",
    "budgets": "How many texts are labelled.",
    "retrievers": "How the examples for each prompt are chosen.",
    "designs": "What the prompt holds besides its examples.",
    "seeds": "Each seed repeats the experiment with other random choices.",
}


def _kept(name: str) -> dict[str, Any]:
    return layout.kept(f"experiment_form_{name}")  # The form is away during a run.


@st.fragment
def experiment_form(project: Project) -> None:
    base = default_grid(project)
    with st.container(border=True):
        top = st.container(horizontal=True, vertical_alignment="bottom")
        names = [_OWN, *presets_for(project.task)]
        chosen = top.selectbox(
            "Question", names, format_func=lambda n: title_of(None if n == _OWN else n), **_kept("preset")
        )
        preset = None if chosen == _OWN else chosen
        limit = top.number_input(
            "Test texts", 1, None, None, step=50, placeholder="All", width=150, **_kept("limit")
        )
        with top.popover("Advanced"):
            choices = _more(project, base)
        with st.container(horizontal=True):
            choices |= _axes(project, base, preset)
        with safe.showing_mistakes():
            for name in ("budgets", "seeds", "shots"):
                choices[name] = _numbers(name, choices[name])
            experiment = plan(project, preset, limit, **{name: v for name, v in choices.items() if v})
            outlook = forecast_experiment(project, experiment)
            used = dict.fromkeys(m for cell in experiment.cells for m in (cell.model, cell.writer) if m)
            models = "; ".join(f"{short_name(model)}, {model_location(model)}" for model in used)
            # The button keeps clear of the right edge, where Cancel appears, so that a double click never hits both.
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                start = st.button("Run experiment", type="primary", icon=":material/play_arrow:")
                safe.caption(
                    f"A cell is one combination of these choices. {outlook.sentence} It uses {models}."
                )
            if start:
                jobs.submit(project, ExperimentJob(experiment=experiment))
                st.rerun()


def _axes(project: Project, base: Grid, preset: str | None) -> dict[str, Any]:
    """Shows the grid's boxes. One that is left empty takes the values that it shows in grey."""
    task, parts = project.task, PRESETS[preset].parts if preset else ({},)

    def axis(name: str, options: Iterable[str], title: Callable[[str], str] = str, free: bool = False) -> Any:
        usual = dict.fromkeys(str(value) for part in parts for value in part.get(name, getattr(base, name)))
        chosen = st.multiselect(
            name.capitalize(),
            list(options),
            format_func=title,
            help=_MEANINGS[name],
            placeholder=", ".join(map(title, usual)),
            accept_new_options=free,
            width=135 if free else "stretch",
            **_kept(f"{name}_{preset}"),
        )
        return tuple(chosen)

    selectors = (name for name in SELECTOR_TITLES if not objection(task, selectors=[name]))
    designs = (name for name in DESIGNS if not objection(task, designs=[name]))
    return {
        "selectors": axis("selectors", selectors, SELECTOR_TITLES.__getitem__),
        "budgets": axis("budgets", (str(2**power) for power in range(3, 10)), free=True),
        "retrievers": axis("retrievers", RETRIEVERS, lambda name: RETRIEVERS[name].title),
        "designs": axis("designs", designs, lambda name: DESIGNS[name].title),
        "seeds": axis("seeds", "01234", free=True),
    }


def _more(project: Project, base: Grid) -> dict[str, Any]:
    saved = {model.name: model for model in (*base.models, *base.writers) if model}

    def named(label: str, options: Iterable[str], placeholder: str) -> list[str]:
        return st.multiselect(
            label, list(options), placeholder=placeholder, accept_new_options=True, width=380, **_kept(label)
        )

    def models(label: str) -> tuple[ModelSettings, ...]:
        return tuple(
            saved.get(name)
            or ModelSettings(name, None if name.startswith("local:") else base.models[0].base_url)
            for name in named(label, saved, "The project's")
        )

    safe.caption(
        "To add a model, type its name on the project’s server, or local: and its Hugging Face name."
    )
    choices: dict[str, Any] = {
        "models": models("Models"),
        "writers": models("Note writers"),
        "encoders": tuple(map(EncoderSettings, named("Encoders", [base.encoders[0].name], "As usual"))),
        "shots": named("Examples in a prompt", ("2", "4", "8", "12"), "As usual"),
    }
    recipes = st.multiselect(
        "Recipes", RECIPES, format_func=str.capitalize, placeholder="Paper", width=380, **_kept("recipes")
    )
    choices["recipes"] = tuple(recipes)
    if not objection(project.task, designs=["fine-tune"]):
        choices["tuned"] = st.text_input("Encoder to fine-tune", placeholder=BERT, **_kept("tuned")).strip()
    if len(scorings := project.task.scorings) > 1:
        choices["scoring"] = layout.choose("Scoring", scorings, **_kept("scoring"))
    return choices


def _numbers(name: str, typed: Sequence[str]) -> tuple[int, ...]:
    try:
        return tuple(sorted(map(int, typed)))
    except ValueError:
        raise UserError(f"The {name} must be whole numbers. Enter one at a time.") from None
