"""A Project's methods for picking texts, labelling them, auditing a run, and checking labels."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any, Literal, TypeAlias

import pandas as pd

from verbicl_core.errors import UserError
from verbicl_core.formats import frames
from verbicl_core.notebook.arguments import Model, RunId, TextId, listed, run_number, settings_of, text_id
from verbicl_core.notebook.messages import naming_arguments
from verbicl_core.notebook.progress import ShowProgress, reporting
from verbicl_core.notebook.tables import Table, by_id, label_cell, text_cells
from verbicl_core.predictors.label_errors import Suspect
from verbicl_core.records import Example, Json, Split
from verbicl_core.selection.pool import Columns
from verbicl_core.workflow.label import annotations, checking, gold
from verbicl_core.workflow.label.bulk import save_labels
from verbicl_core.workflow.label.learning_curve import LearningCurve, learning_curve
from verbicl_core.workflow.label.queue import DEMONSTRATIONS, REFERENCE, Batch, whole_queue
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import audits, rounds, thresholds
from verbicl_core.workflow.results.default_runs import resolve_run
from verbicl_core.workflow.results.rounds import DEFAULT_ROUND_SIZE, Round
from verbicl_core.workflow.results.thresholds import ReviewQueue
from verbicl_core.workflow.select import picks
from verbicl_core.workflow.select.picks import Selected

# These are the lists of texts that wait for a person's label.
Work: TypeAlias = Literal["picks", "test", "audit", "review"]


class LabellingSteps(Project):
    @naming_arguments()
    def select(
        self,
        budget: int | None = None,
        method: str = "coverage",
        seed: int = 0,
        columns: Columns = "sampled",
        top_k: int = 10,
        afresh: bool = False,
        model: Model | None = None,
        progress: ShowProgress = None,
        minutes: float | None = None,
    ) -> Selected:
        """Picks the texts to label, and returns the ids of all the picks so far.

        Args:
            budget: The number of picks in all, so a larger one adds more. Imported labels do not count.
            method: How to pick. The default covers as many of the pool's words as it can.
            seed: The seed of any random choice.
            columns, top_k: Which of the pool's tokens to cover.
            afresh: Whether first to drop the picks that have no label.
            model: The model whose confidence "vote-k" and "covericl" use.
            minutes: The time to spend labelling, in place of `budget`.

        Raises:
            UserError: The pool is empty, or the number or the method cannot be used.

        >>> project.select(64).coverage
        """
        chosen = settings_of(model, self.settings.models)
        with reporting(progress) as report:
            return picks.select(self, budget, method, seed, columns, top_k, afresh, chosen, report, minutes)

    def propose_round(
        self,
        count: int = DEFAULT_ROUND_SIZE,
        run_id: RunId | None = None,
        seed: int = 0,
        progress: ShowProgress = None,
    ) -> Round:
        """Picks `count` more texts among those that a pool run was least sure of, and returns their ids.

        Asking twice adds nothing. Raises UserError if no pool run has finished, or it has no text left.

        >>> project.propose_round(16).ids
        """
        with reporting(progress) as report:
            return rounds.propose_round(self, count, run_number(self, run_id), seed, report)

    def select_test(self, size: int, seed: int = 0) -> pd.DataFrame:
        """Draws `size` of the test texts that have no gold, and returns them as `to_label("test")` does.

        Raises UserError if every test text has gold.

        >>> project.save_labels(project.select_test(100).assign(label=my_labels), "test")
        """
        picks.select_reference(self, size, seed)
        return self.to_label("test")

    def picked(self) -> Table[Example]:
        """Returns the picks in order, whether or not they are labelled.

        >>> project.picked().to_pandas()
        """
        return Table(picks.picked(self), lambda shown: by_id(list(map(text_cells, shown)), ["text"]))

    def to_label(self, work: Work = "picks", run_id: RunId | None = None) -> pd.DataFrame:
        """Returns the texts that wait for a label, indexed by id, with an empty `label` column for `save_labels`.

        Args:
            work: "picks", "test", a pool run's "audit", or its "review". A review comes 200 texts at a time, and it
                alone shows the run's prediction and confidence.
            run_id: The run, for an audit or a review.

        Raises:
            UserError: The run has no audit.

        >>> todo = project.to_label()
        >>> todo.loc[17, "label"] = "positive"
        >>> project.save_labels(todo)
        """
        queue, rows = whole_queue(self, self._batch(work, run_id)), []
        for entry in queue.entries:
            shown = {"prediction": label_cell(queue.task, entry.suggestion), "confidence": entry.confidence}
            if entry.waiting:
                rows.append(text_cells(entry.example) | (shown if work == "review" else {}) | {"label": None})
        return by_id(rows, ["text", "label"]).astype({"label": object})

    def save_labels(
        self,
        labels: "pd.DataFrame | pd.Series[Any] | Mapping[Any, Json]",
        work: Work = "picks",
        run_id: RunId | None = None,
    ) -> int:
        """Saves labels as yours, and returns how many were new or changed. Earlier labels stay in the history.

        Args:
            labels: Labels by id, as a dictionary, a Series, or a DataFrame with a `label` column. Missing ones are
                passed over. A span may be a tuple of start, end and type.
            work, run_id: The list that the texts came from, as for `to_label`.

        Raises:
            UserError: A text is not in that list, or its label does not fit the task. Nothing is then saved.

        >>> project.save_labels({17: "positive", 42: "negative"})
        """
        if isinstance(labels, pd.DataFrame):
            if "label" not in labels:
                raise UserError(
                    'The table has no column "label". Add it, or give the column that holds the labels.'
                )
            labels = (labels.set_index("id") if "id" in labels else labels)["label"]
        elif not hasattr(labels, "items"):
            raise UserError(
                "Give each label with its text's id, as in project.to_label().assign(label=labels)."
            )
        given = [(text_id(each), frames.plain(label)) for each, label in labels.items()]
        return save_labels(self, given, self._batch(work, run_id))

    def skip(self, example_id: TextId) -> None:
        """Skips a pick that has no label, so that the next best text takes its place.

        >>> project.skip(17)
        """
        annotations.skip(self, text_id(example_id))

    def reveal(self, ids: Iterable[TextId] | None = None) -> int:
        """For a simulation, labels the picks, or those with these ids, with their hidden gold. Returns how many.

        Raises UserError if nothing is picked, or the picks came with no gold.

        >>> project.reveal()
        """
        return gold.reveal(self, None if ids is None else list(map(text_id, listed(ids))))

    def audit(
        self,
        run_id: RunId | None = None,
        size: int | None = None,
        *,
        seed: int | None = None,
        reveal: bool = False,
    ) -> pd.DataFrame:
        """Draws a random sample of a pool run, to be labelled without sight of its predictions. `score` then uses it.

        Args:
            run_id: A finished run over the pool.
            size: The texts in all, so a larger one extends the audit. By default 200, or half the run.
            seed: The seed of the first draw.
            reveal: Whether to label the sample with the pool's hidden gold, for a simulation.

        Returns:
            The texts that still need a label, as from `to_label("audit")`.

        Raises:
            UserError: There is no such run, or the audit would shrink or be drawn again.

        >>> project.save_labels(project.audit(run, 100).assign(label=my_labels), "audit", run)
        >>> project.score(run)
        """
        run = audits.draw_audit(self, run_number(self, run_id), size, seed).audit.run
        if reveal:
            audits.reveal_audit(self, run)
        return self.to_label("audit", run)

    def set_threshold(self, error_rate: float, run_id: RunId | None = None) -> ReviewQueue:
        """Finds the confidence above which an audited run keeps to an error rate, and queues the rest for review.

        Returns the `threshold`, with the size of the queue. Raises UserError until the audit is wholly labelled.

        >>> print(project.set_threshold(0.05).threshold.summary)
        >>> project.to_label("review")
        """
        return thresholds.set_threshold(self, error_rate, run_number(self, run_id))

    def check_labels(
        self, split: Split | None = None, ask_model: int = 0, progress: ShowProgress = None
    ) -> Table[Suspect]:
        """Returns the labels that may be wrong, the likeliest first, each with a suggestion and a score.

        It checks the pool, or the test set if only that has labels. The language model is asked only about the
        first `ask_model`. Raises UserError if there are too few labels.

        >>> project.check_labels().to_pandas().head(10)
        """
        with reporting(progress) as report:
            found = checking.check_labels(self, split, ask_model, report)
        return Table(found, lambda shown: by_id(list(map(asdict, shown)), ["label", "suggested", "score"]))

    def learning_curve(self, progress: ShowProgress = None) -> LearningCurve:
        """Returns the quick student's score against the number of labels. It asks no language model.

        Raises UserError if the task has no student.

        >>> project.learning_curve().trend
        'rising'
        """
        with reporting(progress) as report:
            return learning_curve(self, report)

    def _batch(self, work: Work, run_id: RunId | None) -> Batch:
        if work in ("picks", "test"):
            return DEMONSTRATIONS if work == "picks" else REFERENCE
        if work not in ("audit", "review"):
            raise UserError(f'There is no list "{work}". Choose "picks", "test", "audit" or "review".')
        run = resolve_run(self, run_number(self, run_id), of_pool=True, to_score=True)
        if (sample := audits.sample_of(self, run.id)) is None:
            raise UserError(f"Run {run.id} has no audit. Draw one with `audit`.")
        return sample.audit.sample if work == "audit" else sample.audit.review
