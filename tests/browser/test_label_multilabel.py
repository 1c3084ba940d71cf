"""The editor for several classes."""

from playwright.sync_api import expect

from tests.browser.test_label_touch import Finger, middle, tablet  # noqa: F401
from tests.support.labelling import Annotator, history, to_label

NAMES = ["late", "damage", "fees, tax"]


def annotator(page, app, count, names=NAMES):
    return Annotator(page, app, to_label(app.home, "multilabel", [f"Text {n}" for n in range(count)], names))


def test_several_classes_by_keyboard_alone(app, page):
    me = annotator(page, app, 4)
    me.press("Enter")
    expect(page.locator(".hint")).to_contain_text("No class is chosen")
    me.press("1", "3", "2", "3")
    expect(page.locator('.chip[aria-pressed="true"] span')).to_have_text(["late", "damage"])
    assert me.accessibility_faults() == []
    me.press("Enter", "n")
    me.hold("3")
    me.press("1", "Control+z", "/", "d", "a", "Enter", "Enter")
    assert me.saved() == {"0": ["damage", "late"], "1": [], "2": ["damage", "fees, tax"]}

    # A class that is turned off and on again is no change.
    me.press(",", "2", "2", "Enter", ",", ",")
    expect(page.locator(".chosen")).to_have_text("Saved with no classes.")
    assert me.saved() and len(history(me.project)) == 3


def test_many_classes_are_typed_one_after_another(app, page):
    me = annotator(page, app, 2, [*NAMES, *(f"other {n}" for n in range(25))])
    me.press("f", "e", "Enter", "d", "a", "Enter", "1", "Enter", "Escape", "n")
    assert me.saved() == {"0": ["damage", "fees, tax", "late"], "1": []}


def test_a_tap_or_a_click_turns_a_class_on_and_off(app, tablet):  # noqa: F811
    me, finger = annotator(tablet, app, 1), Finger(tablet)
    chips = tablet.locator(".chip")
    for at in (0, 1, 0):
        finger.tap(middle(chips.nth(at)))
    chips.nth(2).dblclick()
    finger.tap(middle(me.button("Save and next")))
    expect(tablet.locator(".ending")).to_be_visible()
    assert me.saved() == {"0": ["damage", "fees, tax"]}
