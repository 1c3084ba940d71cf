"""The one page that a signed-out visitor sees."""

from html import escape

from starlette.responses import HTMLResponse

from pages import frontend
from pages.auth import oidc
from verbicl_core.workflow.roles import Person
from verbicl_core.workflow.teamwork.signing_in import JOIN_PATH


def login_page(status: int = 200, problem: str = "", person: Person | None = None) -> HTMLResponse:
    """`person` is signed in already, and has opened a link all the same."""
    alert = f'<p role="alert">{escape(problem)}</p>' if problem else ""
    if person:
        other_way = f'<a class="button" href="/">Carry on as {escape(person.name)}</a>'
    elif oidc.is_set_up():
        other_way = f'<a class="button" href="{oidc.START_PATH}">Sign in with your organisation</a>'
    else:
        other_way = ""
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in · Verb-ICL</title>
<link rel="icon" href="data:,">
<style>{frontend.read("auth/login.css")}</style>
<main>
  <h1>Verb-ICL</h1>
  {alert}{other_way}
  <form method="post" action="{JOIN_PATH}">
    <label>Paste your invite link <input name="link" required autocomplete="off" spellcheck="false"></label>
    <button class="button">Sign in with the link</button>
  </form>
  <small>A link works once, and signs in the browser that uses it. An owner can make you another.</small>
</main>
<script type="module">{frontend.read("auth/login.js")}</script>
</html>"""
    return HTMLResponse(page, status, {"cache-control": "no-store"})
