"""Looking for wrong labels among those that people made or a file brought, as labels or as gold."""

import random
from collections.abc import Sequence
from dataclasses import replace

from sqlite_utils import Database

from verbicl_core import hub
from verbicl_core.errors import UserError
from verbicl_core.predictors import label_errors
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.label_errors import Suspect
from verbicl_core.predictors.runner import predict_all
from verbicl_core.predictors.student.base import StudentSettings
from verbicl_core.records import Demonstration, Example, Progress, Split, silent
from verbicl_core.store import batches, examples, labels, suspects, vocabulary
from verbicl_core.store.suspects import SuspectRow
from verbicl_core.workflow.label.verdicts import BATCHES, judged_ids, open_suspects
from verbicl_core.workflow.predict.encoders import encoder_of
from verbicl_core.workflow.predict.forecasts import Forecast, estimate, forecast
from verbicl_core.workflow.predict.prediction import download_sentence
from verbicl_core.workflow.project import Project

_MOST_DEMONSTRATIONS = 500
_LANGUAGE_SAMPLE = 2_000


def check_labels(
    project: Project, split: Split | None = None, ask_model: int = 0, progress: Progress = silent
) -> list[Suspect]:
    """Ranks the labels that may be wrong, likeliest error first, and stores them for the Label page.

    It checks the pool, or the test set if only that has labels. A text with no label is checked by its gold. A label
    that someone has kept or replaced is left out. No language model is asked, except about the first `ask_model`.
    """
    project.person.require("review")
    if split not in (None, *BATCHES) or ask_model < 0:
        raise UserError('Choose "pool" or "test" to check, and 0 or more labels to ask the model about.')
    split = split or next(iter(labelled_splits(project)), "pool")
    with project.read("review") as db:
        task, renames_seen = labels.task_of(db), len(vocabulary.renames_by_change(db))
        given, judged = _labels_of(db, split), judged_ids(db, split)
        # The pool never learns from the test set, or its corrections would leak the test labels.
        pool = given if split == "pool" else _labels_of(db, "pool")
    if not given:
        raise UserError(f"The {'pool' if split == 'pool' else 'test set'} has no labels or gold to check.")
    others = pool if split == "test" else ()
    found = label_errors.find_suspects(task, given, _settings(project), progress, others)
    found = [each for each in found if each.id not in judged]
    by_id = {each.example.id: each.example for each in given}
    if ask_model and found:
        doubted = {by_id[each.id].fingerprint for each in found}
        predictor = _predictor(project, [each for each in pool if each.example.fingerprint not in doubted])
        asked = [by_id[each.id] for each in found[:ask_model]]
        answers = predict_all(predictor, asked, project.context(progress=progress), "Asking the model")
        if failed := [each.remark for each in answers.values() if each.status == "failed"]:
            raise UserError(f"No reply came for {len(failed):,} texts. Run this again to retry. {failed[0]}")
        opinions = {each: predicted.answer.label for each, predicted in answers.items() if predicted.answer}
        found = label_errors.with_second_opinions(task, found, by_id, opinions)
    rows = (SuspectRow(by_id[e.id], e.label, e.suggested, e.score, renames_seen) for e in found)
    with project.write("review") as db:
        suspects.replace_all(db, split, rows, len(given), judged_ids(db, split))
    return open_suspects(project, split)


def labelled_splits(project: Project) -> list[Split]:
    """Lists the splits that have a label or gold, the pool first."""
    with project.read("review") as db:
        return [
            split
            for split, batch in BATCHES.items()
            if labels.count(db, batch) or examples.has_gold(db, split)
        ]


def check_notice(project: Project, split: Split) -> str:
    """Says what a check must download first, if anything."""
    settings = _settings(project)
    needed = label_errors.downloads(project.task, _sample(project, split), settings)
    return download_sentence([each for each in needed if not hub.is_cached(each.name)])


def forecast_asking(project: Project, split: Split, ask_model: int) -> Forecast:
    """Forecasts the calls of `check_labels`, with other texts in the suspects' place."""
    with project.read("review") as db:
        predictor = _predictor(project, _labels_of(db, "pool"))
    return forecast(project, estimate(predictor, _sample(project, split)[:ask_model]))


def _sample(project: Project, split: Split) -> list[Example]:
    with project.read("review") as db:
        return examples.of_split(db, split, _LANGUAGE_SAMPLE)


def _settings(project: Project) -> StudentSettings:
    return replace(project.granted("review").settings.student, effort="quick")


def _labels_of(db: Database, split: Split) -> list[Demonstration]:
    """Returns each text's current label, or else its gold. Disputes have a page of their own, and audits stay blind."""
    batch, gold = BATCHES[split], examples.gold(db, split)
    audits = (each for each in batches.listed(db) if each.purpose == "audit" and each.split == split)
    for audited in (each for audit in audits for each in batches.picked_ids(db, audit)):
        gold.pop(audited, None)
    current = labels.resolved(db, batch, labels.active_rows(db, batch))
    given = gold | {each: row.label if row else None for each, row in current.items()}
    rows = sorted(examples.rows_of_ids(db, split, [each for each in given if given[each] is not None]))
    return [Demonstration(each, given[each.id]) for each in examples.at_rows(db, rows)]


def _predictor(project: Project, trusted: Sequence[Demonstration]) -> InContextPredictor:
    """Builds a predictor that gives the model's own answer, since the student has had its say."""
    settings = project.settings
    shown = random.Random(0).sample(trusted, min(len(trusted), _MOST_DEMONSTRATIONS))
    shots = settings.recipe.shots if shown else 0
    recipe = replace(settings.recipe, shots=shots, notes="none", feedback=None, rerank=False)
    return InContextPredictor(settings.spec, tuple(shown), encoder_of(project), settings.model, recipe)
