"""For tests of reviewing: a scripted model that reacts to notes, and a way to change a label."""

import json
import re
from dataclasses import replace
from uuid import uuid4

from tests.support.projects import fallible, query_of
from verbicl_core import Project
from verbicl_core.paths import DATA
from verbicl_core.predictors.icl.recipe import RECOMMENDED
from verbicl_core.records import ModelSettings, Row
from verbicl_core.store import labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.tasks import task_for
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.projects.datasets import sample_named
from verbicl_core.workflow.projects.home import new_path


def heeding(sample="repairs"):
    """Like `fallible`, but right whenever a note says "Heed this", and its rewrites begin with "Better"."""
    script, task = fallible(sample), task_for(sample_named(sample).spec)
    lines = (DATA / "samples" / sample / "pool.jsonl").read_text(encoding="utf-8").splitlines()
    gold = {row["text"]: row["label"] for row in map(json.loads, lines)}

    def answer(prompt):
        if "was not good enough" in prompt:
            return script(prompt).replace("Beware", "Better")
        if "- Heed this" in prompt:
            return task.render(task.validate(query_of(prompt), gold[query_of(prompt)]))
        return script(prompt)

    return answer


def relabel(project, example_id, label):
    with project.read() as db:
        shown = labels.current(db, DEMONSTRATIONS)[example_id]
    save_label(project, Save(uuid4().hex, example_id, label, shown.key))


APART = 'Location stands on its own, even directly before Equipment, as in "hall lamp" or "garage door": 4 of 4 labels.'
OLD = 'Leave "old" out at the start of Equipment, as in "fan" or "boiler": 3 of 4 labels.'
_MARK = re.compile(r"\[(?P<Location>.*?)]|{(?P<Equipment>.*?)}")
_ROWS = [
    "The [kitchen] {sink} leaks.",
    "Our [bathroom] {tap} drips.",
    "A [hall] {lamp} flickers.",
    "The [garage] {door} is stuck.",
    "The old {boiler} failed.",
    "An old {fan} hums.",
    "That old {heater} smells.",
    "The {old timer} broke.",
    "Ask Mara about the {lift}.",
]


class Habitual:
    """A scripted model that joins a room to its fitting and keeps "old", until a note says otherwise.

    It once takes a person for a place. As a writer, it has only the `notes`, each for a prompt that holds its key.
    """

    def __init__(self):
        self.rows, self.notes = {}, {}

    def add(self, project, rows):
        """Imports rows in which a [Location] and an {Equipment} are marked. Each has its last mention as its id."""
        texts = [re.sub(r"[][{}]", "", row) for row in rows]
        self.rows |= zip(texts, rows, strict=True)
        labels = [_spans(row) for row in rows]
        ids = [label[-1]["text"].split()[-1] for label in labels]
        import_rows(project, [Row(*each) for each in zip(texts, ids, labels, strict=True)], "pool", "labels")

    def __call__(self, prompt):
        if "### Case" in prompt:
            return json.dumps({"note": next((note for key, note in self.notes.items() if key in prompt), "")})
        row = self.rows.get(query_of(prompt), "").replace("Mara", "[Mara]")
        if "stands on its own" not in prompt:
            row = re.sub(r"\[(\w+)] {", r"{\1 ", row)
        row = row.replace("{old ", "old {") if 'Leave "old"' in prompt else row.replace("old {", "{old ")
        return json.dumps({"named entities": [{"name": s["text"], "type": s["type"]} for s in _spans(row)]})


def _spans(row):
    found = [
        (match.start() - 2 * at, match.lastgroup, match[0][1:-1])
        for at, match in enumerate(_MARK.finditer(row))
    ]
    return [{"start": at, "end": at + len(text), "type": name, "text": text} for at, name, text in found]


def with_habits(folder, server):
    """A labelled project whose model, a `Habitual` on `server`, makes twelve mistakes with two causes and a one-off."""
    project = Project.create(new_path(folder, "habits"), "entities", ["Location", "Equipment"])
    server.answer.add(project, _ROWS)
    project.configure(
        model=ModelSettings("scripted", server.url), recipe=replace(RECOMMENDED, retriever="bm25")
    )
    return project
