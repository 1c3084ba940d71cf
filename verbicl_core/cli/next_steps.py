"""A project's next step, as commands that can be pasted. `workflow.overview` decides which step that is."""

import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from verbicl_core import paths
from verbicl_core.cli.terminal import say
from verbicl_core.models.servers import server_url
from verbicl_core.models.trust import is_trusted
from verbicl_core.records import DEFAULT_MODEL, ModelSettings
from verbicl_core.workflow.overview import Action, NextStep, overview
from verbicl_core.workflow.predict.runs import get_run, list_runs
from verbicl_core.workflow.project import Project

_FIRST_PICKS = 32
_ASKING = ("notes", "test", "predict")
# These labels mark words in the text, which is easy in the app and hard in a spreadsheet.
_MARKED = ("spans", "events", "relations")


@dataclass(frozen=True)
class Suggestion:
    sentence: str
    command: str


def command(*words: object) -> str:
    """Returns a `verbicl` command, quoted for this system's shell."""
    typed = ["verbicl", *(_shortest(each) if isinstance(each, Path) else str(each) for each in words)]
    return subprocess.list2cmdline(typed) if os.name == "nt" else shlex.join(typed)


def _shortest(path: Path) -> str:
    here = Path.cwd()
    short = str(path.relative_to(here) if path.is_relative_to(here) else path)
    # Such a name would be read as an option, or as a home folder.
    return f".{os.sep}{short}" if short.startswith(("-", "~")) else short


def as_text(suggestions: Sequence[Suggestion]) -> str:
    return "\n".join(
        f"{'Or' if at else 'Next'}: {each.sentence}\n  {each.command}" for at, each in enumerate(suggestions)
    )


def suggest(suggestions: Sequence[Suggestion], as_json: bool) -> None:
    """Ends a command by naming the next. A script, which asks for JSON, has no use for that."""
    if not as_json:
        say(f"\n{as_text(suggestions)}")


def say_next(project: Project, as_json: bool, done: Action | None = None) -> None:
    """Ends a command with the project's next step. A step that is `done` leaves no trace, and is passed over."""
    if not as_json:
        step = overview(project).next
        suggest(suggestions_for(project, step.otherwise or step if step.action == done else step), as_json)


def suggestions_for(project: Project, step: NextStep) -> list[Suggestion]:
    """Returns the ways to take this step, and then the first way to take the one that may replace it."""
    first, *others = _ways(project, step)
    if step.action == "resume" and not get_run(project, step.run or 0).model.is_local:
        first = replace(first, sentence=f"{first.sentence} If it had --cap or --batch, add them again.")
    elif step.action in _ASKING and project.settings.cap is None and not _model_in_use(project)[0].is_local:
        first = replace(first, sentence=f"{first.sentence} Add --cap DOLLARS to limit the cost.")
    return [first, *others, *([next(_ways(project, step.otherwise))] if step.otherwise else [])]


def _ways(project: Project, step: NextStep) -> Iterator[Suggestion]:
    path, task = project.path, project.task
    run = ["--run", step.run] if step.run else []

    def way(name: str, *words: object, sentence: str = step.sentence) -> Suggestion:
        return Suggestion(sentence, command(name, path, *words))

    match step.action:
        case "collect":
            yield way("batches", "--wait")
            yield way("batches", "--cancel", sentence="Cancel the batch, and keep what it has answered.")
        case "resume":
            yield way("resume", *run)
        case "import":
            yield way("import", "YOUR_FILE.csv")
        case "name":
            if task.takes_proposals:
                yield way("propose-classes", sentence="Have classes proposed from the texts.")
            names = (
                ["--schema", "YOUR_SCHEMA.json"] if task.has_schema else ["--add", "NAME", "--add", "OTHER"]
            )
            yield way("labels", *names)
        case "select":
            yield way("select", "--budget", _FIRST_PICKS)
        case "reveal":
            yield way("audit", *run, "--reveal") if run else way("reveal")
        case "label":
            sheet, batch = (
                f"{path.stem}-{'audit' if run else 'picks'}.csv",
                ["--batch", "audit"] if run else [],
            )
            to_label = step.sentence.removesuffix(".")
            ways = [way("label", *batch, *run, "-o", Path(sheet), sentence=f"{to_label}, in a spreadsheet.")]
            if path.suffix == paths.SUFFIX:  # The app lists no other file.
                ways.append(Suggestion(f"{to_label}, in the app.", _app(project)))
            yield from reversed(ways) if task.shape in _MARKED else ways
        case "settle":
            yield Suggestion(f"{step.sentence} That is on the app's Team page.", _app(project))
        case "notes":
            yield way("notes", *_model_in_use(project)[1])
        case "review":
            yield way("review")
            yield way("review", "--accept-all", sentence="Accept them all without reading them.")
        case "test":
            yield way("predict", *_model_in_use(project)[1])
        case "score" | "audit":
            yield way(step.action, *run)
        case "predict":
            yield way("predict", "--split", "pool", *_model_in_use(project)[1])
        case "export":
            from verbicl_core.workflow.export.own_file import own_suffix  # No other step needs the exports.

            yield way("export", "file", *run, "-o", Path(f"{path.stem}-labelled{own_suffix(project)}"))


def _app(project: Project) -> str:
    folder = project.path.parent
    return command("app") if folder == paths.home().absolute() else command("app", "--home", folder)


def _model_in_use(project: Project) -> tuple[ModelSettings, list[str]]:
    """Returns the model to go on with, and the options that name it.

    Someone who has saved no model, but gave --model last time, would not want the built-in one next. Typing a
    server confirms it, so one that came with the file is never put in a command.
    """
    saved = project.settings.model
    asked = (
        run for run in (*list_runs(project), *list_runs(project, "notes")) if run.model.name != DEFAULT_MODEL
    )
    last = max(asked, key=lambda run: run.id, default=None)
    if saved.name != DEFAULT_MODEL or last is None or not is_trusted(last.model):
        return saved, []
    server = [] if last.model.is_local else ["--base-url", server_url(last.model)]
    return last.model, ["--model", last.model.name, *server]
