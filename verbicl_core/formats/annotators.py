"""One label from a file that holds several people's."""

from collections.abc import Mapping

from verbicl_core.errors import LabelError
from verbicl_core.formats import flat
from verbicl_core.formats.base import Draft
from verbicl_core.records import Json


def agreed(answers: Mapping[str, list[Json]], draft: Draft) -> list[Json] | None:
    """The chosen annotator's answer, or else the one that all of them gave."""
    if (chosen := draft.options.annotator) is not None:
        draft.remarks.tally(f'Rows that annotator "{chosen}" did not label', chosen not in answers)
        return answers.get(chosen)
    if len({frozenset(map(flat.dumps, answer)) for answer in answers.values()}) > 1:
        raise LabelError(
            f"Annotators {', '.join(answers)} disagree. Choose one annotator, or settle it first."
        )
    draft.remarks.tally("Rows on which several annotators agree, read once", len(answers) > 1)
    return next(iter(answers.values()), None)
