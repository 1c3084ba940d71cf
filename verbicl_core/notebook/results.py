"""A Project's methods for scoring, comparing and drawing runs, and for fixing their mistakes."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from verbicl_core.errors import UserError
from verbicl_core.formats.frames import plain
from verbicl_core.metrics import breakdown
from verbicl_core.notebook.arguments import RunId, TextId, run_number, text_id
from verbicl_core.notebook.messages import naming_arguments
from verbicl_core.notebook.progress import ShowProgress, reporting
from verbicl_core.notebook.tables import Table, by_id, table_of
from verbicl_core.records import Json
from verbicl_core.reporting import figures
from verbicl_core.workflow.label.learning_curve import learning_curve
from verbicl_core.workflow.predict.runs import Run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results import cascade_curve, comparisons, development, fixes, reruns
from verbicl_core.workflow.results.comparisons import Comparison
from verbicl_core.workflow.results.development import DEFAULT_SHARE, DevelopmentSplit, Part
from verbicl_core.workflow.results.evaluation import evaluate
from verbicl_core.workflow.results.fixes import Mistake
from verbicl_core.workflow.results.report import write_report
from verbicl_core.workflow.results.reruns import RerunResult
from verbicl_core.workflow.results.scoring import Score, score
from verbicl_core.workflow.results.slices import Slice, slices
from verbicl_core.workflow.results.summary import Summary

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class ResultSteps(Project):
    def score(self, run_id: RunId | None = None, scoring: str = "strict", part: Part = "test") -> Score:
        """Scores a run against the test set's gold, or a pool run against its audit.

        Args:
            run_id: The run to score.
            scoring: "strict", or another that the task has, such as "lenient".
            part: "dev" scores the development split instead.

        Returns:
            The headline `value` with its 95% `interval`, and other `metrics`. `to_pandas` gives each label name's.

        Raises:
            UserError: There is no such run, or nothing to score it against.

        >>> project.score(project.predict()).value
        """
        return score(self, run_number(self, run_id), scoring, part)

    def slices(
        self, by: str, run_id: RunId | None = None, scoring: str = "strict", part: Part = "test"
    ) -> Table[Slice]:
        """Returns a run's score for each value of an imported column, or for each import if `by` is "import".

        The other arguments are those of `score`. Raises UserError if the scored texts have no such column.

        >>> project.slices("channel").to_pandas()
        """
        return table_of(
            slices(self, by, run_number(self, run_id), scoring, part),
            {
                "name": lambda each: each.name,
                "n": lambda each: each.n,
                "right": lambda each: each.right,
                "value": lambda each: each.value,
                "low": lambda each: each.interval[0],
                "high": lambda each: each.interval[1],
            },
        )

    @naming_arguments()
    def compare(
        self,
        run_id: RunId | None = None,
        against: RunId | None = None,
        scoring: str = "strict",
        part: Part = "test",
    ) -> Comparison:
        """Compares two runs on the texts that they share. `against` defaults to the same run without its notes.

        Returns the `difference` with its 95% interval, a `verdict`, and the ids that were `fixed` and `broken`.
        Raises UserError if there is no run to compare with, or the two have no scored text in common.

        >>> project.compare(new_run, against=old_run).verdict
        """
        return comparisons.compare(self, run_number(self, run_id), run_number(self, against), scoring, part)

    @naming_arguments()
    def make_baseline(self, run_id: RunId | None = None, progress: ShowProgress = None) -> Run:
        """Predicts a run's scored texts again without its notes, and returns that run, for `compare`.

        Raises UserError if the run used no notes, or the model cannot be used.

        >>> project.compare(run, project.make_baseline(run))
        """
        run = run_number(self, run_id) or comparisons.headline_run(self).id
        with reporting(progress) as report:
            return comparisons.make_baseline(self, run, report)

    def mistakes(
        self, run_id: RunId | None = None, scoring: str = "strict", part: Part | None = None
    ) -> Table[Mistake]:
        """Returns the texts that a run got wrong: by default those in the development split, if there is one.

        The arguments and the errors are those of `score`.

        >>> project.mistakes().to_pandas()
        """
        found = fixes.mistakes(self, run_number(self, run_id), scoring, part)
        return Table(
            found, lambda shown: by_id(list(map(asdict, shown)), ["text", "label", "predicted", "errors"])
        )

    def plot_confusion(
        self,
        run_id: RunId | None = None,
        scoring: str = "strict",
        part: Part = "test",
        *,
        normalised: bool = False,
        max_classes: int | None = 30,
    ) -> "Figure":
        """Returns a run's confusion matrix as a Plotly figure. The first arguments and the errors are those of `score`.

        `normalised` shows each cell as a share of its row. Past `max_classes`, the least confused share one row.

        >>> project.plot_confusion().show()
        """
        found = evaluate(self, run_number(self, run_id), scoring, part=part)
        [matrix] = breakdown.confusion(found.task, [found.rows], max_classes)
        if not matrix.cells:
            raise UserError("Neither the labels nor the predictions hold anything to draw.")
        return _styled(figures.matrix_figure(matrix, normalised))

    def plot_mistakes(
        self, run_id: RunId | None = None, scoring: str = "strict", part: Part = "test"
    ) -> "Figure":
        """Returns a Plotly figure that counts a run's mistakes by kind. The arguments and errors are those of `score`.

        >>> project.plot_mistakes().show()
        """
        found = evaluate(self, run_number(self, run_id), scoring, part=part)
        return _styled(figures.bars_figure(breakdown.by_kind(found.task, found.rows)))

    def plot_confidence(
        self, run_id: RunId | None = None, scoring: str = "strict", part: Part = "test"
    ) -> "Figure":
        """Returns a Plotly figure of the share of mistakes among a run's surest predictions.

        The arguments are those of `score`. Raises UserError if the predictions have no confidence.

        >>> project.plot_confidence().show()
        """
        confidence = self.score(run_id, scoring, part).confidence
        if not confidence.curve:
            raise UserError(confidence.undefined)
        return _styled(figures.risk_figure(confidence.curve))

    def plot_cascade(
        self, run_id: RunId | None = None, scoring: str = "strict", part: Part = "test"
    ) -> "Figure":
        """Returns a Plotly figure of the score and the cost, by the share of texts that the language model sees.

        Raises UserError unless the test set has been predicted both by the student alone and by the model.

        >>> project.predict(llm_share=0), project.predict(llm_share=1)
        >>> project.plot_cascade().show()
        """
        run = comparisons.headline_run(self, run_number(self, run_id))
        if (curve := cascade_curve.cascade_curve(self, run, scoring, part)) is None:
            raise UserError("Predict the test set twice first, with llm_share=0 and with llm_share=1.")
        return _styled(
            figures.cascade_figure(cascade_curve.curve_marks(curve), curve.title, cascade_curve.USUAL_SHARE)
        )

    def plot_learning_curve(self, progress: ShowProgress = None) -> "Figure":
        """Returns `learning_curve` as a Plotly figure. Raises UserError if there are too few labels for a point.

        >>> project.plot_learning_curve().show()
        """
        with reporting(progress) as report:
            curve = learning_curve(self, report)
        if not curve.points:
            raise UserError("There are too few labels for a learning curve. Label some more picks.")
        return _styled(
            figures.learning_figure({each.labels: each.score for each in curve.points}, curve.title)
        )

    def write_report(
        self, target: str | Path, run_id: RunId | None = None, scoring: str = "strict"
    ) -> Summary:
        """Writes the report on a run as one HTML file, and returns its summary.

        Raises UserError if the run cannot be scored, or `target` exists and is not an HTML file.

        >>> project.write_report("report.html")
        """
        return write_report(self, target, run_number(self, run_id), scoring)

    def set_development_split(
        self, share: float = DEFAULT_SHARE, *, import_number: int | None = None
    ) -> DevelopmentSplit:
        """Sets aside a share of the test set, or one import's texts, for tuning. Returns the size of each part.

        A share of 0 ends the split. Raises UserError if no text would be left for the test score.

        >>> project.set_development_split(0.5).dev
        """
        return development.set_development_split(self, share, import_number=import_number)

    def correct_gold(self, example_id: TextId, label: Json, run_id: RunId | None = None) -> bool:
        """Gives a scored text another label, and returns False if it had that one already. The imported gold is kept.

        Raises UserError if the run did not score the text, or the label does not fit the task.

        >>> project.correct_gold("t17", "refund")
        """
        return fixes.correct_gold(self, text_id(example_id), plain(label), run_number(self, run_id))

    def restore_gold(self, example_id: TextId, run_id: RunId | None = None) -> bool:
        """Scores a test text against its imported gold again, and returns whether that changed anything.

        >>> project.restore_gold("t17")
        """
        return fixes.restore_gold(self, text_id(example_id), run_number(self, run_id))

    def note_mistake(
        self, example_id: TextId, text: str, run_id: RunId | None = None, *, host: TextId | None = None
    ) -> str:
        """Writes a note about a mistake, and returns the id of the labelled text that it goes with.

        That is `host`, or else a similar one. The scored text never enters a prompt. Raises UserError if the note
        quotes a text that is not in the development split.

        >>> project.note_mistake("t17", "Asking for money back is a refund, however late the parcel was.")
        """
        beside = None if host is None else text_id(host)
        return fixes.note_mistake(self, text_id(example_id), text, run_number(self, run_id), host=beside)

    def edit_guidelines(
        self, example_id: TextId, guidelines: str, run_id: RunId | None = None, *, seen: str | None = None
    ) -> bool:
        """Replaces the guidelines because of a mistake, and returns False if they said this already.

        Raises UserError if they are no longer as `seen`, or the edit quotes a text that is not in the development
        split. For an edit that no scored text led to, use `edit_task`.

        >>> project.edit_guidelines("t17", project.task.spec.guidelines + " Money back is always a refund.")
        """
        return fixes.edit_guidelines(
            self, text_id(example_id), guidelines, run_number(self, run_id), seen=seen
        )

    def rerun_failures(
        self,
        run_id: RunId | None = None,
        control: int | None = None,
        scoring: str = "strict",
        part: Part | None = None,
        progress: ShowProgress = None,
    ) -> RerunResult:
        """Predicts a run's mistakes and `control` of its right answers again, with today's labels and notes.

        Returns the ids that were `fixed` and `broken`, with an `estimate` of the new score. Raises UserError if
        nothing has changed since the run, or a student alone answered in it.

        >>> project.rerun_failures().fixed
        """
        with reporting(progress) as report:
            return reruns.rerun_failures(self, run_number(self, run_id), control, scoring, part, report)


def _styled(figure: "Figure") -> "Figure":
    """The app gives a figure its theme and the room around it, which a notebook does not."""
    return figure.update_layout(
        template="plotly_white", height=figure.layout.height + 30, margin_t=20, margin_b=20
    )
