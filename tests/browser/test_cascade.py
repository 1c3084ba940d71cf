from playwright.sync_api import expect

from tests.support.charts import click_point
from tests.support.projects import TRIAL_CALLS, fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.predictors.student import StudentSettings
from verbicl_core.workflow.export import export
from verbicl_core.workflow.results.default_runs import resolve_run


def test_from_labels_to_a_labelled_pool_by_a_point_on_the_curve(app, page):
    def button(name):
        return page.get_by_role("button", name=name)

    with ScriptedServer(fallible("reviews")) as server:
        project = with_labels(app.home, "reviews", server=server)
        project.configure(student=StudentSettings("quick", encoder="sentence-transformers/all-MiniLM-L6-v2"))
        page.goto(app.url("predict", project))
        expect(page.get_by_role("radio", name="The language model").first).to_be_checked()
        button("Start predicting").click()
        button("See results").click()
        page.get_by_role("tab", name="Student or model").click()
        button("Try the student on these texts").click()
        # Where the slider begins depends on the student's score, which differs a little between CPUs.
        expect(button("Predict the pool with")).to_be_visible()
        tested, calls = resolve_run(project), len(server.calls)
        assert tested.cascade is None and calls == tested.size + TRIAL_CALLS

        click_point(page, "scatter", 5)
        expect(button("Predict the pool with 40% sent to the model")).to_be_visible()
        page.get_by_role("slider").press("ArrowLeft")
        button("Predict the pool with 30% sent to the model").dblclick()
        expect(button("Audit the predictions")).to_be_visible()
        expect(page.get_by_text("by the student").first).to_be_visible()
        expect(page.get_by_role("radio", name="The student first")).to_be_checked()
        expect(page.get_by_label("At most, %")).to_have_value("30")

    run = resolve_run(project, of_pool=True)
    assert len(server.calls) - calls == run.cascade.asked == int(0.3 * run.size)
    exported = export(project, "pool").data.decode()
    assert exported.count('"answered_by": "llm"') == run.cascade.asked
    assert exported.count('"answered_by": "student"') == run.size - run.cascade.asked
