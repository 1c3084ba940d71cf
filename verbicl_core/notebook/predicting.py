"""A Project's methods for writing and reviewing notes, and for predicting."""

from collections.abc import Mapping, Sequence
from typing import Literal, SupportsIndex

import pandas as pd

from verbicl_core.errors import UserError
from verbicl_core.notebook.arguments import Model, RunId, run_number, settings_of
from verbicl_core.notebook.labeller import Labeller
from verbicl_core.notebook.progress import ShowProgress, reporting
from verbicl_core.notebook.tables import (
    PREDICTION_COLUMNS,
    Table,
    by_id,
    prediction_cells,
    table_of,
    text_cells,
)
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import Example, ModelSettings, Prediction, Split
from verbicl_core.workflow.export import export
from verbicl_core.workflow.export.reference import reference_of
from verbicl_core.workflow.job_kinds import PredictJob
from verbicl_core.workflow.notes import review, review_jobs
from verbicl_core.workflow.notes.cards import Card
from verbicl_core.workflow.notes.review import Note
from verbicl_core.workflow.notes.review_jobs import Tried
from verbicl_core.workflow.notes.writer import NotesWritten, make_notes
from verbicl_core.workflow.predict import batches, prediction, recipe_check, runs
from verbicl_core.workflow.predict.batches import WaitingRun
from verbicl_core.workflow.predict.forecasts import Forecast
from verbicl_core.workflow.predict.recipe_check import RecipeCheck
from verbicl_core.workflow.predict.runs import Run
from verbicl_core.workflow.predict.try_sentence import Trial, try_sentence
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.attribution import stored_predictor
from verbicl_core.workflow.results.default_runs import resolve_run


