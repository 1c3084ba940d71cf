import pytest
from playwright.sync_api import expect

from tests.support.charts import click_point
from tests.support.results import teachable, with_notes_run
from tests.support.scripted_server import ScriptedServer
from verbicl_core.metrics.breakdown import confusion
from verbicl_core.workflow.results.evaluation import evaluate
from verbicl_core.workflow.results.scoring import score


@pytest.fixture
def server():
    with ScriptedServer(teachable()) as running:
        yield running


def test_from_a_matrix_cell_to_a_prompt_and_on_to_the_baseline_and_the_report(app, page, server):
    project, _ = with_notes_run(app.home, server)
    judged = evaluate(project)
    [matrix] = confusion(judged.task, [judged.rows])
    number, cell = next((i, cell) for i, cell in enumerate(matrix.cells.values()) if not cell.right)
    page.goto(app.url("results", project))
    chooser = page.get_by_role("combobox", name="Texts to list")
    expect(chooser).to_be_visible()

    click_point(page, "bar", number)
    expect(chooser).to_have_value(f"{cell.group.title} ({cell.group.count})")
    details = page.get_by_role("button", name="Details", exact=True)
    expect(details).to_have_count(min(6, len(cell.group.example_ids)))
    details.first.click()
    page.get_by_role("tab", name="Exact prompt").click()
    text = judged.by_id[cell.group.example_ids[0]].example.text
    [sent] = [prompt for prompt in server.prompts if prompt.endswith(f"Input: {text}\nOutput:")]
    expect(page.get_by_role("dialog").locator("code").first).to_have_text(sent)
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)

    chooser.fill("All mistakes")
    expect(page.get_by_role("option")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(chooser).to_have_value(f"All mistakes ({sum(score(project).errors.values())})")

    page.get_by_role("button", name="Predict without notes").click()
    expect(page.get_by_text("The notes helped, and raised")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save report").click()
    assert "The notes helped, and raised" in download.value.path().read_text(encoding="utf-8")
