"""`check-labels` beside cleanlab, on public labels of which 8% are corrupted.

    python benchmarks/label_errors.py DATASETS [--sets NAME ...] [--noise NAME ...] [--seeds 3] [--size 3000]

It counts the planted errors among as many first suspects as there are planted errors. cleanlab needs
`pip install cleanlab`, and gets a logistic regression's probabilities in 5 folds. Each method's first run on a set
also encodes the texts, unless their vectors are cached, so set VERBICL_CACHE to an empty folder for the times.
"""

import json
import random
import re
from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np
from public_data import MINILM, arguments, timed, training_rows

from verbicl_core.coverage import Encoder
from verbicl_core.coverage.words import word_tokens
from verbicl_core.predictors.label_errors import find_suspects
from verbicl_core.predictors.label_errors.base import check_by_student
from verbicl_core.predictors.student import StudentSettings, pretrained
from verbicl_core.records import Demonstration, EncoderSettings, Example, Item, Row, TaskSpec, Term, silent
from verbicl_core.tasks import task_for
from verbicl_core.tasks.relations.triples import Triple, entities_of, label_of, triples_of
from verbicl_core.workflow.projects.datasets import data_set_named, rows_of

SETS = ("clinc150", "tweeteval-emotion", "ncbi-disease")
SHARE = 0.08


def load(name, datasets, size):
    """Returns the task, and a fixed sample of a set's distinct training texts with their labels."""
    if name == "clinc150":
        pairs = json.loads((datasets / "clinc150/data_small.json").read_bytes())["train"]
        kind, rows = "classify", [Row(text, label=label) for text, label in dict(pairs).items()]
    elif name == "mtop-intents":
        kind, rows = "classify", training_rows("mtop", datasets)
        rows = [Row(row.text, label=re.match(r"\[IN:(\w+)", row.label)[1].lower()) for row in rows]
    elif name in ("goemotions", "crossre-science"):
        # No check was designed on these test rows.
        rows = {row.text: row for row in rows_of(data_set_named(name), "test", datasets)}
        kind, rows = data_set_named(name).spec.kind, list(rows.values())
    elif name == "crossre":
        lines = (line for file in sorted(datasets.glob("crossre/ai-*.json")) for line in file.open())
        kind, rows = "entities", [crossre_row(json.loads(line)) for line in lines]
    else:
        kind, rows = data_set_named(name).spec.kind, training_rows(name, datasets)
    task = task_for(TaskSpec(kind))
    labels = [
        Demonstration(Example(str(at), row.text, row.context), task.validate(row.text, row.label))
        for at, row in enumerate(random.Random(0).sample(rows, len(rows))[:size])
    ]
    terms = {
        vocabulary: tuple(
            map(Term, sorted({n for each in labels for n in task.names(each.label).get(vocabulary, ())}))
        )
        for vocabulary in task.vocabularies
    }
    return task_for(TaskSpec(kind, **terms)), labels


def crossre_row(record):
    starts = [0, *accumulate(len(word) + 1 for word in record["sentence"])]
    spans = [{"start": starts[i], "end": starts[j + 1] - 1, "type": name} for i, j, name in record["ner"]]
    return Row(" ".join(record["sentence"]), label=spans)


def uniform(task, labels, each, rng):
    return rng.choice(task.choices)


def borrowed(task, labels, each, rng):
    """Another text's label, so that common classes take most of the errors."""
    return rng.choice(labels).label


def paired(task, labels, each, rng):
    """Each class is mistaken for one other, always the same."""
    return task.choices[task.choices.index(each.label) - 1]


