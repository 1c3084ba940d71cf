import random

import numpy as np
import pytest
from nervaluate import Evaluator
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support

from tests.support.outcomes import classified, classify_task, entity_task
from verbicl_core.metrics import scores
from verbicl_core.metrics.breakdown import by_class
from verbicl_core.metrics.scores import difference, estimate, positive_class
from verbicl_core.records import Answer, Example

TYPES = ["PER", "LOC", "ORG"]


def marked(rights):
    return classified(["a"] * len(rights), ["a" if right else "b" for right in rights])


def noisy_classes(seed, classes, size):
    rng, names = random.Random(seed), [f"c{i}" for i in range(classes)]
    gold = rng.choices(names, k=size)
    return names, gold, [each if rng.random() < 0.65 else rng.choice([*names, None]) for each in gold]


def random_spans(rng):
    edges = sorted(rng.sample(range(30), 2 * rng.randrange(4)))
    return [(start, end, rng.choice(TYPES)) for start, end in zip(edges[::2], edges[1::2], strict=True)]


def spoilt(rng, spans):
    if rng.random() < 0.2:
        return random_spans(rng)
    return [
        (start, end + (rng.random() < 0.2), kind if rng.random() < 0.8 else rng.choice(TYPES))
        for start, end, kind in spans
        if rng.random() < 0.85
    ]


@pytest.mark.parametrize("seed", range(3))
def test_span_scores_agree_with_nervaluate(seed):
    rng, task, text = random.Random(seed), entity_task(TYPES), "x" * 31
    gold = [random_spans(rng) for _ in range(150)]
    # nervaluate lets a wrong span use up the gold span that a later one matches, so such pairs are left out.
    given = [
        [a for a in guess if a in own or not any(b in guess and a[0] < b[1] and b[0] < a[1] for b in own)]
        for own, guess in ((own, spoilt(rng, own)) for own in gold)
    ]

    def ours(spans):
        return task.validate(text, [{"start": a, "end": b, "type": kind} for a, b, kind in spans])

    def theirs(texts):
        return [[{"start": a, "end": b - 1, "label": kind} for a, b, kind in spans] for spans in texts]

    judged = [
        task.compare(Example("1", text), ours(a), Answer(ours(b))) for a, b in zip(gold, given, strict=True)
    ]
    expected = Evaluator(theirs(gold), theirs(given), TYPES, "dict").evaluate()
    for metric in ("precision", "recall", "f1"):
        assert estimate(metric, judged).value == pytest.approx(getattr(expected["overall"]["strict"], metric))
        for each in by_class(task, [row for rows in judged for row in rows]):
            assert getattr(each, metric) == pytest.approx(
                getattr(expected["entities"][each.name]["strict"], metric)
            )


def test_a_class_has_the_exact_interval_of_its_f1():
    names, gold, given = noisy_classes(0, 12, 150)
    pairs = list(zip(gold, given, strict=True))
    for each in by_class(classify_task(names), [row for [row] in classified(gold, given)]):
        # F1 is 2J / (1 + J), where J is the share of right answers among the texts that involve the class.
        exact = binomtest(pairs.count((each.name,) * 2), sum(each.name in pair for pair in pairs))
        assert each.interval == pytest.approx([2 * j / (1 + j) for j in exact.proportion_ci()], abs=0.035)


def test_a_types_interval_takes_whole_texts_as_the_headline_does():
    task, text = entity_task(TYPES), "x" * 31
    spans = [{"start": at, "end": at + 1, "type": "PER", "text": "x"} for at in range(0, 20, 2)]
    judged = [task.compare(Example(str(i), text), spans, Answer(spans if i % 4 else [])) for i in range(12)]
    [people] = by_class(task, [row for rows in judged for row in rows])
    assert people.interval == estimate("f1", judged).interval
    assert people.interval[0] < 0.7 < people.f1


