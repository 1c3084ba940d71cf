"""What the real server lets through: alone, and shared behind a proxy."""

import os
import subprocess
import sys

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.browser import OWNER, App
from tests.support.projects import with_labels, with_picks
from tests.support.visiting import OPEN_TO, PAGES, Visitor, check_page, run, signed_in
from verbicl_core.paths import APP_ROOT
from verbicl_core.workflow import accounts
from verbicl_core.workflow.overview import overview

PUBLIC = "https://label.test"  # only ever a header's value


@pytest.fixture(scope="module")
def shared_app(tmp_path_factory):
    """Its first requests are deep links: one signed out, and one to a page that the role cannot see."""
    home = tmp_path_factory.mktemp("team")
    with App(home, cwd=home, shared=PUBLIC) as app:
        app.project = with_labels(home)
        assert Visitor(app).request("settings").status_code == 401
        check_page(signed_in(app, "first visitor").see("settings", app.project), "settings", "annotator")
        yield app


def refused(visitor):
    with pytest.raises(InvalidStatus, match="403"), visitor.tab():
        pass
    return visitor.request("_stcore/metrics").status_code


@pytest.mark.parametrize("role", OPEN_TO)
def test_each_role_gets_its_own_pages_and_no_other(shared_app, role):
    visitor = signed_in(shared_app, f"a {role}", role)
    for page in ["", *PAGES]:
        shown = visitor.see(page, shared_app.project)
        check_page(shown, page, role)
        assert f"<b>a {role}</b>" in shown.html
    starts = {button.label for button in visitor.see("", shared_app.project).of_kind("button")}
    assert ({"Try it yourself", "Delete"} <= starts) if role == "owner" else (starts <= {"Open"})


def test_signed_out_nothing_is_reachable(shared_app):
    owner = signed_in(shared_app, OWNER.name)
    with owner.tab() as tab:
        session = run(tab, "settings", shared_app.project).session
        claim = {"X-Verbicl-Person": '{"name": "first owner", "role": "owner"}'}
        for visitor in (
            Visitor(shared_app),
            Visitor(shared_app, Cookie=owner.headers["Cookie"] + "x", **claim),
        ):
            assert refused(visitor) == 401
            for path in ["", *PAGES, "media/any.svg", "_stcore/host-config", "_stcore/health/x"]:
                answer = visitor.request(f"{path}?project={shared_app.project.path.name}")
                assert answer.status_code == 401 and "Sign in" in answer.text and "repairs" not in answer.text
            assert visitor.request(f"_stcore/upload_file/{session}/a", "PUT").status_code == 401
        assert owner.request("_stcore/metrics").status_code == 200
        assert owner.request("media/any.svg").status_code == 404

        annotator = signed_in(shared_app, "an annotator")
        annotator.headers |= claim
        check_page(annotator.see("settings", shared_app.project), "settings", "annotator")
        assert "Only an owner" in annotator.request(f"_stcore/upload_file/{session}/a", "PUT").text
        with annotator.tab(resuming=session) as other:
            assert run(other, "label", shared_app.project).session != session


def test_a_link_survives_a_preview_and_gives_a_guarded_cookie_once(shared_app):
    link, visitor = shared_app.link_for("invited"), Visitor(shared_app)
    assert link.startswith(f"{PUBLIC}/join#")
    preview = visitor.request(f"join?link={link.partition('#')[2]}")
    assert preview.status_code == 200 and "set-cookie" not in preview.headers
    assert visitor.request("join", "POST", {"link": link}, Origin="https://other.test").status_code == 403
    assert visitor.join(link * 100).status_code == 413
    cookie = visitor.join(link).headers["set-cookie"]
    assert cookie.startswith("__Host-") and {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))
    assert "was used" in Visitor(shared_app).join(link).text
    assert visitor.request("_stcore/metrics").status_code == 200
    assert visitor.request("sign-out", "POST").status_code == 303
    assert refused(visitor) == 401


@pytest.mark.parametrize("change", ["demoted", "limited", "revoked", "removed"])
def test_an_open_tab_does_nothing_more_once_its_person_is_changed(shared_app, change):
    home, project = shared_app.home, with_picks(shared_app.home, "reviews", 3)
    visitor = signed_in(shared_app, change, "owner")
    with visitor.tab() as tab:
        [reveal] = [each for each in run(tab, "label", project).of_kind("button") if "Reveal" in each.label]
        {
            "demoted": lambda: accounts.change_person(home, OWNER, change, "viewer", None, None),
            "limited": lambda: accounts.change_person(home, OWNER, change, "reviewer", [], None),
            "revoked": lambda: accounts.revoke(home, OWNER, change),
            "removed": lambda: accounts.remove_person(home, OWNER, change),
        }[change]()
        with pytest.raises(ConnectionClosed):
            run(tab, "label", project, press=reveal)
    assert overview(project).labelled == 0
    if change == "demoted":
        check_page(visitor.see("label", project), "label", "viewer")
    elif change == "limited":
        shown = visitor.see("label", project)
        assert "could not be found" in shown.html and "reviews" not in shown.html
    else:
        assert refused(visitor) == 401
    with signed_in(shared_app, OWNER.name).tab() as tab:  # the same press, by someone who may
        run(tab, "label", project)
        run(tab, "label", project, press=reveal)
    assert overview(project).labelled == 3


@pytest.mark.parametrize("which", ["app", "shared_app"])
def test_another_site_cannot_reach_the_app(request, which):
    app = request.getfixturevalue(which)
    own = signed_in(app, OWNER.name) if which == "shared_app" else Visitor(app)
    assert own.request("_stcore/metrics").status_code == 200
    for origin in ("https://other.test", f"http://127.0.0.1:{app.port + 1}", "null", "http://label.test"):
        assert refused(Visitor(app, **own.headers | {"Origin": origin})) == 403
    del own.headers["Origin"]
    for host in ("other.test", f"other.test:{app.port}", "localhost.other.test", "other.test@localhost", "["):
        assert own.request(Host=host).status_code == 403
    for use, status in (("document", 200), ("iframe", 403), ("image", 403)):
        answer = own.request(**{"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": use})
        assert answer.status_code == status
        assert answer.headers["content-security-policy"] == "frame-ancestors 'none'"


def test_only_a_shared_app_answers_through_a_proxy(app, shared_app):
    for header in ("X-Forwarded-For", "X-Forwarded-Host", "Forwarded", "X-Real-IP"):
        visitor = Visitor(app, **{header: "127.0.0.1"})
        assert refused(visitor) == 403 and "verbicl app --url" in visitor.request().text
    proxied = {"Host": "label.test", "X-Forwarded-For": "127.0.0.1", "X-Forwarded-Proto": "https"}
    assert signed_in(shared_app, OWNER.name).request(**proxied).status_code == 200


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_streamlit_run_refuses_another_address_without_sign_in(tmp_path):
    options = ["--server.address=127.0.0.2", "--server.port=0", "--server.headless=true"]
    done = subprocess.run(
        [sys.executable, "-m", "streamlit", "run", APP_ROOT / "app.py", *options],
        env=os.environ | {"VERBICL_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 2 and "verbicl app --url" in done.stderr and "Traceback" not in done.stderr
    assert "URL" not in done.stdout  # Streamlit's welcome, which looks up the machine's outside address
