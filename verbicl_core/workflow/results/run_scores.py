"""The headline score of many runs at once, for a list of them."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from sqlite_utils import Database

from verbicl_core.metrics.leakage import seen_in_labels
from verbicl_core.metrics.scores import metric_title, value_of
from verbicl_core.records import Answer, Example, Label, Outcome, Prediction, digest, from_json, to_json
from verbicl_core.store import audits, examples, fixes, runs
from verbicl_core.store.runs import Run
from verbicl_core.store.vocabulary import renames_since
from verbicl_core.tasks import task_for
from verbicl_core.workflow.data.renames import in_current_names, renamed_prediction
from verbicl_core.workflow.predict.runs import read_predictor
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.audits import read_sample
from verbicl_core.workflow.results.evaluation import gold_of_test_set


@dataclass(frozen=True)
class RunScore:
    """Holds the same fields as a Score does, without its intervals and its breakdown."""

    metric: str
    title: str
    value: float
    n: int


def headline_scores(project: Project, listed: Iterable[Run]) -> dict[int, RunScore]:
    """Scores each run that has a test set or an audit to be scored on, as `score` does, and returns them by id."""
    found = {}
    with project.read() as db:
        development = fixes.development_ids(db)
        gold = {each: label for each, label in gold_of_test_set(db).items() if each not in development}
        test_set = _Scorer(db, examples.with_ids(db, "test", gold), gold)
        for run in listed:
            if run.split == "test":
                found[run.id] = test_set.score(run)
            elif audit := audits.get(db, run.id):
                truth = read_sample(db, audit).truth
                found[run.id] = _Scorer(db, examples.with_ids(db, "pool", truth), truth).score(run)
    return {run_id: score for run_id, score in found.items() if score}


class _Scorer:
    """Scores runs on one set of texts. Runs mostly repeat each other's answers, so it compares each only once."""

    def __init__(self, db: Database, texts: dict[str, Example], truth: dict[str, Label]) -> None:
        self._db, self._texts, self._truth = db, texts, truth
        self._leaked: dict[tuple[str, ...], set[str]] = {}
        self._compared: dict[str, dict[tuple[str, str], list[Outcome]]] = defaultdict(dict)

    def score(self, run: Run) -> RunScore | None:
        predictor, renames = read_predictor(runs.predictor(self._db, run.id)), renames_since(self._db, run.id)
        spec, _ = in_current_names(self._db, run.id, predictor.spec, among=())
        task, is_renamed = task_for(spec), spec != predictor.spec or any(renames.values())
        shown = tuple(each.example.id for each in predictor.demonstrations)
        if shown not in self._leaked:
            self._leaked[shown] = seen_in_labels(self._texts.values(), predictor.demonstrations)
        compared, outcomes = self._compared[digest([to_json(spec), renames, is_renamed])], []
        for key in runs.answers_among(self._db, run, self._texts.keys() - self._leaked[shown]):
            if key not in compared:
                text, stored = self._texts[key[0]], json.loads(key[1])
                answer = from_json(Answer, stored) if stored else None
                if is_renamed:
                    answer = renamed_prediction(
                        task, text.text, Prediction(text.id, "ok", answer), renames
                    ).answer
                compared[key] = task.compare(text, self._truth[text.id], answer)
            outcomes.append(compared[key])
        if not outcomes:
            return None
        metric = task.metrics[0]
        return RunScore(metric, metric_title(task), value_of(metric, outcomes, task.allowed()), len(outcomes))
