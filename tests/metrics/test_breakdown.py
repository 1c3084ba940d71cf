import json

from hypothesis import given
from hypothesis import strategies as st

from tests.support.outcomes import classified, classify_task, entity_task
from verbicl_core.metrics import breakdown
from verbicl_core.records import CORRECT, Answer, Example, TaskSpec
from verbicl_core.tasks import task_for

NAMES = [f"c{i}" for i in range(12)]


def counts(matrix):
    return {(matrix.rows[r], matrix.columns[c]): cell.group.count for (r, c), cell in matrix.cells.items()}


def entities(task, text, *names):
    return task.parse(text, json.dumps({"named entities": [{"name": n, "type": "ILL"} for n in names]}))


def test_one_entity_type_still_has_a_place_for_each_kind_of_mistake():
    task, text = entity_task(["ILL"]), "flu, breast cancer, gout and rain"
    gold = entities(task, text, "flu", "breast cancer", "gout").label
    rows = task.compare(Example("7", text), gold, entities(task, text, "flu", "cancer", "rain", "pox"))
    [matrix] = breakdown.confusion(task, [rows])
    assert counts(matrix) == {
        ("ILL", "ILL"): 1,
        ("ILL", "(wrong boundary)"): 1,
        ("ILL", "(missed)"): 1,
        ("(not in the label)", "ILL"): 2,
    }
    assert {(group.title, group.count, group.example_ids) for group in breakdown.by_kind(task, rows)} == {
        ("Wrong boundary", 1, ("7",)),
        ("Wrong type", 0, ()),
        ("Spurious", 2, ("7",)),
        ("Missed", 1, ("7",)),
    }


def test_parses_are_placed_by_their_top_and_split_by_cause():
    task, gold = task_for(TaskSpec("parse")), "[IN:CALL [SL:WHO ann ] ]"
    replies = [gold, "[IN:CALL [SL:WHO bob ] ]", "[IN:TEXT [SL:WHO ann ] ]", None]
    rows = [task.compare(Example(str(i), ""), gold, r and Answer(r))[0] for i, r in enumerate(replies)]
    [matrix] = breakdown.confusion(task, [rows])
    columns = ["IN:CALL", "(wrong further in)", "IN:TEXT", "(no valid reply)"]
    assert counts(matrix) == {("IN:CALL", column): 1 for column in columns}
    causes = breakdown.by_cause(task.with_causes(rows, [gold]))
    assert [(g.title, g.example_ids) for g in causes] == [("Unknown symbol", ("2",)), ("Unparseable", ("3",))]


@given(
    st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from([*NAMES, None])), min_size=1, max_size=40),
    st.sampled_from([None, 1, 4]),
)
def test_folding_loses_no_row_and_keeps_mistakes_off_the_diagonal(pairs, most):
    rows = [row for [row] in classified(*zip(*pairs, strict=True))]
    matrix, beside = breakdown.confusion(classify_task(NAMES), [rows, rows[:1]], most)
    found = counts(matrix)
    assert (matrix.rows, matrix.columns) == (beside.rows, beside.columns)
    assert sum(found.values()) == len(rows)
    assert sum(n for (a, b), n in found.items() if a == b) == sum(row.kind == CORRECT for row in rows)
    assert most is None or len(matrix.rows) <= most + 1


def test_the_commonest_confusion_survives_folding():
    rows = [row for [row] in classified([*NAMES, "c9", "c9", "c1"], [*NAMES, "c4", "c4", "c2"])]
    [matrix] = breakdown.confusion(classify_task(NAMES), [rows], 2)
    assert matrix.rows == ["c4", "c9", "(other names)"]
    assert counts(matrix)["c9", "c4"] == 2
