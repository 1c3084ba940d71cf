"""Error notes: finding a model's mistakes, having a writer model explain each, and checking that a note helps."""

import re
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

from verbicl_core.errors import LabelError
from verbicl_core.models import Reply, Request, RunContext, backend_for
from verbicl_core.predictors.base import Workload
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.prompt import briefing, input_lines, one_line
from verbicl_core.predictors.icl.questions import Question
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import (
    CORRECT,
    Example,
    Item,
    Json,
    Label,
    ModelSettings,
    Outcome,
    Prediction,
    Usage,
)
from verbicl_core.tasks import Task, quoted
from verbicl_core.tasks.grounding import overlap
from verbicl_core.tasks.replies import json_value

Origin = Literal["model", "rule", "person"]

_FEWEST_WORDS, _LONGEST_NOTE = 4, 600
_LONGEST_OUTPUT = 1_500
# A slow model writes a few words a second, so the mistakes that it does not reach get notes by rule.
_SLOW_TOKENS_EACH, _SLOW_MISTAKES = 90, 2
# For forecasts: the tokens in the model's answer with the list of its errors, and in the writer's reply.
_COMPARISON_TOKENS, _NOTE_TOKENS, _PROMPTS_SAMPLED = 80, 120, 30
_FLAT_OBJECT = re.compile(r'\{(?:[^{}"]|"(?:[^"\\]|\\.)*")*\}')
_EMPTY_WORDS = re.compile("an?|and|are|as|at|be|by|for|from|in|is|it|not|of|on|or|that|the|this|to|with")


@dataclass(frozen=True)
class Case:
    """A prediction to write about. With no label it is a self-critique, and there are no mistakes to list."""

    example: Example
    prediction: Prediction
    label: Label = None
    mistakes: tuple[Outcome, ...] = ()
    # For a rewrite: the wording that was not good enough, and what the reviewer asks for.
    earlier_note: str = ""
    wish: str = ""


@dataclass(frozen=True)
class NoteDraft:
    """A note before review. `set_aside` is the writer's wording, where a rule's note took its place."""

    mistake: Outcome | None
    text: str
    origin: Origin
    diagnosis: str = ""
    set_aside: str = ""


def mistakes_in(task: Task, example: Example, label: Label, prediction: Prediction) -> tuple[Outcome, ...]:
    return tuple(row for row in task.compare(example, label, prediction.answer) if row.kind != CORRECT)


def critic(predictor: InContextPredictor, zero_shot: bool = False) -> InContextPredictor:
    """Returns the predictor whose mistakes get notes. No note, grammar or reranker helps it."""
    recipe = predictor.recipe
    plain = Recipe(recipe.retriever, 0 if zero_shot else recipe.shots, "none", seed=recipe.seed)
    return replace(predictor.without_notes(), recipe=plain, mode="leave-one-out")


def cases_for(
    predictor: InContextPredictor, predicted: Mapping[str, Prediction], label_free: bool = False
) -> list[Case]:
    """Lists the wrong predictions. A self-critique takes every one, since choosing among them would leak the labels."""
    answered = [(each, predicted[each.example.id]) for each in predictor.demonstrations]
    answered = [(each, prediction) for each, prediction in answered if prediction.status != "failed"]
    if label_free:
        return [Case(each.example, prediction) for each, prediction in answered]
    return [
        Case(each.example, prediction, each.label, mistakes)
        for each, prediction in answered
        if (mistakes := mistakes_in(predictor.task, each.example, each.label, prediction))
    ]


def write_notes(
    task: Task, cases: Sequence[Case], writer: ModelSettings, context: RunContext
) -> Generator[tuple[Case, list[NoteDraft] | None, Usage], None, None]:
    """Yields each case as it finishes, with its drafts and their usage. With no reply, the drafts are None."""
    requests = (note_request(task, case, writer) for case in cases)
    context.progress("Writing notes", 0, len(cases))
    with closing(backend_for(writer).generate(requests, context)) as stream:
        for done, (index, reply) in enumerate(stream, 1):
            drafts = None if reply.finish == "failed" else read_notes(task, cases[index], reply)
            yield cases[index], drafts, reply.usage
            context.progress("Writing notes", done, len(cases))


