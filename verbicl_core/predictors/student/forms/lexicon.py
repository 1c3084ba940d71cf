"""What a text's words say of its form: the symbols that they call for, and the values that they spell."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from verbicl_core.coverage.tokens import Floats, Ints, batches, unit
from verbicl_core.predictors.student.forms.alignment import Pair, align
from verbicl_core.predictors.student.forms.grammar import Grammar, Path
from verbicl_core.predictors.student.forms.reading import Reading
from verbicl_core.predictors.student.forms.values import KINDS, kind
from verbicl_core.predictors.student.ridge import Regression, Ridge
from verbicl_core.records import Progress

_DAMPING, _WORD_SHARPNESS, _TEXT_SHARPNESS = 0.07, 2.0, 1.0
_MOST_LANDMARKS = 2000
# A symbol's name counts as a text of its own, with this weight.
_NAME_WEIGHT = 0.3
_STEM = 5


class Lesson(NamedTuple):
    reading: Reading
    path: Path
    weight: float


class Tags(NamedTuple):
    """Holds scores from about 0 to 1, with a row for each word.

    A word may call for a symbol, lie in a production's value, do neither, or be the first or the last of a value.
    """

    evoked: Floats
    typed: Floats
    idle: Floats
    first: Floats
    last: Floats


@dataclass(frozen=True)
class Lexicon:
    """Holds one ridge regression for a word's tags, one for a text's symbols and productions, and some statistics.

    For each symbol: its name's vector, whether it is `silent` (nameless, or in nearly every form), how often a word
    calls for it, and how often the next symbol's word comes earlier in the text.
    For each production: the log-probability that its value is of each kind, and its values' mean log length.
    """

    words: Ridge
    texts: Ridge
    text_means: Floats
    names: Floats
    silent: Ints
    anchored: Floats
    turns: Floats
    kinds: Floats
    lengths: Floats

    def tags(self, reading: Reading) -> Tags:
        return _tags(self.words.scores(reading.features), len(self.names))

    def presence(self, reading: Reading, tags: Tags) -> Floats:
        """Returns a score for each symbol and then each production, by whether the text's form holds it."""
        return self.texts.scores(gist(reading.vectors, tags)) + self.text_means

    def tensors(self) -> dict[str, Floats]:
        ridges = {"words": self.words, "texts": self.texts}
        own = {name: array for name, array in vars(self).items() if name not in ridges}
        return own | {
            f"{name}.{part}": array for name in ridges for part, array in ridges[name].tensors().items()
        }

    @classmethod
    def restore(cls, tensors: Mapping[str, Floats], grammar: Grammar) -> Self:
        symbols, productions = len(grammar.symbols), len(grammar.productions)
        rows = {"text_means": symbols + productions}
        rows |= dict.fromkeys(("names", "silent", "anchored", "turns"), symbols)
        rows |= dict.fromkeys(("kinds", "lengths"), productions)
        own: dict[str, Any] = {name: tensors[name] for name in rows}
        if any(len(own[name]) != rows[name] for name in rows):
            raise ValueError("its lexicon does not fit its grammar")
        words, texts = (
            {part: tensors[f"{name}.{part}"] for part in ("landmarks", "weights")}
            for name in ("words", "texts")
        )
        return cls(
            Ridge.restore(words, _WORD_SHARPNESS, symbols + productions + 3),
            Ridge.restore(texts, _TEXT_SHARPNESS, symbols + productions),
            **own,
        )


def gist(vectors: Floats, tags: Tags) -> Floats:
    """Averages the words' vectors. Values count for less, since they say little of the form around them."""
    return unit((1 - 0.7 * tags.typed.sum(axis=1).clip(0, 1)) @ vectors)


def learn(
    grammar: Grammar, lessons: Sequence[Lesson], names: Mapping[str, Reading], progress: Progress
) -> Lexicon:
    """Aligns the lessons and fits a lexicon to them. `names` has each symbol's name as a text."""
    symbols, productions = len(grammar.symbols), len(grammar.productions)
    present = np.zeros((len(lessons), symbols + productions), np.float32)
    targets = [
        np.zeros((len(each.reading.vectors), symbols + productions + 3), np.float32) for each in lessons
    ]
    tagged = [_tags(each, symbols) for each in targets]
    for row, tags, lesson in zip(present, tagged, lessons, strict=True):
        for production, span in lesson.path:
            row[[grammar.symbol_of[production], symbols + production]] = 1
            if span:
                tags.typed[slice(*span), production] = tags.first[span[0]] = tags.last[span[1] - 1] = 1
    means = present.mean(axis=0)
    silent = (means[:symbols] > 0.8) | np.equal(grammar.symbols, "")
    vectors = np.array([unit(names[name].meaning.sum(axis=0)) for name in grammar.symbols]) * ~silent[:, None]
    _align(grammar, lessons, tagged, vectors, silent)
    anchored = sum(tags.evoked.sum(axis=0).clip(0, 1) for tags in tagged)

    rows = [(each.reading.features, own, each.weight) for each, own in zip(lessons, targets, strict=True)]
    for symbol in np.setdiff1d(np.flatnonzero(~silent), grammar.symbol_of[grammar.copies]):
        features = names[grammar.symbols[symbol]].features
        own = np.tile(np.arange(symbols + productions + 3) == symbol, (len(features), 1))
        rows.insert(0, (features, own, _NAME_WEIGHT / max(1, len(features)) ** 2))
    gists = [gist(each.reading.vectors, tags)[None] for each, tags in zip(lessons, tagged, strict=True)]
    texts = list(zip(gists, (present - means)[:, None], (each.weight for each in lessons), strict=True))
    return Lexicon(
        _ridge(rows, _WORD_SHARPNESS, progress),
        _ridge(texts, _TEXT_SHARPNESS, progress),
        means,
        vectors,
        silent,
        np.where(silent, 0.02, (anchored + 0.5) / (present[:, :symbols].sum(axis=0) + 1)),
        _turns(grammar, lessons, tagged),
        *_value_statistics(grammar),
    )


