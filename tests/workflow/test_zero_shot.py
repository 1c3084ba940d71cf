import pytest
from click.testing import CliRunner

from tests.support.pages import open_page
from tests.support.projects import QUICK_STUDENT, fallible, with_picks
from tests.support.scripted_server import ScriptedServer
from tests.support.word_encoder import word_vectors
from verbicl_core import Project
from verbicl_core.cli.main import cli
from verbicl_core.coverage import Encoder
from verbicl_core.errors import UserError
from verbicl_core.records import ModelSettings
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.predict.prediction import NAMES_ALONE, cascade_for, predict
from verbicl_core.workflow.predict.runs import predictions_of
from verbicl_core.workflow.predict.try_sentence import try_sentence
from verbicl_core.workflow.results.evaluation import evaluate


@pytest.mark.parametrize("sample", ["repairs", "reviews", "commands", "incidents"])
def test_names_are_enough_to_predict_and_to_try_a_sentence(tmp_path, sample):
    with ScriptedServer(fallible(sample)) as server:
        project = with_picks(tmp_path, sample)
        project.configure(model=ModelSettings("scripted", server.url))
        result = CliRunner().invoke(cli, ["predict", str(project.path), "--limit", "6"])
        assert result.exit_code == 0 and NAMES_ALONE in result.output
        scored = evaluate(project, predict(project, limit=6).id)
        example = scored.examples[0].example
        assert try_sentence(project, example.text, example.context).prediction.status == "ok"
        with pytest.raises(UserError, match="No text is labelled"):
            make_notes(project)
    assert len(scored.examples) == len(server.prompts) == 6
    assert all(each.count("Input: ") == 1 and project.task.instruction() in each for each in server.prompts)


def test_with_nothing_configured_a_student_goes_by_class_names(tmp_path, monkeypatch):
    monkeypatch.setattr(Encoder, "encode", word_vectors)
    project = Project.create(tmp_path / "p.verbicl", "classify", ["rain", "soup"])
    (tmp_path / "texts.txt").write_text("rain today\nhot soup\nmore rain\nsoup again\n")
    project.import_file(tmp_path / "texts.txt")
    project.configure(student=QUICK_STUDENT)
    run = project.predict("pool")
    assert [each.answer.label for _, each in predictions_of(project, run.id)] == ["rain", "soup"] * 2


def test_the_language_model_answers_where_a_student_would_need_labels(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    project = with_picks(tmp_path)
    page = open_page(project, "predict")
    assert cascade_for(project) is None and not page.exception and not page.radio
    assert "Start predicting" in [each.label for each in page.button]


def test_with_neither_names_nor_labels_it_says_what_to_do(tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "classify")
    (tmp_path / "texts.txt").write_text("rain today\nhot soup\n")
    project.import_file(tmp_path / "texts.txt")
    with pytest.raises(UserError, match="No text is labelled"):
        project.predict("pool")
