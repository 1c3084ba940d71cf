"""Commands for the people who share the app, for their work, and for the servers that may see your texts."""

from pathlib import Path

import click

from verbicl_core import paths
from verbicl_core.cli.labelling import batch_options, chosen_batch
from verbicl_core.cli.options import FILE, WholeNumber, home_option, json_option, project_command
from verbicl_core.cli.terminal import emit, table
from verbicl_core.errors import UserError
from verbicl_core.models import trust as servers
from verbicl_core.models.servers import ADDRESSES, OPENAI_URL
from verbicl_core.records import ModelSettings, to_json
from verbicl_core.workflow import accounts
from verbicl_core.workflow.accounts import URL_VARIABLE, url_for_links
from verbicl_core.workflow.label.assignment import batch_progress, split_batch
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import Home
from verbicl_core.workflow.roles import ABILITIES, Person, Role
from verbicl_core.workflow.team.adjudication import agreement_on, disputes_in
from verbicl_core.workflow.team.answers import collect_answers
from verbicl_core.workflow.wording import counted

_ROLE = click.Choice(list(ABILITIES), case_sensitive=False)
_projects_option = click.option(
    "--project",
    "projects",
    multiple=True,
    metavar="NAME",
    help="Limit them to this project. Repeat it for more.",
)
_email_option = click.option(
    "--email", metavar="ADDRESS", help="Their email address, to sign in through your identity provider."
)


@click.command()
@click.argument("name")
@click.option(
    "--role",
    type=_ROLE,
    help="What they may do. Default: owner for the first person, and annotator for the others.",
)
@_projects_option
@_email_option
@click.option(
    "--url", envvar=URL_VARIABLE, metavar="URL", help="The app's address. Default: the last one given."
)
@click.option(
    "--days",
    type=WholeNumber(1, 90),
    default=accounts.LINK_DAYS,
    help="How many days the link lasts. Default: 7.",
)
@home_option
@json_option
def invite(
    name: str,
    role: Role | None,
    projects: tuple[str, ...],
    email: str | None,
    url: str | None,
    days: int,
    home: Path | None,
    as_json: bool,
) -> None:
    """Add a person to the team, and print their sign-in link. For someone already in it, print a new link."""
    here = _home(home)
    url = None if email else url_for_links(here.folder, url)
    if known := accounts.find_member(here.folder, here.person, name):
        if role not in (None, known.person.role) or projects or email:
            raise UserError(
                f'"{known.person.name}" is in the team already. Change them with `verbicl person`.'
            )
        person = known.person
    else:
        role = role or ("annotator" if accounts.members(here.folder, here.person) else "owner")
        person = accounts.add_person(
            here.folder, here.person, name, role, here.files_named(projects) or None, email
        )
    if url is None:
        emit(as_json, to_json(person) | {"link": None}, f"{_line(person)}. They can sign in as {email}.")
        return
    link = accounts.make_link(here.folder, here.person, name, url, days)
    remark = f"{_line(person)}. Send this link only to them. It works once."
    emit(as_json, to_json(person) | {"link": link}, link, [remark])


@click.command()
@home_option
@json_option
def people(home: Path | None, as_json: bool) -> None:
    """List the people in the team, with their roles and projects."""
    here = _home(home)
    found = accounts.members(here.folder, here.person)
    lines = [
        f"{_line(each.person)}. {each.status}{f' ({each.email})' if each.email else ''}." for each in found
    ]
    emit(
        as_json,
        found,
        "\n".join(lines) or "The team has nobody yet. Start with `verbicl invite YOUR_NAME --url URL`.",
    )


@click.command("person")
@click.argument("name")
@click.option("--role", type=_ROLE, help="Their new role.")
@_projects_option
@click.option("--all-projects", is_flag=True, help="Let them open every project.")
@_email_option
@home_option
@json_option
def change(
    name: str,
    role: Role | None,
    projects: tuple[str, ...],
    all_projects: bool,
    email: str | None,
    home: Path | None,
    as_json: bool,
) -> None:
    """Change a person's role, projects or email address."""
    if all_projects and projects:
        raise click.UsageError("Give --project or --all-projects, not both.")
    here = _home(home)
    now = accounts.member_named(here.folder, here.person, name)
    limit = here.files_named(projects) or (None if all_projects or role == "owner" else now.person.projects)
    email = now.email if email is None else email
    person = accounts.change_person(here.folder, here.person, name, role or now.person.role, limit, email)
    emit(as_json, person, f"{_line(person)}.")


