"""The command that shows and changes a project's label names and guidelines."""

from dataclasses import replace
from pathlib import Path
from typing import TextIO

import click

from verbicl_core.cli.next_steps import say_next
from verbicl_core.cli.options import FILE, project_command
from verbicl_core.cli.terminal import emit
from verbicl_core.errors import UserError
from verbicl_core.records import Term, to_json
from verbicl_core.tasks import Vocabulary
from verbicl_core.tasks.base import explanation
from verbicl_core.workflow.data.task_edits import Edit, apply_edit, plan, schema_edit
from verbicl_core.workflow.project import Project

Pairs = tuple[tuple[str, str], ...]


@project_command()
@click.option("--add", metavar="NAME", multiple=True, help="Add a label name.")
@click.option(
    "--rename", metavar="OLD NEW", nargs=2, multiple=True, help="Change a label name, wherever it is used."
)
@click.option(
    "--merge", metavar="OLD INTO", nargs=2, multiple=True, help="Join two label names. This cannot be undone."
)
@click.option(
    "--remove", metavar="NAME", multiple=True, help="Remove a field, or a label name that nothing uses."
)
@click.option(
    "--define",
    metavar="NAME TEXT",
    nargs=2,
    multiple=True,
    help="Say what a label name means. With --rename, give its old name.",
)
@click.option("--roles", is_flag=True, help="In an events task, change the roles instead of the event types.")
@click.option(
    "--relations",
    is_flag=True,
    help="In a relations task, change the relation types instead of the entity types.",
)
@click.option(
    "--limit",
    metavar="RELATION FROM TO",
    nargs=3,
    multiple=True,
    help='Limit the entity types that a relation may link. Separate them by commas, or give "" for any.',
)
@click.option(
    "--guidelines",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    help="Replace the guidelines with the text of this file.",
)
@click.option("--schema", type=FILE, help="Take the fields from this JSON Schema. It can go with --rename.")
def labels(
    project: Project,
    add: tuple[str, ...],
    rename: Pairs,
    merge: Pairs,
    remove: tuple[str, ...],
    define: Pairs,
    roles: bool,
    relations: bool,
    limit: tuple[tuple[str, str, str], ...],
    guidelines: TextIO | None,
    schema: Path | None,
    as_json: bool,
) -> None:
    """Show the label names and guidelines, or change them. Options that take a name may be repeated.

    A change reaches every label that uses the name. To label texts, see `verbicl label`.
    """
    task, definitions = project.task, dict(define)
    if limit and not relations and (add or rename or merge or remove or define):
        raise UserError(
            "--limit changes relation types. Add --relations, or make the other changes separately."
        )
    which: Vocabulary = "roles" if roles else "relations" if relations or limit else "labels"
    terms = {term.name: term for term in task.terms(which)}
    for name, definition in definitions.items():
        terms[name] = replace(terms.get(name, Term(name)), definition=definition)
    for name, *ends in limit:
        heads, tails = (tuple(filter(None, map(str.strip, each.split(",")))) for each in ends)
        terms[name] = replace(terms.get(name, Term(name)), heads=heads, tails=tails)
    edited = dict.fromkeys([*definitions, *(name for name, _, _ in limit)])
    added = tuple(terms[name] if name in edited else Term(name) for name in add)
    changed: dict[str, Term | None] = {name: terms[name] for name in edited if name not in add}
    changed |= {old: replace(terms.get(old, Term(old)), name=new) for old, new in (*rename, *merge)}
    edit = Edit(
        {which: changed | dict.fromkeys(remove)}, {which: added}, guidelines.read() if guidelines else None
    )
    if schema:
        if add or merge or remove or define:
            raise UserError(
                "--schema goes only with --rename and --guidelines. Make the other changes in the file."
            )
        from_file = schema_edit(task, schema, dict(rename))
        edit = from_file if edit.guidelines is None else replace(from_file, guidelines=edit.guidelines)
    planned = plan(task.spec, edit)
    kept = {old: new for old, new in planned.new_names[which].items() if old not in dict(merge)}
    for old, new in rename:
        if list(kept.values()).count(kept.get(old)) > 1:
            raise UserError(f'"{new}" is taken. Choose another name, or join the two with --merge.')
    for old, new in merge:
        if old not in planned.merged:
            raise UserError(
                f'There is no other "{new}" to merge "{old}" into. Check the name, or use --rename.'
            )
    applied, task = apply_edit(project, edit), project.task
    lines = [
        line
        for each, title in task.vocabularies.items()
        for line in [
            title,
            *(f"  {term.name}: {explanation(term)}".rstrip(": ") for term in task.terms(each)),
        ]
    ]
    if task.spec.guidelines:
        lines += ["Guidelines", *(f"  {line}" for line in task.spec.guidelines.splitlines())]
    emit(as_json, to_json(task.spec) | {"changes": applied}, "\n".join(lines), applied.remarks)
    if add or schema:
        say_next(project, as_json)
