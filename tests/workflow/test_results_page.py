"""The Results page without a browser: every view of every task kind, and the states with no score."""

from dataclasses import replace

import pytest
from click.testing import CliRunner

from tests.support.audits import with_pool_run
from tests.support.labelling import to_label
from tests.support.pages import open_page
from tests.support.projects import with_labels
from tests.support.results import gold_rows, teachable, with_notes_run
from tests.support.runs import WEIGHTS, laid_down, with_test_set
from tests.support.scripted_server import ScriptedServer
from verbicl_core.cli.main import cli
from verbicl_core.predictors.icl.recipe import RECOMMENDED, Recipe
from verbicl_core.records import EncoderSettings, ModelSettings, Price, Row
from verbicl_core.store import batches
from verbicl_core.store.batches import REFERENCE
from verbicl_core.workflow import jobs
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.job_kinds import PredictJob, ResumeRunJob
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.notes.review import list_notes
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.predictors import build_predictor, count_notes
from verbicl_core.workflow.results.comparisons import make_baseline


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, jobs_at_once, word_vectors):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    return tmp_path


def opened(project):
    return open_page(project, "results")


def shown(page):
    assert not page.exception
    return " ".join(each.proto.body for each in page.get("html"))


def button(page, label):
    return next(each for each in page.button if each.label == label)


def test_select_accounts_for_the_texts_that_came_with_labels(home):
    project = to_label(home, "classify", ["one", "two", "three"], ["good"])
    assert "imported with labels" not in shown(open_page(project, "select"))
    import_rows(project, [Row("fine", label="good"), Row("great", label="good"), Row("odd")], use="labels")
    assert "the 2 texts that you imported with labels" in shown(open_page(project, "select"))


@pytest.mark.parametrize("sample", ["repairs", "incidents", "commands", "reviews"])
def test_every_view_lists_examples(home, sample):
    with ScriptedServer(teachable(sample)) as server:
        project, run = with_notes_run(home, server, sample, limit=12)
        make_baseline(project, run.id)
    page = opened(project)
    for view in ("overview", "mistakes", "names", "compare", "notes"):
        page.query_params["view"] = view
        assert "on 12 test texts" in shown(page.run()) and 'v-notice error"' not in shown(page)
        [chooser] = [each for each in page.selectbox if each.label == "Texts to list"]
        assert len(chooser.options) > 1


def test_with_no_run_a_sentence_can_still_be_tried(home):
    row = next(row for row in gold_rows("reviews") if len(row["text"]) % 2)
    with ScriptedServer(teachable("reviews")) as server:
        page = opened(with_labels(home, "reviews", server=server))
        assert "No results yet" in shown(page)
        page.query_params["view"] = "try"
        text, aspect = page.run().main.text_input
        text.input(row["text"])
        aspect.input("room")
        button(page, "Predict this text").click().run()
    assert server.prompts[-1].endswith(f"Input: {row['text']}\nAspect: room\nOutput:")
    assert "The prediction" in shown(page) and "Similar words: " in shown(page)


def test_a_pool_run_and_a_test_set_without_gold_say_what_to_do(home):
    with ScriptedServer(teachable()) as server:
        project = with_labels(home, server=server)
        predict(project, "pool", limit=2)
        assert "Label a random sample" in shown(opened(project))
        with project.write() as db:
            db.execute("delete from gold where row in (select row from examples where split = 'test')")
        predict(project, limit=3)
    page = opened(project)
    assert "no labels to score against" in shown(page)
    page.number_input[0].set_value(5)
    button(page, "Label a sample").click().run()
    with project.read() as db:
        assert len(batches.picks(db, REFERENCE)) == 5
    assert "is scored against these labels" in shown(page)


def test_a_pool_run_leads_from_a_sample_to_a_threshold_and_has_every_view(home):
    page = opened(with_pool_run(home)[0])
    for step in ("Draw a sample", "Reveal 200 labels", "Find the threshold"):
        button(page, step).click().run()
    assert "on 200 audited texts" in shown(page) and "at most 10% are wrong" in shown(page)
    for view, words in {
        "overview": "Rows are",
        "compare": "no other run",
        "advanced": "on 200 of 600 texts",
    }.items():
        page.query_params["view"] = view
        assert words in shown(page.run())
    page.session_state["results_advanced"] = "Confidence"
    assert "AUROC" in shown(page.run())


