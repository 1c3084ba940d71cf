"""The editor for relations, and their limits on the Data page."""

from playwright.sync_api import expect

from tests.browser.test_label_touch import Finger, middle, tablet  # noqa: F401
from tests.support.labelling import Annotator, history, to_label
from verbicl_core.records import Term

TYPES = (Term("leads", "", ("PER",), ("ORG",)), Term("owns", "", ("ORG",), ("ORG",)), Term("pays"))
TEXT = "Mara runs Norvik Ltd and Tallis"


def annotator(page, app, *texts):
    return Annotator(page, app, to_label(app.home, "relations", texts, ["PER", "ORG"], relations=TYPES))


def triples(label):
    words = [each["text"] for each in label["entities"]]
    return [(words[link["head"]], link["type"], words[link["tail"]]) for link in label["relations"]]


def test_relations_by_keyboard_alone(app, page):
    me = annotator(page, app, f"🌧 {TEXT}", "Oakum bought Dunlin", "Nothing here")
    me.press("Home", "ArrowRight", "1", "ArrowRight", "ArrowRight", "Shift+ArrowRight", "2", "End", "2")
    me.press("m", "k", "1")
    me.press("k", "ArrowRight", "Enter")
    expect(page.locator(".hint")).to_contain_text("finish the link")
    me.press("2")
    expect(page.locator(".hint")).to_contain_text("“owns” links only from ORG to ORG")
    me.press("3")
    assert me.accessibility_faults() == []
    # From Tallis the tail on offer is Norvik Ltd, and D turns the link round.
    me.press("Shift+M", "k", "2", "d", "Enter")

    me.press("Home", "2", "End", "2", "k", "3", "j", "2", "k", "3", "j", "x", "x", "Enter", "n")
    first, second, third = me.saved().values()
    assert first == {
        "entities": [
            {"start": 2, "end": 6, "type": "PER", "text": "Mara"},
            {"start": 12, "end": 22, "type": "ORG", "text": "Norvik Ltd"},
            {"start": 27, "end": 33, "type": "ORG", "text": "Tallis"},
        ],
        "relations": [
            {"head": 0, "tail": 1, "type": "leads"},
            {"head": 0, "tail": 2, "type": "pays"},
            {"head": 1, "tail": 2, "type": "owns"},
        ],
    }
    assert triples(second) == [("Dunlin", "owns", "Oakum")]
    assert third == {"entities": [], "relations": []}


def test_relations_by_mouse_follow_their_entities(app, page):
    me = annotator(page, app, TEXT, "Next")

    def click(words):
        page.mouse.click(*me.ends(at := TEXT.index(words), at + 1)[0])

    me.mark("Mara")
    me.click("ORG")
    me.mark("Norvik")
    me.mark("Tallis")
    click("Mara")
    click("Norvik")
    me.drag_between(middle(page.locator(".tag").nth(1)), me.ends(25, 26)[0])
    me.click("Reverse Norvik owns Tallis")
    click("Norvik")
    me.press("]", "Escape")
    assert me.marks()[:2] == ["Mara leads → Norvik Ltd", "Tallis owns → Norvik Ltd"]
    click("Tallis")
    me.click("PER")
    me.click("Save and next")
    expect(page.locator(".hint")).to_contain_text("Change or remove “Tallis owns Norvik Ltd”")
    me.click("Remove Tallis")
    assert me.marks() == ["Mara leads → Norvik Ltd", "PER Mara", "ORG Norvik Ltd"]
    me.click("ORG")
    me.mark("Tallis")
    me.drag(11, 28)  # from one entity's words to another's
    assert me.marks()[:2] == ["Mara leads → Norvik Ltd", "Norvik Ltd owns → Tallis"]
    for _ in range(4):
        me.click("Undo")
    me.click("Save and next")
    assert triples(me.saved()["0"]) == [("Mara", "leads", "Norvik Ltd"), ("Tallis", "owns", "Norvik Ltd")]

    # An entity that is marked and then removed leaves no draft.
    me.mark("Next")
    me.press("x", ",", "Enter")
    assert me.saved() and len(history(me.project)) == 1


def test_two_taps_link_two_entities(app, tablet):  # noqa: F811
    me, finger = annotator(tablet, app, TEXT), Finger(tablet)
    mara, tallis = me.ends(0, 1)[0], me.ends(25, 26)[0]
    finger.tap(mara)
    finger.tap(middle(me.button("ORG")))
    finger.tap(tallis)
    finger.tap(mara)
    finger.tap(tallis)
    finger.tap(middle(me.button("Save and next")))
    expect(tablet.locator(".ending")).to_be_visible()
    assert triples(me.saved()["0"]) == [("Mara", "leads", "Tallis")]


def test_a_relation_type_is_limited_on_the_data_page(app, page):
    project = to_label(app.home, "relations", [TEXT], ["PER", "ORG"], relations=TYPES)
    page.goto(app.url("data", project))
    page.get_by_role("tab", name="Labels").click()
    page.get_by_role("combobox", name="Entity types that relation 3 links to").click()
    page.get_by_role("option", name="PER").click()
    page.keyboard.press("Escape")
    expect(page.get_by_text('Let "pays" link from any entity to PER.')).to_be_visible()
    page.get_by_role("button", name="Save changes").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert project.task.spec.relations == (*TYPES[:2], Term("pays", tails=("PER",)))
