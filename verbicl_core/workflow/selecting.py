"""Select: pick the budget's worth of examples to label."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from verbicl_core import selection
from verbicl_core.coverage import Encoder
from verbicl_core.errors import UserError
from verbicl_core.prompting.labeller import Labeller
from verbicl_core.prompting.recipe import Recipe
from verbicl_core.records import Example, Fragment, ModelSettings, Prediction, Progress, from_json, silent
from verbicl_core.selection import ConfidenceRequest, SelectionJob
from verbicl_core.selection.job import Columns
from verbicl_core.store import batches, examples, labels, settings
from verbicl_core.store.batches import DEMONSTRATIONS, IMPORTED, REFERENCE
from verbicl_core.workflow.encoders import encoder_of
from verbicl_core.workflow.labellers import build_labeller
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.running import run_to_end
from verbicl_core.workflow.wording import counted

SPARES = 24


@dataclass(frozen=True)
class Selected:
    """`ids` are in pick order. `waiting` means that the selector needs them labelled before it can go on."""

    ids: list[str]
    added: int
    waiting: bool = False
    coverage: float | None = None
    random_coverage: float | None = None
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CoverageRecord:
    """What the picks cover after each one, beside random picks, and the words that each newly covers."""

    curve: list[float]
    random_curve: list[float]
    new_words: dict[str, list[Fragment]]
    encoder: str

    @property
    def summary(self) -> str:
        count, reached = len(self.curve), self.random_curve[-1]
        sentence = f"Coverage with {counted(count, 'pick')} is {self.curve[-1]:.0%}, against {reached:.0%} at random."
        enough = next((n for n, value in enumerate(self.curve, 1) if value >= reached), count)
        return sentence + (f" Yours pass that by pick {enough:,}." if enough < count else "")


def select(
    project: Project,
    budget: int,
    method: str = "coverage",
    seed: int = 0,
    columns: Columns = "sampled",
    top_k: int = 10,
    afresh: bool = False,
    model: ModelSettings | None = None,
    progress: Progress = silent,
) -> Selected:
    """`budget` is the total of picks. Imported labels cover what they cover, and use none of it.

    `afresh` lets go of the picks that have no label yet.
    """
    with project.read() as db:
        pool = examples.of_split(db, "pool")
        picks, skipped = batches.picks(db, DEMONSTRATIONS), batches.picks(db, DEMONSTRATIONS, "skipped")
        labelled = labels.standing(db, DEMONSTRATIONS)
    if not pool:
        raise UserError("The pool is empty. Import some texts first.")
    if budget < 1:
        raise UserError("The budget must be at least 1.")
    kept = [pick for pick in picks if pick.example.id in labelled or not afresh]
    ids = [pick.example.id for pick in kept if pick.method != IMPORTED]
    index = {example.id: position for position, example in enumerate(pool)}
    chosen = [index[pick.example.id] for pick in kept]
    barred = [index[pick.example.id] for pick in skipped]
    job = SelectionJob(pool, budget + len(kept) - len(ids), chosen, barred, seed, columns, top_k, SPARES)
    if budget <= len(ids) and len(kept) == len(picks):
        return Selected(
            ids[:budget], 0, remarks=[f"{len(ids)} are picked already. A larger budget adds more."]
        )

    encoding = encoder_of(project)
    encoder = Encoder(encoding, progress)
    result = selection.select(method, job, encoder, progress)
    if result.wants and not result.picks and all(pick.example.id in labelled for pick in kept):
        judge = confidence_labeller(build_labeller(project, model), result.wants)
        # A few first, so that a model with no log-probabilities is refused before the pool is paid for.
        for request in (replace(result.wants, indices=result.wants.indices[:3]), result.wants):
            _, predicted = run_to_end(
                project, judge, [pool[i] for i in request.indices], "confidence", None, progress
            )
            job = replace(job, confidence=confidences(pool, request, predicted))
        result = selection.select(method, job, encoder, progress)
    order = [*chosen, *result.picks]
    explanation = selection.explain(pool, order, encoder, seed)
    new_words = {pool[i].id: words for i, words in zip(order, explanation.new_words, strict=True)}
    with project.write() as db:
        batches.drop_unlabelled(db, DEMONSTRATIONS, "spare")
        if afresh:
            batches.drop_unlabelled(db, DEMONSTRATIONS, "picked")
        batches.append(db, DEMONSTRATIONS, (pool[i].id for i in result.picks), method)
        batches.append(db, DEMONSTRATIONS, (pool[i].id for i in result.spares), method, "spare")
        record = CoverageRecord(explanation.curve, explanation.random_curve, new_words, encoding.name)
        settings.put(db, "coverage", record)
    next_step = ["This method goes on once these picks are labelled. Label them, then select again."]
    return Selected(
        ids=[*ids, *(pool[i].id for i in result.picks)],
        added=len(result.picks),
        waiting=result.wants is not None,
        coverage=explanation.curve[-1],
        random_coverage=explanation.random_curve[-1],
        remarks=[*result.remarks, *(next_step if result.wants else [])],
    )


def confidence_labeller(labeller: Labeller, request: ConfidenceRequest) -> Labeller:
    return replace(labeller.without_notes(), recipe=Recipe("sentence", request.shots, notes="none"))


def confidences(
    pool: Sequence[Example], request: ConfidenceRequest, predicted: Mapping[str, Prediction]
) -> dict[int, float]:
    """A reply that could not be read counts as the least confident."""
    answered = {index: predicted[pool[index].id] for index in request.indices}
    if failed := sum(each.status == "failed" for each in answered.values()):
        raise UserError(f"{counted(failed, 'call')} got no reply. Select again to retry.")
    if all(each.confidence is None for each in answered.values()):
        raise UserError(
            "This method needs the model's log-probabilities, and this model gave none. "
            "Use another model, or a method that needs none, such as fast-vote-k."
        )
    return {index: each.confidence or 0.0 for index, each in answered.items()}


def picked(project: Project) -> list[Example]:
    """What selectors have picked, in order."""
    with project.read() as db:
        return [pick.example for pick in batches.picks(db, DEMONSTRATIONS) if pick.method != IMPORTED]


def coverage_record(project: Project) -> CoverageRecord | None:
    with project.read() as db:
        stored = settings.get(db, "coverage")
    return from_json(CoverageRecord, stored) if stored else None


def select_reference(project: Project, size: int, seed: int = 0) -> list[str]:
    """Queues a random `size` of the test examples that lack gold, for people to label. Runs are scored on them."""
    with project.write() as db:
        with_gold = examples.gold(db, "test")
        ids = [each for each in examples.fingerprints(db, "test") if each not in with_gold]
        if not ids:
            raise UserError("No test example lacks gold. Import unlabelled texts as the test set first.")
        random.Random(seed).shuffle(ids)
        batches.append(db, REFERENCE, ids[:size], "random")
    return ids[:size]
