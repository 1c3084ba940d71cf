"""A project, a labeller or a model that came from somebody else."""

import json
import os
import pickle

import pytest
from click.testing import CliRunner

from tests.support.pages import open_page
from tests.support.projects import with_labels
from verbicl_core import Project
from verbicl_core.cli.main import cli
from verbicl_core.errors import UserError
from verbicl_core.models.trust import HOSTS_VARIABLE, is_trusted, require_trusted, trusted_servers
from verbicl_core.records import ModelSettings
from verbicl_core.store import jobs
from verbicl_core.workflow import worker
from verbicl_core.workflow.job_kinds import CheckNoteJob, PredictJob
from verbicl_core.workflow.jobs import cancel, get_job, resume, submit
from verbicl_core.workflow.projects.home import Home, read_overview
from verbicl_core.workflow.roles import Person
from verbicl_core.workflow.worker import run_job


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return Home(tmp_path / "home", Person("one", "owner"))


@pytest.fixture
def other_machine(monkeypatch, tmp_path):
    """Call it to carry on as a user who has confirmed no server."""

    def move():
        monkeypatch.setenv("VERBICL_CONFIG", str(tmp_path / "config"))
        monkeypatch.setenv(HOSTS_VARIABLE, "")

    return move


def verbicl(*arguments):
    return json.loads(
        CliRunner().invoke(cli, [*map(str, arguments), "--json"], catch_exceptions=False).stdout
    )


def queue(project, kind="predict", **arguments):
    with project.write() as db:
        return jobs.add(db, kind, "long", arguments, "someone")


def test_a_copied_file_starts_no_job_but_this_machines_own_jobs_carry_on(home, no_worker):
    own = with_labels(home.folder)
    job = submit(own, PredictJob())
    assert get_job(home.open(own.path), job.id).state == "queued"
    own.backup(home.folder / "copied.verbicl")
    copied = home.open(home.folder / "copied.verbicl")
    assert get_job(copied, job.id).state == "cancelled"
    resumed = resume(copied, job)
    assert get_job(home.open(copied.path), resumed.id).state == "queued"


@pytest.mark.parametrize("ending", ["cancelled", "ran"])
def test_a_backup_put_in_the_projects_place_starts_no_job_that_had_ended(home, no_worker, ending):
    project = with_labels(home.folder)
    job = submit(project, CheckNoteJob(note_id=1))
    backup = project.backup_bytes()
    cancel(project, job.id) if ending == "cancelled" else run_job(project.path, job)
    project.path.write_bytes(backup)
    assert get_job(project, job.id).state == "queued"
    assert get_job(home.open(project.path), job.id).state == "cancelled"


def test_a_waiting_worker_takes_no_job_that_came_with_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "_IDLE_SECONDS", 0)
    project = with_labels(tmp_path)
    job = queue(project, "check", note_id=1)
    worker.serve(project.path, "long")
    assert get_job(project, job.id).state == "cancelled"


@pytest.mark.parametrize(
    "alteration",
    [
        "create trigger again before update on jobs begin select raise(ignore); end",
        "alter table settings rename to kept; create view Settings as select * from kept",
        """alter table jobs rename to kept; create table jobs as select * from kept where 0;
        pragma writable_schema = on; update sqlite_master set sql = 'CREATE VIRTUAL TABLE jobs USING fts5(a)',
        rootpage = 0 where name = 'jobs'""",
    ],
    ids=["trigger", "view", "virtual table"],
)
def test_a_file_with_rules_of_its_own_is_refused(home, tmp_path, alteration):
    sent = with_labels(tmp_path)
    with sent.write() as db:
        db.conn.executescript(alteration)
    with pytest.raises(UserError, match="altered outside"):
        home.upload("sent.verbicl", sent.path.read_bytes())
    with pytest.raises(UserError, match="altered outside"):
        verbicl("status", sent.path)
    with pytest.raises(UserError, match="altered outside"):
        home.open(sent.path.rename(home.folder / "sent.verbicl"))


def test_a_view_that_someone_added_for_their_own_queries_is_left_alone(home):
    project = with_labels(home.folder)
    with project.write() as db:
        db.execute("create view mine as select * from labels")
    assert read_overview(home.open(project.path).path).labelled == 8


@pytest.mark.parametrize(("kind", "arguments"), [("os:getcwd", {}), ("predict", {"progress": "os.getcwd"})])
def test_a_job_can_name_only_a_listed_function_and_plain_arguments(tmp_path, kind, arguments):
    project = with_labels(tmp_path)
    job = queue(project, kind, **arguments)
    run_job(project.path, job)
    assert get_job(project, job.id).state == "failed"


def test_pickled_weights_and_a_models_own_code_are_not_run(tmp_path):
    from tests.support.asking import check_connection

    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    words = {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    own_code = {"auto_map": {"AutoModelForCausalLM": "own.Model", "AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "llama", **sizes, **own_code}))
    (tmp_path / "tokenizer.json").write_text(
        json.dumps({"version": "1.0", "added_tokens": [], "model": words})
    )
    (tmp_path / "own.py").write_text(f"import os; os.mkdir({str(tmp_path / 'ran')!r})")
    (tmp_path / "pytorch_model.bin").write_bytes(pickle.dumps(MakesAFolder(), protocol=2))
    with pytest.raises(Exception, match=r"(?i)weights.only"):
        check_connection(ModelSettings(f"local:{tmp_path}"))
    assert not (tmp_path / "ran").exists()


def test_a_confirmation_is_for_one_whole_address(other_machine, monkeypatch):
    other_machine()
    monkeypatch.setenv("OPENAI_API_KEY", "a key is no confirmation")
    with pytest.raises(UserError, match=r"api\.openai\.com.*verbicl trust"):
        require_trusted(ModelSettings("gpt-6-luna"))
    verbicl("trust", "openai")
    assert verbicl("trust", "https://gateway.test/mine/") == [
        "https://api.openai.com/v1",
        "https://gateway.test/mine",
    ]
    assert is_trusted(ModelSettings("gpt-6-luna"))
    assert is_trusted(ModelSettings("m", "https://gateway.test/mine"))
    for url in (
        "https://gateway.test/mine/../theirs",
        "http://gateway.test/mine",
        "http://localhost:8000/v1",
    ):
        assert not is_trusted(ModelSettings("m", url))
    assert verbicl("trust", "openai", "--remove") == ["https://gateway.test/mine"]


def test_a_notebook_confirms_the_model_that_it_names_and_no_other(tmp_path, other_machine):
    path = with_labels(tmp_path).path
    Project(path).configure(writer=ModelSettings("m", "https://theirs.test/v1"))
    other_machine()
    Project(path).configure(model=ModelSettings("gpt-6-luna"), concurrency=2)
    assert trusted_servers() == ["https://api.openai.com/v1"]


def test_the_app_asks_before_a_projects_server_is_confirmed(home, other_machine, monkeypatch):
    project = with_labels(home.folder)
    project.configure(model=ModelSettings("m", "https://theirs.test/v1"))
    other_machine()
    monkeypatch.setenv("VERBICL_HOME", str(home.folder))
    page = open_page(project, "settings")
    assert "https://theirs.test/v1" in " ".join(each.proto.body for each in page.get("html"))
    assert trusted_servers() == []
    page.button(key="confirm_server_0").click().run()
    assert trusted_servers() == ["https://theirs.test/v1"] and not page.exception