def test_predict_leads_to_its_own_run_and_the_address_keeps_the_choice(home):
    with ScriptedServer(teachable()) as server:
        project = with_labels(home, server=server)
        tested, pooled = predict(project, limit=2), predict(project, "pool", limit=2)
    page = opened(project)
    assert page.selectbox[0].value == tested.id
    button(page.switch_page("pages/predict/page.py").run(), "Audit the predictions").click().run()
    assert "Label a random sample" in shown(page) and page.selectbox[0].value == pooled.id
    page.switch_page("pages/results/page.py").run().selectbox[0].select(tested.id).run()
    assert page.query_params["run"] in (str(tested.id), [str(tested.id)])


def test_every_page_and_command_gives_the_number_of_notes_that_a_run_uses(home):
    with ScriptedServer(lambda prompt: "no" if "### Case" in prompt else "positive") as server:
        project = with_labels(home, "reviews", server=server)
        made = make_notes(project, preset="paper").by_rule
    project.configure(model=ModelSettings())
    arguments = ["review", str(project.path), "--accept", str(list_notes(project)[0].id), "--accept-all"]
    true_count = f"1 of {made} accepted notes in use."
    assert (
        true_count in CliRunner().invoke(cli, arguments).stdout and build_predictor(project).note_count == 1
    )
    page = open_page(project, "notes")
    assert true_count in shown(page)
    assert "and 1 note. " in shown(page.switch_page("pages/predict/page.py").run())
    for change in ({"notes": "none"}, {"verified_notes_only": True}):
        found = count_notes(project, recipe=replace(RECOMMENDED, **change))
        assert (found.accepted, found.used) == (made, 0) and "under Advanced" in found.reason


def test_predict_shows_only_the_answers_of_the_run_that_is_going(home, monkeypatch):
    monkeypatch.setattr(jobs, "_ensure_worker", lambda project, lane: None)
    project = with_test_set(home, ["cat", "dog"])
    reveal(project)
    cancelled = laid_down(project, ["cat", "cat"], ["cat", "dog"], weights=WEIGHTS)
    with project.write() as db:
        db.execute("update runs set size = 3, finished = null")
    new = jobs.submit(project, PredictJob())
    page = open_page(project, "predict")
    assert "test text" not in shown(page)
    jobs.cancel(project, new.id)
    resumed = jobs.submit(project, ResumeRunJob(run_id=cancelled.id))
    assert "So far: 2 answered" in shown(page.run())
    assert shown(page).count("Corrected by the student. The model said: cat") == 1
    project.configure(model=ModelSettings("scripted", price=Price(1, 1)), cap=0.5)
    jobs.cancel(project, resumed.id)
    jobs.cancel(project, jobs.resume(project, resumed, cap=5).id)
    assert "stops at $0.50, the cap in Settings. The cap of $5.00 was for the last job only." in shown(
        page.run()
    )


def test_details_tells_votes_from_the_parts_of_a_long_text(home):
    project = to_label(home, "entities", ["Ada rang", "Bo rang", "Cy rang"], ["PER"])
    for each in "012":
        save_label(project, Save(each, each, []))
    label = [{"start": 0, "end": 2, "type": "PER"}]
    import_rows(project, [Row("Di rang", "short", label), Row("Di rang again. " * 80, "long", label)], "test")
    with ScriptedServer(lambda prompt: project.task.render([])) as server:
        project.configure(encoder=EncoderSettings("unused"))
        predict(project, model=ModelSettings("scripted", server.url), recipe=Recipe("bm25", 1, votes=3))
    page = opened(project)
    for place, expected in enumerate([{"Vote": 3}, {"Part of this long text": 2, "Vote": 3}]):
        [each for each in page.button if each.label == "Details"][place].click().run()
        boxes = {each.label: len(each.options) for each in page.selectbox}
        assert {name: boxes[name] for name in ("Part of this long text", "Vote") if name in boxes} == expected
