"""Each file in formats/ was written by the version that released its format. Every later version opens it whole."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.durability.formats import make, story
from tests.support.projects import fallible
from tests.support.scripted_server import ScriptedServer
from tests.support.word_encoder import word_vectors
from verbicl_core import Labeller
from verbicl_core.records import Example, from_json
from verbicl_core.workflow.experiments.cells import list_experiments, results_of, run_experiment
from verbicl_core.workflow.experiments.plans import plan
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.runs import predictions_of, predictor_of_run
from verbicl_core.workflow.project import Project

FIXTURES = sorted(Path(make.__file__).parent.glob("*.verbicl"))
STUDENTS = sorted(Path(make.__file__).parent.glob("*.student.json"))
assert FIXTURES and STUDENTS


@pytest.fixture(params=FIXTURES, ids=lambda path: path.stem)
def fixture(request):
    return request.param


@pytest.fixture
def project(fixture, tmp_path):
    return Project(shutil.copy(fixture, tmp_path), "owner")


@pytest.fixture
def expected(fixture):
    return json.loads(fixture.with_suffix(".facts.json").read_text(encoding="utf-8"))


@pytest.fixture
def server(monkeypatch):
    """Takes the calls for the server that the fixture names, whose address is part of every stored reply's key."""
    with ScriptedServer(fallible()) as scripted:
        monkeypatch.setattr("verbicl_core.models.hosted.connection.server_url", lambda model: scripted.url)
        monkeypatch.setattr("verbicl_core.coverage.Encoder.encode", word_vectors)
        yield scripted


def test_it_opens_with_the_same_labels_notes_scores_and_prompts(project, expected):
    del expected["labeller"]
    found = make.facts(project)
    assert {name: found[name] for name in expected} == expected and all(expected.values())


def test_its_runs_notes_and_cells_are_found_and_only_what_is_missing_is_bought(project, server):
    before = story.facts(project)
    assert predict(project, **story.FINISHED).id == 2
    notes = make_notes(project)
    assert (notes.run, notes.written) == (1, 0)
    [started], experiment = list_experiments(project), plan(project, **story.GRID)
    assert len(results_of(project, experiment, started.data, started.metric)) == len(experiment.cells)
    run_experiment(project, experiment)
    assert story.facts(project) == before and not server.calls
    resumed = predict(project, **story.UNFINISHED)
    assert (resumed.id, resumed.left, len(server.calls)) == (3, 0, story.CALLS_LEFT)


def test_its_labeller_file_gives_the_same_answers_from_the_stored_replies(fixture, project, expected, server):
    labeller = Labeller.load(fixture.with_suffix(".labeller.json"))
    examples, stored = zip(*predictions_of(project, expected["labeller"]), strict=True)
    again = list(labeller.stream(examples, project.replies))
    assert [p.calls for p in again] == [p.calls for p in stored]
    # Before version 3, weights were for other learners, so only the model's own answers must be the same.
    if (
        labeller.predictor.weights
        and json.loads(fixture.with_suffix(".labeller.json").read_bytes())["version"] < 3
    ):
        attribute = labeller.predictor.attribute
        assert [own for _, own in map(attribute, examples, again)] == [
            own for _, own in map(attribute, examples, stored)
        ]
    else:
        assert [p.answer.label for p in again] == [p.answer.label for p in stored]
    assert labeller.predictor == predictor_of_run(project, expected["labeller"]) and not server.calls


@pytest.mark.parametrize("path", STUDENTS, ids=lambda path: path.stem)
def test_a_saved_student_gives_the_answers_that_it_gave(path):
    examples, expected = zip(
        *json.loads(Path(str(path).replace(".student.", ".answers.")).read_bytes()), strict=True
    )
    found = Labeller.load(path).label(from_json(list[Example], examples))
    # Another processor rounds the encoder's integers differently, which can tip a close call.
    assert sum(each.answer.label == label for each, label in zip(found, expected, strict=True)) >= 8


def test_a_labeller_of_version_4_keeps_its_reference():
    found = Labeller.load(Path(make.__file__).with_name("labeller-version-4.json")).reference
    assert (found.source, found.profile.share("odd"), len(found.profile.confidences)) == (
        "audit",
        15 / 24,
        24,
    )


def test_it_names_no_machine_and_no_user(fixture, project):
    for file in fixture.parent.glob(f"{fixture.stem}.*"):
        assert not re.search(rb"/(tmp|home|root|Users|var)/", file.read_bytes())
    with project.read() as db:
        tables = [table for table in db.tables if "author" in table.columns_dict]
        assert {row["author"] for table in tables for row in table.rows} == {"owner"}
