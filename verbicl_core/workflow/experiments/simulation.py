"""One cell's loop: select, reveal, write notes and predict, asking just what a project's own steps would ask."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from verbicl_core import selection
from verbicl_core.coverage import Encoder
from verbicl_core.errors import UserError
from verbicl_core.predictors.icl.checking import Check, check_notes
from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.predictors.icl.note_writing import Case, Draft, write_notes
from verbicl_core.predictors.icl.priors import balanced, prior_labeller, with_priors
from verbicl_core.records import (
    Answer,
    Demonstration,
    Example,
    Hint,
    Item,
    Label,
    ModelSettings,
    Prediction,
    Progress,
    Usage,
)
from verbicl_core.selection import SelectionJob
from verbicl_core.workflow.experiments.benchmark import Benchmark
from verbicl_core.workflow.experiments.designs import DESIGNS, Design
from verbicl_core.workflow.experiments.grid import BALANCED, WHOLE_POOL, Cell, Picking
from verbicl_core.workflow.notes.noting import cases_for, critic_labeller
from verbicl_core.workflow.predict.fit import fit
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.select.confidence import measure_confidence
from verbicl_core.workflow.select.picks import SPARES


@dataclass(frozen=True)
class Picks:
    """The examples whose gold a cell has bought, in pick order, and the calls that picking them took."""

    shown: tuple[Demonstration, ...]
    remarks: tuple[str, ...] = ()
    usage: Usage = field(default_factory=Usage)


@dataclass
class Simulation:
    """`unanswered` counts the calls that got no reply, and `teaching` is what the last Labeller took to make."""

    project: Project
    data: Benchmark
    concurrency: int
    progress: Progress
    unanswered: int = 0
    teaching: Usage = field(default_factory=Usage)
    _picked: dict[Picking, Picks] = field(default_factory=dict)

    def picks(self, picking: Picking) -> Picks:
        if picking not in self._picked:
            simple = picking.selector in (BALANCED, WHOLE_POOL)
            self._picked[picking] = self._by_gold(picking) if simple else self._select(picking)
        return self._picked[picking]

    def labeller(self, cell: Cell) -> Labeller:
        """With every note accepted, with priors where the design shows them, and fitted as a project's is."""
        shown, self.teaching = self.picks(cell.picking).shown, Usage()
        labeller = Labeller(self.data.task.spec, shown, cell.picking.encoder, cell.model, cell.recipe)
        if cell.writer:
            labeller = self._with_notes(labeller, DESIGNS[cell.design], cell.writer)
        if feedback := cell.recipe.feedback:
            predicted = self._from_the_others(prior_labeller(labeller, feedback.priors), "Making priors")
            labeller = with_priors(labeller, {i: p.answer.label for i, p in predicted.items() if p.answer})
        labeller = fit(self.project, labeller, self.concurrency, self.progress)
        self.teaching += labeller.trial or Usage()
        return labeller

    def fine_tune(self, cell: Cell) -> dict[str, Prediction]:
        from verbicl_core.models import fine_tuning

        task, test, shown = self.data.task, self.data.test, self.picks(cell.picking).shown
        tuning = fine_tuning.Tuning(cell.model.bare_name, cell.picking.seed)
        if task.encoder_head == "sequence":
            pairs = [(_with_context(each.example), each.label) for each in shown]
            labels: list[Label] = fine_tuning.classify(
                tuning, pairs, [*map(_with_context, test)], self.progress
            )
        else:
            marked = [
                (e.example.text, [(*i.fragments[0], i.type) for i in task.items(e.label)]) for e in shown
            ]
            found = fine_tuning.tag(tuning, marked, [each.text for each in test], self.progress)
            labels = [
                task.with_items(
                    each.text, [Item(kind, each.text[a:b], ((a, b),)) for a, b, kind in spans], ()
                )
                for each, spans in zip(test, found, strict=True)
            ]
        return {e.id: Prediction(e.id, "ok", Answer(label)) for e, label in zip(test, labels, strict=True)}

    def predict(
        self,
        labeller: Labeller,
        targets: Sequence[Example],
        stage: str,
        leave_one_out: bool = False,
        needs_confidence: bool = False,
    ) -> dict[str, Prediction]:
        """No run is stored. The replies are, which is all that resuming needs."""
        stream = labeller.answer(
            labeller.questions(targets, leave_one_out=leave_one_out, progress=self.progress),
            self.project.replies,
            concurrency=self.concurrency,
            needs_confidence=needs_confidence,
            progress=self.progress,
        )
        predicted = {}
        with closing(stream):
            for _, prediction in stream:
                predicted[prediction.example_id] = prediction
                self.unanswered += prediction.status == "failed"
                self.progress(stage, len(predicted), len(targets))
        return predicted

    def _from_the_others(self, labeller: Labeller, stage: str) -> dict[str, Prediction]:
        predicted = self.predict(labeller, [each.example for each in labeller.demonstrations], stage, True)
        self.teaching += usage_of(predicted)
        return predicted

    def _reveal(self, examples: Sequence[Example]) -> tuple[Demonstration, ...]:
        return tuple(Demonstration(each, self.data.gold[each.id]) for each in examples)

    def _by_gold(self, picking: Picking) -> Picks:
        first: dict[str, Example] = {}
        for example in self.data.pool:
            first.setdefault(example.fingerprint, example)
        everything = self._reveal(list(first.values()))
        if picking.budget is None:
            return Picks(everything)
        classes = [self.data.task.render(each.label) for each in everything]
        kinds = len(set(classes))
        if picking.budget < kinds:
            raise UserError(f"A balanced pool needs a label for each of {kinds} classes. Raise the budget.")
        taken, share = balanced(classes, picking.budget, picking.seed), picking.budget // kinds
        short = [f'"{name}" has {count}' for name, count in sorted(Counter(classes).items()) if count < share]
        remark = (
            f"A balanced pool of {picking.budget} needs {share} of each class, but {', '.join(short[:10])}."
        )
        return Picks(tuple(everything[index] for index in taken), (remark,) if short else ())

    def _select(self, picking: Picking) -> Picks:
        pool, encoder = self.data.pool, Encoder(picking.encoder, self.progress)
        budget = picking.budget or len(pool)
        asked: dict[str, Prediction] = {}

        def ask(judge: Labeller, wanted: Sequence[Example]) -> dict[str, Prediction]:
            predicted = self.predict(judge, wanted, "Measuring the model's confidence", needs_confidence=True)
            asked.update(predicted)
            return predicted

        job = SelectionJob(pool, budget, (), (), picking.seed, picking.columns, picking.top_k, SPARES)
        while True:
            result = selection.select(picking.selector, job, encoder, self.progress)
            job = replace(job, chosen=[*job.chosen, *result.picks])
            shown = self._reveal([pool[index] for index in job.chosen])
            if result.request is None or picking.model is None:
                return Picks(shown, tuple(result.remarks), usage_of(asked))
            if not result.picks:
                labeller = Labeller(self.data.task.spec, shown, picking.encoder, picking.model)
                job = replace(job, confidence=measure_confidence(labeller, pool, result.request, ask))

    def _with_notes(self, labeller: Labeller, design: Design, writer: ModelSettings) -> Labeller:
        critic = critic_labeller(labeller, design.zero_shot)
        if len(critic.demonstrations) < 2 and not design.zero_shot:
            raise UserError(
                "Notes need a budget of at least 2, since each example is predicted from the others."
            )
        cases = cases_for(critic, self._from_the_others(critic, "Finding mistakes"), design.label_free)
        written: list[tuple[Case, Draft]] = []
        stream = write_notes(
            critic.task,
            cases,
            writer,
            self.project.replies,
            concurrency=self.concurrency,
            progress=self.progress,
        )
        with closing(stream):
            for done, (case, drafts, usage) in enumerate(stream, 1):
                self.teaching += usage
                self.unanswered += drafts is None
                written += [(case, draft) for draft in drafts or ()]
                self.progress("Writing notes", done, len(cases))
        if labeller.recipe.skips_unread_rule_notes(labeller.model):
            written = [(case, draft) for case, draft in written if draft.origin != "rule"]
        if design.verified:
            written = self._verified(critic, written)
        hints: dict[str, list[Hint]] = {each.example.id: [] for each in labeller.demonstrations}
        for number, (case, draft) in enumerate(written):
            hints[case.example.id].append(
                Hint(number, draft.text, draft.mistake.start if draft.mistake else 0)
            )
        noted = (replace(each, hints=tuple(hints[each.example.id])) for each in labeller.demonstrations)
        return replace(labeller, demonstrations=tuple(noted))

    def _verified(self, critic: Labeller, written: list[tuple[Case, Draft]]) -> list[tuple[Case, Draft]]:
        checks = [Check(c.example, c.label, c.prediction, draft.mistake, draft.text) for c, draft in written]
        fixes: dict[int, bool | None] = {}
        stream = check_notes(
            critic, checks, self.project.replies, concurrency=self.concurrency, progress=self.progress
        )
        with closing(stream):
            for index, fixed, again in stream:
                self.teaching += again.usage
                fixes[index] = fixed
                self.unanswered += fixed is None
                self.progress("Checking notes", len(fixes), len(checks))
        return [note for index, note in enumerate(written) if fixes[index]]


def usage_of(predicted: Mapping[str, Prediction]) -> Usage:
    return sum((each.usage for each in predicted.values()), Usage())


def _with_context(example: Example) -> str:
    """The context comes first, since a long text loses its end."""
    return " ".join([*(f"{name}: {value}." for name, value in example.context.items()), example.text])
