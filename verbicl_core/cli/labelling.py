"""Commands that give the picks their labels, and that look for wrong labels."""

from pathlib import Path

import click

from verbicl_core.cli import options
from verbicl_core.cli.next_steps import Suggestion, command, say_next, suggest
from verbicl_core.cli.terminal import ProgressLine, emit, one_line, say, table
from verbicl_core.errors import UserError
from verbicl_core.records import Split
from verbicl_core.workflow.label import checking, gold, sheets
from verbicl_core.workflow.label.queue import Batch, batches_with_work
from verbicl_core.workflow.label.verdicts import read_suspects
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

_LISTED = 20
_PURPOSES = {"picks": "demonstration", "test": "reference", "audit": "audit", "review": "review"}
_HOW_TO_QUEUE = {
    "picks": "The picks belong to no run, so leave out --run.",
    "test": "Queue some test texts on the app's Label page.",
    "audit": "Draw an audit with `verbicl audit`.",
    "review": "Queue a review with `verbicl threshold`.",
}


def batch_options(function: options.Function) -> options.Function:
    """Adds the options that `chosen_batch` reads."""
    which = click.option(
        "--batch",
        "which",
        type=click.Choice(list(_PURPOSES)),
        default="picks",
        help="Which texts: the picks, the test texts queued in the app, or a run's audit or review. Default: picks.",
    )
    run = options.run_id_option(help="The run that the audit or review is of. Default: the latest.")
    return which(run(function))


def chosen_batch(project: Project, which: str, run_id: int | None) -> Batch:
    for batch in reversed(batches_with_work(project)):
        if batch.purpose == _PURPOSES[which] and run_id in (None, batch.run):
            return batch
    of_run = f" for run {run_id}" if run_id else ""
    raise UserError(f'Nothing is queued in "{which}"{of_run}. {_HOW_TO_QUEUE[which]}')


@options.project_command()
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    help="Write the texts that need a label to this .csv, .xlsx, .tsv or .jsonl file.",
)
@click.option("--from", "source", type=options.FILE, help="Save the labels that you filled in on that file.")
@click.option("--replace-labels", is_flag=True, help="Let the file change labels that are already saved.")
@batch_options
def label(
    project: Project,
    output: Path | None,
    source: Path | None,
    replace_labels: bool,
    which: str,
    run_id: int | None,
    as_json: bool,
) -> None:
    """Label without the app: write the texts to a file with -o, fill in its labels, and read it back with --from.

    With neither option, list the texts that need a label.
    """
    if output and source:
        raise click.UsageError("Give -o or --from, not both.")
    batch = chosen_batch(project, which, run_id)
    same = [] if which == "picks" else ["--batch", which, *(["--run", batch.run] if batch.run else [])]
    reading = ["label", project.path, *same, "--from"]
    if source:
        saved = sheets.save_sheet(project, source, batch, replace_labels)
        text = f"Saved {counted(saved.saved, 'label')}."
        if saved.waiting:
            text += f" There is still no label for {counted(saved.waiting, 'text')}."
        emit(as_json, saved, text, saved.remarks)
        if saved.waiting:
            sentence = (
                "Fill in the other labels, and save them. `verbicl status` shows how to go on without them."
            )
            suggest([Suggestion(sentence, command(*reading, source))], as_json)
        else:
            say_next(project, as_json)
    elif output:
        count = sheets.write_sheet(project, output, batch)
        text = f"Wrote {counted(count, 'text')} to {output}. A row that you leave blank stays unlabelled."
        names = f"The label names are: {', '.join(project.task.allowed())}."
        emit(
            as_json, {"file": output, "texts": count}, f"{text}\n{names}" if project.task.allowed() else text
        )
        suggest([Suggestion("Fill in the labels, and then save them.", command(*reading, output))], as_json)
    else:
        waiting = sheets.waiting_texts(project, batch)
        rows = [["ID", "Text"], *([each.id, one_line(each.text)] for each in waiting)]
        emit(as_json, {"waiting": waiting}, table(rows, "<<") if waiting else sheets.NOTHING_WAITS)
        say_next(project, as_json)


@options.project_command()
@click.argument("ids", nargs=-1)
@click.option("--undo", is_flag=True, help="Hide the gold again. Labels that people made or edited stay.")
def reveal(project: Project, ids: tuple[str, ...], undo: bool, as_json: bool) -> None:
    """Label the picks with their gold, the known answers that came with their file. With IDS, label only those."""
    if undo:
        count = gold.hide_gold(project, ids or None)
        emit(as_json, {"hidden": count}, f"Took back {counted(count, 'revealed label')}.")
    else:
        count = gold.reveal(project, ids or None)
        emit(as_json, {"revealed": count}, f"Labelled {counted(count, 'pick')} with the gold.")
    say_next(project, as_json)


@options.project_command("check-labels")
@click.option(
    "--split",
    type=click.Choice(["pool", "test"]),
    help="Which texts to check. Default: the pool, or the test set if only that has labels.",
)
@click.option(
    "--limit", type=options.POSITIVE, help=f"List only this many. Default: {_LISTED}, or all with --json."
)
@click.option(
    "--ask-model",
    type=options.ZERO_OR_MORE,
    default=0,
    help="Also ask the project's language model about this many of the most doubtful.",
)
@options.capped
def check_labels(
    project: Project, split: Split | None, limit: int | None, ask_model: int, as_json: bool
) -> None:
    """List the labels and gold that are most likely to be wrong, each with a suggestion."""
    labelled = checking.labelled_splits(project)
    chosen = split or next(iter(labelled), "pool")
    if split is None and len(labelled) > 1:
        say("Checking the pool. For the test set, add --split test.")
    found = checking.check_labels(project, chosen, ask_model, ProgressLine())
    queue = read_suspects(project, chosen)
    listed = [queue.cells(entry) for entry in queue.entries if entry.waiting][: limit or _LISTED]
    checked = counted(queue.check.checked if queue.check else 0, "label")
    lines = [f"Checked {checked}, and {len(found):,} may be wrong."]
    for row in listed:
        text, given, suggested = (one_line(row[name]) for name in ("text", "label", "suggested"))
        lines += [
            "",
            f"{row['id']}: {text}",
            f"      Label: {given}",
            f"      Suggested: {suggested}",
            f"      Doubt, from 0 to 1: {row['score']}",
        ]
    if found:
        cut = f"That is {len(listed):,} of the {len(found):,}. " if len(listed) < len(found) else ""
        corrected = command("export", project.path, "corrected", "-o", "corrected.csv")
        lines += [
            "",
            f"{cut}Keep or replace each on the app's Label page. Then write the corrected file:",
            f"  {corrected}",
        ]
    emit(as_json, {"suspects": found[:limit]}, "\n".join(lines))