def estimate_writing(predictor: InContextPredictor, writer: ModelSettings) -> Workload:
    """Estimates the writer's calls at their most, as if every demonstration were predicted wrongly."""
    sample = predictor.demonstrations[:_PROMPTS_SAMPLED]
    cases = [Case(each.example, Prediction(each.example.id, "invalid"), each.label) for each in sample]
    read = backend_for(writer).mean_tokens([note_prompt(predictor.task, case) for case in cases] or [""])
    return Workload(writer, len(predictor.demonstrations), read + _COMPARISON_TOKENS, _NOTE_TOKENS)


def note_request(task: Task, case: Case, writer: ModelSettings) -> Request:
    count = max(1, len(case.mistakes))
    opening = '{"Output Eval": "'
    if case.mistakes:
        opening += (
            f'Incorrect", "Error Analysis": [{{"error_id": 0, "error_type": "{case.mistakes[0].kind}", '
            '"error_description": "'
        )
    is_fast = backend_for(writer).capabilities.parallel
    room = 1024 + 200 * count if is_fast else _SLOW_TOKENS_EACH * min(count, _SLOW_MISTAKES)
    return Request(note_prompt(task, case), max_tokens=room, continues=False, opening=opening)


def note_prompt(task: Task, case: Case) -> str:
    """Builds the writer's prompt. What never changes comes first, so that a model can reuse its work on it."""
    if case.label is None:
        job = (
            "Judge the output by the task alone. List each error that you find. If there is none, set "
            '"Output Eval" to "Correct" and "Error Analysis" to "NA".'
        )
    else:
        job = "The ground truth is right. Write one entry for each numbered error, under its number."
    answer = case.prediction.answer
    output = " ".join(call.reply for call in case.prediction.calls)[:_LONGEST_OUTPUT]
    sections = [
        "Review a model's output on a labelling task, and write notes that prevent its errors next time.",
        f"### Task Description\n{briefing(task)}",
        f"### Evaluation Criteria\n{job}",
        # Described, not shown: a small model copies a template's placeholders word for word.
        '### Output Format\nAnswer with one JSON object. It has the key "Output Eval" ("Correct" or '
        '"Incorrect") and the key "Error Analysis", a list of objects with these four keys in this order:\n'
        '- "error_id": a number, from 0\n'
        f'- "error_type": one of {quoted(task.error_kinds)}\n'
        '- "error_description": a sentence on what went wrong and why\n'
        '- "error_feedback": one or two sentences that tell the model what to do. Make it a concrete rule that '
        "names the words or labels concerned, and that would also get similar inputs right.",
        "\n".join(
            [
                "### Case",
                *input_lines(case.example),
                *([] if case.label is None else [f"Ground Truth: {task.render(case.label)}"]),
                f"Model Output: {task.render(answer.label) if answer and not answer.unaligned else one_line(output)}",
                *_comparison(task, case),
            ]
        ),
    ]
    if case.earlier_note:
        wish = f" The reviewer asks: {one_line(case.wish)}" if case.wish.strip() else ""
        sections.append(
            f'This note was not good enough: "{one_line(case.earlier_note)}" Write a better one.{wish}'
        )
    return "\n\n".join(sections)


def _comparison(task: Task, case: Case) -> list[str]:
    if case.label is None:
        return []
    rows = task.compare(case.example, case.label, case.prediction.answer)
    right = [one_line(row.gold.text) for row in rows if row.kind == CORRECT and row.gold]
    errors = [f"[{i}] {row.kind}: {one_line(task.describe(row))}" for i, row in enumerate(case.mistakes)]
    return [*([f"Correct Predictions: {quoted(right)}"] if right else []), "Errors:", *errors]


