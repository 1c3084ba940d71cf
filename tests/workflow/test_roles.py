"""Every workflow function that takes a project, called in each role below an owner's."""

import importlib
import inspect
import pkgutil
import shutil
from dataclasses import fields
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from streamlit.testing.v1 import AppTest

from tests.support.audits import with_pool_run
from tests.support.projects import with_labels
from tests.support.results import teachable, with_notes_run
from tests.support.scripted_server import ScriptedServer
from tests.support.team import as_role
from verbicl_core import workflow
from verbicl_core.errors import UserError
from verbicl_core.records import Example, ModelSettings, Row
from verbicl_core.store import batches
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow import accounts, jobs
from verbicl_core.workflow.job_kinds import JOB_KINDS, PredictJob, TrySentenceJob
from verbicl_core.workflow.label.annotations import Save
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.predict.predictors import build_predictor
from verbicl_core.workflow.predict.runs import get_run
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.audits import draw_audit, reveal_audit
from verbicl_core.workflow.results.evaluation import evaluate
from verbicl_core.workflow.results.reruns import plan_rerun
from verbicl_core.workflow.results.summary import summarise
from verbicl_core.workflow.results.thresholds import set_threshold
from verbicl_core.workflow.roles import Forbidden, Person
from verbicl_core.workflow.team.adjudication import Dispute

APP = Path(__file__).parents[2] / "app.py"
ROLES = ("annotator", "viewer", "reviewer")
# A function that is in no row must refuse everyone but an owner.
OPEN_TO = {
    # The last finds no run for someone who may see none.
    ROLES: """overview read_inbox get_job latest_job active_jobs latest_pool_run
        blinded_texts has_hidden_picks first_file_name finished_sample""",
    ("annotator", "reviewer"): """read_queue batches_of_runs save_label set_flag without_gold skip unskip
        renames apply_missed_renames undo_save refresh_if_due
        claim_examples waiting_counts queued_in batches_with_work awaiting_adjudication""",
    (
        "viewer",
        "reviewer",
    ): """result_runs resolve_run sample_of baseline_of headline_run compare predictor_of_run
        stored_curve last_run count_wrong sizes coverage_record headline_scores effort_of report write_report
        picked_after scores_by_round costs_of priced get_run list_runs predictions_of evaluate score
        record_conll_export imported_count
        pool_sample missing_downloads picked summarise examples_of review_of context_fields method_facts headline_scores
        stored_predictor pair_of why_no_pair model_run_of cascade_curve
        time_taken slices slices_of slice_columns open_differences development_split imports_of_test_set part_to_tune
        mistakes list_fixes scored_example source_of latest_rerun wear_now""",
    (
        "reviewer",
    ): """list_notes get_note note_jobs apply_reviews accept_all add_note note_records note_history_records
        check_labels labelled_splits check_notice forecast_asking read_suspects open_suspects give_verdict
        take_back_verdict gold_in hide_gold settled_dispute
        reveal add_name draw_audit reveal_audit set_threshold build_predictor writer_of spent submit resume
        cancel whole_queue split_batch batch_progress agreement_on disputes_in adjudicate_with dispute_counts take_over
        clear_automatic_flags possibly_billed has_outdated_model refusal_remarks
        encoder_of targets_of cascade_for has_student student_notice request_refresh cancel_refresh
        name_run set_development_split gold_queue correct_gold save_correction restore_gold note_hosts
        note_mistake plan_rerun forecast_rerun
        download_notice learning_curve add_points
        forecast forecast_prediction forecast_notes
        forecast_check forecast_sub_pools default_grid plan beside_published formats_for recipes_to_try basis_of
        sub_pools fit_predictor try_sentence check_note check_all rewrite_note
        save_labels list_cards labels_seen review_card forecast_trial try_notes count_notes""",
}
ALLOWED = {name: roles for roles, names in OPEN_TO.items() for name in names.split()}


def functions_of_a_project():
    for found in pkgutil.walk_packages(workflow.__path__, f"{workflow.__name__}."):
        for name, function in vars(importlib.import_module(found.name)).items():
            if inspect.isfunction(function) and function.__module__ == found.name and name[0] != "_":
                first = next(iter(inspect.signature(function).parameters.values()), None)
                if first and first.annotation in (Project, Project | None):
                    yield function


pytestmark = pytest.mark.usefixtures("no_worker")


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    project, _ = with_pool_run(tmp_path_factory.mktemp("roles"), 30)
    with project.write() as db:
        batches.append(db, DEMONSTRATIONS, ["1", "2", "3"], "random")
        batches.append(db, DEMONSTRATIONS, ["4"], "random", "spare")
    reveal_audit(project)
    return project