class PredictingSteps(Project):
    def make_notes(
        self,
        model: Model | None = None,
        writer: Model | None = None,
        zero_shot: bool = False,
        label_free: bool = False,
        concurrency: int | None = None,
        progress: ShowProgress = None,
        *,
        preset: Literal["recommended", "paper"] | None = None,
    ) -> NotesWritten:
        """Predicts each labelled text from the others, and has a note written on each cause of its mistakes.

        It replaces only the notes that nobody has touched, and returns the counts of mistakes, notes and cards.

        Args:
            model: The model whose mistakes get notes. By default, the project's.
            writer: The model that writes them. By default, the project's writer, or else `model`.
            zero_shot: Whether to find the mistakes with no examples in the prompt.
            label_free: Whether the writer judges every prediction without seeing its label.
            concurrency: The most calls to a server at once.
            preset: "paper" uses the paper's recipe, and writes a note on each mistake.

        Raises:
            UserError: There are too few labels, or a model cannot be used.
            CapReached: The next call could cost more than the cap has left.

        >>> project.make_notes().cards
        """
        models = self._model(model), settings_of(writer, self.settings.models[::-1])
        with reporting(progress) as report:
            return make_notes(self, *models, zero_shot, label_free, concurrency, report, preset=preset)

    def notes(self) -> Table[Note]:
        """Returns every note, with its state and the text that it was written about.

        >>> project.notes().to_pandas()
        """
        return table_of(
            review.list_notes(self),
            {
                "id": lambda note: note.id,
                "note": lambda note: note.text,
                "state": lambda note: note.state,
                "text": lambda note: note.example.text,
                "group": lambda note: note.group,
            },
        )

    def note_cards(self) -> Table[Card]:
        """Returns the notes as cards, one for each cause of mistakes, with the most helpful first.

        >>> project.note_cards().to_pandas()
        """
        return table_of(
            review.list_cards(self),
            {
                "note_id": lambda card: card.lead.id,
                "note": lambda card: card.text,
                "state": lambda card: card.state,
                "notes": lambda card: len(card.notes),
                "contradicts": lambda card: card.marked,
                "fixes": lambda card: card.effect and card.effect.fixes,
                "breaks": lambda card: card.effect and card.effect.breaks,
            },
        )

    def review_card(
        self,
        note_id: Card | SupportsIndex,
        action: Literal["accept", "reject", "edit", "split", "promote"],
        text: str | None = None,
    ) -> int:
        """Acts on a card, given it or the id of a note on it, and returns how many notes that took.

        `text` is the new wording for "edit". "promote" moves the note into the guidelines. Raises UserError if there
        is no such note or action.

        >>> project.review_card(project.note_cards()[0], "edit", "A room is its own Location.")
        """
        return review.review_card(
            self, note_id.lead.id if isinstance(note_id, Card) else int(note_id), action, text
        )

    def accept_all(self) -> int:
        """Accepts the pending notes, except on cards that contradict something, and returns how many.

        >>> project.accept_all()
        """
        return review.accept_all(self)

    def try_notes(self, note_id: SupportsIndex | None = None, progress: ShowProgress = None) -> Tried:
        """Asks the model what each card fixes and breaks among the other labels, which ranks `note_cards`.

        It tries the card that `note_id` is on, or else each that has no result yet, and returns how many it tried.

        >>> project.try_notes().tried
        """
        with reporting(progress) as report:
            return review_jobs.try_notes(self, None if note_id is None else int(note_id), report)

    def forecast(
        self,
        split: Split = "test",
        limit: int | None = None,
        model: Model | None = None,
        recipe: Recipe | None = None,
        concurrency: int | None = None,
        *,
        llm_share: float | None = None,
        agreement: float | None = None,
        batch: bool = False,
    ) -> Forecast:
        """Returns the calls, tokens, US dollars and seconds that `predict` would take with these arguments.

        It asks no model. The cost is None if the model's price is unknown.

        >>> project.forecast("pool", model="gpt-6-luna").cost
        """
        request = PredictJob(
            split, limit, self._model(model), recipe, concurrency, llm_share, agreement, batch
        )
        return prediction.forecast_prediction(self, request)

    def predict(
        self,
        split: Split = "test",
        limit: int | None = None,
        model: Model | None = None,
        recipe: Recipe | None = None,
        concurrency: int | None = None,
        progress: ShowProgress = None,
        *,
        llm_share: float | None = None,
        agreement: float | None = None,
        batch: bool = False,
    ) -> Run:
        """Labels the test set or the rest of the pool, and returns the run. Asked again, it resumes the same one.

        A model that you connected sees every text by default. With the built-in one, the student answers.

        Args:
            split: "test", or "pool" for the pool's unlabelled texts. For any other texts, use a `labeller`.
            limit: The size of a sample to label in place of them all.
            model, recipe, concurrency: These take the place of the project's settings.
            llm_share: The largest share of the texts that the language model may see. 0 is the student alone.
            agreement: Ask about as few texts as keep this agreement with the language model, with 95% certainty.
            batch: Whether to use OpenAI's Batch API, at half the price, and wait up to a day.

        Raises:
            UserError: There is nothing to label or to learn from, or the model cannot be used.
            CapReached: The next call could cost more than the cap has left.

        >>> project.score(project.predict("test"))
        >>> project.predict("pool", agreement=0.95)
        """
        if not (isinstance(split, str) and split in ("test", "pool")):
            raise UserError(
                'Predict "test" or "pool". To label other texts, use project.labeller().label(texts).'
            )
        with reporting(progress) as report:
            asked = split, limit, self._model(model), recipe, concurrency, report
            return prediction.predict(self, *asked, llm_share=llm_share, agreement=agreement, batch=batch)

    def waiting_runs(self) -> list[WaitingRun]:
        """Returns the runs that have a batch at their provider.

        >>> [each.run for each in project.waiting_runs()]
        """
        return batches.waiting_runs(self)

    def finish_batches(self, cancel: bool = False, progress: ShowProgress = None) -> list[Run]:
        """Waits for each of the `waiting_runs`, or cancels their batches, and returns the runs. Answers are kept.

        >>> project.finish_batches()
        """
        with reporting(progress) as report:
            return batches.finish_batches(self, cancel, report)

    def runs(self) -> Table[Run]:
        """Returns the runs, newest first.

        >>> project.runs().to_pandas()
        """
        return table_of(
            runs.list_runs(self),
            {
                "id": lambda run: run.id,
                "name": lambda run: run.name,
                "split": lambda run: run.split,
                "texts": lambda run: run.size,
                "done": lambda run: run.done,
                "model": lambda run: None if run.cascade and not run.cascade.asked else run.model.name,
                "student": lambda run: run.cascade is not None,
                "labels": lambda run: run.label_count,
                "notes": lambda run: run.note_count,
                "finished": lambda run: pd.Timestamp(run.finished) if run.finished else pd.NaT,
            },
        )

    def name_run(self, run_id: RunId, name: str) -> Run:
        """Gives a run a name, which then serves wherever its number does. Raises UserError if the name is taken.

        >>> project.name_run(project.predict(), "new guidelines")
        """
        return runs.name_run(self, run_number(self, run_id), name)

    def predictions(
        self, run_id: RunId | None = None, limit: int = -1, offset: int = 0
    ) -> Table[tuple[Example, Prediction]]:
        """Returns a run's texts, each with its prediction as it was made. `limit` and `offset` take a part of them.

        Raises UserError if there is no such run. `to_pandas("predictions")` also has people's corrections.

        >>> project.predictions(run).to_pandas()
        """
        run = resolve_run(self, run_number(self, run_id)).id

        def as_frame(shown: Sequence[tuple[Example, Prediction]]) -> pd.DataFrame:
            predictor = stored_predictor(self, run)
            rows = [text_cells(pair[0]) | prediction_cells(predictor, *pair) for pair in shown]
            return by_id(rows, ["text", *PREDICTION_COLUMNS])

        return Table(runs.predictions_of(self, run, limit, offset), as_frame)

    def check_recipes(
        self,
        model: Model | None = None,
        recipe: Recipe | None = None,
        concurrency: int | None = None,
        progress: ShowProgress = None,
    ) -> RecipeCheck:
        """Tries several ways of asking the model on the labels, and returns the score of each with a verdict.

        Raises UserError if there are too few labels, or the model cannot be used.

        >>> project.configure(recipe=project.check_recipes().recipes[0].recipe)
        """
        with reporting(progress) as report:
            return recipe_check.check_recipes(self, self._model(model), recipe, concurrency, report)

    def try_sentence(
        self,
        text: str,
        context: Mapping[str, str] | None = None,
        run_id: RunId | None = None,
        model: Model | None = None,
        progress: ShowProgress = None,
    ) -> Trial:
        """Predicts one text as a run did, or else as one would now. Returns the prediction with its prompt and reply.

        Raises UserError if the text is blank or too long, or the model cannot be used.

        >>> print(project.try_sentence("The room was cold").exchanges[0].prompt)
        """
        with reporting(progress) as report:
            return try_sentence(self, text, context, run_number(self, run_id), self._model(model), report)

    def labeller(
        self,
        model: Model | None = None,
        recipe: Recipe | None = None,
        concurrency: int | None = None,
        progress: ShowProgress = None,
    ) -> Labeller:
        """Returns a Labeller that asks the language model with today's labels and notes. Making it may call the model.

        Raises UserError if there is nothing to learn from, or the model cannot be used.

        >>> project.labeller().save("places.json")
        """
        with reporting(progress) as report:
            predictor = runs.fit_predictor(self, self._model(model), recipe, concurrency, report)
        return Labeller(predictor, reference_of(self, predictor))

    def student(self, run_id: RunId | None = None, progress: ShowProgress = None) -> Labeller:
        """Returns a Labeller that needs no language model: a run's student, or else one that is trained now.

        Raises UserError if the task has no student, or there are no labels for it to learn from.

        >>> project.student().label(reviews)
        """
        with reporting(progress) as report:
            return Labeller.from_bytes(
                export(self, "student", None, run_number(self, run_id), progress=report).data
            )

    def _model(self, model: Model | None) -> ModelSettings | None:
        return None if model is None else settings_of(model, self.settings.models)
