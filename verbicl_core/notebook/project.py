"""The Project that programs import. Its steps are in the modules beside this one."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from types import EllipsisType
from typing import Any, Literal, Self

from verbicl_core.errors import UserError
from verbicl_core.models.trust import trust
from verbicl_core.notebook.arguments import Model, settings_of
from verbicl_core.notebook.data import DataSteps, terms_of
from verbicl_core.notebook.labelling import LabellingSteps
from verbicl_core.notebook.predicting import PredictingSteps
from verbicl_core.notebook.results import ResultSteps
from verbicl_core.predictors.icl.recipe import PRESETS, Recipe, with_preset
from verbicl_core.predictors.student.base import StudentSettings
from verbicl_core.records import EncoderSettings, Json, ModelSettings, Price, Term, Usage
from verbicl_core.workflow import overview
from verbicl_core.workflow.overview import Overview
from verbicl_core.workflow.project import Settings


class Project(DataSteps, LabellingSteps, PredictingSteps, ResultSteps):
    """A labelling project, with a method for each step. It is one file, which the app and the commands open too.

    `Project(path)` opens one. Whatever a caller can mend raises `verbicl_core.errors.UserError`.

    A `model` is a name or a ModelSettings. A `run_id` is a Run, its number or its name, and defaults to the newest
    of the fullest runs. `progress` shows a bar in a notebook or a terminal; give True, False, or a function to call
    with a stage, the steps done and the steps in all. The lists that come back have `to_pandas`.

    >>> project = Project.create("reviews.verbicl", "classify", ["positive", "negative"])
    >>> project.import_rows(reviews, text_column="body")
    >>> project.select(40)
    >>> project.save_labels(project.to_label().assign(label=my_labels))
    >>> project.predict("pool")
    >>> project.to_pandas("pool")
    """

    def __repr__(self) -> str:
        try:
            now = self.status()
        except UserError:
            return f"<Project {self.name!r}, which cannot be read>"
        return f"<Project {self.name!r} for {now.task}: {now.in_brief}>"

    @classmethod
    def create(
        cls,
        path: str | Path,
        kind: str,
        labels: Iterable[str | Term] | Mapping[str, str] = (),
        *,
        schema: Json = None,
        author: str | None = None,
    ) -> Self:
        """Makes a project file, and returns the project.

        Args:
            path: The file to make, whose name usually ends in .verbicl.
            kind: "classify", "multilabel", "entities", "relations", "events", "parse" or "fields".
            labels: The label names, or a dictionary of their definitions. By default, imported labels give them.
            schema: For "fields", a pydantic model, or a JSON Schema as a dictionary or a file's path.
            author: The name to record with labels and edits. By default, yours.

        Raises:
            UserError: The file exists, the kind is unknown or the schema is unsupported.

        >>> Project.create("places.verbicl", "entities", {"City": "A town of any size", "River": ""})
        """
        return super().create(path, kind, terms_of(labels), schema=schema, author=author)

    def configure(
        self,
        *,
        model: Model | None = None,
        base_url: str | None = None,
        price: Price | tuple[float, float] | None = None,
        writer: Model | EllipsisType | None = ...,
        cap: float | EllipsisType | None = ...,
        recipe: Recipe | Literal["recommended", "paper"] | None = None,
        student: StudentSettings | Literal["quick", "full"] | None = None,
        encoder: EncoderSettings | str | EllipsisType | None = ...,
        concurrency: int | None = None,
        **others: Any,
    ) -> None:
        """Saves the settings that are given, and leaves the rest. Naming a server here confirms it.

        Args:
            model: A server's model, or "local:HUB_ID_OR_FOLDER". A name stays with the saved server, or else OpenAI's.
            base_url: The address of an OpenAI-compatible server, or a provider's name, such as "ollama".
            price: The model's price for input and output, in US dollars for a million tokens, if it is not listed.
            writer: The model that writes notes, or None for the one that predicts.
            cap: The most that one step may spend, in US dollars, or None for no cap.
            recipe: How the model is asked.
            student: How long the student trains.
            encoder: A Hugging Face encoder or a folder, or None to choose one by the pool's language.
            concurrency: The most calls to a server at once.
            others: Any other field of `project.settings`.

        Raises:
            UserError: A setting is unknown or cannot work. Nothing is then changed.

        >>> project.configure(model="gpt-6-luna", cap=2)
        >>> project.configure(model="qwen3:8b", base_url="ollama")
        """
        self.person.require("manage")
        saved, changes = self.settings, dict(others)
        if unknown := sorted(others.keys() - {each.name for each in fields(Settings)}):
            raise UserError(f'There is no setting "{unknown[0]}". `help(project.configure)` lists them.')
        chosen = settings_of(saved.model if model is None else model, saved.models, base_url)
        if model is not None or base_url or price:
            changes["model"] = replace(
                chosen, price=Price(*price) if isinstance(price, tuple) else price or chosen.price
            )
        if writer is not ...:
            changes["writer"] = settings_of(writer, [*saved.models[1:], chosen])
        if cap is not ...:
            changes["cap"] = cap
        if recipe is not None:
            changes["recipe"] = (
                with_preset(saved.recipe, _among(recipe, PRESETS)) if isinstance(recipe, str) else recipe
            )
        if isinstance(student, str):
            student = replace(saved.student, effort=_among(student, ("quick", "full")))
        if student is not None:
            changes["student"] = student
        if encoder is not ...:
            changes["encoder"] = EncoderSettings(encoder) if isinstance(encoder, str) else encoder
        if concurrency is not None:
            if concurrency < 1:
                raise UserError("The concurrency must be at least 1.")
            changes["concurrency"] = concurrency
        for given in (model, writer):
            if isinstance(given, ModelSettings):
                trust(given)
        super().configure(**changes)

    def status(self) -> Overview:
        """Returns the counts of texts, picks, labels, notes and runs, and the `next` step to take.

        >>> project.status().labelled
        """
        return overview.overview(self)

    def spent(self) -> dict[str, Usage]:
        """Returns the calls, tokens and US dollars that the project has used, by the model's name.

        >>> project.spent()["gpt-6-luna"].cost
        """
        return overview.spent(self)


def _among(name: Any, known: Iterable[str]) -> Any:
    if name not in known:
        raise UserError(f'"{name}" is not a choice here. Choose {" or ".join(known)}.')
    return name
