"""What other pages say about work that people share."""

from pages.shared import safe
from pages.shared.session import current_project
from verbicl_core.workflow.label.entries import Queue
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.teamwork.adjudicating import awaiting_a_ruling
from verbicl_core.workflow.teamwork.blinding import has_hidden_picks


def withheld(what: str) -> bool:
    """Whether `what` could give away an answer that this person has to give blind. If so, it says that."""
    hidden = has_hidden_picks(current_project())
    if hidden:
        safe.info(f"{what} are hidden until you have labelled the examples that you share with other people.")
    return hidden


def corrections_notice(project: Project, queue: Queue) -> None:
    """Tells someone whose new answer is saved, but is not the label, what happens to it."""
    ids = set(awaiting_a_ruling(project, queue.batch))
    if numbers := [str(entry.number) for entry in queue.entries if entry.example.id in ids]:
        which = f"examples {', '.join(numbers)}" if numbers[1:] else f"example {numbers[0]}"
        safe.warning(
            f"A reviewer had already settled {which}. Your change is saved and sent to the reviewers, "
            "but their label stands until they have looked at it."
        )
