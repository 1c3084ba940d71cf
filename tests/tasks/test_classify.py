import pytest

from verbicl_core.errors import LabelError
from verbicl_core.records import Example, TaskSpec, Term
from verbicl_core.tasks import task_for

TASK = task_for(TaskSpec("classify", (Term("pos"), Term("not pos"))))


@pytest.mark.parametrize(
    "reply", ["pos", " POS.", '```json\n{"label":"pos"}\n```', "Label: pos\nBecause", '"pos"']
)
def test_a_label_is_read_from_its_wrapping(reply):
    assert TASK.parse("", reply).label == "pos"


@pytest.mark.parametrize("reply", ["yes", "", "probably not pos", "position", '{"label": ["pos"]}', "{}"])
def test_anything_else_is_invalid(reply):
    with pytest.raises(LabelError):
        TASK.parse("", reply)


def test_an_invalid_reply_is_its_own_kind_of_error():
    assert [row.kind for row in TASK.compare(Example("1", "x"), "pos", None)] == ["invalid"]


def test_a_numeric_class_becomes_a_name():
    assert TASK.validate("ok", 0) == "0"
