"""Small files to import, and what a project holds afterwards."""

import json

from verbicl_core.store import examples
from verbicl_core.workflow.export import export


def file_of(folder, content, name="rows.csv"):
    """Text as it is, or records as JSONL."""
    text = content if isinstance(content, str) else "".join(json.dumps(each) + "\n" for each in content)
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def texts(project, split):
    with project.read() as db:
        return [example.text for example in examples.of_split(db, split)]


def gold(project, split):
    with project.read() as db:
        return examples.gold(db, split)


def exported(project, subject, **options):
    return [json.loads(line) for line in export(project, subject, **options).data.splitlines()]
