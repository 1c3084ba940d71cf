"""A spaCy pipeline component. spaCy finds it by an entry point whenever it starts, so this imports little at first.

>>> nlp = spacy.blank("en")
>>> nlp.add_pipe("verbicl", config={"labeller": "places.json"})
>>> nlp("Rain in Oslo").ents
(Oslo,)
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import filter_spans, minibatch

from verbicl_core.errors import UserError

if TYPE_CHECKING:
    from verbicl_core.models import Cap
    from verbicl_core.notebook.labeller import Labeller
    from verbicl_core.records import Label, Prediction

_FILE = "labeller.json"


class LabellerPipe:
    """Sets `doc._.NAME` to the label, its confidence and its status, where NAME is the component's.

    Classes also go in `doc.cats`, and marked words in `doc.spans[NAME]`. Entities go in `doc.ents` too, unless
    `set_ents` is off. `cap` is the most, in US dollars, that the component may spend in this process.
    """

    def __init__(self, name: str, path: str | None, set_ents: bool, cap: float | None) -> None:
        self.name, self._path, self._set_ents, self._dollars = name, path, set_ents, cap

    @cached_property
    def labeller(self) -> "Labeller":
        """Reads the file on first use, since a saved pipeline has its own copy and that file may be gone."""
        from verbicl_core import Labeller

        if self._path is None:
            raise UserError(f'The component "{self.name}" has no labeller. Give config={{"labeller": PATH}}.')
        return Labeller.load(self._path)

    @cached_property
    def _cap(self) -> "Cap | None":
        from verbicl_core.models import Cap

        return None if self._dollars is None else Cap(self._dollars)

    def __call__(self, doc: Doc) -> Doc:
        [doc] = self.pipe([doc])
        return doc

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 256) -> Iterator[Doc]:
        from verbicl_core.models import MemoryReplies, Metered

        for batch in minibatch(docs, batch_size):
            predictions = self.labeller.stream(
                [doc.text for doc in batch], Metered(MemoryReplies(), self._cap)
            )
            for doc, prediction in zip(batch, predictions, strict=True):
                self._annotate(doc, prediction)
                yield doc

    def _annotate(self, doc: Doc, prediction: "Prediction") -> None:
        from verbicl_core.notebook.tables import label_cell

        task, label = self.labeller.predictor.task, prediction.label
        if not Doc.has_extension(self.name):  # A worker process starts without it.
            Doc.set_extension(self.name, default=None)
        found = {
            "label": label_cell(task, label),
            "confidence": prediction.confidence,
            "status": prediction.status,
        }
        doc._.set(self.name, found)
        if task.marks_text:
            doc.spans[self.name] = spans = [] if label is None else self._spans(doc, label)
            if self._set_ents and task.shape in ("spans", "relations"):
                # Entities cannot overlap. Those of an earlier component stand, as they do before spaCy's own.
                taken = {token.i for entity in doc.ents for token in entity}
                free = [span for span in spans if taken.isdisjoint(range(span.start, span.end))]
                doc.ents = [*doc.ents, *filter_spans(free)]
        elif task.shape in ("class", "classes") and label is not None:
            doc.cats |= dict.fromkeys(task.allowed(), 0.0) | {item.type: 1.0 for item in task.items(label)}

    def _spans(self, doc: Doc, label: "Label") -> list[Any]:
        """Returns a span for each marked stretch of text, widened to whole tokens."""
        task = self.labeller.predictor.task
        marks = (
            (item.type, *place)
            for item in task.items(label)
            if task.is_mark(item)
            for place in item.fragments
        )
        spans = (doc.char_span(start, end, name, alignment_mode="expand") for name, start, end in marks)
        return list(filter(None, spans))

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return self.labeller.to_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        from verbicl_core import Labeller

        self.labeller = Labeller.from_bytes(data)
        return self

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        data = self.to_bytes()
        Path(path).mkdir(parents=True, exist_ok=True)
        Path(path, _FILE).write_bytes(data)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self.from_bytes(Path(path, _FILE).read_bytes())


def make_component(
    nlp: Language, name: str, labeller: str | None, set_ents: bool, cap: float | None
) -> LabellerPipe:
    if not Doc.has_extension(name):
        Doc.set_extension(name, default=None)
    return LabellerPipe(name, labeller, set_ents, cap)


Language.factory(
    "verbicl", default_config={"labeller": None, "set_ents": True, "cap": None}, func=make_component
)
