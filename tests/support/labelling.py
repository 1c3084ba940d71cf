"""Projects to label, and an annotator's hands on the Label page."""

from uuid import uuid4

from playwright.sync_api import expect

from tests.support.accessibility import serious_faults
from verbicl_core.records import Row, TaskSpec, Term
from verbicl_core.store import batches, examples, labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import new_path

_BOXES = """(element, [start, end]) => [start, end - 1].map((at) => {
  const points = [...element.textContent], range = new Range();
  range.setStart(element.firstChild, points.slice(0, at).join("").length);
  range.setEnd(element.firstChild, points.slice(0, at + 1).join("").length);
  const box = range.getBoundingClientRect();
  return [box.left + box.width / 2, box.top + box.height / 2];
})"""


def to_label(folder, kind, texts, names=(), roles=(), spares=0, relations=()):
    """A project of these texts, with ids from "0". All are picked but the last `spares`."""
    project = Project.create(new_path(folder, uuid4().hex[:8]), kind)
    project.configure(
        spec=TaskSpec(kind, tuple(map(Term, names)), tuple(map(Term, roles)), relations=relations)
    )
    import_rows(project, [Row(text, str(number)) for number, text in enumerate(texts)])
    with project.write() as db:
        ids = list(examples.fingerprints(db, "pool"))
        batches.append(db, DEMONSTRATIONS, ids[: len(ids) - spares], "random")
        batches.append(db, DEMONSTRATIONS, ids[len(ids) - spares :], "random", "spare")
    return project


def swap(project, one, other, vocabulary="labels"):
    apply_edit(project, Edit({vocabulary: {one: Term(other), other: Term(one)}}))


def stored(project, batch=DEMONSTRATIONS):
    with project.read() as db:
        return {each: row.label for each, row in labels.current(db, batch).items()}


def history(project, batch=DEMONSTRATIONS):
    with project.read() as db:
        return labels.history(db, batch)


class Annotator:
    """Opens the Label page, unless it is `opened` already. `actions` counts key presses, clicks and drags."""

    def __init__(self, page, app, project, opened=False):
        self.page, self.project, self.actions = page, project, 0
        if not opened:
            page.goto(app.url("label", project))
        expect(page.locator(".sheet")).to_be_visible()

    def press(self, *keys):
        self.actions += len(keys)
        for key in keys:
            self.page.keyboard.press(key)

    def button(self, name):
        return self.page.locator(".bench").get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.actions += 1
        self.button(name).click()

    def ends(self, start, end):
        """The middles of the first and last characters of a range of code points."""
        return self.page.locator(".words").evaluate(_BOXES, [start, end])

    def drag(self, start, end, holding=None):
        self.drag_between(*self.ends(start, end), holding)

    def drag_between(self, one, other, holding=None):
        self.actions += 1
        if holding:
            self.page.keyboard.down(holding)
        self.page.mouse.move(*one)
        self.page.mouse.down()
        self.page.mouse.move(*other)
        self.page.mouse.up()
        if holding:
            self.page.keyboard.up(holding)

    def mark(self, words, holding=None):
        start = self.page.locator(".words").text_content().index(words)
        self.drag(start, start + len(words), holding)

    def drag_end_to(self, offset):
        box = self.page.locator('.handle[data-edge="1"]').last.bounding_box()
        self.drag_between((box["x"] + 5, box["y"] + 8), self.ends(offset - 1, offset)[0])

    def accessibility_faults(self):
        faults = []
        for scheme, ink in (("dark", "rgb(231, 233, 242)"), ("light", "rgb(28, 32, 48)")):
            self.page.emulate_media(color_scheme=scheme)
            expect(self.page.locator(".bench")).to_have_css("color", ink)
            faults += serious_faults(self.page)
        return faults

    def hold(self, key):
        """A press, and three repeats of it."""
        for _ in range(4):
            self.page.keyboard.down(key)
        self.page.keyboard.up(key)

    def marks(self):
        return [
            " ".join(row.split()) for row in self.page.locator(".found .row > :first-child").all_inner_texts()
        ]

    def is_at(self, number):
        expect(self.page.locator(".place b")).to_have_text(f"Text {number}")

    def saved(self, status="All saved"):
        expect(self.page.locator(".saving")).to_have_text(status)
        return stored(self.project)
