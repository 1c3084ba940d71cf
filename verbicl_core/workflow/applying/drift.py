"""What `apply` says of how a file's predictions compare with the labeller's reference."""

from dataclasses import dataclass, field, replace

from verbicl_core.metrics.drift import (
    EMPTY,
    FEWEST_TEXTS,
    UNUSABLE,
    Profile,
    Reference,
    Shift,
    Source,
    differences,
)
from verbicl_core.workflow.wording import counted

_SOURCES: dict[Source, str] = {
    "test": "the test set of its project",
    "audit": "the audited pool of its project",
    "pool": "the pool of its project, where it was never scored",
}
_SUBJECTS = {EMPTY: "Texts with nothing to label", UNUSABLE: "Texts with no valid reply"}
_SHARES_NAMED = 5


@dataclass(frozen=True)
class Drift:
    """Says whether the file's predictions differ from the labeller's `reference`, which came from that source.

    `found` is None where they could not be compared. `shares` and `confidence` hold only what has shifted.
    """

    summary: str
    found: bool | None = None
    reference: Source | None = None
    reference_texts: int = 0
    shares: dict[str, Shift] = field(default_factory=dict)
    confidence: Shift | None = None


def drift_of(reference: Reference | None, now: Profile) -> Drift:
    if reference is None:
        return Drift(
            "This labeller holds no record of a test, so the file was not compared with one. To add it, predict "
            f"a test set of {FEWEST_TEXTS} texts or more in the project, and export that run's labeller."
        )
    before = reference.profile
    drift = Drift("", None, reference.source, before.texts)
    if min(before.texts, now.texts) < FEWEST_TEXTS:
        return replace(
            drift, summary=f"A comparison with the labeller's project needs {FEWEST_TEXTS} texts or more."
        )
    shifted = differences(before, now)
    basis = f"the labeller's answers for {counted(before.texts, 'text')} from {_SOURCES[reference.source]}"
    if not (shifted.shares or shifted.confidence):
        has_confidence = min(len(before.confidences), len(now.confidences)) >= FEWEST_TEXTS
        what = "label shares and confidence" if has_confidence else "label shares"
        return replace(drift, found=False, summary=f"The file's {what} are in line with {basis}.")
    lines = [
        f"Warning: the file's predictions differ from {basis}. Check a sample of them.",
        *(_share_line(*each) for each in list(shifted.shares.items())[:_SHARES_NAMED]),
    ]
    if more := max(0, len(shifted.shares) - _SHARES_NAMED):
        lines.append(f"  The share also differs for {counted(more, 'more label name')}.")
    if sure := shifted.confidence:
        lines.append(f"  Mean confidence: {sure.now:.1%} here, and {sure.reference:.1%} there.")
    return replace(
        drift, found=True, summary="\n".join(lines), shares=shifted.shares, confidence=shifted.confidence
    )


def _share_line(name: str, shift: Shift) -> str:
    subject = _SUBJECTS.get(name, f'Share of texts with "{name}"')
    return f"  {subject}: {shift.now:.1%} here, and {shift.reference:.1%} there."