@pytest.mark.parametrize(("classes", "size"), [(2, 60), (5, 200), (77, 150), (77, 3000)])
def test_class_scores_agree_with_scikit_learn(classes, size):
    names, gold, given = noisy_classes(size, classes, size)
    judged, said = classified(gold, given), [each or "no reply" for each in given]
    present = sorted({*gold, *filter(None, given)})
    macro = estimate("macro_f1", judged, names)
    assert macro.value == pytest.approx(f1_score(gold, said, labels=present, average="macro"))
    assert macro.interval[0] < macro.value < macro.interval[1]
    assert estimate("accuracy", judged).value == pytest.approx(accuracy_score(gold, said))
    found = sorted(by_class(classify_task(names), [row for [row] in judged]), key=lambda each: each.name)
    expected = precision_recall_fscore_support(gold, said, labels=present, zero_division=0)
    assert np.allclose(
        [[c.precision or 0, c.recall or 0, c.f1, c.gold] for c in found], np.transpose(expected)
    )
    if classes == 2:
        binary = f1_score(gold, said, labels=["c1"], average="macro")
        assert estimate("binary_f1", judged, names).value == pytest.approx(binary)


@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("irony", "non_irony"),
        ("hate", "non-hate"),
        ("entailment", "not_entailment"),
        ("Positive", "Negative"),
        ("happy", "unhappy"),
        ("spam", "ham"),
        ("yes", "no"),
        ("1", "0"),
        ("1", "-1"),
        ("LABEL_1", "LABEL_0"),
        ("favor", "against"),
        ("dog", "cat"),
        ("a", "_"),
    ],
)
def test_the_positive_class_is_the_same_in_either_order(positive, negative):
    assert positive_class([positive, negative]) == positive_class([negative, positive]) == positive


@pytest.mark.parametrize(("size", "truth"), [(20, 0.9), (40, 0.7), (100, 0.97), (200, 0.5)])
def test_the_interval_covers_the_true_accuracy(size, truth):
    counts = np.random.default_rng(0).binomial(size, truth, 2_000)
    intervals = {k: estimate("accuracy", marked([i < k for i in range(size)])).interval for k in set(counts)}
    assert np.mean([intervals[k][0] <= truth <= intervals[k][1] for k in counts]) >= 0.94
    for k, (low, high) in intervals.items():
        exact = binomtest(k, size).proportion_ci()
        assert (low, high) == pytest.approx((exact.low, exact.high))


def test_the_interval_covers_the_true_macro_f1(monkeypatch):
    monkeypatch.setattr(scores, "RESAMPLES", 400)
    # In the limit, a class is found with this chance, and is predicted for 1 - 0.35 / 21 of its share.
    truth = 2 * (0.65 + 0.35 / 21) / (2 - 0.35 / 21)
    samples = (classified(*noisy_classes(seed, 20, 200)[1:]) for seed in range(100))
    intervals = [estimate("macro_f1", judged).interval for judged in samples]
    assert 90 <= sum(low <= truth <= high for low, high in intervals) < 100


def test_a_few_positives_among_many_negatives_prove_little():
    gold = ["yes"] * 6 + ["no"] * 500
    perfect = estimate("binary_f1", classified(gold, gold), ["yes", "no"])
    assert perfect.value == 1 and perfect.interval[0] < 0.73


def test_nothing_to_find_and_nothing_found_proves_nothing():
    assert estimate("f1", [[], []]).interval == pytest.approx((0, 1))


@pytest.mark.parametrize(
    ("fixed", "broken"), [(0, 0), (1, 0), (4, 0), (5, 0), (6, 0), (6, 1), (9, 1), (9, 3), (2, 14)]
)
def test_a_difference_is_clear_only_where_the_sign_test_says_so(fixed, broken):
    same = [True] * 12 + [False] * 12
    ours, theirs = ([side] * fixed + [not side] * broken + same for side in (True, False))
    gap = difference("accuracy", marked(ours), marked(theirs))
    low, high = gap.interval
    assert gap.value == pytest.approx((fixed - broken) / len(ours))
    assert low < gap.value < high
    assert (low > 0 or high < 0) == (fixed > 0 and binomtest(fixed, fixed + broken).pvalue < 0.05)


def test_the_order_of_the_examples_changes_nothing():
    judged = classified(*noisy_classes(0, 4, 80)[1:])
    assert estimate("macro_f1", judged) == estimate("macro_f1", judged[::-1])