def edited(edits, task, labels, each, rng):
    """Drops a span, moves one end by a word, changes a type, or marks one or two words that were unmarked."""
    text, items, edit = each.example.text, task.items(each.label), rng.choice(edits)
    words = [match.span() for match in re.finditer(r"\w+", text)]
    if not words or not (items or edit == "add"):
        return each.label
    if edit == "add":
        first = rng.randrange(len(words))
        start, end = words[first][0], words[first : first + rng.choice((1, 2))][-1][1]
        name = rng.choice(task.allowed())
    else:
        item = items.pop(rng.randrange(len(items)))
        [(start, end)], name = item.fragments, rng.choice(task.allowed()) if edit == "type" else item.type
    if edit == "move":
        starts = [[a for a, _ in words if a < start][-1:], [a for a, _ in words if start < a < end][:1]]
        ends = [[b for _, b in words if b > end][:1], [b for _, b in words if start < b < end][-1:]]
        moved = [(a, end) for near in starts for a in near] + [(start, b) for near in ends for b in near]
        start, end = rng.choice(moved or [(start, end)])
    if edit != "drop":
        if any(a < end and start < b for other in items for a, b in other.fragments):
            return each.label
        items.append(Item(name, text[start:end], ((start, end),)))
    return task.with_items(text, items, ())


def slipped(task, labels, each, rng):
    """Drops a class, adds one at random, or does both."""
    out = rng.sample(each.label, min(1, len(each.label)))
    put = [rng.choice([name for name in task.allowed() if name not in each.label])]
    return sorted({*each.label} ^ {*rng.choice([out, put, out + put])})


def relinked(task, labels, each, rng):
    """Drops a relation, reverses one, changes one's type, or links two entities at random."""
    entities, links = entities_of(each.label), [*triples_of(each.label)]
    if not links or len(entities) < 2:
        return each.label
    head, name, tail = link = links.pop(rng.randrange(len(links)))
    other, (first, second) = rng.choice(task.allowed("relations")), rng.sample(entities, 2)
    edits = [], [Triple(tail, name, head)], [Triple(head, other, tail)], [link, Triple(first, other, second)]
    return label_of(entities, [*links, *rng.choice(edits)])


EDITS = ("drop", "move", "type", "add")
NOISE = {
    "classify": {"uniform": uniform, "borrowed": borrowed, "paired": paired},
    "entities": {"mixed": partial(edited, EDITS)} | {each: partial(edited, [each]) for each in EDITS},
    "multilabel": {"mixed": slipped, "borrowed": borrowed},
    "relations": {"mixed": relinked},
    "parse": {"borrowed": borrowed},
}


def corrupt(task, labels, noise, seed):
    """Returns the labels with errors planted, and the positions of those."""
    rng, noisy, planted = random.Random(seed), list(labels), set()
    while len(planted) < round(SHARE * len(labels)):
        at = rng.randrange(len(labels))
        label = NOISE[task.spec.kind][noise](task, labels, labels[at], rng)
        if at not in planted and not task.same(labels[at].example.text, label, labels[at].label):
            noisy[at] = replace(labels[at], label=label)
            planted.add(at)
    return noisy, planted


def ours(task, labels):
    """Returns each suspect's position with its suggested label, likeliest error first."""
    return {int(each.id): each.suggested for each in find_suspects(task, labels, StudentSettings("quick"))}


def by_folds(task, labels):
    """Ranks by how surely the quick student disagrees, when it has not learnt from the label."""
    found = check_by_student(task, labels, len(labels), StudentSettings("quick"), silent)
    return {int(each.id): each.suggested for each in sorted(found, key=lambda each: -each.score)}


def probabilities(vectors, targets, strength, groups=None):
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_predict

    folds = StratifiedKFold(5, shuffle=True, random_state=0) if groups is None else GroupKFold(5)
    model = LogisticRegression(C=strength, max_iter=200)
    return cross_val_predict(model, vectors, targets, groups=groups, cv=folds, method="predict_proba")


def cleanlab(encoder, task, labels):
    """Ranks by cleanlab's label quality, on MiniLM's vectors or on those that the quick student reads."""
    texts = [each.example.text for each in labels]
    quality = (span_quality if task.marks_text else class_quality)(encoder, task, texts, labels)
    return dict.fromkeys(np.argsort(quality, kind="stable").tolist())