def read_notes(task: Task, case: Case, reply: Reply) -> list[NoteDraft]:
    entries = _entries(reply.text)
    if case.label is None:
        usable = [entry for entry in entries if _is_prose(_field(entry, "error_feedback"))]
        return [
            NoteDraft(None, _field(e, "error_feedback"), "model", _field(e, "error_description"))
            for e in usable
        ]
    ids = [str(entry.get("error_id")) for entry in entries]
    from_one = ids == [str(number + 1) for number in range(len(case.mistakes))]
    by_id = dict(zip(reversed(ids), reversed(entries), strict=True))
    drafts = []
    for number, mistake in enumerate(case.mistakes):
        entry = by_id.get(str(number + from_one), {})
        text = _field(entry, "error_feedback")
        diagnosis = _field(entry, "error_description")
        given = [diagnosis, case.example.text, *map(task.describe, case.mistakes)]
        if _is_prose(text) and _mentions(text, task.mistake_terms(mistake)) and not _echoes(text, given):
            drafts.append(NoteDraft(mistake, text, "model", diagnosis))
        else:
            drafts.append(NoteDraft(mistake, task.rule_note(case.example, mistake), "rule", set_aside=text))
    return drafts


def _entries(reply: str) -> list[dict[str, Json]]:
    try:
        whole = json_value(reply)
    except LabelError:
        whole = None
    if isinstance(whole, dict) and "Error Analysis" in whole:
        analysis = whole["Error Analysis"]
        return [entry for entry in analysis if isinstance(entry, dict)] if isinstance(analysis, list) else []
    # A reply that was cut off may still hold entries that are whole.
    entries = []
    for match in _FLAT_OBJECT.finditer(reply):
        try:
            entries.append(json_value(match[0]))
        except LabelError:
            continue
    return [entry for entry in entries if isinstance(entry, dict)]


def _field(entry: dict[str, Json], name: str) -> str:
    value = entry.get(name)
    return one_line(value) if isinstance(value, str) else ""


def _is_prose(text: str) -> bool:
    wordy = len(text.split()) >= _FEWEST_WORDS or not text.isascii()
    return wordy and 10 <= len(text) <= _LONGEST_NOTE


def _echoes(text: str, given: Sequence[str]) -> bool:
    """Returns whether the note only repeats what the writer was given, as small models often do."""
    written = _letters(text)
    return any(written in _letters(each) for each in given)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _mentions(text: str, terms: str) -> bool:
    written = text.casefold()
    words = {word for word in re.findall(r"[^\W_]+", terms.casefold()) if not _EMPTY_WORDS.fullmatch(word)}
    # A long word may be inflected, and a word in an unspaced script has no edges to match.
    return any(
        word in written
        if len(word) > 3 or not word.isascii()
        else re.search(rf"(?<![a-z0-9]){word}(?![a-z0-9])", written)
        for word in words
    )


@dataclass(frozen=True)
class Check:
    """A note to check, with the prediction that held its mistake. With no `mistake`, the whole answer must be right."""

    example: Example
    label: Label
    prediction: Prediction
    mistake: Outcome | None
    text: str


def check_notes(
    predictor: InContextPredictor, checks: Sequence[Check], context: RunContext
) -> Generator[tuple[int, bool | None, Prediction], None, None]:
    """Asks each question again with its note, and yields its position, whether it is fixed, and the new prediction.

    `predictor` made the first predictions. Their demonstrations are shown again, so the example's own label never
    is. With no reply, whether it is fixed is None.
    """
    questions = (
        Question(each.example, tuple(replace(call, reply="") for call in each.prediction.calls), (each.text,))
        for each in checks
    )
    with closing(predictor.answer(questions, context)) as stream:
        for index, again in stream:
            yield (
                index,
                None if again.status == "failed" else is_fixed(predictor.task, checks[index], again),
                again,
            )


def is_fixed(task: Task, check: Check, again: Prediction) -> bool:
    """Returns whether the mistake is gone and has not come back in another shape. Other mistakes may remain."""
    if again.answer is None:
        return False
    left, mistake = mistakes_in(task, check.example, check.label, again), check.mistake
    if mistake is None:
        return not left
    others = set(mistakes_in(task, check.example, check.label, check.prediction)) - {mistake}
    return not any(
        (mistake.gold and row.gold == mistake.gold)
        or (row not in others and _same_place(row.predicted, mistake.predicted))
        for row in left
    )


def _same_place(one: Item | None, other: Item | None) -> bool:
    if one is None or other is None:
        return False
    if not (one.fragments and other.fragments):
        return one.text == other.text
    return overlap(one.fragments, other.fragments) > 0
