import json
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from click.testing import CliRunner
from streamlit.testing.v1 import AppTest

from tests.support.projects import with_labels, with_picks
from verbicl_core.cli.main import cli
from verbicl_core.errors import UserError
from verbicl_core.paths import APP_ROOT
from verbicl_core.store import jobs, people
from verbicl_core.workflow import accounts
from verbicl_core.workflow.accounts import (
    checked_url,
    make_link,
    prepare_to_serve,
    sign_in_by_email,
    sign_in_by_link,
    signed_in_as,
)
from verbicl_core.workflow.jobs import mark_as_local
from verbicl_core.workflow.projects.home import Home, read_overview
from verbicl_core.workflow.roles import Forbidden, Person

URL = "https://label.test"
OWNER = Person("one", "owner")


@pytest.fixture
def home(tmp_path):
    accounts.add_person(tmp_path, OWNER, "one", "owner")
    accounts.add_person(tmp_path, OWNER, "two", "annotator", email="Kept@label.test")
    return tmp_path


def test_only_hashes_are_stored_and_neither_kind_of_token_serves_as_the_other(home):
    link = make_link(home, OWNER, "TWO", URL)
    unused = make_link(home, OWNER, "one", URL).partition("#")[2]
    session = sign_in_by_link(home, f" {link}\n").secret
    assert signed_in_as(home, session) == Person("two", "annotator")
    file = home / people.FILE_NAME
    assert not any(secret.encode() in file.read_bytes() for secret in (unused, session))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert signed_in_as(home, unused) is None
    with pytest.raises(UserError, match="was used"):
        sign_in_by_link(home, session)


def test_a_link_ends_when_it_expires_or_is_replaced_or_revoked(home):
    expired = make_link(home, OWNER, "one", URL, days=0)
    with pytest.raises(UserError, match="expired"):
        sign_in_by_link(home, expired)
    replaced, revoked = (make_link(home, OWNER, name, URL) for name in ("one", "two"))
    make_link(home, OWNER, "one", URL)
    accounts.revoke(home, OWNER, "two")
    for link in (replaced, revoked, "", "\ud800"):
        with pytest.raises(UserError, match="Ask for a new one"):
            sign_in_by_link(home, link)


def at_once(action, arguments):
    def attempt(argument):
        with suppress(UserError):
            action(argument)
            return True

    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(attempt, arguments)).count(True)


def test_a_link_used_many_times_at_once_signs_in_one(home):
    assert at_once(lambda link: sign_in_by_link(home, link), [make_link(home, OWNER, "two", URL)] * 8) == 1


def test_the_last_owner_stays(home):
    with pytest.raises(UserError, match="only owner"):
        accounts.change_person(home, OWNER, "one", "viewer", None, None)
    accounts.change_person(home, OWNER, "two", "owner", None, None)
    assert at_once(lambda name: accounts.remove_person(home, OWNER, name), ["one", "two"]) == 1


def test_a_removed_persons_sign_in_does_not_return_with_their_name(home):
    session = sign_in_by_link(home, make_link(home, OWNER, "two", URL)).secret
    accounts.remove_person(home, OWNER, "two")
    accounts.add_person(home, OWNER, "two", "owner")
    assert signed_in_as(home, session) is None


@pytest.mark.parametrize("name", ["Two", " two ", "ｔｗｏ", "", "tw\u200bo", "t\x00", "x" * 61])
def test_a_name_is_visible_and_nobody_elses(home, name):
    with pytest.raises(UserError, match="name"):
        accounts.add_person(home, OWNER, name, "viewer")


def test_only_a_listed_and_verified_address_signs_in(home):
    session = sign_in_by_email(home, "KEPT@label.test", verified=True).secret
    assert signed_in_as(home, session).name == "two"
    for email, verified in (("kept@label.test", False), ("\N{KELVIN SIGN}ept@label.test", True), ("", True)):
        with pytest.raises(UserError):
            sign_in_by_email(home, email, verified=verified)
    with pytest.raises(UserError, match='address of "two"'):
        accounts.add_person(home, OWNER, "three", "viewer", email="kept@LABEL.test")
    accounts.change_person(home, OWNER, "two", "annotator", None, "other@label.test")
    assert signed_in_as(home, session) is None


@pytest.mark.parametrize("role", ["reviewer", "annotator", "viewer"])
def test_only_an_owner_manages_people_and_projects(home, role):
    by, path = Person("two", role), with_picks(home).path
    theirs = Home(home, by)
    for action in (
        lambda: accounts.members(home, by),
        lambda: accounts.add_person(home, by, "three", "viewer"),
        lambda: accounts.change_person(home, by, "two", "owner", None, None),
        lambda: accounts.remove_person(home, by, "two"),
        lambda: make_link(home, by, "one", URL),
        lambda: accounts.revoke(home, by, "one"),
        lambda: theirs.new_path("mine"),
        lambda: theirs.upload("mine.verbicl", path.read_bytes()),
        lambda: theirs.download(path),
        lambda: theirs.delete(path),
    ):
        with pytest.raises(Forbidden):
            action()
    assert theirs.open(path).author == "two"


