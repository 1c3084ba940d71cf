"""What the quick student's suggestions are worth, and how its learning curve's verdicts fall.

    python benchmarks/suggestions.py DATASETS [--sets NAME ...]

Only training rows are read. A suggestion's worth is its right parts minus its wrong ones, on the next picks.
A part is a class, a mark, or a word of a logical form.
Labels that are shuffled among their texts have nothing to teach, so "rising" on them is a false alarm.
"""

import random
import re
from collections import Counter
from dataclasses import replace
from statistics import mean

from public_data import MINILM, arguments, training_rows

from verbicl_core.coverage import Encoder
from verbicl_core.metrics.scores import value_of
from verbicl_core.predictors.student import StudentSettings, TrainingData, train
from verbicl_core.records import Demonstration, Example
from verbicl_core.selection import SelectionJob, select
from verbicl_core.tasks import task_for
from verbicl_core.workflow.label.learning_curve import measure_point, trend_at
from verbicl_core.workflow.label.suggestions import likely_part
from verbicl_core.workflow.label.training_set import TrainingSet
from verbicl_core.workflow.projects.datasets import data_set_named

SETS = ("tweeteval-emotion", "financial-phrasebank", "ncbi-disease", "phee", "geoquery")
POOL, PICKS, NEXT, SHUFFLES = 400, 128, 48, 40
QUICK = StudentSettings("quick")
RULES = {
    "all": lambda task, example, guess: guess.answer.label,
    "confidence 0.2": lambda task, example, guess: guess.confidence >= 0.2 and guess.answer.label,
    "confidence 0.5": lambda task, example, guess: guess.confidence >= 0.5 and guess.answer.label,
    "likely marks": likely_part,
}


def worth(task, labelled, suggested):
    parts = task.items if task.many_items or task.choices else lambda form: re.findall(r"\w+", form)
    gold, given = Counter(parts(labelled.label)), Counter(parts(suggested) if suggested else ())
    return (given & gold).total() - (given - gold).total()


def suggestions(task, picks, pool):
    for count in (2, 4, 8, 16, 32, 64):
        following = picks[count : count + NEXT]
        guesses = train(task, TrainingData(picks[:count], pool), QUICK).predict(
            [e.example for e in following]
        )
        pairs = list(zip(following, guesses, strict=True))
        worths = {
            name: mean(worth(task, each, rule(task, each.example, guess)) for each, guess in pairs)
            for name, rule in RULES.items()
        }
        print(f"  {count} labels:", ", ".join(f"{name} {value:+.2f}" for name, value in worths.items()))


def point_of(task, labels, pool):
    return measure_point(TrainingSet(task, QUICK, labels), TrainingData(labels, pool))


def curve(task, picks, pool, rest):
    for count in (32, 64, PICKS):
        point = point_of(task, picks[:count], pool)
        guesses = train(task, TrainingData(picks[:count], pool), QUICK).predict([e.example for e in rest])
        outcomes = [task.compare(e.example, e.label, g.answer) for e, g in zip(rest, guesses, strict=True)]
        on_rest = value_of(task.metrics[0], outcomes, task.allowed())
        print(
            f"  {count} labels: {trend_at(point)}, {point.score.value:.0%} on the picks, {on_rest:.0%} on the rest"
        )


def false_alarms(task, picks, pool):
    verdicts = Counter()
    for seed in range(SHUFFLES):
        rng = random.Random(seed)
        sample = rng.sample(picks, 64)
        shuffled = [replace(a, label=b.label) for a, b in zip(sample, rng.sample(sample, 64), strict=True)]
        verdicts[trend_at(point_of(task, shuffled, pool))] += 1
    print("  64 shuffled labels:", dict(verdicts))


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    options = parser.parse_args()
    for name in options.sets:
        task = task_for(data_set_named(name).spec)
        labelled = [
            Demonstration(Example(str(at), row.text, row.context), task.validate(row.text, row.label))
            for at, row in enumerate(training_rows(name, options.datasets)[:POOL])
        ]
        pool = [each.example for each in labelled]
        places = select("coverage", SelectionJob(pool, PICKS), Encoder(MINILM)).picks
        picks = [labelled[at] for at in places]
        print(name)
        suggestions(task, picks, pool)
        curve(task, picks, pool, [each for at, each in enumerate(labelled) if at not in places])
        if task.choices:
            false_alarms(task, picks, pool)
