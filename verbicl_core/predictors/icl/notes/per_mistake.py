"""The paper's notes: a writer model explains each mistake of one example."""

import re
from collections.abc import Generator, Sequence
from contextlib import closing

from verbicl_core.errors import LabelError
from verbicl_core.models import Reply, Request, RunContext, backend_for
from verbicl_core.predictors.base import Workload
from verbicl_core.predictors.icl.notes.drafts import (
    NoteDraft,
    echoes,
    is_prose,
    mentions,
    rewrite_request,
    text_in,
)
from verbicl_core.predictors.icl.notes.mistakes import Case
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.prompt import briefing, input_lines, one_line
from verbicl_core.records import CORRECT, Json, ModelSettings, Prediction, Usage
from verbicl_core.tasks import Task, quoted
from verbicl_core.tasks.replies import json_value

_LONGEST_OUTPUT = 1_500
# A slow model writes a few words a second, so a template writes the notes that it does not reach.
_SLOW_TOKENS_EACH, _SLOW_MISTAKES = 90, 2
# For forecasts: the tokens in the model's answer with the list of its errors, and in the writer's reply.
_COMPARISON_TOKENS, _NOTE_TOKENS, _PROMPTS_SAMPLED = 80, 120, 30
_FLAT_OBJECT = re.compile(r'\{(?:[^{}"]|"(?:[^"\\]|\\.)*")*\}')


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
    return "\n\n".join([*sections, *rewrite_request(case.earlier_note, case.wish)])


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
        usable = [entry for entry in entries if is_prose(text_in(entry, "error_feedback"))]
        return [
            NoteDraft(None, text_in(e, "error_feedback"), "model", text_in(e, "error_description"))
            for e in usable
        ]
    ids = [str(entry.get("error_id")) for entry in entries]
    from_one = ids == [str(number + 1) for number in range(len(case.mistakes))]
    by_id = dict(zip(reversed(ids), reversed(entries), strict=True))
    drafts = []
    for number, mistake in enumerate(case.mistakes):
        entry = by_id.get(str(number + from_one), {})
        text = text_in(entry, "error_feedback")
        diagnosis = text_in(entry, "error_description")
        given = [diagnosis, case.example.text, *map(task.describe, case.mistakes)]
        if is_prose(text) and mentions(text, task.mistake_terms(mistake)) and not echoes(text, given):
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
