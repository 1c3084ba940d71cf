"""How many calls a cascade needs, through `predict`, with a scripted model that is always right.

    python -m benchmarks.cascade DATASETS FOLDER [--sets clinc150 ncbi-disease] [--student quick]

Each set's training texts are the pool, with 64 coverage picks as labels. The projects stay in FOLDER.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

from tests.support.projects import query_of
from tests.support.scripted_server import ScriptedServer
from verbicl_core import Project
from verbicl_core.predictors.icl.prompt import one_line
from verbicl_core.records import ModelSettings, Row
from verbicl_core.store import examples
from verbicl_core.workflow.projects.datasets import create_from_data_set

# Each set with the share of the calls that should be enough for 95% agreement.
SHARES = {"clinc150": 0.2, "ncbi-disease": 0.5}


def labelled(name, datasets, folder):
    path = folder / f"{name}.verbicl"
    if not path.exists() and name == "clinc150":
        rows = json.loads((datasets / "clinc150" / "data_small.json").read_bytes())["train"]
        Project.create(path, "classify").import_rows([Row(text, label=label) for text, label in rows])
    elif not path.exists():
        create_from_data_set(path, name, datasets)
    project = Project(path)
    project.select(64)
    project.reveal()
    return project


def measure(project, share):
    task = project.task
    with project.read() as db:
        gold, pool = examples.gold(db, "pool"), examples.of_split(db, "pool")
    replies = {one_line(each.text): task.render(gold[each.id]) for each in pool}
    # A window of a long text has no gold of its own, and is answered with nothing to mark.
    with ScriptedServer(lambda prompt: replies.get(query_of(prompt)) or task.render([])) as server:
        model = ModelSettings("scripted", server.url)
        for title, options in {
            "--llm-share 0": {"llm_share": 0},
            f"--llm-share {share}": {"llm_share": share},
            "--agreement 0.95": {"agreement": 0.95},
        }.items():
            started, cpu = time.monotonic(), time.process_time()
            run = project.predict("pool", model=model, **options)
            seconds = f"{time.monotonic() - started:.0f} s ({time.process_time() - cpu:.0f} CPU s)"
            agreed = sum(
                bool(found.answer)
                and (not found.by_student or task.same(example.text, gold[example.id], found.answer.label))
                for example, found in project.predictions(run.id)
            )
            yield (
                f"`{title}`",
                f"{run.size:,}",
                f"{run.cascade.asked / run.size:.1%}",
                f"{agreed / run.size:.1%}",
                seconds,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SHARES, default=list(SHARES))
    parser.add_argument("--student", choices=["quick", "full"], default="full")
    options = parser.parse_args()
    print("| Set | Option | Texts | Asked | Agreement | Time |\n|---|---|---|---|---|---|")
    for name in options.sets:
        project = labelled(name, options.datasets, options.folder)
        project.configure(student=replace(project.settings.student, effort=options.student))
        for row in measure(project, SHARES[name]):
            print(f"| {name} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
