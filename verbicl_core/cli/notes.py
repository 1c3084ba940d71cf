"""Commands for writing and reviewing notes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import click

from verbicl_core.cli import options
from verbicl_core.cli.next_steps import Suggestion, command, say_next, suggest
from verbicl_core.cli.terminal import ProgressLine, emit, one_line, say
from verbicl_core.errors import UserError
from verbicl_core.predictors.icl.recipe import PRESETS
from verbicl_core.records import Json
from verbicl_core.tasks import Task
from verbicl_core.workflow.notes import review as note_review
from verbicl_core.workflow.notes import review_jobs
from verbicl_core.workflow.notes.cards import Card, effect_sentence
from verbicl_core.workflow.notes.review import (
    Note,
    Review,
    ReviewAction,
    apply_reviews,
    card_of,
    list_cards,
    note_records,
    reviews_of,
)
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.overview import STATE_WORDS
from verbicl_core.workflow.predict.forecasts import forecast_sentence
from verbicl_core.workflow.predict.predictors import count_notes
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

_NOTES_LISTED = 3


@options.project_command()
@options.model_options
@click.option(
    "--writer",
    metavar="NAME",
    help="The model that writes the notes. Default: the project's, or else the same model.",
)
@options.writer_url_option
@options.advanced_option(
    "--zero-shot", is_flag=True, help="Find the mistakes with no examples in the prompt."
)
@options.advanced_option(
    "--label-free", is_flag=True, help="Write the notes without showing the writer the labels."
)
@options.advanced_option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    help="recommended writes a note on each cause that mistakes share, and paper one on each mistake. "
    "Default: the project's.",
)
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
    """Find the language model's mistakes on your labelled texts, and have notes written on them.

    Once you accept a note, the model sees it in its prompts.
    """
    predictor = options.announced(options.chosen_model(project.settings.model, model, base_url))
    chosen = options.chosen_writer(predictor, writer, writer_base_url)
    done = make_notes(project, predictor, chosen, progress=ProgressLine(), **choices)
    lines = [f"The model got {done.wrong:,} of {counted(done.examples, 'labelled text')} wrong."]
    if done.written:
        lines.append(
            f"Wrote {counted(done.written, 'note')} on {counted(done.cards, 'card')}. "
            "A card holds the notes on mistakes with the same cause."
        )
    else:
        lines.append("There is no new note.")
    if done.by_rule:
        lines.append(f"{done.by_rule:,} of the notes came from a template, not from the model.")
    if done.one_offs:
        lines.append(f"{counted(done.one_offs, 'mistake')} got no note, as it would only repeat the label.")
    emit(as_json, done, "\n".join(lines), _retry(done.failed))
    say_next(project, as_json)


@options.project_command()
@click.option(
    "--accept-all",
    is_flag=True,
    help="Accept every waiting note, unless it contradicts a label, another note or the guidelines.",
)
@click.option("--accept", type=options.POSITIVE, multiple=True, metavar="ID", help="Accept a note.")
@click.option("--reject", type=options.POSITIVE, multiple=True, metavar="ID", help="Reject a note.")
@click.option(
    "--edit", type=(options.POSITIVE, str), multiple=True, metavar="ID TEXT", help="Reword and accept a note."
)
@click.option(
    "--split", type=options.POSITIVE, multiple=True, metavar="ID", help="Give a note a card of its own."
)
@click.option("--whole-card", is_flag=True, help="Apply each decision to all the notes on the same card.")
@click.option(
    "--promote",
    type=options.POSITIVE,
    multiple=True,
    metavar="ID",
    help="Accept a note's card, and add it to the guidelines.",
)
@click.option("--card", type=options.POSITIVE, metavar="ID", help="List every note on this note's card.")
@click.option(
    "--check-all", is_flag=True, help="Ask the model whether each note fixes the mistake that it is about."
)
@click.option(
    "--try-all",
    is_flag=True,
    help="Ask the model what each card fixes and breaks on the other labelled texts.",
)
@click.option(
    "--dry-run", is_flag=True, help="Only say what --try-all would cost and how long it would take."
)
@options.capped
def review(
    project: Project,
    accept_all: bool,
    accept: tuple[int, ...],
    reject: tuple[int, ...],
    edit: tuple[tuple[int, str], ...],
    split: tuple[int, ...],
    whole_card: bool,
    promote: tuple[int, ...],
    card: int | None,
    check_all: bool,
    try_all: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """List the notes, or accept, edit and reject them. The model sees only those that you accept or edit.

    An ID is the number beside a note in the list. Options that take one may be repeated.
    """
    cards = list_cards(project)
    asked: dict[ReviewAction, Sequence[tuple[int, str | None]]] = {
        "edit": edit,
        "accept": [(note_id, None) for note_id in accept],
        "reject": [(note_id, None) for note_id in reject],
        "promote": [(note_id, None) for note_id in promote],
        "split": [(note_id, None) for note_id in split],
    }
    reviews = _reviews(cards, asked, whole_card)
    if card is not None:
        if reviews or accept_all or check_all or try_all or dry_run:
            raise UserError("--card only lists a card's notes. Run the other options without it.")
        chosen = card_of(cards, card)
        ids = {note.id for note in chosen.notes}
        records = [each for each in note_records(project) if each["id"] in ids]
        emit(as_json, {"notes": records}, _listed(project.task, chosen, len(ids)))
        return
    if dry_run:
        if not try_all or reviews or accept_all or check_all:
            raise UserError("--dry-run goes with --try-all alone.")
        expected = review_jobs.forecast_trial(project, len(review_jobs.untried(cards)))
        emit(as_json, expected, forecast_sentence(expected))
        return
    if not (reviews or accept_all or check_all or try_all):
        emit(as_json, {"notes": note_records(project)}, _listing(project.task, cards))
        _suggest_decisions(project, cards, as_json)
        return
    apply_reviews(project, reviews)
    done = Counter(each.action for each in reviews)
    accepted = done["accept"] + (note_review.accept_all(project) if accept_all else 0)
    counts = {"accepted": accepted, "edited": done["edit"], "rejected": done["reject"]}
    counts |= {
        key: count for key, count in (("promoted", done["promote"]), ("split", done["split"])) if count
    }
    lines = [f"{verb.capitalize()} {counted(count, 'note')}." for verb, count in counts.items() if count]
    if accept_all and (left := sum(each.marked and each.state == "pending" for each in list_cards(project))):
        counts["marked"] = left
        lines.append(
            f"{counted(left, 'card')} may contradict a label, a note or the guidelines, and must be accepted by ID."
        )
    failed = 0
    if check_all:
        checked = review_jobs.check_all(project, ProgressLine())
        counts |= asdict(checked)
        failed += checked.failed
        lines.append(
            f"{checked.fixed:,} of {counted(checked.fixed + checked.not_fixed, 'note')} fixed their own mistake."
        )
    if try_all:
        say(
            forecast_sentence(
                review_jobs.forecast_trial(project, len(review_jobs.untried(list_cards(project))))
            )
        )
        tried = review_jobs.try_notes(project, progress=ProgressLine())
        failed += tried.failed
        counts |= {"tried": tried.tried, "failed": failed}
        lines.append(
            f"Tried {counted(tried.tried, 'card')}. `verbicl review` now lists the most helpful first."
        )
    now = count_notes(project)
    text = f"{' '.join(lines) or 'No note was waiting.'} {now.sentence}"
    emit(as_json, counts | {"in_use": now.used}, text, _retry(failed))
    say_next(project, as_json, done="review" if accept_all else None)


def _suggest_decisions(project: Project, cards: Sequence[Card], as_json: bool) -> None:
    first = next((card.lead.id for card in cards if card.state in ("pending", "stale")), None)
    if first is None:
        say_next(project, as_json, done="review")
        return
    by_id = command("review", project.path, "--whole-card", "--accept", first)
    suggestions = [
        Suggestion("Accept a card by the number of a note on it, or use --reject or --edit.", by_id),
        Suggestion("Accept all the notes.", command("review", project.path, "--accept-all")),
    ]
    suggest(suggestions, as_json)


def _reviews(
    cards: Sequence[Card], asked: Mapping[ReviewAction, Sequence[tuple[int, str | None]]], whole_card: bool
) -> list[Review]:
    """Returns a review for each note that the options name. Raises UserError if one is given two verdicts."""
    reviews = {
        (each.note_id, action, each.value): each
        for action, named in asked.items()
        for note_id, text in named
        for each in (
            reviews_of(card_of(cards, note_id), action, text)
            if whole_card or action == "promote"
            else [Review(note_id, action, text)]
        )
    }
    verdicts = Counter(note_id for note_id, action, _ in reviews if action != "split")
    if twice := [note_id for note_id, count in verdicts.items() if count > 1]:
        raise UserError(
            f"Note {twice[0]} is given two verdicts. Accept, edit or reject it, but only one of these."
        )
    return list(reviews.values())


def _listing(task: Task, cards: Sequence[Card]) -> str:
    if not cards:
        return "There are no notes yet."
    total = f"{counted(len(cards), 'card')}, with {counted(sum(len(card.notes) for card in cards), 'note')}."
    return "\n\n".join([*(_listed(task, card, _NOTES_LISTED) for card in cards), total])


def _note_lines(task: Task, note: Note) -> list[str]:
    check = {True: "fixes its mistake", False: "does not fix its mistake", None: ""}[note.fixes]
    facts = ", ".join(
        filter(None, [STATE_WORDS[note.state], "from a template" if note.origin == "rule" else "", check])
    )
    mistake = f": {one_line(task.describe(note.mistake), 200)}" if note.mistake else ""
    return [f"{note.id:>4}  {facts}{mistake}", f"      Text: {one_line(note.example.text)}"]


def _listed(task: Task, card: Card, most: int) -> str:
    """Lists a card with its first notes, and with any other that has a wording of its own."""
    lines = [f"{card.convention} ({counted(len(card.notes), 'note')})"] if card.convention else []
    unlisted: Counter[str] = Counter()
    for at, note in enumerate(card.notes):
        if note.text != card.text:
            lines += [*_note_lines(task, note), f"      Its own wording: {note.text}"]
        elif at < most:
            lines += _note_lines(task, note)
        else:
            unlisted[note.state] += 1
    if unlisted:
        states = ", ".join(f"{count:,} {STATE_WORDS[state]}" for state, count in unlisted.items())
        lines.append(f"      More notes: {states}. List them with --card {card.lead.id}.")
    lines.append(f"      Note: {card.text}")
    marks = dict.fromkeys(each.sentence for own in card.contradictions.values() for each in own)
    lines += [f"      Warning: {one_line(sentence, 400)}" for sentence in marks]
    lines += [f"      {effect_sentence(card.effect)}"] if card.effect else []
    return "\n".join(lines)


def _retry(failed: int) -> list[str]:
    return [f"{counted(failed, 'call')} got no reply. Run the same command again to retry."] if failed else []