def test_a_deleted_project_is_kept_and_its_name_opens_nothing_later(home):
    project, other, owners = with_labels(home), with_picks(home, "reviews"), Home(home, OWNER)
    limited = Home(home, accounts.change_person(home, OWNER, "two", "viewer", [project.path.name], None))
    assert limited.files() == [project.path]
    with pytest.raises(Forbidden):
        limited.open(other.path)
    assert read_overview(owners.delete(project.path)).labelled == 8
    assert with_picks(home).path == project.path
    assert Home(home, accounts.member_named(home, OWNER, "two").person).files() == []

    with other.write() as db:
        mark_as_local(other.path, jobs.add(db, "predict", "long", {}, "one"))
    with pytest.raises(UserError, match="job is running"):
        owners.delete(other.path)


def test_a_damaged_project_can_be_deleted_and_is_kept_as_it_was(home):
    path, owners = with_labels(home).path, Home(home, OWNER)
    path.write_bytes(damaged := path.read_bytes()[:5000])
    assert owners.delete(path).read_bytes() == damaged
    assert owners.files() == []


def test_a_newer_versions_list_of_people_is_refused(home):
    with people.writing(home) as db:
        db.execute(f"pragma user_version = {len(people.MIGRATIONS) + 1}")
    with pytest.raises(UserError, match="newer Verb-ICL"):
        accounts.members(home, OWNER)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", None, "192.0.2.1"])
def test_no_other_address_is_served_without_sign_in_and_an_owner(tmp_path, host):
    with pytest.raises(UserError, match="verbicl app --url"):
        prepare_to_serve(tmp_path, host, None)
    with pytest.raises(UserError, match="verbicl invite"):
        prepare_to_serve(tmp_path, host, URL)


def test_the_apps_address_is_written_as_a_browser_writes_it():
    assert checked_url("HTTPS://Label.Test:443/") == URL
    assert checked_url("http://[::1]:8501") == "http://[::1]:8501"
    assert checked_url("https://bücher.test") == "https://xn--bcher-kva.test"
    for url in ("label.test", "ftp://label.test", f"{URL}/app", f"{URL}?a", "https://me@label.test"):
        with pytest.raises(UserError, match="no path"):
            checked_url(url)


def test_the_commands_run_a_team(tmp_path):
    def verbicl(*arguments):
        done = CliRunner().invoke(
            cli, [*arguments, "--home", str(tmp_path), "--json"], catch_exceptions=False
        )
        return json.loads(done.stdout)

    with_picks(tmp_path)
    with pytest.raises(UserError, match="--url"):
        verbicl("invite", "one")
    assert verbicl("invite", "one", "--url", URL)["role"] == "owner"
    invited = verbicl("invite", "two", "--project", "repairs")
    session = sign_in_by_link(tmp_path, invited["link"]).secret
    assert signed_in_as(tmp_path, session) == Person("two", "annotator", ("repairs.verbicl",))
    with pytest.raises(UserError, match="verbicl person"):
        verbicl("invite", "two", "--role", "owner")
    with pytest.raises(UserError, match="no project 'typo'"):
        verbicl("person", "two", "--project", "typo")
    assert verbicl("person", "two", "--role", "viewer")["projects"] == ["repairs.verbicl"]
    assert verbicl("person", "two", "--all-projects") == {"name": "two", "role": "viewer", "projects": None}
    assert [each["signed_in"] for each in verbicl("people")] == [False, True]
    verbicl("revoke", "two", "--keep")
    assert [each["signed_in"] for each in verbicl("people")] == [False, False]
    verbicl("revoke", "two")
    assert len(verbicl("people")) == 1


def test_alone_the_name_set_in_the_app_is_recorded(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBICL_HOME", str(tmp_path))
    monkeypatch.setenv("VERBICL_CONFIG", str(tmp_path / "config"))
    page = AppTest.from_file(str(APP_ROOT / "app.py"), default_timeout=120).run()
    page.sidebar.text_input[0].input("my name")
    page.sidebar.button[0].click().run()
    page.button(key="try_reviews").click().run()
    [path] = Home(tmp_path, OWNER).files()
    with Home(tmp_path, OWNER).open(path).read() as db:
        assert "my name" in "".join(db.conn.iterdump())
    shown = page.switch_page("pages/team/page.py").run().get("html")
    assert any("Only you can reach" in each.proto.body for each in shown)
