"""How far tuning has worn the texts that a run is scored on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlite_utils import Database

from verbicl_core.metrics.leakage import quoted_in
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.records import Answer, Example
from verbicl_core.store import runs
from verbicl_core.store.fixes import Fix
from verbicl_core.store.runs import Run
from verbicl_core.workflow.predict.runs import read_predictor
from verbicl_core.workflow.results.attribution import attributed_run
from verbicl_core.workflow.wording import counted

# A test set is worn out by this many rounds of changes, or by fixes from this many of its texts or this share of them.
WORN_ROUNDS, WORN_TEXTS, WORN_SHARE = 5, 10, 0.05


@dataclass(frozen=True)
class Wear:
    """Lists the scored `texts` that a note or a guideline was written from. The prompts hold the `quoted` ones whole.

    `rounds` counts the changes that have been tried on the test set. Only a test set can be `worn_out`.
    """

    texts: list[str]
    quoted: list[str]
    rounds: int
    worn_out: bool

    @classmethod
    def of(
        cls,
        scored: Sequence[str],
        tuned: Collection[str],
        quoted: Collection[str],
        rounds: int,
        is_test_set: bool,
    ) -> "Wear":
        texts = [each for each in scored if each in tuned]
        worn_out = rounds >= WORN_ROUNDS or len(texts) >= max(2, min(WORN_TEXTS, WORN_SHARE * len(scored)))
        return cls(texts, [each for each in texts if each in quoted], rounds, is_test_set and worn_out)

    @property
    def causes(self) -> str:
        causes = [f"fixes written from {len(self.texts):,} of its texts"] if self.texts else []
        causes += [f"{counted(self.rounds, 'round')} of changes tried on it"] if self.rounds else []
        return " and ".join(causes)

    @property
    def warning(self) -> str:
        return (
            f"The test set is overused, with {self.causes}. Expect new texts to score lower. For a fair score, "
            "import fresh test texts and make these the development split."
        )


def wear_of(
    predictor: InContextPredictor,
    run_id: int,
    scored: Sequence[Example],
    fixes: Sequence[Fix],
    rounds: int,
    is_test_set: bool,
) -> Wear:
    """Works out the wear that bears on a run, which is none from later fixes and none for a student alone."""
    if not predictor.models:
        return Wear([], [], 0, False)
    kinds = ("guidelines", "note") if predictor.note_count else ("guidelines",)
    notes = (hint.text for each in predictor.demonstrations for hint in each.hints)
    wording = [*predictor.task.definitions(), predictor.spec.guidelines, *notes]
    quoted = quoted_in("\n".join(wording), scored, predictor.demonstrations)
    tuned = quoted | {each.example_id for each in fixes if each.kind in kinds and each.last_run < run_id}
    return Wear.of([each.id for each in scored], tuned, quoted, rounds, is_test_set)


def answers_before_tuning(
    db: Database, run: Run, tuned: Sequence[Example], fixes: Sequence[Fix]
) -> dict[str, Answer | None]:
    """Returns the answers that these texts had before they were tuned on, for those that had been predicted.

    That is in the run that a text's first fix was made from or, if it has none, the last that did not quote it.
    """
    made = (each for each in reversed(fixes) if each.kind != "gold" and each.last_run < run.id)
    sources = {each.example_id: each.run for each in made}
    answers: dict[str, Answer | None] = {}
    for earlier in runs.listed(db):
        waiting = [e for e in tuned if e.id not in answers and sources.get(e.id, earlier.id) == earlier.id]
        if not waiting or earlier.id >= run.id or earlier.split != run.split:
            continue
        predictor = read_predictor(runs.predictor(db, earlier.id))
        quoted = wear_of(predictor, earlier.id, waiting, (), 0, False).quoted
        ids = [each.id for each in waiting if each.id in sources or each.id not in quoted]
        _, found = attributed_run(db, earlier.id, predictor, ids)
        answers |= {each.example.id: each.prediction.answer for each in found}
    return answers
