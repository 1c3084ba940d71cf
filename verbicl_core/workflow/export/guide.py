"""The guidelines, definitions and accepted notes as one Markdown file."""

import re
from collections import defaultdict

from verbicl_core.store.notes import Note
from verbicl_core.workflow.notes.reviewing import list_notes
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import markdown_text

# What would open a list, or underline a heading, at the start of a line.
_OPENING = re.compile(r"^(?:(\d+)(?=[.)])|(?=[-+=:]))")


def guide(project: Project) -> str:
    task = project.task
    blocks = [f"# {_line(project.name)}: labelling guide", task.summary]
    if task.spec.guidelines:
        paragraphs = re.split(r"\n\s*\n", task.spec.guidelines.strip())
        blocks += ["## Guidelines", *("  \n".join(map(_line, each.splitlines())) for each in paragraphs)]
    for vocabulary, title in task.vocabularies.items():
        if terms := task.terms(vocabulary):
            lines = (
                f"- **{_line(t.name)}**" + (f": {_line(t.definition)}" if t.definition else "") for t in terms
            )
            blocks += [f"## {title.removesuffix(' to explain (optional)')}", "\n".join(lines)]
    by_example: dict[str, list[Note]] = defaultdict(list)
    for note in list_notes(project):
        if note.in_use:
            by_example[note.example.id].append(note)
    if by_example:
        blocks.append("## Notes from examples")
    for notes in by_example.values():
        example, label = notes[0].example, notes[0].current_label
        answer = "; ".join(map(str.strip, task.outline(label))) if task.marks_text else task.render(label)
        blocks += [
            f"### Example {_line(example.id)}",
            f"> {_line(example.text)}",
            *(f"{_line(name)}: {_line(value)}" for name, value in example.context.items()),
            f"**Label:** {_line(answer) or 'nothing to mark'}",
            "\n".join(f"- {_line(note.text)}" for note in notes),
        ]
    return "\n\n".join(blocks) + "\n"


def _line(text: str) -> str:
    return _OPENING.sub(r"\1\\", markdown_text(text))
