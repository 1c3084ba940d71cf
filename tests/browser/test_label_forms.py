"""The editors for logical forms and classes."""

import json
import random
from pathlib import Path

from playwright.sync_api import expect

from tests.support.labelling import Annotator, to_label
from verbicl_core.errors import LabelError
from verbicl_core.tasks.forms import parse_form

PARSER = Path(__file__).parents[2] / "pages/frontend/label/editors/form_parser.js"
PIECES = [
    *"()[]{}" * 2,
    *",,'\"\\:  \n",
    "a",
    "new york",
    "'s",
    "é",
    "🌧",
    "\x85",
    "\ufeff",
    "\x1f",
    "\r",
    "$0",
]


def random_form(rng):
    """Noise, or a well-formed tree in one of the notations with a little noise in it."""

    def tree(shape, depth):
        if not depth:
            return rng.choice(["x", "'o'hare'", '"a, b"', "new york", "ny : city", "$0", "🌧"])
        children = [tree(shape, rng.randrange(depth)) for _ in range(rng.randrange(3))]
        return shape.format(rng.choice(["f", "IN:GO", "and"]), rng.choice([", ", " "]).join(children))

    form = tree(rng.choice(["{}({})", "({} {})", "[{} {} ]"]), 3) if rng.random() < 0.7 else ""
    for _ in range(rng.randrange(3 if form else 9)):
        at = rng.randint(0, len(form))
        form = form[:at] + rng.choice(PIECES) + form[at:]
    return form


def agree(node, theirs):
    """Python renames variables, which the editor's tree shows as typed."""
    return (
        (node.variable or node.name == theirs["name"])
        and node.bracket == theirs["bracket"]
        and len(node.children) == len(theirs["children"])
        and all(map(agree, node.children, theirs["children"]))
    )


def test_the_editors_parser_agrees_with_the_tasks(page):
    rng = random.Random(0)
    forms = [random_form(rng) for _ in range(3000)]
    forms += ["f(" * depth + ")" * depth for depth in (20, 100)] + ["🌧" * 20_000, "x" * 20_001]
    results = page.evaluate(
        """async ([source, forms]) => {
          const { parseForm } = await import(`data:text/javascript,${encodeURIComponent(source)}`);
          return forms.map(parseForm).map(({ error, tree }) => error || JSON.stringify(tree));
        }""",
        [PARSER.read_text(encoding="utf-8"), forms],
    )
    valid = 0
    for form, result in zip(forms, results, strict=True):
        try:
            tree = parse_form(form)
        except LabelError as error:
            assert result == str(error), form
        else:
            assert agree(tree, json.loads(result)), form
            valid += 1
    assert 1000 < valid < 2000


def test_forms_by_keyboard_and_by_mouse(app, page):
    texts = ["rivers in ohio", "list all cities", "rivers in utah", "all the cities"]
    me = Annotator(page, app, to_label(app.home, "parse", texts))
    box = page.get_by_label("Logical form")
    page.keyboard.type("answer(river('ohio')\n")
    expect(page.locator(".verdict")).to_contain_text('The "(" of "answer" is never closed.')
    expect(page.locator(".mirror .pair")).to_have_text(["(", ")"])
    expect(page.locator(".tree b")).to_have_text(["answer", "river"])
    me.is_at(1)
    page.keyboard.type(")\n")
    me.saved()

    me.press("a", "n", "Tab")
    page.keyboard.type("city(all")
    me.press("Control+]", "Enter")
    me.saved()

    me.press("ArrowUp")
    assert me.accessibility_faults() == []
    expect(box).to_have_value("answer(river('ohio'))")
    me.press(*["Backspace"] * 7)
    page.keyboard.type("utah")
    me.press("Control+z", "Control+y")
    page.keyboard.type("'))\n")

    me.click("Start from the most similar labelled text")
    me.click("Save and next")
    assert list(me.saved().values()) == [
        *("answer(river('ohio'))", "answer(city(all))"),
        *("answer(river('utah'))", "answer(city(all))"),
    ]


def test_classes_by_key_and_by_mouse_with_the_text_shown_as_it_is(app, page):
    texts = ["good\n\nbad", "was $4 now $9, see _a_ <b> ![](http://127.0.0.1:1/x)", "third"]
    me = Annotator(page, app, to_label(app.home, "classify", texts, ["pos", "<i>neg</i>"]))
    assert page.locator(".text").inner_text() == texts[0]
    me.press("1")
    assert page.locator(".text").inner_text() == texts[1]
    expect(page.locator('.chip[aria-pressed="true"]')).to_have_count(0)
    me.press("Enter")
    assert me.accessibility_faults() == []
    me.click("<i>neg</i>")
    page.keyboard.down("1")
    me.press(",")
    page.keyboard.down("1")
    page.keyboard.up("1")
    assert me.saved() == {"0": "pos", "1": "<i>neg</i>", "2": "pos"}
    me.is_at(3)


def test_dozens_of_classes_are_found_by_typing(app, page):
    names = [f"topic {number}" for number in range(40)] + ["sports", "transport"]
    me = Annotator(page, app, to_label(app.home, "classify", ["one", "two", "three", "four"], names))
    page.keyboard.type("spo\nnsp\n2sprots\n")
    assert me.saved() == {"0": "sports", "1": "transport", "2": "topic 1"}
    assert me.project.task.allowed() == names
