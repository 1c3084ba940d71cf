"""What a person can do about a run's mistake: correct its gold, write a note, or edit the guidelines.

Each is recorded with the text that it came from, so that a later score can say how far it was tuned on its own texts.
"""

from dataclasses import dataclass, replace
from uuid import uuid4

from verbicl_core.errors import ConflictError, UserError
from verbicl_core.metrics.leakage import newly_quotes
from verbicl_core.records import CORRECT, Demonstration, Example, Json, Label
from verbicl_core.store import examples, fixes, labels, runs
from verbicl_core.store.batches import DEMONSTRATIONS, REFERENCE, Batch
from verbicl_core.store.fixes import Fix as Fix
from verbicl_core.store.fixes import FixKind, Part
from verbicl_core.store.labels import LabelRow
from verbicl_core.store.runs import Run
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.label.assignment import has_hidden_picks
from verbicl_core.workflow.label.queue import Entry, Queue, label_summary, whole_queue
from verbicl_core.workflow.notes.review import add_note
from verbicl_core.workflow.project import Project, read_settings, write_settings
from verbicl_core.workflow.results.comparisons import headline_run, model_run_of
from verbicl_core.workflow.results.development import part_to_tune
from verbicl_core.workflow.results.evaluation import EvaluatedExample, EvaluatedRun, evaluate

# The editor takes the imported gold for a saved label with this key.
_IMPORTED = "imported gold"


@dataclass(frozen=True)
class Mistake:
    """Holds a scored text that is not wholly right. `predicted` is None where there was no usable answer."""

    id: str
    text: str
    label: Label
    predicted: Label
    errors: list[str]


def mistakes(
    project: Project, run_id: int | str | None = None, scoring: str = "strict", part: Part | None = None
) -> list[Mistake]:
    """Lists a run's mistakes. They are by default those in the development split, if there is one."""
    run = headline_run(project, run_id)
    evaluated = evaluate(project, run.id, scoring, part=part or part_to_tune(project, run))
    return [
        Mistake(
            each.example.id,
            each.example.text,
            each.truth,
            each.prediction.answer.label if each.prediction.answer else None,
            [evaluated.task.describe(row) for row in each.outcomes if row.kind != CORRECT],
        )
        for each in evaluated.examples
        if not each.right
    ]


def list_fixes(project: Project, run: Run) -> list[Fix]:
    """Returns the fixes made from texts of this run's split, newest first."""
    with project.read() as db:
        return fixes.listed(db, run.split)[::-1]


def scored_example(
    project: Project, example_id: str, run_id: int | str | None = None
) -> tuple[EvaluatedRun, EvaluatedExample]:
    """Finds a scored text in a run, on whichever side of the development split it lies."""
    run = headline_run(project, run_id)
    with project.read() as db:
        in_dev = run.split == "test" and example_id in fixes.development_ids(db)
    evaluated = evaluate(project, run.id, part="dev" if in_dev else "test")
    if example_id not in evaluated.by_id:
        raise UserError(f'Run {run.id} has no scored text "{example_id}". `verbicl mistakes` lists the ids.')
    return evaluated, evaluated.by_id[example_id]


def gold_queue(project: Project, example_id: str, run_id: int | str | None = None) -> Queue:
    """Returns a queue of just this scored text, with the label that it is scored against, for an editor."""
    project.person.require("review")
    evaluated, scored = scored_example(project, example_id, run_id)
    queue = whole_queue(project, _batch_of(evaluated))
    entry = queue.find(example_id) or Entry(
        scored.example, 1, False, False, None, [], None, None, None, False
    )
    saved = entry.saved or LabelRow(example_id, scored.truth, "imported", "", key=_IMPORTED, at="")
    return replace(queue, entries=[replace(entry, number=1, saved=saved, suggestion=None, has_gold=False)])


def _batch_of(evaluated: EvaluatedRun) -> Batch:
    return evaluated.sample.audit.sample if evaluated.sample else REFERENCE


def correct_gold(project: Project, example_id: str, label: Json, run_id: int | str | None = None) -> bool:
    """Gives a scored text another label, and returns False if it had that one already.

    The label is a new row, so the imported gold and every earlier label are kept. Every run is scored against it.
    """
    [entry] = gold_queue(project, example_id, run_id).entries
    save = Save(uuid4().hex, example_id, label, entry.saved.key if entry.saved else None)
    return save_correction(project, save, run_id)


def save_correction(project: Project, save: Save, run_id: int | str | None = None) -> bool:
    """Does as `correct_gold` for an editor. Raises ConflictError if the label has changed since it was opened."""
    project.person.require("review")
    evaluated, scored = scored_example(project, save.example_id, run_id)
    task, text = project.task, scored.example.text
    label = task.validate(text, save.label)
    with project.read() as db:
        is_resent = labels.has(db, save.key)
    if task.same(text, label, scored.truth) and not is_resent:
        return False
    save = replace(save, replaces=None if save.replaces == _IMPORTED else save.replaces, seconds=None)
    is_new = save_label(project, save, _batch_of(evaluated), adjudicate=True)
    wording = f"{label_summary(task, scored.truth)} → {label_summary(task, label)}"
    _record(project, save.key, "gold", evaluated.run, save.example_id, wording)
    return is_new


