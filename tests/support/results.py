"""Projects with a run to look at, made with a scripted model that notes can sway."""

import json

from tests.support.projects import fallible, query_of, with_labels
from verbicl_core.paths import DATA
from verbicl_core.tasks import task_for
from verbicl_core.workflow.notes.review import accept_all
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.projects.datasets import sample_named


def gold_rows(sample):
    lines = (DATA / "samples" / sample / "test.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def teachable(sample="repairs", learns=lambda text: len(text) % 6):
    """As `fallible`, but a prompt with notes gets the right answer wherever `learns(text)`."""
    task, plain = task_for(sample_named(sample).spec), fallible(sample)
    gold = {row["text"]: task.render(task.validate(row["text"], row["label"])) for row in gold_rows(sample)}

    def answer(prompt):
        if "\nNotes:\n" in prompt and learns(text := query_of(prompt)) and text in gold:
            return gold[text]
        return plain(prompt)

    return answer


def with_notes_run(folder, server, sample="repairs", limit=None):
    """A project, and its run with notes on the test set."""
    project = with_labels(folder, sample, server=server)
    make_notes(project)
    accept_all(project)
    return project, predict(project, limit=limit)
