"""A draft of the guidelines never replaces what its author has not seen."""

from tests.support.labelling import to_label
from tests.support.pages import open_page
from verbicl_core.workflow.data.task_edits import Edit, apply_edit, has_unsaved_changes, keep_draft
from verbicl_core.workflow.project import Project


def test_a_draft_that_was_typed_back_does_not_undo_a_colleagues_change(tmp_path):
    mine = to_label(tmp_path, "classify", ["one"], ["pos"])
    spec = mine.task.spec
    keep_draft(mine, Edit({"labels": {"pos": spec.labels[0]}}, guidelines=spec.guidelines))
    apply_edit(Project(mine.path, "colleague"), Edit(guidelines="Be brief."))
    assert not has_unsaved_changes(mine)


def test_the_fields_show_another_tabs_draft_and_a_colleagues_wording_is_shown_first(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    mine = to_label(tmp_path, "classify", ["one"], ["pos"])
    page = open_page(mine, "data")
    keep_draft(mine, Edit(guidelines="Be kind."))
    assert page.run().text_area[0].value == "Be kind."
    apply_edit(Project(mine.path, "colleague"), Edit(guidelines="Be brief."))
    page.button("save_task").click().run()
    assert mine.task.spec.guidelines == "Be brief."
    assert any("saved this as the guidelines:\nBe brief." in each.proto.body for each in page.get("html"))
    page.button("save_task").click().run()
    assert mine.task.spec.guidelines == "Be kind."
