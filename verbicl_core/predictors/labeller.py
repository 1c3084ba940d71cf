"""A fitted predictor that needs no project, with its file. `verbicl_core.Labeller` adds the ways to label."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from verbicl_core.files import write_whole
from verbicl_core.metrics.drift import Reference
from verbicl_core.predictors.base import Predictor
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.labeller_file import labeller_bytes, read_labeller


@dataclass(frozen=True, repr=False)
class Labeller:
    """Holds all that labelling needs, except a server's key."""

    predictor: Predictor
    # How it answered in its project, which `apply` compares a file with.
    reference: Reference | None = None

    def __repr__(self) -> str:
        predictor = self.predictor
        who = [] if predictor.kind == InContextPredictor.kind else ["a student"]
        who += [each.name for each in predictor.models]
        labels = len(predictor.demonstrations)
        return f"<Labeller for {predictor.spec.kind}: {' and '.join(who)}, from {labels:,} labels>"

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Reads a file that `save` or `verbicl export` wrote. Raises UserError if it is not one, or is damaged.

        >>> labeller = Labeller.load("places.json")
        """
        return cls(*read_labeller(Path(path).expanduser()))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Does as `load` with the contents of a file."""
        with TemporaryDirectory() as folder:
            (path := Path(folder, "labeller.json")).write_bytes(data)
            return cls.load(path)

    def save(self, path: str | Path) -> None:
        """Writes the labeller as one file, which holds its examples and no key. Raises UserError if it cannot.

        A file that it did not write is first renamed, so that nothing is lost.

        >>> labeller.save("places.json")
        """
        write_whole(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        """Returns the contents of the file that `save` writes."""
        return labeller_bytes(self.predictor, self.reference)