def restore_gold(project: Project, example_id: str, run_id: int | str | None = None) -> bool:
    """Scores a test text against its imported gold again. The correction stays in its history."""
    project.person.require("review")
    evaluated, _ = scored_example(project, example_id, run_id)
    with project.read() as db:
        imported = {} if evaluated.sample else examples.gold(db, "test", [example_id])
    if not imported:
        raise UserError(f'Text "{example_id}" is not a test text that came with gold. Correct it instead.')
    return correct_gold(project, example_id, imported[example_id], evaluated.run.id)


def note_hosts(project: Project, example_id: str, run_id: int | str | None = None) -> list[Demonstration]:
    """Lists the labelled examples that a note on this mistake could go with, the best first.

    A note is shown with its example, so these are the ones that the text's prompt held. Those with the classes
    that the answer lacked come first.
    """
    project.person.require("review")
    if has_hidden_picks(project):
        raise UserError("Label the texts that you share with other people before you write a note.")
    evaluated, scored = scored_example(project, example_id, run_id)
    prediction, model_run = scored.prediction, model_run_of(project, evaluated.run)
    with project.read() as db:
        if model_run and not prediction.calls:
            prediction = next(
                (each for _, each in runs.predictions_among(db, model_run.id, [example_id])), prediction
            )
        current = labels.current(db, DEMONSTRATIONS)
        shown = [each for call in prediction.calls for each in call.demonstration_ids]
        # A piece of a long example has that example's id and a number.
        ids = [each if each in current else each.rpartition("#")[0] for each in shown or prediction.nearest]
        ids = [each for each in dict.fromkeys(ids) if each in current] or list(current)
        texts = examples.with_ids(db, "pool", ids)
    task = evaluated.task
    wrong = [row for row in scored.outcomes if row.kind != CORRECT]
    wanted = {item.type for row in wrong if (item := row.gold or row.predicted)}
    hosts = [Demonstration(texts[each], current[each].label) for each in ids]
    return sorted(hosts, key=lambda each: not wanted & {item.type for item in task.items(each.label)})


def note_mistake(
    project: Project,
    example_id: str,
    text: str,
    run_id: int | str | None = None,
    *,
    host: str | None = None,
    key: str | None = None,
) -> str:
    """Writes a note about a mistake, and returns the id of the labelled example that it goes with.

    The scored text and its gold never enter a prompt. The note goes with `host`, by default the first of
    `note_hosts`. Raises UserError if it quotes a text that is not in the development split.
    """
    hosts, key = note_hosts(project, example_id, run_id), key or uuid4().hex
    evaluated, scored = scored_example(project, example_id, run_id)
    if not hosts:
        raise UserError(
            "A note goes with a labelled example, and there is none. Edit the guidelines instead."
        )
    if not text.strip():
        raise UserError("A note cannot be empty. Write the rule that would have prevented this mistake.")
    host = host or hosts[0].example.id
    known = next((each.example.text for each in hosts if each.example.id == host), "")
    _refuse_quotation("note", text, evaluated, scored.example, known)
    add_note(project, host, text, key=key)
    _record(project, key, "note", evaluated.run, example_id, " ".join(text.split()))
    return host


def edit_guidelines(
    project: Project,
    example_id: str,
    guidelines: str,
    run_id: int | str | None = None,
    *,
    seen: str | None = None,
) -> bool:
    """Replaces the guidelines because of a mistake, and returns False if they said this already.

    Raises ConflictError if they are no longer as `seen`, and UserError if the edit quotes a text that is not in
    the development split.
    """
    project.person.require("manage")
    (evaluated, scored), guidelines = scored_example(project, example_id, run_id), guidelines.strip()
    with project.write() as db:
        settings, run = read_settings(db), evaluated.run
        before = settings.spec.guidelines
        if guidelines == before.strip():
            return False
        if seen not in (None, before):
            raise ConflictError(
                "The guidelines were changed elsewhere after you opened them, so yours were not saved."
            )
        _refuse_quotation("edit", guidelines, evaluated, scored.example, before)
        write_settings(db, replace(settings, spec=replace(settings.spec, guidelines=guidelines)))
        added = "\n".join(line for line in guidelines.splitlines() if line not in before.splitlines())
        fixes.add(db, uuid4().hex, "guidelines", run.split, example_id, run.id, added, project.author)
    return True


def _refuse_quotation(what: str, wording: str, evaluated: EvaluatedRun, example: Example, known: str) -> None:
    if evaluated.part == "test" and newly_quotes(wording, example.text, known):
        raise UserError(
            f"This {what} quotes the scored text, which would give its answer away in a prompt. Nothing was saved. "
            "State the rule in your own words."
        )


def _record(project: Project, key: str, kind: FixKind, run: Run, example_id: str, wording: str) -> None:
    with project.write("review") as db:
        fixes.add(db, key, kind, run.split, example_id, run.id, wording, project.author)
