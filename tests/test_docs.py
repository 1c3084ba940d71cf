"""Cheap checks of every page. tests/browser/test_wheel.py runs the how-tos."""

import re
import shlex

import click
import pytest

from tests.support.manual import BLOCK, blocks, lines
from verbicl_core.cli.main import cli
from verbicl_core.paths import APP_ROOT

DOCS = sorted((APP_ROOT / "docs").glob("*.md"))
PAGES = [APP_ROOT / "README.md", APP_ROOT / "data" / "README.md", *DOCS]
# The other pages use bold only for the app's controls.
WITH_EMPHASIS = ("architecture.md", "benchmarks.md", "commands.md")


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(APP_ROOT).as_posix())


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page))


def parse(line, is_whole):
    """Checks a command's options and how many arguments it has, without reading any file."""
    _, *words = shlex.split(re.split(r" [>|&]", line)[0], comments=True)
    if words[:1] in (["COMMAND"], ["--help"], ["--version"]):
        return
    name, *arguments = words if words and not words[0].startswith("-") else ["app", *words]
    command = cli.get_command(None, name)
    if is_whole:
        given, extra, _ = command.make_parser(click.Context(command)).parse_args(arguments)
        needed = [given.get(each.name) for each in command.params if each.required]
        assert not extra and all(isinstance(value, str | tuple) for value in needed), line
    else:
        known = {each for option in command.params for each in (*option.opts, *option.secondary_opts)}
        assert {word for word in arguments if word.startswith("-")} <= known | {"--help"}, line


@each_of([*PAGES, APP_ROOT / "CHANGELOG.md"])
def test_every_link_within_the_manual_leads_somewhere(page):
    for name, anchor in links(page):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def test_the_index_lists_every_page():
    listed = {name for name, _ in links(APP_ROOT / "docs" / "README.md")}
    assert {page.name for page in DOCS} - listed == {"README.md"}


@each_of([page for page in PAGES if page.name != "commands.md"])
def test_every_command_and_option_exists(page):
    for language, code, _ in blocks(page.read_text(encoding="utf-8")):
        for line in lines(code) if language == "sh" else []:
            if line.startswith("verbicl"):
                parse(line, is_whole=True)
    for mention in re.findall(r"`([^`]+)`", prose(page)):
        first, *others = mention.split()
        if first == "verbicl":
            parse(mention, is_whole=False)
        elif first in cli.list_commands(None) and others:
            parse(f"verbicl {mention}", is_whole=False)


@each_of([page for page in DOCS if page.name not in WITH_EMPHASIS])
def test_every_control_in_bold_is_in_the_app(page, words_on_screen):
    controls = [" ".join(name.split()) for name in re.findall(r"\*\*([^*]+)\*\*", prose(page))]
    assert [name for name in controls if name not in words_on_screen] == []


@pytest.fixture(scope="module")
def words_on_screen():
    """Every string in the pages' source, whole or up to its first comma."""
    files = [file for file in (APP_ROOT / "pages").rglob("*") if file.suffix in (".py", ".js")]
    source = "\n".join(file.read_text(encoding="utf-8") for file in files)
    strings = re.findall(r'(?="(?::material/\w+: )?([^"\n]+)")', source)
    return {*strings, *(each.split(",")[0] for each in strings)}
