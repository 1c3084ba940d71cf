"""Nothing goes to a server that only a file has named."""

import pytest
from click.testing import CliRunner

from tests.support.pages import open_page
from tests.support.projects import TRIAL_CALLS, fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core import Project
from verbicl_core.cli.main import cli
from verbicl_core.errors import UserError
from verbicl_core.models.trust import HOSTS_VARIABLE, trusted_servers
from verbicl_core.records import ModelSettings
from verbicl_core.workflow import accounts


def verbicl(*arguments):
    assert CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).exit_code == 0


@pytest.fixture
def sent(tmp_path, monkeypatch):
    """Somebody else's project and its server, on a machine that has confirmed none."""
    monkeypatch.setenv("VERBICL_CONFIG", str(tmp_path / "config"))
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    monkeypatch.setenv(HOSTS_VARIABLE, "")
    monkeypatch.chdir(tmp_path)
    with ScriptedServer(fallible()) as server:
        yield with_labels(tmp_path, server=server), server


def test_a_files_server_hears_nothing_until_it_is_typed(sent, tmp_path):
    project, server = sent
    (tmp_path / "mine.txt").write_text("A private text\n")
    verbicl("export", project.path, "labeller", "--current", "-o", "theirs.json")
    verbicl("configure", project.path, "--concurrency", 2, "--writer", "another")
    apply = ("apply", "theirs.json", "mine.txt", "-o", "out.jsonl")
    for command in (
        apply,
        ("predict", project.path, "--model", "scripted"),
        ("configure", project.path, "--test"),
    ):
        with pytest.raises(UserError, match="not confirmed"):
            verbicl(*command)
    assert server.calls == []
    verbicl("predict", project.path, "--limit", 1, "--base-url", server.url)
    verbicl(*apply)
    assert "A private text" in server.prompts[-1]


def test_a_key_in_the_environment_is_no_confirmation(sent, monkeypatch):
    project, server = sent
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-users-own")
    project.configure(model=ModelSettings("gpt-6-sol"))
    with pytest.raises(UserError, match="not confirmed"):
        verbicl("predict", project.path, "--limit", 1)
    assert server.calls == []
    verbicl("predict", project.path, "--limit", 1, "--model", "gpt-6-sol")
    assert len(server.calls) == TRIAL_CALLS + 1


def test_settings_confirms_an_address_that_is_typed_and_not_one_that_is_left(sent):
    project, server = sent
    page = open_page(project, "settings")
    for field, value, confirmed in (
        ("Model", "renamed", []),
        ("Server address", f"{server.url}2", [f"{server.url}2"]),
    ):
        next(each for each in page.text_input if each.label == field).input(value).run()
        next(button for button in page.button if button.label == "Save settings").click().run()
        assert project.settings.model.name == "renamed" and trusted_servers() == confirmed


def test_commands_and_notebooks_record_the_name_that_was_set_in_the_app(sent):
    accounts.set_own_name(" my  name ")
    assert Project(sent[0].path).author == "my name"
