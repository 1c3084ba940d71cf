"""The small built-in samples, one for each task kind."""

import json
import tomllib
from dataclasses import dataclass
from pathlib import Path

from verbicl_core.errors import UserError
from verbicl_core.paths import DATA
from verbicl_core.records import Example, Label, TaskSpec, Term
from verbicl_core.tasks import task_for
from verbicl_core.workflow.data.imports import import_file
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import building

DEFAULT_SAMPLE = "repairs"
_GLIMPSE_LENGTH = 36


@dataclass(frozen=True)
class Sample:
    name: str
    title: str
    summary: str
    provenance: str
    spec: TaskSpec

    @property
    def glimpse(self) -> tuple[Example, Label]:
        """A short labelled example, to show what the task is like."""
        lines = (DATA / "samples" / self.name / "pool.jsonl").read_text(encoding="utf-8").splitlines()
        rows = (row for row in map(json.loads, lines) if row["label"] and row["text"].isascii())
        row = min(rows, key=lambda row: abs(len(row["text"]) - _GLIMPSE_LENGTH))
        example = Example("", row["text"], row.get("context", {}))
        return example, task_for(self.spec).validate(example.text, row["label"])


def samples() -> dict[str, Sample]:
    found = {}
    for file in sorted(DATA.glob("samples/*/task.toml")):
        task = tomllib.loads(file.read_text(encoding="utf-8"))
        labels, roles = (
            tuple(Term(*term) for term in task.get(each, {}).items()) for each in ("labels", "roles")
        )
        spec = TaskSpec(task["kind"], labels, roles, task["guidelines"].strip())
        found[file.parent.name] = Sample(
            file.parent.name, task["title"], task["summary"], task["provenance"], spec
        )
    return found


def sample_named(name: str) -> Sample:
    available = samples()
    if name not in available:
        raise UserError(f'There is no sample "{name}". Choose from {", ".join(available)}.')
    return available[name]


def create_from_sample(path: Path, name: str, author: str | None = None) -> Project:
    """A simulation project: the pool's gold is hidden until it is revealed."""
    sample = sample_named(name)
    with building(path, sample.spec, sample.provenance, author) as project:
        import_file(project, DATA / "samples" / name / "pool.jsonl", "pool")
        import_file(project, DATA / "samples" / name / "test.jsonl", "test")
    return Project(path, author)