def _tags(table: Floats, symbols: int) -> Tags:
    return Tags(table[:, :symbols], table[:, symbols:-3], table[:, -3], table[:, -2], table[:, -1])


def _align(
    grammar: Grammar, lessons: Sequence[Lesson], tagged: Sequence[Tags], names: Floats, silent: Ints
) -> None:
    """Fills in `evoked` and `idle` for the words outside values."""
    stems: dict[str, int] = {}
    pairs, outside = [], [np.flatnonzero(~tags.typed.any(axis=1)) for tags in tagged]
    for (reading, path, _), free in zip(lessons, outside, strict=True):
        # A symbol that holds a value seldom has a word of its own as well.
        uses = np.bincount(
            grammar.symbol_of[[at for at, _ in path]], [0.3 if span else 1 for _, span in path], len(names)
        )
        own = np.flatnonzero(uses * ~silent)
        words = np.array([stems.setdefault(reading.text.words[at][:_STEM], len(stems)) for at in free], int)
        likeness = (reading.meaning[free] @ names[own].T - 0.1).clip(0)
        pairs.append(Pair(words, own, np.exp(5 * likeness) * uses[own].clip(0, 1), 1.5 * uses[own]))
    for tags, free, pair, links in zip(
        tagged, outside, pairs, align(pairs, len(stems), len(names)), strict=True
    ):
        tags.evoked[np.ix_(free, pair.symbols)] = links
        tags.idle[free] = 1 - links.sum(axis=1)


def _turns(grammar: Grammar, lessons: Sequence[Lesson], tagged: Sequence[Tags]) -> Floats:
    counts = np.zeros((2, len(grammar.symbols)))
    for lesson, tags in zip(lessons, tagged, strict=True):
        left, anchors = tags.evoked.copy(), []
        for production, span in lesson.path:
            symbol = grammar.symbol_of[production]
            if span:
                anchors.append((span[0], symbol))
            elif (best := left[:, symbol].max(initial=0)) > 0.3:
                anchors.append((int(np.argmax(left[:, symbol] > 0.7 * best)), symbol))
                left[anchors[-1][0]] = 0
        for (word, symbol), (following, _) in pairwise(anchors):
            counts[int(following < word), symbol] += 1
    return np.asarray(
        (counts[1] + 2 * (counts[1].sum() + 0.5) / (counts.sum() + 3)) / (counts.sum(axis=0) + 2)
    )


def _value_statistics(grammar: Grammar) -> tuple[Floats, Floats]:
    kinds = np.zeros((len(grammar.productions), KINDS))
    lengths = np.zeros(len(kinds))
    for value, held in grammar.values.items():
        for production, count in Counter(held).items():
            kinds[production, kind(value)] += count
            lengths[production] += count * np.log(len(value.split()))
    uses = kinds.sum(axis=1) + 1
    return (
        np.log((kinds + (kinds.sum(axis=0) + 1) / (kinds.sum() + KINDS)) / uses[:, None]),
        (lengths + lengths.sum() / max(1, kinds.sum())) / uses,
    )


def _ridge(blocks: Sequence[tuple[Floats, Floats, float]], sharpness: float, progress: Progress) -> Ridge:
    """Fits blocks of inputs and targets, each with its weight. The first rows are the landmarks."""
    landmarks = np.concatenate([block[0] for block in blocks[:_MOST_LANDMARKS]])[:_MOST_LANDMARKS].copy()
    regression = Regression(landmarks, sharpness, blocks[0][1].shape[1])
    for batch in batches(blocks, lambda block: len(block[0]), _MOST_LANDMARKS):
        progress("Training the student", 0, 1)
        inputs, targets, weights = zip(*batch, strict=True)
        regression.add(
            np.concatenate(inputs), np.concatenate(targets), np.repeat(weights, list(map(len, inputs)))
        )
    return regression.solve(_DAMPING)
