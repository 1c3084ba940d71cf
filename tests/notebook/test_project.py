import inspect
import re

import numpy as np
import pandas as pd
import pytest
from plotly.graph_objects import Figure
from pydantic import BaseModel

from tests.support.applying import CLASSES, parity
from tests.support.projects import QUICK_STUDENT, query_of
from verbicl_core import Labeller, Project
from verbicl_core.errors import UserError
from verbicl_core.models.trust import trusted_servers
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import ModelSettings, Price


@pytest.fixture
def new(tmp_path):
    return lambda kind="classify", *more, **options: Project.create(
        tmp_path / f"{kind}.verbicl", kind, *more, **options
    )


def visits(numbers):
    return pd.DataFrame({"said": [f"We came on day {n}" for n in numbers]}, index=numbers)


def gold(project):
    return project.to_pandas("examples", with_gold=True)["label"].replace({np.nan: None}).tolist()


def true_labels(frame):
    return frame.assign(label=[CLASSES[number % 2] for number in frame.index])


@pytest.mark.parametrize(
    "rows",
    [
        ["One text", "Another"],
        (text for text in ["One text", "Another"]),
        np.array(["One text", "Another"]),
        np.array([["One text"], ["Another"]]),
        pd.Series(["One text", "Another"]),
        [{"body": "One text"}, {"body": "Another"}],
        pd.DataFrame({"text": ["One text", "Another"]}).itertuples(index=False),
    ],
)
def test_texts_go_in_under_their_positions(new, rows):
    project = new()
    assert repr(project.import_rows(rows)).startswith("<ImportResult: Added 2 texts to the pool.")
    assert project.to_pandas("examples")["text"].to_dict() == {0: "One text", 1: "Another"}


@pytest.mark.parametrize(
    "kind, labels, options, expected",
    [
        ("classify", np.array([1, 0]), {}, ["1", "0"]),
        ("classify", np.array([1, np.nan], np.float32), {}, ["1", None]),
        ("classify", pd.array([pd.NA, 1], "Int64"), {"label_names": ["bad", "good"]}, [None, "good"]),
        ("classify", [np.True_, np.False_], {}, ["true", "false"]),
        ("classify", pd.Categorical(["good", None]), {}, ["good", None]),
        ("multilabel", [np.array(["a", "b"]), set()], {}, [["a", "b"], []]),
        (
            "multilabel",
            [np.array([0, 1]), np.array([1, 1])],
            {"label_names": ["a", "b"]},
            [["b"], ["a", "b"]],
        ),
        (
            "entities",
            [[(np.int64(0), np.int64(4), "City")], []],
            {},
            [[{"start": 0, "end": 4, "type": "City", "text": "Oslo"}], []],
        ),
    ],
)
def test_numpy_and_pandas_values_become_labels(new, kind, labels, options, expected):
    project = new(kind)
    project.import_rows(pd.DataFrame({"text": ["Oslo is wet", "So it goes"], "label": labels}), **options)
    assert gold(project) == expected


def test_fields_come_from_columns_or_from_models(new):
    class Booking(BaseModel):
        city: str | None
        nights: int | None

    project = new("fields", schema=Booking)
    project.import_rows(
        pd.DataFrame({"text": ["2 nights in Oslo", "To Rome"], "city": ["Oslo", "Rome"], "nights": [2, None]})
    )
    project.import_rows([{"text": "3 nights", "label": Booking(city=None, nights=3)}])
    assert gold(project) == [
        {"city": "Oslo", "nights": 2},
        {"city": "Rome", "nights": None},
        {"city": None, "nights": 3},
    ]


def test_bad_rows_and_unclear_columns_import_nothing(new):
    project, frame = new(), pd.DataFrame({"text": ["Fine", np.nan, " ", 3.5]}, index=["a", "b", "c", "d"])
    with pytest.raises(UserError, match=r"(?s)2 of the 4 rows.*skip_bad_rows=True.*Row b: .*Row c: "):
        project.import_rows(frame)
    with pytest.raises(UserError, match='"title", "body"'):
        project.import_rows(pd.DataFrame({"title": ["A cold room"], "body": ["It was far too cold"]}))
    with pytest.raises(UserError, match="import_file"):
        project.import_rows("reviews.csv")
    with pytest.raises(UserError, match="import_rows"):
        project.import_file(frame)
    assert project.status().pool.examples == 0
    assert project.import_rows(frame, skip_bad_rows=True).skipped == 2
    assert project.to_pandas("examples")["text"].to_dict() == {"a": "Fine", "d": "3.5"}


