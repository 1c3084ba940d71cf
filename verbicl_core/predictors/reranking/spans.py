"""Scores each span on its own: did the model mark it, was its string marked before, and does the student?"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import ClassVar

from verbicl_core.coverage import Encoder
from verbicl_core.predictors.reranking.base import Candidates, Reranker
from verbicl_core.predictors.reranking.votes import Votes, item_shares
from verbicl_core.predictors.weights import Features, TrainingExample, Weights, predict_proba
from verbicl_core.records import Demonstration, Example, Item, Label
from verbicl_core.tasks import Task
from verbicl_core.tasks.grounding import occurrences, overlap

# F1 is highest when spans are kept down to a chance of half that F1, which is seldom above 0.7.
_KEEP = 0.35
SCALE = 4.0


class SpanReranker(Reranker):
    prior: ClassVar[Weights] = {"any": -3.0, "model": 1.0, "string": 1.0, "words": 1.0, "edges": 1.0}

    def __init__(self, task: Task, seen: Sequence[Demonstration], encoder: Encoder | None) -> None:
        super().__init__(task, seen, encoder)
        marked = [(each.example.text, task.items(each.label)) for each in seen]
        # The label to take after, where the model gives none, is one that begins in the commonest way.
        labels = [each.label for each in seen if not task.is_empty(each.label)]
        beginnings = Counter(task.symbols(label)[0] for label in labels)
        self._typical = sorted(labels, key=lambda label: -beginnings[task.symbols(label)[0]])[:1]
        self._marked = Counter((item.text, item.type) for _, items in marked for item in items)
        strings = {string for string, _ in self._marked}
        self._met = Counter(
            s for text, _ in marked for s in strings if s in text for _ in occurrences(text, s)
        )
        self._may_overlap = {
            frozenset((one.type, other.type))
            for _, items in marked
            for one, other in combinations(items, 2)
            if overlap(one.fragments, other.fragments)
        }

    def candidates(self, example: Example, votes: Votes) -> Candidates:
        [guess] = self.student.predict([example])
        odds, shares = dict(guess.items), item_shares(self.task, votes)
        items = list(dict.fromkeys([*shares, *self._known(example.text), *odds]))
        features = [self._features(item, shares.get(item, 0.0), odds) for item in items]
        return Candidates(example, votes, items, features)

    def training_examples(self, candidates: Candidates, label: Label) -> list[TrainingExample]:
        right = set(self.task.items(label))
        return [
            TrainingExample([features, {}], [item in right, item not in right])
            for item, features in zip(candidates.options, candidates.features, strict=True)
        ]

    def best(self, candidates: Candidates, weights: Weights) -> tuple[Label, float]:
        """Keeps the likeliest spans first. The chance is that of every span being rightly kept or dropped."""
        odds = [float(predict_proba([features, {}], weights)[0]) for features in candidates.features]
        kept: list[Item] = []
        chance = 1.0
        for odd, item in sorted(zip(odds, candidates.options, strict=True), key=lambda pair: -pair[0]):
            is_wanted = odd >= _KEEP or len(kept) < self._fewest_items
            keep = is_wanted and not any(self._clash(item, other) for other in kept)
            if keep:
                kept.append(item)
            chance *= odd if keep else 1 - odd
        models = [*(answer.label for answer, _ in candidates.votes), *self._typical]
        return self.task.with_items(candidates.example.text, kept, models), chance

    @property
    def _fewest_items(self) -> int:
        return 0

    def _known(self, text: str) -> Iterator[Item]:
        for string, kind in self._marked:
            for start, end in occurrences(text, string) if string in text else ():
                yield Item(kind, text[start:end], ((start, end),))

    def _features(self, item: Item, share: float, odds: Mapping[Item, float]) -> Features:
        """Describes a span. The student's belief in any such span here is `words`, and in this very one `edges`."""
        around = (
            p
            for each, p in odds.items()
            if each.type == item.type and overlap(each.fragments, item.fragments)
        )
        marked = self._marked[item.text, item.type]
        return {
            "any": 1.0,
            "model": SCALE * share,
            "string": SCALE * marked / (max(marked, self._met[item.text]) + 1),
            "words": SCALE * max(around, default=0.0),
            "edges": SCALE * odds.get(item, 0.0),
        }

    def _clash(self, one: Item, other: Item) -> bool:
        touching = overlap(one.fragments, other.fragments) > 0
        return touching and frozenset((one.type, other.type)) not in self._may_overlap
