import sys

import pytest

from tests.support.projects import fallible
from tests.support.scripted_server import Completion, Raw, ScriptedServer
from tests.support.word_encoder import WordEncoder, made_up_texts
from verbicl_core.errors import UserError
from verbicl_core.records import EncoderSettings, Example, ModelSettings, Row
from verbicl_core.selection import SelectionJob, selectors
from verbicl_core.store import examples
from verbicl_core.store.examples import example_from
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.label.annotations import Save, save_label, skip
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.datasets import create_from_sample
from verbicl_core.workflow.select.picks import coverage_record, picked, select


@pytest.fixture
def project(tmp_path):
    return create_from_sample(tmp_path / "p.verbicl", "commands")


def test_a_larger_budget_extends_the_selection(project, tmp_path):
    first, more = select(project, 5), select(project, 12)
    assert (more.ids[:5], more.added) == (first.ids, 7)
    assert more.ids == select(create_from_sample(tmp_path / "q.verbicl", "commands"), 12).ids
    assert select(project, 5).ids == first.ids and overview(project).picked == 12
    assert more.coverage > more.random_coverage
    assert all(coverage_record(project).new_words[each] for each in first.ids)


def test_starting_afresh_keeps_what_is_labelled(project):
    first = select(project, 6)
    reveal(project, first.ids[3:5])
    again = select(project, 6, "longest", afresh=True)
    assert again.ids[:2] == first.ids[3:5] and again.added == 4 and overview(project).picked == 6


def test_imported_labels_use_none_of_the_budget(project):
    import_rows(project, [Row("make tea", "x", "brew(tea)")], use="labels")
    picks = select(project, 3).ids
    assert len(picks) == 3 and "x" not in picks


@pytest.mark.parametrize("method", ["vote-k", "covericl"])
def test_a_two_phase_selector_waits_for_labels_then_asks_the_model(project, method):
    answer = fallible("commands")
    with ScriptedServer(
        lambda prompt: Completion(answer(prompt), logprobs=(-(len(prompt) % 50) / 20,))
    ) as server:
        model = ModelSettings("scripted", server.url)
        first = select(project, 12, method, model=model)
        assert first.waiting and 0 < len(first.ids) < 12
        assert select(project, 12, method, model=model).ids == first.ids and not server.calls
        reveal(project)
        second = select(project, 12, method, model=model)
    assert not second.waiting and len(set(second.ids)) == 12 and server.calls


def test_a_model_with_no_log_probabilities_is_refused_after_a_few_calls(project):
    plain = '{"choices": [{"message": {"content": "on(tv)"}, "finish_reason": "stop"}]}'
    select(project, 12, "vote-k")
    reveal(project)
    with (
        ScriptedServer(lambda prompt: Raw(plain)) as server,
        pytest.raises(UserError, match="log-probabilities"),
    ):
        select(project, 12, "vote-k", model=ModelSettings("scripted", server.url))
    assert len(server.calls) < 10


def test_unreadable_first_replies_are_not_taken_for_a_lack_of_log_probabilities(project):
    select(project, 12, "vote-k")
    reveal(project)
    with ScriptedServer(lambda prompt: "on(" if len(server.calls) <= 3 else "on(tv)") as server:
        assert len(select(project, 12, "vote-k", model=ModelSettings("scripted", server.url)).ids) == 12


def test_a_spare_that_replaces_a_skipped_pick_has_its_new_words(project):
    skip(project, select(project, 4).ids[0])
    assert len(picked(project)) == 4
    assert all(coverage_record(project).new_words[each.id] for each in picked(project))


def test_minutes_follow_the_projects_own_pace(project):
    guessed = select(project, minutes=5)
    assert 4 < guessed.minutes <= 5 and guessed.coverage > guessed.random_coverage
    fewer = select(project, minutes=2)
    assert 1 < fewer.minutes <= 2 and fewer.ids == guessed.ids[: len(fewer.ids)]
    for example_id, seconds in zip(guessed.ids, [9, 10, 900, 11, 10, 10], strict=False):
        save_label(project, Save(example_id, example_id, "on(tv)", seconds=seconds))
    timed = select(project, minutes=5)
    assert timed.ids[: len(guessed.ids)] == guessed.ids and 22 <= len(timed.ids) <= 36
    assert coverage_record(project).minutes[-1] == timed.minutes


@pytest.mark.parametrize(
    ("budget", "message"),
    [
        ({}, "either a number of texts"),
        ({"budget": 3, "minutes": 3}, "either a number of texts"),
        ({"minutes": 0}, "above 0"),
        ({"minutes": float("nan")}, "above 0"),
        ({"minutes": 0.01}, "too short for even one"),
    ],
)
def test_a_wrong_budget_is_explained(project, budget, message):
    with pytest.raises(UserError, match=message):
        select(project, method="random", **budget)


@pytest.mark.parametrize("method", ["coverage", "kmeans", "longest"])
def test_a_large_pool_is_drawn_from_the_file_as_from_a_list(tmp_path, monkeypatch, method):
    texts, words, read = made_up_texts(2000), WordEncoder(), set()
    project = Project.create(tmp_path / "large.verbicl", "parse")
    project.configure(encoder=EncoderSettings("words"))
    rows = [Row(text, str(number)) for number, text in enumerate(texts)]
    for split, part in (("pool", rows[:900]), ("test", rows[:50]), ("pool", rows[900:])):
        import_rows(project, part, split)
    monkeypatch.setattr(selectors, "MAX_CANDIDATES", 50)
    monkeypatch.setattr(sys.modules["verbicl_core.selection.explanation"], "_TEXTS", 20)
    monkeypatch.setattr("verbicl_core.coverage.Encoder.encode", lambda self, texts: words.encode(texts))
    monkeypatch.setattr(
        examples, "example_from", lambda columns: read.add(columns[0]) or example_from(columns)
    )
    done = select(project, 6, method)
    job = SelectionJob([Example(row.id, row.text) for row in rows], 6)
    assert done.ids == [str(index) for index in selectors.select(method, job, words).picks]
    if method != "longest":
        assert len(read) < 400 and "sample of 50 of its 2,000" in done.remarks[0]
