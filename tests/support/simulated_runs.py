"""Runs whose every label is known, audited again and again with the product's own functions."""

import random
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tests.support.outcomes import classify_task, entity_task
from verbicl_core.metrics import confidence
from verbicl_core.metrics.confidence import discrimination, ranking_confidence
from verbicl_core.metrics.guarantee import safe_prefix, sample_size
from verbicl_core.metrics.scores import allow_for_missing_labels, estimate, value_of
from verbicl_core.records import CORRECT, Answer, Example, Prediction
from verbicl_core.workflow.results.audits import audit_order

POPULATION = 10_000
# Each kind's metric, and how common each of its classes is. Spans have none.
KINDS = {
    "accuracy": ("accuracy", [1] * 4),
    "F1 of a class of 10%": ("binary_f1", [9, 1]),
    "macro F1, 4 even classes": ("macro_f1", [1] * 4),
    "macro F1, 5 classes, rarest 2%": ("macro_f1", [60, 25, 9, 4, 2]),
    "macro F1, 30 classes, long tail": ("macro_f1", [1 / rank for rank in range(1, 31)]),
    "span F1": ("f1", None),
}
_MOST_SPANS = 12


@dataclass
class SimulatedRun:
    metric: str
    task: object
    predictions: list
    outcomes: list

    @cached_property
    def score(self):
        return value_of(self.metric, self.outcomes, self.task.allowed())

    @cached_property
    def rights(self):
        return np.array([all(row.kind == CORRECT for row in rows) for rows in self.outcomes])

    @cached_property
    def confidences(self):
        return np.array([ranking_confidence(each) for each in self.predictions])

    @cached_property
    def auroc(self):
        return discrimination(self.predictions, self.rights.tolist()).auroc.value

    def sample(self, size, seed):
        return audit_order(len(self.outcomes), 1, seed)[:size]

    def error_above(self, confidence):
        return np.mean(~self.rights[self.confidences >= confidence])

    def best_share(self, rate):
        """What a threshold could keep if every label were known."""
        curve = discrimination(self.predictions, self.rights.tolist()).curve
        return max((point.coverage for point in curve if point.risk <= rate), default=0)


def simulated_run(kind, accuracy, signal=0.0, levels=None, size=POPULATION):
    """A right answer's confidence is `signal` standard deviations higher, and is rounded to `levels` values."""
    rng, (metric, weights) = random.Random(0), KINDS[kind]
    task = classify_task([f"c{i}" for i in range(len(weights))]) if weights else entity_task(["A"])
    run, text = SimulatedRun(metric, task, [], []), "x" * 3 * _MOST_SPANS
    for number in range(size):
        if weights:
            # Rare classes are harder. With even ones, the run's accuracy is exactly the one asked for.
            gold, given = _classes(rng, task.allowed(), weights, accuracy, (number + 0.5) / size)
        else:
            gold, given = (task.validate(text, spans) for spans in _spans(rng, accuracy))
        confidence = 1 / (1 + np.exp(signal / 2 - rng.gauss(signal * (gold == given), 1)))
        confidence = round(confidence * (levels - 1)) / (levels - 1) if levels else confidence
        run.predictions.append(Prediction(str(number), "ok", Answer(given), confidence))
        run.outcomes.append(task.compare(Example(str(number), text), gold, Answer(given)))
    return run


def _classes(rng, names, weights, accuracy, luck):
    [at] = rng.choices(range(len(names)), weights)
    if luck < accuracy ** ((max(weights) / weights[at]) ** 0.3):
        return names[at], names[at]
    return names[at], rng.choices(names, [weight * (i != at) for i, weight in enumerate(weights)])[0]


def _spans(rng, accuracy):
    """Many texts have none and a few have many, and a text's spans tend to be right or wrong together."""
    gold = [(3 * i, 3 * i + 1) for i in range(min(_MOST_SPANS, int(rng.expovariate(0.5))))]
    skill = rng.betavariate(accuracy, 1 - accuracy)
    kept = [(span, rng.random() < skill) for span in gold]
    given = [(start, end + (not right)) for (start, end), right in kept if right or rng.random() < 0.6]
    return ([{"start": start, "end": end, "type": "A"} for start, end in each] for each in (gold, given))


def score_trials(run, size, trials, skips=0.0, interval=None):
    """How often the interval holds the run's score, and its mean width. `skips` of the wrong texts get no label."""
    ends, rng = [], random.Random(0)
    for seed in range(trials):
        sample = run.sample(size, seed)
        skipped = {i for i in sample if not run.rights[i] and rng.random() < skips}
        judged = [run.outcomes[i] for i in sample if i not in skipped]
        if interval:
            ends.append(interval(run.metric, run.task, judged))
        else:
            measured = estimate(run.metric, judged, run.task.allowed())
            doubtful = [run.predictions[i].answer for i in skipped]
            ends.append(allow_for_missing_labels(measured, run.metric, run.task, judged, doubtful).interval)
    low, high = np.transpose(ends)
    return np.mean((low <= run.score) & (run.score <= high)), np.mean(high - low)


def threshold_trials(run, size, rates, trials):
    """For each trial and rate: whether the offered threshold misses the rate, and the share that it keeps."""
    broken, kept = np.zeros((trials, len(rates)), bool), np.zeros((trials, len(rates)))
    for seed in range(trials):
        sample = run.sample(size, seed)
        cuts = confidence.candidate_cutoffs(
            run.confidences, [(run.confidences[i], run.rights[i]) for i in sample]
        )
        for at, rate in enumerate(rates):
            if cut := confidence.lowest_safe_cutoff(cuts, rate, size / len(run.outcomes)):
                broken[seed, at] = run.error_above(cut.confidence) > rate
                kept[seed, at] = cut.kept / len(run.outcomes)
    return broken, kept


def auroc_trials(run, size, trials):
    """How often the interval holds the run's AUROC, among the audits for which there is one."""
    samples = (run.sample(size, seed) for seed in range(trials))
    found = (discrimination([run.predictions[i] for i in s], run.rights[s].tolist()).auroc for s in samples)
    return np.mean([each.interval[0] <= run.auroc <= each.interval[1] for each in found if each])


# The chance that a student is wrong, from its surest answer at 0 to its least sure at 1.
GUARANTEE_CASES = {
    "errors where it is unsure": lambda place: 0.8 * place**6,
    "errors anywhere, just over the limit": lambda place: np.full_like(place, 0.06),
    "errors where it is sure": lambda place: 0.8 * (1 - place) ** 6,
    "wrong half the time": lambda place: np.full_like(place, 0.5),
}


def guarantee_trials(case, answers, agreement, trials):
    """How often the agreement held, the mean share that the model was asked about, and the least that would do."""
    rng, allowed = np.random.default_rng(0), int(round((1 - agreement) * answers, 6))
    wrong = rng.random(answers) < GUARANTEE_CASES[case](np.linspace(0, 1, answers))
    size, held, asked = sample_size(answers, allowed), [], []
    for _ in range(trials):
        sample = rng.choice(answers, size, replace=False)
        stands = np.arange(answers) < safe_prefix(answers, size, sample[wrong[sample]].tolist(), allowed)
        stands[sample] = False
        held.append(wrong[stands].sum() <= allowed)
        asked.append(1 - stands.mean())
    return np.mean(held), np.mean(asked), np.mean(wrong.cumsum() > allowed)
