import json
import re

import pytest
from click.testing import CliRunner

from tests.support.audits import with_pool_run
from tests.support.results import teachable, with_notes_run
from tests.support.scripted_server import ScriptedServer
from verbicl_core.cli.main import cli
from verbicl_core.errors import UserError
from verbicl_core.workflow.results.audits import reveal_audit
from verbicl_core.workflow.results.comparisons import make_baseline
from verbicl_core.workflow.results.report import report, write_report
from verbicl_core.workflow.results.scoring import score


def test_the_report_stands_alone_and_keeps_text_as_text(tmp_path):
    with ScriptedServer(teachable("reviews")) as server:
        project, run = with_notes_run(tmp_path, server, "reviews")
        make_baseline(project, run.id)
    hostile = '<script src="http://127.0.0.1:9/x"></script>'
    project.configure(provenance=f"Model-labelled. {hostile}")
    arguments = ["report", str(project.path), "-o", str(tmp_path / "r.html"), "--json"]
    assert json.loads(CliRunner().invoke(cli, arguments, catch_exceptions=False).stdout)["run"] == run.id
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert f"{score(project, run.id).value:.1%}" in html and "They helped" in html
    assert "Model-labelled. &lt;script" in html
    assert not re.search(r"<(script|link|img|iframe|a)\b|url\(|@import", html)


def test_a_report_never_replaces_a_project(tmp_path):
    project, _ = with_pool_run(tmp_path, 30)
    reveal_audit(project)
    with pytest.raises(UserError, match="not an HTML file"):
        write_report(project, project.path)
    assert score(project).n == 15


def test_a_task_may_lead_with_any_metric(tmp_path, monkeypatch):
    project, _ = with_pool_run(tmp_path, 30)
    monkeypatch.setattr(type(project.task), "metrics", ("accuracy",))
    reveal_audit(project)
    assert "The score is accuracy." in report(project)
