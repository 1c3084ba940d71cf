"""Signing in as people do: by a link, and through a real OpenID Connect provider on loopback."""

from urllib.parse import parse_qs, urlsplit

import httpx2
import oidc_provider_mock
import pytest
from playwright.sync_api import expect

from tests.support.browser import OWNER, App
from tests.support.projects import with_picks
from tests.support.visiting import Visitor
from verbicl_core.workflow import accounts

USERS = {"listed": True, "unverified": False, "stranger": True, "once": True}


@pytest.fixture(scope="module")
def shared_app(tmp_path_factory):
    home = tmp_path_factory.mktemp("team")
    app, secrets = App(home, cwd=home, shared=True), home / ".streamlit" / "secrets.toml"
    app.project = with_picks(home, "reviews")
    users = [
        oidc_provider_mock.User(sub=name, claims={"email": f"{name}@label.test", "email_verified": verified})
        for name, verified in USERS.items()
    ]
    with oidc_provider_mock.run_server_in_thread(require_nonce=True, user_claims=users) as provider:
        secrets.parent.mkdir()
        secrets.write_text(f"""[auth]
            redirect_uri = "{app.origin}/oauth2callback"
            cookie_secret = "{"a test's secret " * 3}"
            client_id = "verbicl"
            client_secret = "any"
            server_metadata_url = "http://127.0.0.1:{provider.server_port}/.well-known/openid-configuration"
        """)
        with app:
            yield app


def test_an_owner_invites_someone_who_labels_until_revoked(page, browser, shared_app):
    shared_app.sign_in(page, OWNER.name)
    page.get_by_role("link", name="Team").click()
    page.get_by_role("button", name="Add a person").click()
    page.get_by_role("textbox", name="Name").fill("<b>new</b> *one*")
    page.get_by_role("button", name="Add and make a link").click()
    link = page.locator("code").inner_text()
    expect(page.get_by_role("button", name="Add and make a link")).to_have_count(0)
    page.locator("code").click()
    assert page.evaluate("getSelection().toString().trim()") == link

    with browser.new_context() as context:
        theirs = context.new_page()
        theirs.goto(link)
        theirs.get_by_role("button", name="Accept the invitation").click()
        expect(theirs.get_by_role("heading", name="Label", exact=True)).to_be_visible()
        expect(theirs.locator(".v-person")).to_have_text("<b>new</b> *one*Annotator")
        assert "verbicl" not in theirs.evaluate("document.cookie")
        theirs.get_by_role("button", name="negative").click()
        expect(theirs.locator(".place b")).to_have_text("Text 2")
        expect(theirs.locator(".saving")).to_have_text("All saved")
        expect(theirs.get_by_role("link", name="Label")).not_to_contain_text("of 8")
        with shared_app.project.read() as db:
            assert [row["author"] for row in db["labels"].rows] == ["<b>new</b> *one*"]

        page.get_by_role("button", name="Done").click()
        page.locator(f".st-key-manage_{b'<b>new</b> *one*'.hex()}").get_by_role("button").click()
        page.get_by_role("button", name="Revoke").click()
        page.get_by_role("button", name="Revoke their access").click()
        expect(page.get_by_text("Needs a new link")).to_be_visible()
        theirs.get_by_role("button", name="negative").click()
        expect(theirs.get_by_label("Paste your invite link")).to_be_visible()
    with shared_app.project.read() as db:
        assert db["labels"].count == 1


def test_an_open_tab_takes_its_persons_new_role_at_the_next_click(page, shared_app):
    shared_app.sign_in(page, "demoted", "owner")
    page.goto(shared_app.url("team", shared_app.project))
    expect(adding := page.get_by_role("button", name="Add a person")).to_be_visible()
    accounts.change_person(shared_app.home, OWNER, "demoted", "viewer", None, None)
    adding.click()
    expect(page.get_by_text("Team is not open to viewers")).to_be_visible()
    expect(page.locator(".v-person")).to_have_text("demotedViewer")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_provider_signs_in_only_a_listed_and_verified_address(browser, shared_app):
    for name in ("listed", "unverified"):
        accounts.add_person(shared_app.home, OWNER, name, "viewer", email=f"{name}@label.test")
    with browser.new_context() as context:
        # The provider's own page asks for a style sheet elsewhere.
        context.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.goto(shared_app.url("results"))

        def sign_in_as(name):
            page.get_by_role("link", name="Sign in with your organisation").click()
            page.get_by_role("button", name=name, exact=True).click()

        sign_in_as("stranger")
        expect(page.get_by_role("alert")).to_contain_text("stranger@label.test is not in this team")
        sign_in_as("unverified")
        expect(page.get_by_role("alert")).to_contain_text("no verified email")
        sign_in_as("listed")
        expect(page.get_by_role("heading", name="Results")).to_be_visible()
        expect(page.locator(".v-person")).to_have_text("listedViewer")
        cookies = "; ".join(f"{each['name']}={each['value']}" for each in context.cookies())
        assert "pending" not in cookies
        assert Visitor(shared_app, Cookie=cookies).request().status_code == 200

        page.get_by_role("button", name="Account").click()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("link", name="Sign in with your organisation")).to_be_visible()
        assert Visitor(shared_app, Cookie=cookies).request().status_code == 401
        page.go_back()
        expect(page.get_by_role("link", name="Sign in with your organisation")).to_be_visible()


def test_a_providers_answer_works_once_and_only_in_the_browser_that_asked(shared_app):
    accounts.add_person(shared_app.home, OWNER, "once", "viewer", email="once@label.test")
    with httpx2.Client(trust_env=False) as asker, httpx2.Client(trust_env=False) as another:

        def ask(**choice):
            question = asker.get(shared_app.url("sign-in")).headers["location"]
            assert parse_qs(urlsplit(question).query)["prompt"] == ["select_account"]
            return asker.post(question, data=choice).headers["location"]

        assert "did not go through" in asker.get(ask(action="deny")).text
        answer = ask(sub="once")
        another.get(shared_app.url("sign-in"))
        assert another.get(answer).status_code == 401
        assert asker.get(answer).status_code == 303
        assert asker.get(shared_app.url("_stcore/metrics")).status_code == 200
        assert asker.get(answer).headers["location"] == "/"
        assert another.get(answer).status_code == 401
        assert another.get(shared_app.url("_stcore/metrics")).status_code == 401
