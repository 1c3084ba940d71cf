"""The picks so far: what they cover, and how long they take to label."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlite_utils import Database

from verbicl_core import selection
from verbicl_core.coverage import Encoder
from verbicl_core.records import Example, Fragment, from_json
from verbicl_core.selection import Effort
from verbicl_core.store import batches, labels, pool, settings
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.labels import LabelRow
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.wording import counted, duration

MILLISECONDS_A_MINUTE = 60_000
# People speed up, so only their latest times count.
_RECENT_LABELS = 200


@dataclass(frozen=True)
class CoverageRecord:
    """What the picks cover after each one, beside random picks, and the words that each pick or spare newly covers.

    With `minutes`, the time spent after each pick, the random picks are as many as take the same time.
    """

    curve: list[float]
    random_curve: list[float]
    new_words: dict[str, list[Fragment]]
    encoder: str
    minutes: list[float] = field(default_factory=list)

    @property
    def summary(self) -> str:
        count, reached = len(self.curve), self.random_curve[-1]
        sentence = (
            f"Coverage with {counted(count, 'pick')} is {self.curve[-1]:.0%}, against {reached:.0%} at random"
            f"{' in the same time' if self.minutes else ''}."
        )
        enough = next((n for n, value in enumerate(self.curve, 1) if value >= reached), count)
        when = duration(60 * self.minutes[enough - 1]) if self.minutes else counted(enough, "pick")
        return sentence + (f" Yours need only {when} to cover as much." if enough < count else "")


def coverage_record(project: Project) -> CoverageRecord | None:
    with project.read() as db:
        stored = settings.get(db, "coverage")
    return from_json(CoverageRecord, stored) if stored else None


def effort_of(project: Project) -> Effort:
    with project.read() as db:
        times = pool.labelling_times(db, _RECENT_LABELS)
    return selection.estimate_effort(project.task, times)


def minutes_for(texts: Sequence[Example], effort: Effort) -> float:
    return sum(effort.milliseconds(each.text) for each in texts) / MILLISECONDS_A_MINUTE


def pace_source(effort: Effort) -> str:
    return (
        f"at the pace of the last {counted(effort.timed, 'label')}"
        if effort.timed
        else "guessed from their length"
    )


def explained(
    texts: pool.PoolRows,
    ids: Sequence[str],
    spares: Sequence[str],
    encoder: Encoder,
    seed: int,
    effort: Effort | None,
) -> CoverageRecord:
    found = selection.explain(texts, texts.indices(ids), encoder, seed, texts.indices(spares), effort)
    return CoverageRecord(
        found.curve,
        found.random_curve,
        dict(zip([*ids, *spares], found.new_words, strict=True)),
        encoder.settings.name,
        [each / MILLISECONDS_A_MINUTE for each in found.spent] if effort else [],
    )


def add_picks(
    db: Database, ids: Sequence[str], spares: Sequence[str], method: str, record: CoverageRecord
) -> None:
    batches.drop_unlabelled(db, DEMONSTRATIONS, "spare")
    batches.append(db, DEMONSTRATIONS, ids, method)
    batches.append(db, DEMONSTRATIONS, spares, method, "spare")
    settings.put(db, "coverage", record)
    _bring_reviewed_labels(db, set(ids))


def _bring_reviewed_labels(db: Database, ids: set[str]) -> None:
    """Nobody should be asked again for a text that was reviewed. The latest review's label counts."""
    reviews = [batch for batch in batches.listed(db) if batch.purpose == "review"]
    reviewed = {
        each: row for batch in reviews for each, row in labels.current(db, batch).items() if each in ids
    }
    if reviewed:
        labelled = labels.standing(db, DEMONSTRATIONS)
        rows = [
            LabelRow(each, row.label, "reviewed", row.author, suggestion=row.suggestion)
            for each, row in reviewed.items()
            if each not in labelled
        ]
        labels.add(db, DEMONSTRATIONS, rows)
