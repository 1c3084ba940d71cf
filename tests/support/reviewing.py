"""For tests of reviewing: a scripted model that reacts to notes, and a way to change a label."""

import json
from uuid import uuid4

from tests.support.projects import fallible, query_of
from verbicl_core.paths import DATA
from verbicl_core.store import labels
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.tasks import task_for
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.projects.datasets import sample_named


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
