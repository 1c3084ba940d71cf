"""The recommended recipe beside the paper's, with the same model, labels and notes.

    python benchmarks/recipes.py DATASETS FOLDER [--items 200] [--sets NAME ...]

The projects stay in FOLDER, so a second run asks the model nothing. From scratch it takes hours on a CPU.
recipe_picks.json holds the 64 ids that token coverage picked from each training set.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from verbicl_core import Project
from verbicl_core.coverage import Encoder
from verbicl_core.evaluation.confidence import separation
from verbicl_core.evaluation.scores import difference, estimate
from verbicl_core.evidence import judge_for
from verbicl_core.prompting.recipe import PRESETS
from verbicl_core.store import batches
from verbicl_core.workflow.predict.recipe_check import in_points
from verbicl_core.workflow.predict.running import complete_run, open_run
from verbicl_core.workflow.projects.catalogue import create_from_data_set
from verbicl_core.workflow.results.judging import judge

PICKS = json.loads(Path(__file__).with_name("recipe_picks.json").read_text())
# These two are read from their files, and so have no definitions of their labels.
FILES = {
    "ncbi-disease": ("entities", "ncbi-disease/conll/train.tsv", "ncbi-disease/conll/test.tsv"),
    "geoquery": ("parse", "geoquery/geo_funql_train.tsv", "geoquery/geo_funql_test.tsv"),
}


def labelled(name, datasets, folder):
    path = folder / f"{name}.verbicl"
    if not path.exists():
        if name in FILES:
            kind, train, test = FILES[name]
            project = Project.create(path, kind)
            project.import_file(datasets / train)
            project.import_file(datasets / test, "test")
        else:
            create_from_data_set(path, name, datasets)
        with Project(path).write() as db:
            batches.append(db, batches.DEMONSTRATIONS, PICKS[name], "coverage")
    project = Project(path)
    project.reveal()
    if not project.notes():
        project.make_notes()
    project.accept_all()
    return project


def measure(project, items):
    paper, ours = (
        judge(project, project.predict(limit=items, recipe=PRESETS[name]).id)
        for name in ("paper", "recommended")
    )
    task, labeller, texts = ours.task, ours.labeller, [each.example for each in ours.examples]
    # The ablations reread the same replies, and keep the weights that were fitted with every part in.
    unweighed = open_run(project, replace(labeller, weights=None), texts, "predict")
    model_alone = judge(project, complete_run(project, unweighed.id).id)
    labels = judge_for(task, labeller.pieces_without(()), Encoder(labeller.encoder))
    weights = {k: v for k, v in (labeller.weights or labels.prior).items() if not k.startswith("class ")}
    cases = [labels.case(each.example, []) for each in ours.examples]
    labels_alone = [
        task.compare(each.example, each.truth, labels.decide(case, weights)[0] if case.options else None)
        for each, case in zip(ours.examples, cases, strict=True)
    ]
    runs = {"Paper": paper, "Model alone": model_alone, "Recommended": ours}
    rows = {name: [each.outcomes for each in run.examples] for name, run in runs.items()}
    rows["Labels alone"] = labels_alone
    metric, names = task.metrics[0], task.allowed()
    found = {name: in_points(estimate(metric, own, names)) for name, own in rows.items()}
    for name in ("Paper", "Model alone", "Labels alone"):
        found[f"Recommended − {name.lower()}"] = in_points(
            difference(metric, rows["Recommended"], rows[name], names), "+"
        )
    for name in ("Paper", "Recommended"):
        judged = runs[name].examples
        auroc = separation([each.prediction for each in judged], [each.right for each in judged]).auroc
        found[f"AUROC, {name.lower()}"] = in_points(auroc) if auroc else "undefined"
        found[f"Unusable, {name.lower()}"] = str(sum(each.prediction.answer is None for each in judged))
        found[f"Prompt tokens, {name.lower()}"] = f"{runs[name].usage.input_tokens / len(judged):,.0f}"
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--sets", nargs="+", choices=PICKS, default=list(PICKS))
    options = parser.parse_args()
    columns = [
        measure(labelled(name, options.datasets, options.folder), options.items) for name in options.sets
    ]
    print(f"| | {' | '.join(options.sets)} |\n|---|{'---|' * len(columns)}")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(column[row] for column in columns)} |")


if __name__ == "__main__":
    main()
