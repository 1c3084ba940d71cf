import json

from verbicl_core.records import Answer, Example, TaskSpec, Term
from verbicl_core.tasks import task_for

SPEC = TaskSpec("events", (Term("harm"), Term("cure")), tuple(map(Term, ["drug", "treatment", "effect"])))
TASK = task_for(SPEC)
TEXT = "Skin and eye rash after oral aspirin"
GOLD = TASK.validate(
    TEXT,
    [
        {
            "type": "harm",
            "arguments": [
                {"role": "treatment", "fragments": [[24, 36]]},
                {"role": "treatment", "fragments": [[29, 36]]},
                {"role": "drug", "fragments": [[29, 36]]},
                {"role": "effect", "fragments": [[0, 4], [13, 17]]},
                {"role": "effect", "fragments": [[9, 17]]},
            ],
        }
    ],
)


def kinds(reply, scoring="strict"):
    answer = TASK.parse(TEXT, json.dumps({"events": reply}))
    return sorted(row.kind for row in task_for(SPEC, scoring).compare(Example("1", TEXT), GOLD, answer))


def test_nested_coinciding_and_discontinuous_arguments_survive_a_reply():
    assert '"Skin ... rash"' in TASK.render(GOLD)
    assert TASK.parse(TEXT, TASK.render(GOLD)) == Answer(GOLD)


def test_arguments_are_scored_by_role_and_span():
    reply = [{"type": "harm", "arguments": {"drug": ["aspirin", "eye rash", "tea"], "effect": "Skin"}}]
    assert kinds(reply) == [
        "boundary_mismatch",
        "correct",
        "false_negative",
        "false_negative",
        "false_positive",
        "type_error",
    ]


def test_the_event_type_counts_only_in_typed_scoring():
    reply = [{"type": "cure", "arguments": [{"role": "drug", "text": "aspirin"}]}]
    assert "correct" in kinds(reply)
    assert "correct" not in kinds(reply, "typed")


def test_the_arguments_of_an_unknown_event_type_are_never_right():
    assert "correct" not in kinds([{"type": "party", "arguments": {"drug": ["aspirin"]}}])


def test_a_window_holds_its_own_arguments_and_maps_back():
    clipped = TASK.clip(TEXT, GOLD, 24, 36)
    assert TASK.validate(TEXT[24:], clipped) == clipped
    merged = TASK.merge(TEXT, [((24, 36), Answer(clipped))])
    assert TASK.items(merged.label) == TASK.items(GOLD)[2:]


def test_items_join_the_events_that_held_them_or_else_the_fullest():
    task, text = task_for(TaskSpec("events", (Term("a"), Term("b"), Term("c")), (Term("r"),))), "x y z"

    def event(kind, *starts):
        return {"type": kind, "arguments": [{"role": "r", "fragments": [[at, at + 1]]} for at in starts]}

    said = task.validate(text, [event("a", 0), event("b", 2), event("c")])
    items = task.items(task.validate(text, [event("a", 2, 4)]))
    assert task.with_items(text, items, [said]) == task.validate(
        text, [event("a", 4), event("b", 2), event("c")]
    )
    assert task.with_items(text, [], [said]) == [event("c")]
    assert task.with_items(text, items, [[], said[1:]]) == task.validate(text, [event("a", 4), event("b", 2)])
