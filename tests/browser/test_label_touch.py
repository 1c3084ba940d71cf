"""Labelling with a finger, on a tablet."""

import time

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import PATIENCE_MS
from tests.support.labelling import Annotator, to_label


class Finger:
    """Each touch carries its own time, so that no result depends on the machine's speed."""

    def __init__(self, page):
        self._session, self._now = page.context.new_cdp_session(page), time.time() + 3600

    def _send(self, kind, *points, after=0.02):
        self._now += after
        touches = [{"x": x, "y": y} for x, y in points]
        self._session.send(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches, "timestamp": self._now}
        )

    def tap(self, point, after=2):
        self._send("touchStart", point, after=after)
        self._send("touchEnd")

    def double_tap(self, point):
        self.tap(point)
        self.tap((point[0] + 4, point[1] + 3), after=0.15)

    def drag(self, one, other):
        self._send("touchStart", one, after=2)
        for share in (0.5, 1):
            self._send("touchMove", [a + share * (b - a) for a, b in zip(one, other, strict=True)], after=0.3)
        self._send("touchEnd", after=0.3)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.fixture
def tablet(browser):
    context = browser.new_context(viewport={"width": 820, "height": 1100}, has_touch=True, is_mobile=True)
    context.set_default_timeout(PATIENCE_MS)
    yield context.new_page()
    context.close()


def test_marking_by_touch(app, tablet):
    filler = " It was seen in four families, and in none of the controls." * 60
    texts = [f"Huntington disease HD and antiviral drugs.{filler}", f"Second.{filler}", "Third", "Unseen"]
    me = Annotator(tablet, app, to_label(app.home, "entities", texts, ["Disease", "Other"]))
    finger = Finger(tablet)

    def has_marks(*marks):
        expect(tablet.locator(".found .row > :first-child")).to_have_text(list(marks))

    finger.drag(*me.ends(0, 18))
    has_marks("Disease Huntington disease")
    # The finger comes down low on the "H", where the first mark's hidden handle lies.
    (x, y), last = me.ends(19, 21)
    finger.drag((x - 5, y + 7), (last[0] + 6, last[1]))
    has_marks("Disease Huntington disease", "Disease HD")

    finger.double_tap(me.ends(38, 39)[0])
    finger.tap(middle(me.button("Other")))
    finger.tap(middle(me.button("Part of a word")))
    expect(me.button("Part of a word")).to_have_attribute("aria-pressed", "true")
    finger.drag(*me.ends(30, 35))
    has_marks("Disease Huntington disease", "Disease HD", "Other viral", "Disease drugs")

    finger.tap(me.ends(3, 4)[0])
    finger.drag(middle(tablet.locator('.selected .handle[data-edge="1"]')), me.ends(9, 10)[0])
    has_marks("Disease Huntington", "Disease HD", "Other viral", "Disease drugs")

    tablet.locator(".sheet").evaluate("sheet => sheet.scrollTo(0, sheet.scrollHeight)")
    for name in ("Other", "Save and next"):
        expect(me.button(name)).to_be_in_viewport(ratio=1)
    top = tablet.locator(".bench").bounding_box()["y"]
    finger.tap(middle(me.button("Save and next")))
    me.is_at(2)
    assert tablet.locator(".sheet").evaluate("sheet => sheet.scrollTop") == 0

    me.saved()  # The server's answer redraws the page, which must not happen between aiming and tapping.
    assert tablet.locator(".bench").bounding_box()["y"] == top
    finger.double_tap(middle(me.button("No entities")))
    me.is_at(3)
    me.saved()
    finger.tap(middle(me.button("No entities")))
    me.is_at(4)
    assert [len(label) for label in me.saved().values()] == [4, 0, 0]
