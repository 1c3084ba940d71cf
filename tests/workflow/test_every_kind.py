"""The steps that serve every task kind, on the kinds whose labels have several parts."""

import pytest

from tests.support.pages import open_page
from tests.support.projects import QUICK_STUDENT, fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from tests.support.word_encoder import word_vectors
from verbicl_core.coverage import Encoder
from verbicl_core.predictors.reranking import reranker_for
from verbicl_core.records import Answer
from verbicl_core.store import batches, examples
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.targets import targets_of
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.audits import draw_audit, reveal_audit
from verbicl_core.workflow.results.evaluation import evaluate
from verbicl_core.workflow.results.report import report
from verbicl_core.workflow.team.adjudication import adjudicate_with, agreement_on, disputes_in

EMPTY = {"multilabel": [], "fields": {}, "relations": {"entities": [], "relations": []}}


@pytest.fixture(params=["messages", "bookings", "companies"])
def project(request, tmp_path, monkeypatch):
    monkeypatch.setattr(Encoder, "encode", word_vectors)
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    with ScriptedServer(fallible(request.param)) as server:
        project = with_labels(tmp_path, request.param, 8, server)
        project.configure(student=QUICK_STUDENT)
        yield project


def test_a_cascade_is_audited_reported_and_shown(project):
    run = predict(project, "pool", 20, llm_share=0.5)
    assert run.statuses == {"ok": 20} and 0 < run.cascade.asked <= 10
    draw_audit(project, run.id, size=10)
    reveal_audit(project, run.id)
    assert len(evaluate(project, run.id).examples) == 10
    assert "Precision" in report(project, run.id)
    page = open_page(project, "results")
    for view in [each.label for each in page.tabs]:
        page.session_state["results_view"] = view
        assert not page.run().exception and not page.error, view


def test_the_reranker_keeps_an_answer_that_its_student_has_learnt(project):
    predictor = build_predictor(project)
    reranker = reranker_for(project.task, predictor.demonstrations, Encoder(predictor.encoder))
    for each in predictor.demonstrations[:3]:
        candidates = reranker.candidates(each.example, [(Answer(each.label), 1.0)])
        answer, chance = reranker.decide(candidates, reranker.prior)
        assert project.task.same(each.example.text, answer.label, each.label) and 0 < chance <= 1


def test_two_people_disagree_and_a_ruling_settles_it(project):
    example = targets_of(project, "pool")[1]
    with project.write() as db:
        batches.append(db, batches.DEMONSTRATIONS, [example.id], "random")
        gold = examples.gold(db, "pool", [example.id])[example.id]
    for name, label in (("ada", gold), ("bo", EMPTY[project.task.spec.kind])):
        save_label(Project(project.path, name), Save(name, example.id, label))
    [dispute] = disputes_in(project)
    assert agreement_on(project).summary.startswith("Of 1 shared text, 0 (0%)")
    assert not open_page(project, "team").exception
    adjudicate_with(project, dispute, dispute.answers[0])
    assert not disputes_in(project)
