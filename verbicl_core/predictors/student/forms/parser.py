"""The parser: a notation, a grammar and a lexicon, learnt together from texts and their forms."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

from verbicl_core.errors import LabelError
from verbicl_core.predictors.student.forms.features import Chart
from verbicl_core.predictors.student.forms.grammar import Grammar
from verbicl_core.predictors.student.forms.lexicon import Lesson, Lexicon, learn
from verbicl_core.predictors.student.forms.productions import END, Notation, Step, induce
from verbicl_core.predictors.student.forms.reading import Reader, Reading
from verbicl_core.predictors.student.forms.search import search
from verbicl_core.predictors.student.forms.values import Text
from verbicl_core.records import Progress
from verbicl_core.tasks.forms import identity

_CANDIDATES = 30


class Known(NamedTuple):
    reading: Reading
    form: str
    weight: float


class Candidate(NamedTuple):
    form: str
    probability: float
    features: dict[str, float]


@dataclass(frozen=True)
class Parser:
    notation: Notation
    grammar: Grammar
    lexicon: Lexicon

    @classmethod
    def fit(cls, known: Sequence[Known], reader: Reader, progress: Progress) -> Self:
        notation = induce([(each.reading.text, each.form) for each in known])
        numbers, values, lessons = {END: 0}, defaultdict(list), []
        for reading, form, weight in known:
            steps = notation.derive(reading.text, form)
            path = tuple((numbers.setdefault(production, len(numbers)), span) for production, span in steps)
            lessons.append(Lesson(reading, path, weight))
            for number, span in path:
                if span:
                    values[" ".join(reading.text.words[slice(*span)])].append(number)
        paths = [[number for number, _ in each.path] for each in lessons]
        grammar = Grammar(list(numbers), paths, [each.weight for each in known], dict(values))
        names = reader.read([Text(_in_words(name)) for name in grammar.symbols], progress)
        return cls(
            notation,
            grammar,
            learn(grammar, lessons, dict(zip(grammar.symbols, names, strict=True)), progress),
        )

    def parse(self, reading: Reading, weights: dict[str, float]) -> tuple[list[Candidate], dict[str, float]]:
        """Returns distinct well-formed forms, the likeliest first, and the signs of whether the first is right."""
        found = search(Chart(self.grammar, self.lexicon, reading), weights)[:_CANDIDATES]
        forms: dict[str, Candidate] = {}
        for score, path, features in found:
            form = self.notation.write(
                reading.text, [Step(self.grammar.productions[at], span) for at, span in path]
            )
            # Copied words may hold a bracket or a quote.
            with suppress(LabelError):
                same = forms.get(identity(form), Candidate(form, 0.0, features))
                forms[identity(form)] = same._replace(
                    probability=same.probability + math.exp(score - found[0].score)
                )
        if not (total := sum(each.probability for each in forms.values())):
            return [], {}
        ranked = sorted(
            (each._replace(probability=each.probability / total) for each in forms.values()),
            key=lambda each: -each.probability,
        )
        words = len(reading.vectors) + 1
        return ranked, {
            "bias": 1.0,
            "log share": math.log(ranked[0].probability),
            "log words": math.log(words),
            "score a word": found[0].score / words,
        }


def _in_words(symbol: str) -> str:
    """Spells a symbol as words: `IN:GET_WEATHER` and `getWeather` give "get weather", and `oslo:ci` gives "oslo"."""
    name = max(symbol.split(":"), key=len)
    return " ".join(re.findall(r"[^\W\d_][a-z]+|[^\W\d_a-z]+(?![a-z])", name)).lower() or name