@pytest.mark.parametrize("role", ROLES)
def test_each_function_is_open_to_just_its_roles(audited, role, tmp_path):
    owner = Project(shutil.copy(audited.path, tmp_path))
    reveal(owner, ["1", "3"])
    owner.configure(model=ModelSettings("never asked", "https://unconfirmed.test/v1"))
    job = jobs.submit(owner, TrySentenceJob(text="text"))
    given = {
        "run_id": 1,
        "job_id": job.id,
        "note_id": 1,
        "ids": [],
        "example_id": "2",
        "kind": "try",
        "key": "k",
        "job": job,
        "run": get_run(owner, 1),
        "summary": summarise(owner, 1),
        "evaluated": evaluate(owner, 1),
        "save": Save("a", "1", "cat"),
        "predictor": build_predictor(owner),
        "model": owner.settings.model,
        "writer": owner.settings.model,
        "dispute": Dispute(Example("1", "text"), []),
        "rows": [Row("new")],
        "subject": "labels",
        "path": tmp_path / "out.csv",
        "target": tmp_path / "report.html",
        "comment": "odd",
        "text": "text",
        "vocabulary": "labels",
        "name": "fox",
        "split": "pool",
        "error_rate": 0.5,
        "size": 5,
        "trial": evaluate(owner, 1).examples[0],
        "reviews": [],
        "by": "import",
        "label": "cat",
        "part": "test",
        "plan": plan_rerun(owner, 1),
        "batch": DEMONSTRATIONS,
        "purpose": "predict",
        "targets": [each.example for each in evaluate(owner, 1).examples],
        "limit": 5,
        "count": 5,
        "cards": 1,
        "budget": 5,
        "workloads": [],
        "people": ["ada"],
    }
    project, wrong, functions = as_role(owner, role), [], list(functions_of_a_project())
    for function in functions:
        name = function.__name__
        needed = [
            each.name
            for each in list(inspect.signature(function).parameters.values())[1:]
            if (each.default is each.empty or each.name == "budget" or name == "hide_gold")
            and each.kind == each.POSITIONAL_OR_KEYWORD
        ]
        given["request"] = PredictJob() if name == "forecast_prediction" else TrySentenceJob("text")
        try:
            function(project, *(given.get(each, MagicMock()) for each in needed))
            outcome = "ran"
        except UserError as error:
            outcome = "was refused" if isinstance(error, Forbidden) else f"said: {error}"
        except Exception as error:
            outcome = f"crashed: {error!r}"
        if not outcome.startswith(("ran", "said") if role in ALLOWED.get(name, ()) else "was refused"):
            wrong.append(f"{name} {outcome}")
    assert not wrong, "\n".join(["Check the role in these, or add them to OPEN_TO:", *wrong])
    assert set(ALLOWED) <= {function.__name__ for function in functions}


@pytest.mark.parametrize("role", ROLES)
def test_the_project_itself_refuses(audited, role, tmp_path):
    project = as_role(audited, role)
    closed = [project.write, project.backup_bytes, lambda: project.configure(cap=1)]
    closed += [lambda: project.capped(100).__enter__()]
    closed += [lambda: project.settings, lambda: project.replies] * (role != "reviewer")
    closed += [project.read] * (role == "annotator")
    for each in closed:
        with pytest.raises(Forbidden):
            each()
    assert project.task.allowed() == ["cat", "dog", "eel"]


def test_a_job_is_started_resumed_cancelled_and_read_only_by_those_with_its_ability(tmp_path):
    owner = with_labels(tmp_path)
    for kind, record in JOB_KINDS.items():
        request = record(*["secret"] * len(fields(record)))
        job = jobs.submit(owner, request)
        for role in ROLES:
            project = as_role(owner, role)
            steps = [(jobs.submit, request), (jobs.resume, job), (jobs.cancel, job.id)]
            allowed = role == "reviewer" and kind in [
                "notes",
                "priors",
                "check",
                "check_all",
                "check_labels",
                "rewrite",
                "try_note",
                "try_all",
                "baseline",
                "rerun",
                "try",
            ]
            seen = [
                jobs.get_job(project, job.id),
                jobs.latest_job(project, kind),
                jobs.active_jobs(project)[-1],
            ]
            assert [bool(each.arguments) for each in seen] == [allowed and bool(fields(record))] * 3
            for step, argument in steps:
                if allowed:
                    step(project, argument)
                else:
                    with pytest.raises(Forbidden):
                        step(project, argument)
            with pytest.raises(Forbidden):
                jobs.resume(project, job, cap=100)


def controls(project, role, page, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(project.path.parent))
    monkeypatch.setattr(accounts, "local_user", lambda: Person(role, role))
    app = AppTest.from_file(str(APP), default_timeout=120)
    app.query_params["project"] = project.path.name
    app.run().switch_page(f"pages/{page}/page.py").run()
    html = " ".join(each.proto.body for each in app.get("html"))
    assert not app.exception and "v-heading" in html and 'v-notice error"' not in html
    return {each.label for each in [*app.main.button, *app.main.tabs, *app.main.toggle]}


def test_pages_offer_only_what_the_role_may_do(tmp_path, monkeypatch):
    project, _ = with_pool_run(tmp_path, 30)
    views = {"Audit", "Confusion matrix", "Mistakes", "Label names", "Notes", "Compare runs", "Advanced"}
    assert controls(project, "viewer", "results", monkeypatch) == set()
    draw_audit(project)
    assert controls(project, "viewer", "results", monkeypatch) == set()
    reveal_audit(project)
    set_threshold(project, 0.01)
    assert controls(project, "viewer", "results", monkeypatch) == views | {"Details", "Show percentages"}
    more = {"Try a text", "Draw more texts", "Find the threshold", "Review them", "Hide 15 revealed labels"}
    more |= {"Fixes"}
    assert controls(project, "reviewer", "results", monkeypatch) == views | more
    with project.write() as db:
        batches.append(db, DEMONSTRATIONS, ["1", "2"], "random")
    assert controls(project, "annotator", "label", monkeypatch) == set()
    assert controls(project, "reviewer", "label", monkeypatch) == {"Reveal 2 labels"}


def test_a_viewer_is_offered_no_baseline_and_a_reviewer_can_read_the_notes(tmp_path, monkeypatch):
    with ScriptedServer(teachable("reviews")) as server:
        project, _ = with_notes_run(tmp_path, server, "reviews", limit=4)
    assert "Predict without notes" in controls(project, "reviewer", "results", monkeypatch)
    assert "Predict without notes" not in controls(project, "viewer", "results", monkeypatch)
    assert "Write notes again" in controls(project, "reviewer", "notes", monkeypatch)
