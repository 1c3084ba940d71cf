"""Commands for the people who share the app, for their work, and for the servers that may see your texts."""

from pathlib import Path

import click

from verbicl_core import paths
from verbicl_core.cli.options import FILE, home_option, json_option, project_command, run_id_option
from verbicl_core.cli.terminal import emit
from verbicl_core.errors import UserError
from verbicl_core.models import trust as servers
from verbicl_core.models.servers import ADDRESSES, OPENAI_URL
from verbicl_core.records import ModelSettings, to_json
from verbicl_core.workflow import accounts
from verbicl_core.workflow.accounts import URL_VARIABLE, url_for_links
from verbicl_core.workflow.label.assignment import batch_progress, split_batch
from verbicl_core.workflow.label.queue import Batch, batches_with_work
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import Home
from verbicl_core.workflow.roles import ABILITIES, Person, Role
from verbicl_core.workflow.team.adjudication import agreement_on, disputes_in
from verbicl_core.workflow.team.answers import collect_answers

_ROLE = click.Choice(list(ABILITIES), case_sensitive=False)
_projects_option = click.option(
    "--project", "projects", multiple=True, help="Limit them to this project. Repeat it for more."
)
_email_option = click.option("--email", help="Their address at your identity provider, to sign in there.")
_PURPOSES = {"picks": "demonstration", "test": "reference", "audit": "audit", "review": "review"}
_batch_option = click.option(
    "--batch", "which", type=click.Choice(list(_PURPOSES)), default="picks", help="Default: picks."
)
_run_option = run_id_option(help="Whose audit or review. Default: the latest.")


@click.command()
@click.argument("name")
@click.option("--role", type=_ROLE, help="Default: owner for the first person, then annotator.")
@_projects_option
@_email_option
@click.option("--url", envvar=URL_VARIABLE, help="The app's address. Default: the last one given.")
@click.option(
    "--days",
    type=click.IntRange(1, 90),
    default=accounts.LINK_DAYS,
    help="How long the link lasts. Default: 7.",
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
    """Add a person and print their link, or print a new link for someone in the team."""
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
    remark = f"{_line(person)}. Send this to them alone; it works once."
    emit(as_json, to_json(person) | {"link": link}, link, [remark])


@click.command()
@home_option
@json_option
def people(home: Path | None, as_json: bool) -> None:
    """List the team."""
    here = _home(home)
    found = accounts.members(here.folder, here.person)
    lines = [
        f"{_line(each.person)}. {each.status}{f' ({each.email})' if each.email else ''}." for each in found
    ]
    emit(as_json, found, "\n".join(lines) or "Nobody yet. Start with `verbicl invite YOUR_NAME --url URL`.")


@click.command("person")
@click.argument("name")
@click.option("--role", type=_ROLE, help="Their new role.")
@_projects_option
@click.option("--all-projects", is_flag=True, help="Lift the limit on their projects.")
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
@click.option("--keep", is_flag=True, help="Keep them in the team, and only end their link and sign-ins.")
@home_option
@json_option
def revoke(name: str, keep: bool, home: Path | None, as_json: bool) -> None:
    """Remove a person from the team. Their work stays."""
    here = _home(home)
    (accounts.revoke if keep else accounts.remove_person)(here.folder, here.person, name)
    text = f"{name} is signed out everywhere, and has no link." if keep else f"{name} was removed."
    text += " Examples that they had yet to label go to the others."
    emit(as_json, {"name": name, "removed": not keep}, text)


@project_command()
@click.argument("names", nargs=-1)
@click.option("--overlap", type=float, help="The share that goes to several people, such as 0.2. Default: 0.")
@click.option("--each", type=int, help="How many people get each shared example. Default: 2.")
@click.option("--end", is_flag=True, help="End the split, so that people take examples as they go.")
@_batch_option
@_run_option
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
    """Split a batch between the named people. With no names, show each person's progress and pace."""
    if (end and names) or (not names and (overlap, each) != (None, None)):
        raise click.UsageError("Give names, with any --overlap and --each, or --end alone.")
    batch = _batch(project, which, run_id)
    if names or end:
        work = split_batch(project, names, overlap or 0, 2 if each is None else each, batch)
    else:
        work = batch_progress(project, batch)
    lines = [
        f"{one.name}: {one.labelled:,} labelled, {one.waiting:,} waiting"
        + (f", {one.seconds_each:.1f} s each" if one.seconds_each else "")
        for one in work.people
    ]
    emit(as_json, work, "\n".join([work.summary, *lines]))


@project_command()
@_batch_option
@_run_option
def agreement(project: Project, which: str, run_id: int | None, as_json: bool) -> None:
    """Show how far people agree on the examples that several of them labelled."""
    batch = _batch(project, which, run_id)
    found, disputed = agreement_on(project, batch), [each.example.id for each in disputes_in(project, batch)]
    lines = [f"{found.overall.measure}: {found.overall.figure}", found.summary]
    lines += [
        f"{' and '.join(pair.people)}: {pair.agreement.figure} on {pair.agreement.shared:,}"
        for pair in found.pairs
    ]
    if disputed:
        lines.append(f"{len(disputed):,} to settle, under Disputes on the Team page.")
    emit(as_json, to_json(found) | {"disputed": disputed}, "\n".join(lines))


@project_command()
@click.argument("file", type=FILE)
@click.argument("annotators", nargs=-1, required=True)
@click.option(
    "--replace-labels/--keep-labels",
    default=None,
    help="Where someone's answer has changed, take the file's or keep the project's. Default: stop.",
)
def answers(
    project: Project, file: Path, annotators: tuple[str, ...], replace_labels: bool | None, as_json: bool
) -> None:
    """Import several annotators' answers from one file, each under their own name."""
    counts = collect_answers(project, file, annotators, replace_labels)
    emit(as_json, counts, "\n".join(f"{name}: {count:,} labelled" for name, count in counts.items()))


@click.command()
@click.argument("address", required=False)
@click.option("--remove", is_flag=True, help="Take the confirmation back.")
@json_option
def trust(address: str | None, remove: bool, as_json: bool) -> None:
    """Confirm that a server, by address or a name like "openai", may see your texts. With none, list those that may."""
    if address:
        server = ModelSettings("any", ADDRESSES.get(address.lower(), address) or OPENAI_URL)
        (servers.distrust if remove else servers.trust)(server)
    elif remove:
        raise click.UsageError("--remove needs an address.")
    emit(as_json, known := servers.trusted_servers(), "\n".join(known) or "No server is confirmed.")


def _batch(project: Project, which: str, run_id: int | None) -> Batch:
    for batch in reversed(batches_with_work(project)):
        if batch.purpose == _PURPOSES[which] and run_id in (None, batch.run):
            return batch
    of_run = f" for run {run_id}" if run_id else ""
    raise UserError(f'Nothing is queued in "{which}"{of_run}. Check --batch and --run.')


def _home(folder: Path | None) -> Home:
    return Home((folder or paths.home()).expanduser(), accounts.local_user())


def _line(person: Person) -> str:
    return f"{person.name}: {person.role}. {person.scope}"
