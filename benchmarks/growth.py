"""CPU seconds at two sizes, for work that must grow no faster than its input.

python -m benchmarks.growth DATASETS
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.public_data import MINILM, arguments, timed, training_rows
from tests.support.projects import query_of
from tests.support.scripted_server import ScriptedServer
from verbicl_core import Project
from verbicl_core.coverage import Encoder
from verbicl_core.predictors.icl.prompt import one_line
from verbicl_core.records import Example, ModelSettings, TaskSpec, Term
from verbicl_core.store import batches, examples
from verbicl_core.tasks import task_for

UNLABELLED = 20


def with_labels(count, rows):
    """Through a loopback server that is wrong on a fifth of the texts. Encoding them is left out."""
    rows = rows[: count + UNLABELLED]
    gold = {one_line(row.text): row.label for row in rows}
    Encoder(MINILM).encode([row.text for row in rows])

    def answer(prompt):
        text = "" if "### Case" in prompt else query_of(prompt)
        return gold[text] if len(text) % 5 else "joy"

    with TemporaryDirectory() as folder, ScriptedServer(answer) as server:
        project = Project.create(Path(folder, "growth.verbicl"), "classify")
        project.import_rows(rows)
        with project.write() as db:
            batches.append(
                db, batches.DEMONSTRATIONS, list(examples.fingerprints(db, "pool"))[:count], "random"
            )
        project.reveal()
        project.configure(model=ModelSettings("scripted", server.url))
        project.predict("pool")
        return timed(project.make_notes)[1], timed(project.predict, "pool")[1]


def with_spans(count):
    task, names = task_for(TaskSpec("entities", (Term("PART"),))), [f"Part{at}" for at in range(count)]
    text = " ".join(names)
    reply = json.dumps({"named entities": [{"name": name, "type": "PART"} for name in names]})
    answer, reading = timed(task.parse, text, reply)
    return reading, timed(task.compare, Example("1", text), answer.label, answer)[1]


if __name__ == "__main__":
    rows = training_rows("tweeteval-emotion", arguments(__doc__).parse_args().datasets)
    for titles, small, large in (
        (("Notes", "Repeating a finished run"), with_labels(200, rows), with_labels(2_000, rows)),
        (("Reading a reply", "Comparing it"), with_spans(2_000), with_spans(20_000)),
    ):
        for title, before, after in zip(titles, small, large, strict=True):
            print(f"| {title} | {before:.2f} | {after:.2f} | {after / before:.1f} |", flush=True)
