import pytest

from tests.support.projects import fallible
from tests.support.scripted_server import Completion, Raw, ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.records import ModelSettings, Row
from verbicl_core.workflow.importing import import_rows
from verbicl_core.workflow.labelling import reveal
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.picks import coverage_record
from verbicl_core.workflow.samples import create_from_sample
from verbicl_core.workflow.selecting import select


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
