"""Our components stay as they are when one of Streamlit's updates overtakes another."""

import pytest
from playwright.sync_api import expect

from tests.support.labelling import Annotator, stored, to_label
from tests.support.projects import with_labels
from tests.support.reviewing import heeding
from tests.support.scripted_server import ScriptedServer
from verbicl_core.workflow.notes.writer import make_notes

# Two changes of colour scheme in one task are the surest way to get two updates at once.
FLICKER = """
const ask = matchMedia, queries = [];
let dark = false;
window.matchMedia = (words) => {
  const query = ask(words);
  if (words.includes("dark")) queries.push(Object.defineProperty(query, "matches", { get: () => dark }));
  return query;
};
window.flicker = async () => {
  for (dark of [true, false, true]) {
    for (const query of [...queries]) query.dispatchEvent(new Event("change"));
    await Promise.resolve().then();
  }
  await new Promise((done) => setTimeout(done, 300));
};
"""


@pytest.fixture
def flicker(page):
    page.add_init_script(FLICKER)

    def flickering():
        page.evaluate("flicker()")
        expect(page.locator(".bench, .review")).to_have_css("color", "rgb(231, 233, 242)")

    return flickering


def test_the_table_of_labels_stays_open(app, page, flicker):
    me = Annotator(page, app, to_label(app.home, "classify", ["one", "two"], ["pos", "neg"]))
    me.press("l", "t", "w")
    expect(page.locator("tbody .text-cell")).to_have_text(["two"])
    flicker()
    assert page.locator("tbody .text-cell").all_inner_texts() == ["two"]


def test_the_notes_keep_their_search(app, page, flicker):
    with ScriptedServer(heeding()) as server:
        project = with_labels(app.home, count=6, server=server)
        make_notes(project)
    page.goto(app.url("notes", project))
    page.get_by_role("searchbox").fill("screen")
    flicker()
    assert page.get_by_role("searchbox").input_value() == "screen"


def test_an_editor_saves_before_it_leaves_the_page_and_then_hears_no_keys(app, page):
    me = Annotator(page, app, to_label(app.home, "classify", ["one", "two"], ["pos", "neg"]))
    page.get_by_role("link", name="Results").evaluate(
        """(link) => {
          document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "2", bubbles: true }));
          link.click();
        }"""
    )
    expect(page.locator(".bench")).to_have_count(0)
    assert stored(me.project) == {"0": "neg"}
    me.press("1")
    page.get_by_role("link", name="Label").first.click()
    me.is_at(2)
    assert me.saved() == {"0": "neg"}
