from playwright.sync_api import expect

from tests.support.labelling import Annotator, history, stored
from tests.support.projects import QUICK_STUDENT
from verbicl_core import Project
from verbicl_core.records import Row
from verbicl_core.store import suspects
from verbicl_core.workflow.projects.home import new_path

TEXTS = {
    "food": "I cooked {} with garlic for dinner|pasta|rice|soup|fish|beans|lamb|eggs|tofu",
    "sport": "Our team won the {} match|football|hockey|tennis|rugby|cricket|golf|polo|squash",
    "weather": "The forecast says {} tomorrow|rain|snow|fog|wind|hail|sleet|frost|sun",
}
WRONG = {"pasta": "sport", "hockey": "weather", "fog": "food"}
RIGHT = {"pasta": "food", "hockey": "sport", "fog": "weather"}


def test_wrong_labels_are_found_and_then_replaced_kept_edited_and_taken_back_by_keyboard(app, page):
    project = Project.create(new_path(app.home, "doubted"), "classify")
    project.configure(student=QUICK_STUDENT)
    for name, (pattern, *words) in ((name, line.split("|")) for name, line in TEXTS.items()):
        project.import_rows([Row(pattern.format(w), w, WRONG.get(w, name)) for w in words], "pool", "labels")
    page.goto(app.url("label", project))
    page.get_by_role("radio", name="Check labels").press("Space")
    page.get_by_role("button", name="Check the labels").press("Enter")
    expect(page.get_by_text("0 of 3 reviewed")).to_be_visible()
    person = Annotator(page, app, project, opened=True)
    assert person.accessibility_faults() == []

    def shown(number):
        person.is_at(number)
        return page.locator(".place .id bdi").inner_text()

    first = shown(1)
    expect(page.locator(".notice.model")).to_contain_text(f"Suggested: {RIGHT[first]}")
    person.press("c")
    second = shown(2)
    person.press("c")
    third = shown(3)
    assert person.saved()[second] == RIGHT[second]
    person.press("Control+z")
    person.is_at(2)
    person.press("Enter")
    person.is_at(3)
    [other] = TEXTS.keys() - {WRONG[third], RIGHT[third]}
    person.press(str(list(TEXTS).index(other) + 1))
    expect(page.get_by_text("You have been through every doubtful label")).to_be_visible()
    person.saved()
    assert [stored(project)[each] for each in (first, second, third)] == [RIGHT[first], WRONG[second], other]
    assert [row.example_id for row in history(project) if row.source != "imported"] == [first, third]
    expect(page.get_by_text("1 label kept and 2 replaced.")).to_be_visible()

    person.press("l")
    expect(page.locator(".label-cell")).to_have_text([WRONG[each] for each in (first, second, third)])
    expect(page.locator(".replacement-cell")).to_have_text([RIGHT[first], "", other])
    expect(page.locator(".verdict-cell")).to_have_text(["replaced", "kept", "replaced"])
    person.press("Enter")
    person.button("Take back").press("Enter")
    expect(page.get_by_text("2 of 3 reviewed")).to_be_visible()
    assert person.saved()[first] == WRONG[first]
    with project.read() as db:
        record = [(each.example_id, bool(each.undoes)) for each in suspects.history(db, "pool")]
    assert record == [
        (first, False),
        (second, False),
        (second, True),
        (second, False),
        (third, False),
        (first, True),
    ]
    page.get_by_role("button", name="Export").click()
    expect(page.get_by_text("Each text's label, with any correction")).to_be_visible()
