from tests.support.labelling import to_label
from tests.support.team import with_team
from verbicl_core.workflow.labelling import Save, save_label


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
