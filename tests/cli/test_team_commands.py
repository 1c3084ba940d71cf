import json

import pytest

from tests.support.labelling import history, to_label
from tests.support.projects import with_picks
from tests.support.team import with_team
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.project import Project


def test_a_batch_is_split_and_its_agreement_measured(verbicl, tmp_path):
    project = to_label(tmp_path, "classify", ["one", "two"], ["pos", "neg"])
    assert "Nobody called" in verbicl("assign", project.path, "ada", status=2)
    assert "Nothing is queued" in verbicl("agreement", project.path, "--batch", "audit", status=2)
    ada, bo = with_team(project, "ada", "bo")
    assert verbicl("assign", project.path, "ada", "bo", "--overlap", 0.5)["shared"] == 1
    assert verbicl("agreement", project.path)["overall"]["value"] is None
    save_label(ada, Save("a", "0", "pos"))
    save_label(bo, Save("b", "0", "neg"))
    found = verbicl("agreement", project.path)
    assert (found["overall"]["value"], found["disputed"]) == (0, ["0"])
    assert [each["labelled"] for each in verbicl("assign", project.path)["people"]] == [1, 1]
    assert verbicl("assign", project.path, "--end")["division"] is None


def test_several_peoples_answers_come_from_one_file(verbicl, tmp_path):
    def answer(person, label):
        result = {"type": "choices", "from_name": "label", "to_name": "text", "value": {"choices": [label]}}
        return {"completed_by": person, "result": [result]}

    given = {"one": ["pos", "pos"], "two": ["neg", "POS"], "three": ["neg", "neg"], "four": ["pos"]}
    tasks = [
        {"id": n, "data": {"text": text}, "annotations": [answer(*each) for each in enumerate(labels, 1)]}
        for n, (text, labels) in enumerate(given.items(), 1)
    ]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    (tmp_path / "plain.csv").write_text("text,label\none,pos\n")
    path = Project.create(tmp_path / "mine.verbicl", "classify", ["pos", "neg"]).path
    assert "does not say who" in verbicl("answers", path, "plain.csv", 1, 2, status=2)
    assert 'no answer by "3"' in verbicl("answers", path, "export.json", 1, 3, status=2)
    for _ in range(2):
        assert verbicl("answers", path, "export.json", 1, 2) == {"1": 4, "2": 3}
    found = verbicl("agreement", path)
    assert (round(9 * found["overall"]["value"], 6), len(found["disputed"])) == (4, 1)
    assert len(history(Project(path))) == 7


def prodigy_rows(n, text, places):
    return [
        {"text": text, "_input_hash": n, "_annotator_id": who, "answer": "accept"}
        | {"spans": [{"start": start, "end": end, "label": "7"}]}
        for who, (start, end) in places.items()
    ]


def doccano_rows(n, text, places):
    spans = [
        {"label": 7, "start_offset": a, "end_offset": b, "user": int(who)} for who, (a, b) in places.items()
    ]
    return [{"id": n, "text": text, "annotations": spans, "meta": {}, "annotation_approver": None}]


@pytest.mark.parametrize("rows_for", [prodigy_rows, doccano_rows])
def test_spans_from_prodigy_and_doccano_are_collected_by_person(verbicl, tmp_path, rows_for):
    given = {"Rain in Oslo": {"1": (8, 12), "2": (8, 12)}, "Snow in Graz": {"1": (8, 12), "2": (0, 4)}}
    rows = [row for n, each in enumerate(given.items(), 1) for row in rows_for(n, *each)]
    (tmp_path / "export.jsonl").write_text("\n".join(map(json.dumps, rows)))
    path = Project.create(tmp_path / "mine.verbicl", "entities").path
    assert 'no answer by "3"' in verbicl("answers", path, "export.jsonl", 1, 3, status=2)
    assert verbicl("answers", path, "export.jsonl", 1, 2) == {"1": 2, "2": 2}
    found = verbicl("agreement", path)
    assert (found["overall"]["value"], len(found["disputed"])) == (0.5, 1)


def test_revealed_gold_is_taken_back(verbicl, tmp_path):
    project = with_picks(tmp_path, "reviews", 3)
    assert verbicl("reveal", project.path) == {"revealed": 3}
    assert verbicl("reveal", project.path, "p001", "--undo") == {"hidden": 1}
    assert verbicl("reveal", project.path, "--undo") == {"hidden": 2}
