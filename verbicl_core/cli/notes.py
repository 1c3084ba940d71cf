"""Commands for writing and reviewing notes."""

from collections import Counter
from dataclasses import asdict

import click

from verbicl_core.cli import options
from verbicl_core.cli.terminal import ProgressLine, emit
from verbicl_core.errors import UserError
from verbicl_core.records import Json
from verbicl_core.workflow.notes import review as note_review
from verbicl_core.workflow.notes import review_jobs
from verbicl_core.workflow.notes.review import Review, apply_reviews, note_records
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.predict.predictors import count_notes
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted


@options.project_command()
@options.model_options
@click.option("--writer", help="The model that writes the notes. Default: the predicting model.")
@options.writer_url_option
@click.option("--zero-shot", is_flag=True, help="Find mistakes with no demonstrations.")
@click.option("--label-free", is_flag=True, help="Have the writer criticise without seeing the label.")
@options.concurrency_option
@options.capped
def notes(
    project: Project,
    model: str | None,
    base_url: str | None,
    writer: str | None,
    writer_base_url: str | None,
    as_json: bool,
    **choices: Json,
) -> None:
    """Predict each labelled example from the others, and write a note on each mistake."""
    predictor = options.announced(options.chosen_model(project.settings.model, model, base_url))
    chosen = options.chosen_writer(predictor, writer, writer_base_url)
    done = make_notes(project, predictor, chosen, progress=ProgressLine(), **choices)
    text = (
        f"The model got {done.wrong} of {done.examples} examples wrong. "
        f"{counted(done.written, 'new note')} to review, {done.by_rule} made by rule."
    )
    emit(as_json, done, text, _retry(done.failed))


@options.project_command()
@click.option("--accept-all", is_flag=True, help="Accept every pending note, after any other verdicts.")
@click.option("--accept", type=options.POSITIVE, multiple=True, metavar="ID", help="Accept a note.")
@click.option("--reject", type=options.POSITIVE, multiple=True, metavar="ID", help="Reject a note.")
@click.option(
    "--edit", type=(options.POSITIVE, str), multiple=True, metavar="ID TEXT", help="Reword and accept a note."
)
@click.option("--check-all", is_flag=True, help="See which notes fix their own mistake.")
@options.capped
def review(
    project: Project,
    accept_all: bool,
    accept: tuple[int, ...],
    reject: tuple[int, ...],
    edit: tuple[tuple[int, str], ...],
    check_all: bool,
    as_json: bool,
) -> None:
    """List the notes, or give verdicts on them. Options that take an ID can be repeated."""
    reviews = [
        *(Review(note_id, "edit", text) for note_id, text in edit),
        *(Review(note_id, "accept") for note_id in dict.fromkeys(accept)),
        *(Review(note_id, "reject") for note_id in dict.fromkeys(reject)),
    ]
    if not (reviews or accept_all or check_all):
        records = note_records(project)
        listing = "\n".join(_listed(record) for record in records)
        emit(as_json, {"notes": records}, listing or "There are no notes yet. Run `verbicl notes`.")
        return
    verdicts = Counter(each.note_id for each in reviews)
    if twice := [note_id for note_id, count in verdicts.items() if count > 1]:
        raise UserError(f"Note {twice[0]} is given two verdicts. Give it one.")
    apply_reviews(project, reviews)
    accepted = len(set(accept)) + (note_review.accept_all(project) if accept_all else 0)
    counts = {"accepted": accepted, "edited": len(edit), "rejected": len(set(reject))}
    lines = [f"{verb.capitalize()} {counted(count, 'note')}." for verb, count in counts.items() if count]
    if check_all:
        checked = review_jobs.check_all(project, ProgressLine())
        counts |= asdict(checked)
        lines.append(
            f"{checked.fixed:,} of {counted(checked.fixed + checked.not_fixed, 'note')} fixed the mistake."
        )
    now = count_notes(project)
    text = f"{' '.join(lines) or 'No note was pending.'} {now.sentence}"
    emit(as_json, counts | {"in_use": now.used}, text, _retry(counts.get("failed", 0)))


def _listed(record: dict[str, Json]) -> str:
    check = {True: "fixes its mistake", False: "does not fix its mistake", None: ""}[record["fixes"]]
    facts = [record["state"], record["kind"], "made by rule" if record["origin"] == "rule" else "", check]
    about = " ".join(record["text"].split())[:100]
    return f"{record['id']:>4}  {', '.join(filter(None, facts))}\n      On:   {about}\n      Note: {record['note']}"


def _retry(failed: int) -> list[str]:
    return [f"{counted(failed, 'call')} got no reply. Run the same command again to retry."] if failed else []