@click.command()
@click.argument("name")
@click.option(
    "--keep", is_flag=True, help="Keep them in the team, and only sign them out and cancel their link."
)
@home_option
@json_option
def revoke(name: str, keep: bool, home: Path | None, as_json: bool) -> None:
    """Remove a person from the team. Their work stays."""
    here = _home(home)
    (accounts.revoke if keep else accounts.remove_person)(here.folder, here.person, name)
    text = f"{name} is signed out everywhere, and has no link." if keep else f"{name} was removed."
    text += " The texts that they had yet to label go to the others."
    emit(as_json, {"name": name, "removed": not keep}, text)


@project_command()
@click.argument("names", nargs=-1)
@click.option(
    "--overlap",
    type=float,
    metavar="SHARE",
    help="The share of the texts that several people label, such as 0.2. Default: 0.",
)
@click.option("--each", type=int, metavar="N", help="How many people label each of those texts. Default: 2.")
@click.option("--end", is_flag=True, help="Stop sharing out, so that people take texts as they go.")
@batch_options
def assign(
    project: Project,
    names: tuple[str, ...],
    overlap: float | None,
    each: int | None,
    end: bool,
    which: str,
    run_id: int | None,
    as_json: bool,
) -> None:
    """Share out the texts to label between the named people. With no names, show each person's progress."""
    if (end and names) or (not names and (overlap, each) != (None, None)):
        raise click.UsageError("--overlap and --each need names, and --end takes none.")
    batch = chosen_batch(project, which, run_id)
    if names or end:
        work = split_batch(project, names, overlap or 0, 2 if each is None else each, batch)
    else:
        work = batch_progress(project, batch)
    rows = [
        [
            one.name,
            f"{one.labelled:,}",
            f"{one.waiting:,}",
            f"{one.seconds_each:.1f}" if one.seconds_each else "–",
        ]
        for one in work.people
    ]
    people = [table([["Person", "Labelled", "Waiting", "Seconds a text"], *rows], "<>>>")] if rows else []
    emit(as_json, work, "\n".join([work.summary, *people]))


@project_command()
@batch_options
def agreement(project: Project, which: str, run_id: int | None, as_json: bool) -> None:
    """Show how far people agree on the texts that several of them labelled."""
    batch = chosen_batch(project, which, run_id)
    found, disputed = agreement_on(project, batch), [each.example.id for each in disputes_in(project, batch)]
    lines = [f"{found.overall.measure}: {found.overall.figure}", found.summary]
    lines += [
        f"{' and '.join(pair.people)}: {pair.agreement.figure} on {counted(pair.agreement.shared, 'text')}"
        for pair in found.pairs
    ]
    if disputed:
        lines.append(
            f"People disagree on {counted(len(disputed), 'text')}. Settle each on the app's Team page."
        )
    emit(as_json, to_json(found) | {"disputed": disputed}, "\n".join(lines))


@project_command()
@click.argument("file", type=FILE)
@click.argument("annotators", nargs=-1, required=True)
@click.option(
    "--replace-labels/--keep-labels",
    default=None,
    help="Where someone's label has changed, take the file's or keep the project's. Default: stop and say so.",
)
def answers(
    project: Project, file: Path, annotators: tuple[str, ...], replace_labels: bool | None, as_json: bool
) -> None:
    """Import several people's labels from another tool's export. Give their names as the file has them."""
    counts = collect_answers(project, file, annotators, replace_labels)
    emit(
        as_json,
        counts,
        "\n".join(f"{name} labelled {counted(count, 'text')}." for name, count in counts.items()),
    )


@click.command()
@click.argument("address", required=False)
@click.option("--remove", is_flag=True, help="Take the confirmation back.")
@json_option
def trust(address: str | None, remove: bool, as_json: bool) -> None:
    """Confirm that a model's server may see your texts. Give its address, or a name such as openai.

    A project or labeller from someone else sends nothing until you do. With no address, list the confirmed servers.
    """
    if address:
        server = ModelSettings("any", ADDRESSES.get(address.lower(), address) or OPENAI_URL)
        (servers.distrust if remove else servers.trust)(server)
    elif remove:
        raise click.UsageError("--remove needs an address.")
    emit(as_json, known := servers.trusted_servers(), "\n".join(known) or "No server is confirmed.")


def _home(folder: Path | None) -> Home:
    return Home((folder or paths.home()).expanduser(), accounts.local_user())


def _line(person: Person) -> str:
    return f"{person.name}: {person.role}. {person.scope}"
