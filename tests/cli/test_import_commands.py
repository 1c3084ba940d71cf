import json

from tests.support.data import exported, file_of
from verbicl_core.workflow.project import Project


def test_an_import_is_stopped_then_made_then_taken_back_once(verbicl, tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "classify")
    verbicl("import", project.path, file_of(tmp_path, "text,label\nfine meal,good\n"), "--as", "labels")
    older = ["import", project.path, file_of(tmp_path, "text,label\nfine meal,bad\n"), "--as", "labels"]
    assert "--keep-labels" in verbicl(*older, status=2)
    verbicl(*older, "--replace-labels")
    verbicl("import", project.path, file_of(tmp_path, "text\ncold soup\n"))
    assert [each["number"] for each in verbicl("imports", project.path, "--remove", 2)] == [1, 3]
    assert "no import 2" in verbicl("imports", project.path, "--remove", 2, status=2)
    assert [row["label"] for row in exported(project, "labels")] == ["good"]


def test_a_changed_answer_is_taken_only_on_request(verbicl, tmp_path):
    def answers(label):
        result = {"type": "choices", "from_name": "label", "to_name": "text", "value": {"choices": [label]}}
        task = {"id": 1, "data": {"text": "one"}, "annotations": [{"completed_by": 1, "result": [result]}]}
        return "answers", project.path, file_of(tmp_path, json.dumps([task]), "export.json"), 1

    project = Project.create(tmp_path / "p.verbicl", "classify")
    verbicl(*answers("pos"))
    assert "--replace-labels" in verbicl(*answers("neg"), status=2)
    verbicl(*answers("neg"), "--replace-labels")
    assert [row["label"] for row in exported(project, "labels")] == ["neg"]
