"""Opens every page as the first request to a fresh server, signed out and in each role.

Streamlit routes a new server's first request differently from later ones, so a long-running test server
cannot show this. It fails at the first page that is wrongly open or wrongly closed.

    python -m benchmarks.first_requests [--pages label settings] [--roles viewer "signed out"]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from websockets.exceptions import InvalidStatus

from tests.support.browser import App
from tests.support.projects import with_labels
from tests.support.visiting import OPEN_TO, PAGES, Visitor, check_page, signed_in

SIGNED_OUT = "signed out"


def first_request(project, page, role):
    with App(project.path.parent, cwd=project.path.parent, shared=True) as app:
        if role == SIGNED_OUT:
            with pytest.raises(InvalidStatus, match="403"):
                Visitor(app).see(page, project)
            assert Visitor(app).request(page).status_code == 401
            return "refused"
        shown = signed_in(app, role, role).see(page, project)
        check_page(shown, page, role)
        return "closed" if "is not open to" in shown.html else "shown"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", nargs="+", default=["", *PAGES])
    parser.add_argument("--roles", nargs="+", default=[SIGNED_OUT, *OPEN_TO])
    options = parser.parse_args()
    print(f"| Page | {' | '.join(options.roles)} |\n|---|{'---|' * len(options.roles)}")
    with TemporaryDirectory() as home:
        project = with_labels(Path(home))
        for page in options.pages:
            cells = [first_request(project, page, role) for role in options.roles]
            print(f"| {page or 'projects'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
