"""The Notes page before there is anything to review, and its view of prediction feedback."""

from tests.support.pages import open_page
from tests.support.projects import fallible, query_of, with_labels, with_picks
from tests.support.scripted_server import ScriptedServer
from verbicl_core.paths import home
from verbicl_core.records import TRIAL_MODEL_NOTICE, ModelSettings, Price
from verbicl_core.workflow.notes import feedback, writer
from verbicl_core.workflow.predict.predictors import build_predictor


def notes_page(project):
    return open_page(project, "notes")


def words_on(page):
    assert not page.exception
    return " ".join([*(each.proto.body for each in page.get("html")), *(each.label for each in page.button)])


def test_with_no_labels_it_offers_the_label_step():
    assert "Go to Label" in words_on(notes_page(with_picks(home())))


def test_before_writing_it_names_the_model_and_forecasts_the_calls():
    page = notes_page(with_labels(home(), count=8))
    assert all(each in words_on(page) for each in (TRIAL_MODEL_NOTICE, "on this machine", "Write notes"))
    assert page.metric[0].value == "8"


def test_it_offers_to_skip_the_notes_only_while_the_student_would_label_the_pool():
    project = with_labels(home())
    assert all(each in words_on(notes_page(project)) for each in ("reads no notes", "Skip to Predict"))
    project.configure(model=ModelSettings("never asked", "http://127.0.0.1:1/v1"))
    assert "Skip to Predict" not in words_on(notes_page(project))


def test_the_forecast_names_a_small_cap_exactly():
    project = with_labels(home())
    model = ModelSettings("never asked", "http://127.0.0.1:1/v1", price=Price(100, 100))
    project.configure(model=model, cap=0.004)
    assert "cap of $0.004." in words_on(notes_page(project))


def test_a_model_with_no_mistakes_is_offered_the_next_step():
    with ScriptedServer(lambda prompt: gold[query_of(prompt)]) as server:
        project = with_labels(home(), server=server)
        predictor = build_predictor(project)
        gold = {each.example.text: predictor.task.render(each.label) for each in predictor.demonstrations}
        writer.make_notes(project)
    assert all(each in words_on(notes_page(project)) for each in ("got all 8", "Go to Predict"))


def test_a_classifier_shows_its_two_sub_pools():
    with ScriptedServer(fallible("reviews")) as server:
        project = with_labels(home(), "reviews", 12, server)
        page = (
            next(e for e in notes_page(project).button if e.label == "See prediction feedback").click().run()
        )
        assert "Make prior predictions" in words_on(page)
        feedback.make_priors(project)
    wrong = sum(len(each.example.text) % 2 == 0 for each in build_predictor(project).demonstrations)
    assert [each.value for each in page.run().subheader] == [f"Wrong: {wrong}", f"Right: {12 - wrong}"]
