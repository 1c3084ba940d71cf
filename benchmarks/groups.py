"""What shared demonstrations cost in accuracy: the built-in model alone, with each text's own and with a group's.

    python benchmarks/groups.py DATASETS FOLDER [--sets NAME ...] [--texts 500] [--retriever groups|mixed]
        [--own-beams N] [--shown]

The labels are 64 coverage picks, and replies are constrained. Answers are kept in FOLDER, so a second run goes on
where the first stopped. With --shown no model runs: it counts the texts whose prompt has every name of their gold.
"""

import json
import random
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from public_data import MINILM, arguments
from students import load

from verbicl_core.metrics.scores import difference, estimate
from verbicl_core.models import RunContext
from verbicl_core.predictors.fit import FitStore, fit
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.recipe import RECOMMENDED
from verbicl_core.records import Answer, from_json, to_json
from verbicl_core.workflow.predict.recipe_check import in_points


class WithPool(FitStore):
    def __init__(self, data):
        self._pool = [each.example for each in data.pool]

    def pool(self):
        return random.Random(0).sample(self._pool, min(1_000, len(self._pool)))


def fitted(data, retriever):
    recipe = replace(RECOMMENDED, retriever=retriever, rerank=False)
    predictor = InContextPredictor(data.task.spec, tuple(data.labels), MINILM, recipe=recipe)
    return fit(predictor.settled(), RunContext(), WithPool(data))


def answers(predictor, test, stem):
    """Returns each text's answer, and the mean CPU seconds that one took."""
    path = Path(f"{stem}.{predictor.recipe.retriever}.{predictor.beams}.jsonl")
    rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    done, before = {row["id"]: row for row in rows}, time.process_time()
    left = [each.example for each in test if each.example.id not in done]
    with path.open("a", buffering=1) as file:
        for _, each in predictor.predict(left, RunContext()):
            seconds, before = time.process_time() - before, time.process_time()
            done[each.example_id] = {
                "id": each.example_id,
                "answer": to_json(each.answer),
                "seconds": seconds,
            }
            print(json.dumps(done[each.example_id]), file=file)
    rows = [done[each.example.id] for each in test]
    return [from_json(Answer | None, row["answer"]) for row in rows], fmean(row["seconds"] for row in rows)


def scores(task, own, shared, test, stem):
    outcomes, seconds = [], []
    for predictor in (shared, own):
        found, each = answers(predictor, test, stem)
        outcomes.append([task.compare(e.example, e.label, a) for e, a in zip(test, found, strict=True)])
        seconds.append(f"{each:.2f}")
    values = [f"{estimate(task.metrics[0], each, task.allowed()).value * 100:.1f}" for each in outcomes]
    gap = in_points(difference(task.metrics[0], *outcomes, task.allowed()), "+")
    return [*values[::-1], gap, ", ".join(seconds[::-1])]


def shown(predictor, test):
    names = predictor.task.symbols
    seen = (
        set().union(
            *(names(predictor.candidates[each].label) for each in question.calls[0].demonstration_ids)
        )
        for question in predictor.questions(each.example for each in test)
    )
    return f"{fmean(own.issuperset(names(each.label)) for each, own in zip(test, seen, strict=True)):.1%}"


def main():
    parser = arguments(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=["sst2", "tweetner7", "geoquery"])
    parser.add_argument("--texts", type=int, default=500)
    parser.add_argument("--retriever", choices=["groups", "mixed"], default="groups")
    parser.add_argument("--own-beams", type=int)
    parser.add_argument("--shown", action="store_true")
    options = parser.parse_args()
    head = ["Set", "Texts", "Own", "Shared", *([] if options.shown else ["Difference", "CPU seconds a text"])]
    print(f"| {' | '.join(head)} |\n{'|---' * len(head)}|")
    for name in options.sets:
        data = load(name, options.datasets, options.folder)
        test, own, shared = (
            data.test[: options.texts],
            fitted(data, "set-bsr"),
            fitted(data, options.retriever),
        )
        if options.shown:
            cells = [shown(own, test), shown(shared, test)]
        else:
            own = replace(own, beams=options.own_beams or own.beams)
            cells = scores(data.task, own, shared, test, options.folder / name)
        print(f"| {name} | {len(test)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