def test_messages_name_arguments_and_not_a_commands_options(new):
    project = new("classify", ["a", "b"])
    assert 'with use="labels"' in project.import_rows([{"text": "One", "label": "a"}]).report
    with pytest.raises(UserError, match="add replace_gold=True"):
        project.import_rows([{"text": "One", "label": "b"}])
    with pytest.raises(UserError, match=r"texts \(`budget`\)"):
        project.select()
    assert repr(project.status()) == (
        "<Overview: 1 pool text, 0 test texts, 0 labels, 0 runs. Next: Pick the texts to label.>"
    )


def test_results_line_up_with_rows_whose_index_cannot_be_their_ids(new):
    project = new()
    first = pd.DataFrame({"text": ["Same", "Same", None], "label": ["a", "b", "a"]})
    second = pd.DataFrame({"text": ["New", "Newer"], "label": ["b", "a"]})
    third = pd.DataFrame({"text": ["Late", "Later"], "label": ["a", "b"]}, index=[9, 9])
    remarks = [
        project.import_rows(each, use="labels", skip_bad_rows=True).report for each in (first, second, third)
    ]
    assert ["numbered instead" in each for each in remarks] == [False, True, True]
    whole = pd.concat([third, first, second])
    found = project.to_pandas("labels", like=whole)
    assert found.index.equals(whole.index) and "text" not in found
    assert found["label"].fillna("").tolist() == ["a", "b", "a", "b", "", "b", "a"]
    assert project.import_rows(second).added == 0


def test_a_model_is_named_as_in_a_command(new, server):
    project = new("classify", CLASSES)
    project.configure(model="gpt-6-luna", student="quick", encoder="some/encoder", cap=2)
    assert (
        project.settings.model == ModelSettings("gpt-6-luna")
        and "https://api.openai.com/v1" in trusted_servers()
    )
    project.configure(model="first", base_url=server.url, price=(1, 2))
    project.configure(model="first", writer="second", cap=None, encoder=None)
    assert project.settings.models == (
        ModelSettings("first", server.url, price=Price(1, 2)),
        ModelSettings("second", server.url),
    )
    assert (project.settings.cap, project.settings.student.effort) == (None, "quick")
    assert project.labeller("third").label("Day 3").label == "odd"
    assert server.calls[-1].body["model"] == "third"
    for mistake in (
        {"modle": "x"},
        {"model": " "},
        {"student": "fast"},
        {"recipe": "mine"},
        {"concurrency": 0},
    ):
        with pytest.raises(UserError):
            project.configure(**mistake)


def test_the_task_is_edited_but_never_merged_by_a_slip(new):
    project = new("classify", {"good": "Pleased", "bad": ""})
    project.edit_task(guidelines="Be fair.", add="mixed", rename={"good": "glad"}, define={"bad": "Cross"})
    assert [(term.name, term.definition) for term in project.task.spec.labels] == [
        ("glad", "Pleased"),
        ("bad", "Cross"),
        ("mixed", ""),
    ]
    with pytest.raises(UserError, match="is taken"):
        project.edit_task(rename={"bad": "glad"})
    assert (
        project.edit_task(remove="mixed").steps == ['Remove "mixed".']
        and project.task.spec.guidelines == "Be fair."
    )


def test_labels_are_saved_all_or_nothing(new):
    project = new("classify", CLASSES)
    project.import_rows(visits(range(20)))
    project.select(3, "random")
    first, second, third = (todo := project.to_label()).index
    other = next(number for number in range(20) if number not in todo.index)
    for labels, says in [
        ({first: "odd", second: "purple"}, f'"{second}" does not fit'),
        ({first: "odd", other: "odd"}, "not in the picks"),
        (["odd"], "with its text's id"),
    ]:
        with pytest.raises(UserError, match=says):
            project.save_labels(labels)
    assert project.status().labelled == 0
    todo.loc[first, "label"] = "ODD"
    assert (project.save_labels(todo), project.save_labels(todo)) == (1, 0)
    assert project.save_labels(pd.Series({first: "even", second: "odd", third: np.nan})) == 2
    assert project.to_pandas("labels")["label"].to_dict() == {first: "even", second: "odd"}
    assert project.to_label().index.tolist() == [third]
    pool = project.to_pandas()["label"]
    assert len(pool) == 20 and pool.dropna().to_dict() == {first: "even", second: "odd"}


