import pytest

from tests.support.projects import TRIAL_CALLS, fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.models import CapReached
from verbicl_core.workflow.overview import spent
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.runs import complete_run, list_runs


@pytest.fixture
def served(tmp_path):
    with ScriptedServer(fallible()) as server:
        yield with_labels(tmp_path, server=server), server


def test_a_command_stops_at_its_cap_and_goes_on_with_a_higher_one(verbicl, served):
    project, server = served
    assert "price of scripted is unknown" in verbicl("notes", project.path, "--cap", 1, status=2)
    verbicl("configure", project.path, "--price", 0, 1000, "--cap", 1.1)
    message = verbicl("notes", project.path, status=3)
    calls = len(server.calls)
    assert "cap of $1.10" in message and f"{calls} of 8 done, {8 - calls} left" in message and calls
    verbicl("notes", project.path, "--cap", 1.1, "--concurrency", 2, status=3)
    assert len(server.calls) == calls
    assert verbicl("notes", project.path, "--cap", 20)["written"]
    assert len(set(server.prompts)) == len(server.calls)
    assert verbicl("configure", project.path, "--no-cap", "--listed-prices")["cap"] is None
    assert project.settings.model.price is None


def test_the_demo_takes_a_cap(verbicl, served):
    _, server = served
    demo = ("demo", "--home", "home", "--model", "scripted", "--base-url", server.url)
    assert "cap cannot be applied" in verbicl(*demo, "--cap", 1, status=2) and not server.calls


def test_an_experiments_table_is_never_written_over_a_project(verbicl, served, tmp_path):
    project, server = served
    project.backup(other := tmp_path / "other.db")
    assert "names a project file" in verbicl("experiment", project.path, "-o", other, status=2)
    assert "does not exist" in verbicl("experiment", project.path, "-o", "nowhere/table.md", status=2)
    assert not server.calls


def test_an_experiment_stops_as_a_whole_and_a_price_loses_no_cell(verbicl, served):
    project, _ = served
    grid = ("experiment", project.path, "--selectors", "random", "--budgets", 4, "--designs", "none")
    grid += ("--seeds", "0,1", "--limit", 4)
    verbicl("configure", project.path, "--price", 0, 1000)
    assert "Cell 1 of 2" in verbicl(*grid, "--cap", 1.05, status=3)
    verbicl(*grid, "--cap", 5)
    verbicl("configure", project.path, "--price", 1, 1)
    assert verbicl(*grid, "--dry-run")["left"] == 0


def test_a_price_entered_later_keeps_the_run_and_prices_it(verbicl, served):
    project, server = served

    def interrupt(stage, done, total):
        if (stage, done) == ("Predicting", 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        predict(project, limit=8, concurrency=1, progress=interrupt)
    assert verbicl("status", project.path)["spent"]["scripted"]["cost"] is None
    verbicl("configure", project.path, "--price", 2, 8)
    [run] = list_runs(project)
    with pytest.raises(CapReached), project.capped(0) as capped:
        complete_run(capped, run.id)
    with project.capped(1) as capped:
        assert predict(capped, limit=8).id == run.id
    used = spent(project)["scripted"]
    assert used.calls == len(server.calls) == TRIAL_CALLS + 8
    assert used.cost == pytest.approx((2 * used.input_tokens + 8 * used.output_tokens) / 1e6)
