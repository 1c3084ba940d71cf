"""A gesture made twice, a held key or a slip does one thing at most, and undo puts back what was stored."""

from playwright.sync_api import expect

from tests.support.labelling import Annotator, history, swap, to_label
from verbicl_core.store import labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.labels import LabelRow
from verbicl_core.workflow.label.queue import read_queue


def test_a_double_click_or_a_held_key_labels_one_text_and_quick_keys_label_each(app, page):
    # With this many classes the keys go through the field that finds one.
    names = ["pos", "neg", *(f"topic {letter}" for letter in "abcdefghijklmnopqrst")]
    me = Annotator(page, app, to_label(app.home, "classify", [f"text {n}" for n in range(12)], names))
    me.button("pos").dblclick()
    me.button("neg").click(click_count=3)
    me.hold("1")
    me.press("2", "2")
    me.button("Skip").dblclick()
    assert me.saved() == {"0": "pos", "1": "neg", "2": "pos", "3": "neg", "4": "neg"}
    assert [entry.number for entry in read_queue(me.project).entries if entry.skipped] == [6]

    me.button("Undo").dblclick()
    me.is_at(6)
    page.keyboard.down("Control")
    me.hold("z")
    page.keyboard.up("Control")
    assert list(me.saved()) == ["0", "1", "2", "3"]
    me.button("Next text").dblclick()
    me.is_at(7)

    me.press("Escape")
    me.hold("f")
    page.keyboard.type("why")
    me.press("Shift+Enter")
    page.keyboard.type("s1")
    expect(page.locator(".saving")).to_have_text("1 draft")
    me.hold("Enter")
    me.saved()
    assert read_queue(me.project).find("6").flag.comment == "why\ns1"

    me.press("Escape", "Alt+s")
    me.button("All labels").dblclick()
    page.keyboard.type("1\n")
    expect(page.locator(".place .id")).to_have_text("ID 1")
    me.press("Escape")
    me.hold("l")
    expect(page.get_by_label("Search the labels")).to_have_value("1")
    expect(page.locator("tbody .id-cell").first).to_have_text("1")
    page.locator("tbody .text-cell").last.dblclick()
    me.is_at(12)
    assert list(me.saved()) == ["0", "1", "2", "3"]


def test_double_clicks_and_stray_clicks_on_a_text_change_one_mark_at_most(app, page):
    texts = ["Rash after aspirin and red wine", "Nothing", "Unseen"]
    me = Annotator(page, app, to_label(app.home, "events", texts, ["harm"], ["effect", "cause"]))
    page.mouse.dblclick(*me.ends(0, 4)[0])
    me.click("cause")
    page.mouse.dblclick(*me.ends(11, 18)[0])
    red, wine = me.ends(23, 31)
    page.mouse.click(wine[0] + 80, wine[1])
    assert me.marks()[1:] == ["effect Rash", "cause aspirin"]

    page.mouse.click(*red)
    page.mouse.down(click_count=2)
    page.mouse.move(*wine)
    page.mouse.up(click_count=2)
    me.button("Remove aspirin").dblclick()
    assert me.marks()[1:] == ["effect Rash", "cause red wine"]
    me.button("Save and next").dblclick()
    me.button("No events").dblclick()
    assert [len(label) for label in me.saved().values()] == [1, 0]


def test_drafts_are_listed_and_undo_restores_the_stored_label(app, page):
    project = to_label(app.home, "entities", ["Rome " * 25, "Oslo or Lima", "Bern"], ["LOC", "ORG"])
    romes = [{"start": at, "end": at + 4, "type": "LOC", "text": "Rome"} for at in range(0, 125, 5)]
    imported = LabelRow("0", romes, "imported", "someone else")
    with project.write() as db:
        labels.add(db, DEMONSTRATIONS, [imported])
    me = Annotator(page, app, project)
    me.press(",", "n")
    assert me.saved() == {"0": []}
    page.reload()
    me.is_at(2)
    me.press("Control+z")
    me.is_at(1)
    assert me.saved() == {"0": romes} and history(project) == [imported]

    me.press("m", "x", ".")
    assert me.saved("1 draft") == {"0": romes}
    drafts = page.get_by_role("group", name="Drafts")
    expect(drafts.get_by_role("button")).to_have_text(["Text 1"])

    me.press("Home", "1", "n")
    assert me.saved("1 draft")["1"] == []
    me.press("Control+z")
    assert me.saved("2 drafts") == {"0": romes}
    assert me.marks() == ["LOC Oslo"]
    drafts.get_by_role("button").click()
    assert len(me.marks()) == 24
    me.click("Discard draft")
    assert len(me.marks()) == 25

    # This page has not heard of the swap when it saves, and its draft is older than the swap too.
    swap(project, "LOC", "ORG")
    me.press(".", ".", "Home", "1", "Enter")
    assert me.saved("1 draft")["2"][0]["type"] == "ORG"
    assert me.marks() == ["ORG Oslo"]
    me.press("Enter")
    assert {label[0]["type"] for label in me.saved().values()} == {"ORG"}


def test_an_abstract_fits_a_laptops_window(app, page):
    abstract = "The severe deficiency was found in four heterozygous females, and in their sons. " * 17
    Annotator(page, app, to_label(app.home, "entities", [abstract], ["Disease", "Modifier"]))
    expect(page.locator(".words")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("button", name="Save and next")).to_be_in_viewport(ratio=1)
