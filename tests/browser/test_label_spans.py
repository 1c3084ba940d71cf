"""The editors for entities and events."""

from playwright.sync_api import expect

from tests.support.labelling import Annotator, to_label


def spans(label):
    return [(span["start"], span["end"], span["type"]) for span in label]


def roles(event):
    return [(each["role"], each["text"]) for each in event["arguments"]]


def test_a_drag_gives_code_point_offsets_in_any_script(app, page):
    cases = [
        ("🌧 Rain in Oslo", [(10, 14)], [(10, 14)]),
        ("\U0001f469\u200d\U0001f52c in Lima", [(7, 11)], [(7, 11)]),
        ("Depot\r\nTurin", [(7, 12)], [(7, 12)]),
        ("Bern to Graz", [(0, 4), (8, 12)], [(0, 4), (8, 12)]),
        ("טסנו אל חיפה היום", [(8, 12)], [(8, 12)]),
        ("to Cork now", [(2, 8)], [(3, 7)]),
        ("in New York City", [(4, 9)], [(3, 11)]),
        ("我明天去北京开会", [(4, 5)], [(4, 6)]),
        ("first\n\nthen Port\nTalbot too", [(12, 23)], [(12, 23)]),
    ]
    me = Annotator(page, app, to_label(app.home, "entities", [text for text, _, _ in cases], ["LOC"]))
    for text, drags, _ in cases:
        before = me.ends(0, len(text))
        for drag in drags:
            me.drag(*drag)
        assert me.ends(0, len(text)) == before, "marking moved the text"
        me.click("Save and next")
    assert [spans(label) for label in me.saved().values()] == [
        [(*span, "LOC") for span in wanted] for _, _, wanted in cases
    ]
    expect(page.get_by_role("button", name="Download the labelled file")).to_be_visible()


def test_entities_by_mouse(app, page):
    texts = ["The Bank of England opened", "antiviral drugs", "Nothing here", "Rome " * 150]
    me = Annotator(page, app, to_label(app.home, "entities", texts, ["LOC", "ORG"]))
    me.click("ORG")
    me.mark("Bank")
    me.drag_end_to(19)
    me.click("LOC")
    me.mark("England")
    tops = {tag.bounding_box()["y"] for tag in page.locator(".rule").all()}
    assert len(tops) == 2, "overlapping marks are stacked"
    assert me.accessibility_faults() == []
    me.mark("opened")
    me.click("Undo")
    me.click("Save and next")

    me.mark("viral", holding="Alt")
    page.locator(".tag").click()
    me.click("ORG")
    me.press("Enter", "Enter")
    expect(page.locator(".hint")).to_contain_text("Nothing is marked")
    me.click("No entities")

    me.drag(0, 4)
    me.press("a", "a")
    expect(page.locator(".tag")).to_have_count(150)
    me.press("Enter")
    assert [spans(label) for label in me.saved().values()] == [
        [(4, 19, "ORG"), (12, 19, "LOC")],
        [(4, 9, "ORG")],
        [],
        [(at, at + 4, "ORG") for at in range(0, 750, 5)],
    ]


def test_entities_by_keyboard_from_a_project_with_no_names(app, page):
    texts = ["Ada met the Red Cross team", "a cell, a cellar, a Cell", "antiviral", "אל חיפה היום", "no"]
    me = Annotator(page, app, to_label(app.home, "entities", texts))
    page.keyboard.type("PER\n/ORG\n\n")
    me.press("ArrowRight", "1", "ArrowRight", "ArrowRight", "Shift+ArrowRight", "2", "]", "}", "]", "[")
    me.press("End", "Space", "x", "Control+z", "Control+y", "Enter")
    me.press("ArrowRight", "ArrowRight", "1", "a", "Enter")
    me.press("ArrowRight", *["Alt+Shift+ArrowLeft"] * 5, "1", "m", "2", "Enter")
    me.press("ArrowLeft", "ArrowLeft", "1", "Enter", "n")
    assert [spans(label) for label in me.saved().values()] == [
        [(0, 3, "PER"), (12, 21, "ORG")],
        [(2, 6, "PER"), (20, 24, "PER")],
        [(0, 4, "ORG")],
        [(3, 7, "PER")],
        [],
    ]


def test_events_by_mouse_and_by_keyboard(app, page):
    names = [f"role{number}" for number in range(1, 17)]
    texts = ["Rash and liver or kidney damage after aspirin", "Rash or liver and kidney damage after aspirin"]
    me = Annotator(page, app, to_label(app.home, "events", texts, ["harm", "cure"], names))
    me.click("role2")
    me.mark("liver")
    me.mark("damage", holding="Shift")
    me.click("role16")
    me.mark("aspirin")
    me.click("role3")
    page.mouse.click(*me.ends(38, 45)[0])
    expect(page.locator(".event")).to_contain_text("role2 liver … damage")
    me.click("New event")
    me.click("cure")
    me.mark("Rash")
    assert me.accessibility_faults() == []
    me.click("Save and next")

    me.press("b", *["ArrowRight"] * 3, "2", *["ArrowRight"] * 3, "j", "End", "y", "3")
    me.press("v", "b", "Home", "3", "v", "Enter")
    for label in me.saved().values():
        assert [(event["type"], roles(event)) for event in label] == [
            ("cure", [("role3", "Rash")]),
            ("harm", [("role2", "liver damage"), ("role16", "aspirin"), ("role3", "aspirin")]),
        ]
    assert len(me.saved()) == 2
