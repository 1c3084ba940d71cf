"""The development split: a part of the test set to tune on, so that the rest still gives a fair score."""

from dataclasses import dataclass

from verbicl_core.errors import UserError
from verbicl_core.records import digest
from verbicl_core.store import examples, fixes, imports
from verbicl_core.store.fixes import Part as Part
from verbicl_core.store.imports import Import
from verbicl_core.store.runs import Run
from verbicl_core.workflow.predict.targets import examples_of
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted

DEFAULT_SHARE = 0.5


@dataclass(frozen=True)
class DevelopmentSplit:
    """Counts the test set's texts on each side."""

    dev: int
    test: int

    @property
    def sentence(self) -> str:
        if not self.dev:
            return f"There is no development split, and the test set has {counted(self.test, 'text')}."
        return f"{counted(self.dev, 'text')} set aside for development. The test score is on the other {self.test:,}."


def development_split(project: Project) -> DevelopmentSplit:
    with project.read() as db:
        dev = len(fixes.development_ids(db))
    return DevelopmentSplit(dev, len(examples_of(project, "test")) - dev)


def set_development_split(
    project: Project, share: float = DEFAULT_SHARE, *, import_number: int | None = None
) -> DevelopmentSplit:
    """Sets aside a random `share` of the test set, or else the texts of one import, in place of any earlier split.

    The draw is always the same, so no second try gives a luckier one. Copies of a text stay together, and a share
    of 0 ends the split. Raises UserError if no text would be left for the test score.
    """
    if not 0 <= share < 1:
        raise UserError("The development share must be at least 0 and below 1, such as 0.5.")
    with project.write("review") as db:
        texts = examples.fingerprints(db, "test")
        if not texts:
            raise UserError("This project has no test set to take a development split from. Import one.")
        distinct = sorted(set(texts.values()), key=lambda each: digest(["development", each]))
        if import_number is None:
            chosen = set(distinct[: max(1, round(share * len(distinct))) if share else 0])
        else:
            origins = imports.origins(db, "test", texts).items()
            chosen = {texts[each] for each, entry in origins if entry.number == import_number}
            if not chosen:
                raise UserError(
                    f"Import {import_number} added no test text. `verbicl imports` lists the imports."
                )
        if len(chosen) == len(distinct):
            raise UserError("That would leave no text for the test score. Import more test texts first.")
        fixes.set_development(db, chosen)
    return development_split(project)


def imports_of_test_set(project: Project) -> list[Import]:
    with project.read() as db:
        return [each for each in imports.listed(db) if each.split == "test" and each.added]


def part_to_tune(project: Project, run: Run) -> Part:
    """Returns where to look for a run's mistakes: in the development split, if there is one."""
    return "dev" if development_split(project).dev and run.split == "test" else "test"
