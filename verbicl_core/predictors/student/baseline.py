"""The papers' baseline as a student: an encoder fine-tuned on the labels, with a class head or BIO tags."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Self

from verbicl_core.coverage.tokens import best_first
from verbicl_core.predictors.student import pretrained
from verbicl_core.predictors.student.base import (
    Download,
    Guess,
    State,
    Student,
    StudentSettings,
    TrainingData,
)
from verbicl_core.records import Answer, Demonstration, Example, Item, Progress, silent
from verbicl_core.tasks import Task

if TYPE_CHECKING:
    from verbicl_core.predictors.student.fine_tuning import Network, Tuning

_OUTSIDE = "O"


@dataclass(frozen=True, eq=False)
class BaselineStudent(Student):
    """`outputs` are the classes, or tags such as `B-Disease`."""

    task: Task
    encoder: str
    outputs: Sequence[str]
    network: "Network"

    @classmethod
    def downloads(cls, task: Task, data: TrainingData, settings: StudentSettings) -> list[Download]:
        return [pretrained.download(settings.encoder or pretrained.BERT)]

    @classmethod
    def train(
        cls, task: Task, data: TrainingData, settings: StudentSettings, progress: Progress = silent
    ) -> Self:
        from verbicl_core.predictors.student.fine_tuning import Tuning

        tuning = Tuning(settings.encoder or pretrained.BERT, settings.seed)
        return cls.fine_tune(task, [each for each, _ in data.weighted], tuning, progress)

    @classmethod
    def fine_tune(
        cls, task: Task, labels: Sequence[Demonstration], tuning: "Tuning", progress: Progress = silent
    ) -> Self:
        """Trains on classes, or on a tag at each word's first token. A long text is cut, or tagged in windows."""
        from verbicl_core.predictors.student.fine_tuning import UNSCORED, Network

        outputs = sorted({item.type for each in labels for item in task.items(each.label)})
        if task.marks_text:
            outputs = [_OUTSIDE, *(f"{part}-{name}" for name in outputs for part in "BI")]
        network = Network(tuning, len(outputs), task.marks_text, progress)
        lessons = []
        for each in labels:
            if not task.marks_text:
                lessons.append((network.ids(_with_context(each.example)), [outputs.index(each.label)]))
                continue
            for ids, words in network.windows(each.example.text):
                targets = [UNSCORED] * len(ids)
                for token, start, end in words:
                    targets[token] = outputs.index(_tag_of(start, end, task.items(each.label)))
                lessons.append((ids, targets))
        if len(outputs) > 1:
            network.train(lessons, progress)
        return cls(task, tuning.name, outputs, network)

    def predict(self, examples: Sequence[Example], progress: Progress = silent) -> list[Guess]:
        if self.task.marks_text:
            return self._tag([each.text for each in examples], progress)
        rows = self.network.predict([self.network.ids(_with_context(each)) for each in examples], progress)
        ranked = (tuple((self.outputs[at], float(row[at])) for at in best_first(row)) for row in rows)
        return [Guess(Answer(each[0][0]), each[0][1], each) for each in ranked]

    def _tag(self, texts: Sequence[str], progress: Progress) -> list[Guess]:
        windows = [(at, *window) for at, text in enumerate(texts) for window in self.network.windows(text)]
        rows = self.network.predict([ids for _, ids, _ in windows], progress)
        tagged: list[list[tuple[int, int, str]]] = [[] for _ in texts]
        confidence = [1.0] * len(texts)
        for (at, _, words), row in zip(windows, rows, strict=True):
            tagged[at] += [(start, end, self.outputs[row[token].argmax()]) for token, start, end in words]
            confidence[at] *= prod(float(row[token].max()) for token, _, _ in words)
        return [
            Guess(Answer(self.task.with_items(text, _items(text, words), ())), sure)
            for text, words, sure in zip(texts, tagged, confidence, strict=True)
        ]

    def state(self) -> State:
        return State({"encoder": self.encoder, "outputs": list(self.outputs)}, self.network.weights())

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        from verbicl_core.predictors.student.fine_tuning import Network, Tuning

        encoder, outputs = str(state.config["encoder"]), [str(each) for each in state.config["outputs"]]
        network = Network(Tuning(encoder), len(outputs), task.marks_text, silent)
        network.load(state.tensors)
        return cls(task, encoder, outputs, network)


def _tag_of(start: int, end: int, items: Sequence[Item]) -> str:
    """Tags cannot nest, so the longest span takes a word."""
    around = [item for item in items if item.fragments[0][0] < end and start < item.fragments[0][1]]
    if not around:
        return _OUTSIDE
    item = max(around, key=lambda each: len(each.text))
    return f"{'B' if start <= item.fragments[0][0] else 'I'}-{item.type}"


def _items(text: str, words: Sequence[tuple[int, int, str]]) -> list[Item]:
    spans: list[tuple[int, int, str]] = []
    before = ""
    for start, end, tag in words:
        part, _, name = tag.partition("-")
        if part == "I" and name == before:
            spans[-1] = spans[-1][0], end, name
        elif name:
            spans.append((start, end, name))
        before = name
    return [Item(name, text[start:end], ((start, end),)) for start, end, name in spans]


def _with_context(example: Example) -> str:
    """Puts the context first, since a long text loses its end."""
    return " ".join([*(f"{name}: {value}." for name, value in example.context.items()), example.text])
