"""The command that proposes classes from the pool."""

from dataclasses import replace

import click

from verbicl_core.cli import options
from verbicl_core.cli.next_steps import say_next
from verbicl_core.cli.terminal import ProgressLine, emit, one_line, say
from verbicl_core.errors import UserError
from verbicl_core.proposals import ProposedClass
from verbicl_core.records import to_json
from verbicl_core.tasks import quoted
from verbicl_core.workflow import proposals
from verbicl_core.workflow.predict.forecasts import forecast_sentence
from verbicl_core.workflow.project import Project

_TEXTS_SHOWN = 3


@options.project_command("propose-classes")
@click.option(
    "--count",
    type=options.WholeNumber(proposals.FEWEST_CLASSES, proposals.MOST_CLASSES),
    help="How many classes to propose. Default: as many as suit the texts.",
)
@click.option("--ask-model", is_flag=True, help="Have the project's language model name and define them.")
@click.option("--dry-run", is_flag=True, help="Only say what --ask-model would cost.")
@click.option(
    "--name",
    "names",
    type=(options.POSITIVE, str),
    multiple=True,
    metavar="NUMBER NAME",
    help="Rename a proposed class. Classes with the same name are merged. May be repeated.",
)
@click.option(
    "--define",
    "definitions",
    type=(options.POSITIVE, str),
    multiple=True,
    metavar="NUMBER TEXT",
    help="Replace a proposed class's definition. May be repeated.",
)
@click.option(
    "--drop",
    type=options.POSITIVE,
    multiple=True,
    metavar="NUMBER",
    help="Leave a proposed class out. May be repeated.",
)
@click.option("--accept", is_flag=True, help="Add the classes to the project as its label names.")
@options.capped
def propose_classes(
    project: Project,
    count: int | None,
    ask_model: bool,
    dry_run: bool,
    names: tuple[tuple[int, str], ...],
    definitions: tuple[tuple[int, str], ...],
    drop: tuple[int, ...],
    accept: bool,
    as_json: bool,
) -> None:
    """Group the pool's texts by similarity, and propose a class for each group.

    The same options give the same proposal, so look first, and then run it again with --accept.
    """
    if dry_run and accept:
        raise UserError("--dry-run changes nothing. Leave out either it or --accept.")
    progress, new_names, new_definitions = ProgressLine(), dict(names), dict(definitions)
    proposal = proposals.propose_classes(project, count, progress=progress)
    if (highest := max([0, *new_names, *new_definitions, *drop])) > len(proposal.classes):
        raise UserError(f"There is no class {highest}. The proposal has {len(proposal.classes)}.")
    expected = proposals.forecast_naming(project, proposal) if ask_model or dry_run else None
    if expected is not None:
        namer = options.announced(project.settings.models[-1])
        say(f"The classes will be named by {namer.name}. {forecast_sentence(expected)}")
    if ask_model and not dry_run:
        proposal = proposals.name_classes(project, proposal, progress)
    kept = {
        n: replace(each, name=new_names.get(n, each.name), definition=new_definitions.get(n, each.definition))
        for n, each in enumerate(proposal.classes, 1)
        if n not in drop
    }
    added = [term.name for term in proposals.accept_classes(project, kept.values())] if accept else []
    if accept:
        ending = f"Added {quoted(added)}." if added else "The task already has these classes."
    else:
        ending = (
            "To use these classes, run this command again with --accept. --name, --define and --drop change them, "
            "and --count asks for more or fewer."
        )
    heading = f"These {len(kept)} classes are proposed from {proposal.sampled:,} texts of the pool."
    listed = [{"number": number} | to_json(each) for number, each in kept.items()]
    value = to_json(proposal) | {"classes": listed, "forecast": expected, "added": added}
    text = "\n\n".join([heading, *(_entry(*each) for each in kept.items()), ending])
    emit(as_json, value, text, proposal.remarks)
    if accept:
        say_next(project, as_json)


def _entry(number: int, proposed: ProposedClass) -> str:
    texts = map(one_line, proposed.texts[:_TEXTS_SHOWN])
    lines = [f"{number}. {proposed.name} ({proposed.share:.0%}): {proposed.definition}"]
    return "\n".join([*lines, *(f"     {text}" for text in texts)])