def test_the_whole_loop_runs_on_data_frames(new, server, tmp_path):
    def answer(prompt):
        if "### " in prompt:
            return '{"note": "Look at the last digit.", "cause": "It guessed."}'
        return "even" if int(query_of(prompt).split()[-1]) % 5 == 0 else parity(prompt)

    project, pool, server.answer = new("classify", CLASSES), visits(range(100, 160)), answer
    project.configure(model="scripted", base_url=server.url, recipe=Recipe("random"), student=QUICK_STUDENT)
    project.import_rows(pool)
    project.import_rows(true_labels(visits(range(20))).assign(floor=[1, 2] * 10), "test")
    picks = project.select(24, "random")
    assert project.picked().to_pandas().index.tolist() == list(map(int, picks.ids))
    assert project.save_labels(true_labels(project.to_label())) == 24
    project.make_notes()
    cards = project.note_cards()
    assert project.review_card(cards.to_pandas().index[0], "accept") and project.review_card(
        cards[0], "edit", "Mind 5."
    )
    assert project.notes().to_pandas().loc[cards[0].lead.id, "note"] == "Mind 5."

    assert project.forecast().calls == 20
    tested = project.predict()
    score = project.score(tested)
    assert score.metrics["accuracy"].value == 0.9 and project.mistakes().to_pandas().index.tolist() == [5, 15]
    assert project.slices("floor", tested).to_pandas()["right"].to_dict() == {"1": 10, "2": 8}
    comparison = project.compare(tested, project.make_baseline(tested))
    assert comparison.difference.value == 0
    assert project.correct_gold(np.int64(5), np.str_("even")) and project.restore_gold(5)
    project.predict(llm_share=0)
    plots = [
        project.plot_confusion(tested),
        project.plot_mistakes(),
        project.plot_confidence(),
        project.plot_cascade(),
    ]
    assert all(isinstance(each, Figure) and each.data for each in [*plots, project.plot_learning_curve()])
    assert sorted(plots[0].data[0].text) == ["10", "2", "8"]

    run = project.predict("pool")
    predicted = project.predictions(project.runs().to_pandas().index[0]).to_pandas()
    assert pool.join(predicted, how="inner").eval("said == text").tolist() == [True] * 36
    sample = project.audit(run, 12)
    assert list(sample) == ["text", "label"]
    with pytest.raises(UserError, match="not in the picks"):
        project.save_labels(true_labels(sample))
    assert project.save_labels(true_labels(sample), "audit") == project.score(run).n == 12
    queue = project.set_threshold(0.01)
    review = project.to_label("review")
    assert (
        queue.queued == 24
        and review["prediction"].to_dict() == predicted["prediction"].drop(sample.index).to_dict()
    )
    project.save_labels(true_labels(review), "review")
    assert pool.join(project.to_pandas())["label"].equals(true_labels(pool)["label"])

    project.student().save(tmp_path / "student.json")
    student = Labeller.load(tmp_path / "student.json")
    assert set(student.label(pool)["answered_by"]) == {"student"}
    assert repr(student) == "<Labeller for classify: a student, from 24 labels>"
    assert repr(run) == f"<Run {run.id}: 36 of 36 pool texts, by scripted>"
    assert (
        score.to_pandas()["recall"].to_dict() == {"even": 1, "odd": 0.8} and "<table" in score._repr_html_()
    )
    shown = [project, picks, cards[0], project.notes()[0], score, comparison, queue, project.learning_curve()]
    shown += [project.try_sentence("Day 1"), project.export("pool", tmp_path / "out.csv")]
    shown += [project.write_report(tmp_path / "report.html")]
    assert [repr(each)[:300] for each in shown if len(repr(each)) > 300] == []


@pytest.mark.parametrize("public", [Project, Labeller])
def test_every_step_has_an_example_and_a_full_signature(public):
    steps = [
        each
        for _, each in inspect.getmembers(public, callable)
        if ".notebook." in str(getattr(each, "__module__", ""))
    ]
    steps = [each for each in steps if not each.__name__.startswith("_")]
    assert steps
    for step in steps:
        assert re.search(rf">>> .*\b{step.__name__}\(", step.__doc__), step.__name__
        assert inspect.signature(step).return_annotation is not inspect.Signature.empty
