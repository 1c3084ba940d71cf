"""Which model and server a command asks, and what it says of a mistake."""

import pytest

from tests.support.dialects import Mistral
from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.records import ModelSettings, Price


@pytest.fixture
def private(tmp_path, monkeypatch):
    """A project on a private server, and another server that stands in for OpenAI's."""
    with ScriptedServer(fallible(), dialect=Mistral()) as server, ScriptedServer(fallible()) as openai:
        monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
        yield with_labels(tmp_path, count=3, server=server), server, openai


def test_texts_stay_with_the_projects_server_unless_another_is_named(verbicl, private):
    project, server, openai = private
    verbicl("predict", project.path, "--limit", 1, "--model", "other")
    verbicl("notes", project.path, "--model", "other", "--writer", "third")
    assert verbicl("configure", project.path, "--model", "other")["model"]["base_url"] == server.url
    project.configure(model=ModelSettings(), writer=ModelSettings("writer", server.url))
    verbicl("predict", project.path, "--limit", 1, "--model", "fourth")
    assert verbicl("configure", project.path, "--writer", "fifth")["writer"]["base_url"] == server.url
    assert not openai.calls
    verbicl("predict", project.path, "--limit", 1, "--model", "other", "--base-url", "openai")
    assert len(openai.calls) == 1


def test_the_limit_and_the_effort_have_options(verbicl, private):
    project, server, _ = private
    verbicl("configure", project.path, "--max-tokens", 300, "--reasoning-effort", "high")
    verbicl("predict", project.path, "--limit", 1)
    assert (server.calls[-1].limit, server.calls[-1].body["reasoning_effort"]) == (300, "high")
    verbicl("predict", project.path, "--limit", 1, "--max-tokens", 0, "--reasoning-effort", "lowest")
    assert (server.calls[-1].limit, server.calls[-1].body["reasoning_effort"]) == (1024, "none")


def test_a_corrected_name_keeps_its_price_and_the_server_lists_its_names(verbicl, private):
    project, *_ = private
    verbicl("configure", project.path, "--price", "0,5", 2, "--cap", "0,50")
    listed = verbicl("configure", project.path, "--model", "mistral-small-latest", "--list-models")["listed"]
    assert listed == ["another", "mistral-small-latest"]
    assert (project.settings.model.price, project.settings.cap) == (Price(0.5, 2), 0.5)


@pytest.mark.parametrize("mistake", [["--limit", 0], ["--nonsense"], ["--cap", "1,000"], ["--json=1"]])
def test_a_usage_error_points_to_the_commands_own_help(verbicl, private, mistake):
    assert "See `verbicl predict --help`" in verbicl("predict", private[0].path, *mistake, status=2)