def class_quality(encoder, task, texts, labels):
    from cleanlab.rank import get_label_quality_scores

    if encoder == MINILM.name:
        vectors = np.concatenate([each.vectors for each in Encoder(MINILM, pooled=True).encode(texts)])
    else:
        vectors = pretrained.embed(encoder, texts, silent)
    vectors = vectors.astype(np.float32) - vectors.mean(axis=0, dtype=np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    if task.many_items:
        return multilabel_quality(task, vectors, labels)
    classes = np.unique([each.label for each in labels], return_inverse=True)[1]
    return get_label_quality_scores(classes, probabilities(vectors, classes, 10))


def multilabel_quality(task, vectors, labels):
    from cleanlab.multilabel_classification.rank import get_label_quality_scores

    given = np.array([[name in each.label for name in task.allowed()] for each in labels])
    # A class that is too rare for the folds keeps its share.
    odds = [
        probabilities(vectors, column, 10)[:, 1] if column.sum() >= 5 else np.full(len(column), column.mean())
        for column in given.T
    ]
    return get_label_quality_scores([np.flatnonzero(row).tolist() for row in given], np.stack(odds, axis=1))


def span_quality(encoder, task, texts, labels):
    """Gives each word a tag for outside, or for the beginning or the inside of each type."""
    from cleanlab.token_classification.rank import get_label_quality_scores

    reader = Encoder(MINILM) if encoder == MINILM.name else Encoder(EncoderSettings(encoder, 7), quick=True)
    vectors, tags, sentences = [], [], []
    for at, tokens in enumerate(reader.encode(texts)):
        spans = [(*item.fragments[0], item.type) for item in task.items(labels[at].label)]
        for (start, end), run in word_tokens(texts[at], tokens):
            vectors.append(tokens.vectors[run].mean(axis=0, dtype=np.float32))
            found = (f"{'I' if a < start else 'B'}-{name}" for a, b, name in spans if a < end and start < b)
            tags.append(next(found, "O"))
            sentences.append(at)
    vectors, tags = np.stack(vectors), np.unique(tags, return_inverse=True)[1]
    odds = probabilities((vectors - vectors.mean(axis=0)) / vectors.std(axis=0), tags, 0.01, sentences)
    cuts = np.cumsum(np.bincount(sentences, minlength=len(texts)))[:-1]
    return get_label_quality_scores([each.tolist() for each in np.split(tags, cuts)], np.split(odds, cuts))[0]


METHODS = {
    "check-labels": ours,
    "student": by_folds,
    "cleanlab, MiniLM": partial(cleanlab, MINILM.name),
    "cleanlab, e5-small": partial(cleanlab, pretrained.E5_SMALL),
}


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, help="Also mtop-intents, crossre or any data set.")
    parser.add_argument("--noise", nargs="+", default=["uniform", "mixed"])
    parser.add_argument(
        "--methods", nargs="+", choices=METHODS, default=[each for each in METHODS if each != "student"]
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--size", type=int, default=3_000)
    options = parser.parse_args()
    print(
        "| Set | Errors | Method | Found | Of | Suggestion is right | CPU s, each run |\n" + "|---" * 7 + "|"
    )
    for name in options.sets:
        task, labels = load(name, options.datasets, options.size)
        for noise in (each for each in options.noise if each in NOISE[task.spec.kind]):
            suits_cleanlab = task.spec.kind in ("classify", "entities", "multilabel")
            for method in (each for each in options.methods if suits_cleanlab or "cleanlab" not in each):
                found, right, seconds = [], [], []
                for seed in range(options.seeds):
                    noisy, planted = corrupt(task, labels, noise, seed)
                    ranked, took = timed(METHODS[method], task, noisy)
                    hits = planted.intersection(list(ranked)[: len(planted)])
                    right += [ranked[at] == labels[at].label for at in hits if ranked[at] is not None]
                    found.append(str(len(hits)))
                    seconds.append(f"{took:.0f}")
                cells = ", ".join(found), len(planted), f"{np.mean(right):.0%}" if right else ""
                print(f"| {name}", noise, method, *cells, f"{', '.join(seconds)} |", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
