from playwright.sync_api import expect

from tests.support.audits import stored_run
from tests.support.labelling import stored, to_label
from verbicl_core.records import Answer, Prediction
from verbicl_core.workflow.results.audits import sample_of

RAIN = [{"start": 0, "end": 4, "type": "WEATHER", "text": "Rain"}]


def test_from_a_pool_run_through_a_blind_audit_to_a_review_by_one_key(app, page):
    project = to_label(app.home, "entities", [f"Rain on day {n}" for n in range(6)], ["WEATHER"])
    answers = {str(n): RAIN if n % 2 else [] for n in range(6)}
    run = stored_run(
        project, [Prediction(i, "ok", Answer(label), 1 - int(i) / 10) for i, label in answers.items()]
    )
    page.goto(app.url("results", project))
    page.get_by_role("spinbutton", name="Texts").fill("2")
    page.get_by_role("button", name="Draw a sample").click()
    page.get_by_role("button", name="Label the sample").click()
    for number in (1, 2):
        expect(page.locator(".place b")).to_have_text(f"Text {number}")
        expect(page.locator(".notice.model")).to_have_count(0)
        page.keyboard.press("n")
    page.get_by_role("button", name="Go to Results").click()
    page.get_by_role("button", name="Find the threshold").click()
    expect(page.get_by_text("The audit cannot show")).to_be_visible()
    page.get_by_role("button", name="Review them", exact=True).click()
    sample = sample_of(project, run.id)
    left = [i for i in reversed(answers) if i not in sample.ids]
    for each in left:
        expect(page.locator(".words")).to_have_text(f"Rain on day {each}")
        expect(page.get_by_role("button", name="Accept and next")).to_be_visible()
        page.keyboard.press("Enter")
    expect(page.locator(".saving")).to_have_text("All saved")
    assert stored(project, sample.audit.review) == {i: answers[i] for i in left}
    assert stored(project, sample.audit.sample) == {i: [] for i in sample.ids}
    page.get_by_role("button", name="Go to Results").click()
    expect(page.get_by_text("4 of 4 reviewed")).to_be_visible()
    expect(page.get_by_role("progressbar").last).to_have_attribute("aria-valuenow", "100")
