"""The work that every fixture holds, and the facts about it that no later version may change."""

import json

from tests.support.projects import with_labels
from tests.support.scripted_server import Fault
from verbicl_core.errors import UserError
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import EncoderSettings, digest, to_json
from verbicl_core.store import flags, labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow.experiments.cells import list_experiments, results_of, run_experiment
from verbicl_core.workflow.experiments.plans import plan
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.label.flags import set_flag
from verbicl_core.workflow.notes.review import Review, apply_reviews, list_notes
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.runs import list_runs, predictions_of, predictor_of_run
from verbicl_core.workflow.results.scoring import score

FINISHED = {"split": "test", "limit": 6}
UNFINISHED = {"split": "pool", "limit": 5, "concurrency": 1}
GRID = {"selectors": ("random",), "budgets": (4,), "seeds": (0,), "limit": 3}
CALLS_LEFT = 3


def work(folder, server):
    """Run 1 is for the notes, run 2 is finished, and run 3 ran out of quota."""
    project, answer = with_labels(folder, server=server), server.answer
    # The stored fixtures were made with this recipe and encoder.
    project.configure(
        recipe=Recipe("bm25"), encoder=EncoderSettings("sentence-transformers/all-MiniLM-L6-v2")
    )
    save_label(project, Save("first", "p100", []))
    save_label(project, Save("edit", "p100", [{"start": 0, "end": 3, "type": "Fault"}], "first", 2.5))
    set_flag(project, "flag", "p100", "Is this a fault?")
    make_notes(project)
    a, b, c, *_ = (note.id for note in list_notes(project))
    apply_reviews(
        project, [Review(a, "accept"), Review(b, "edit", "Mark the whole name."), Review(c, "reject")]
    )
    apply_reviews(project, [Review(a, "grade", "concrete")])
    predict(project, **FINISHED)
    run_experiment(project, plan(project, **GRID))
    quota = len(server.calls) + UNFINISHED["limit"] - CALLS_LEFT
    server.answer = lambda prompt: answer(prompt) if len(server.calls) <= quota else Fault(402)
    try:
        predict(project, **UNFINISHED)
    except UserError:
        server.answer = answer
    return project


def prompts_of(project, run_id):
    predictor = predictor_of_run(project, run_id)
    return [predictor.prompt(e, call) for e, each in predictions_of(project, run_id) for call in each.calls]


def facts(project):
    with project.read() as db:
        history, raised = labels.history(db, DEMONSTRATIONS), flags.raised(db, DEMONSTRATIONS)
    runs = [*list_runs(project, "notes"), *list_runs(project)]
    [started] = list_experiments(project)
    found = {
        "labels": [[r.example_id, r.label, r.source, r.replaces, r.author, r.at] for r in history],
        "flags": {each: flag.comment for each, flag in raised.items()},
        "notes": [[n.example.id, n.text, n.original, n.state, n.grade] for n in list_notes(project)],
        "runs": {run.id: [run.size, run.statuses, bool(run.finished)] for run in runs},
        "answers": {
            run.id: [[e.id, each.answer and each.answer.label] for e, each in predictions_of(project, run.id)]
            for run in runs
        },
        "prompts": {run.id: [digest(each) for each in prompts_of(project, run.id)] for run in runs},
        "scores": {run.id: round(score(project, run.id).value, 9) for run in runs if run.split == "test"},
        "cells": [
            [cell.design, result.n, round(result.scores[started.metric].value, 9)]
            for cell, result in results_of(project, started.experiment, started.data, started.metric).items()
        ],
    }
    return json.loads(json.dumps(to_json(found)))
