"""Calls that were sent and got no reply, so that the provider may have billed them."""

from collections import defaultdict

from verbicl_core.models.prices import with_cost
from verbicl_core.records import Usage
from verbicl_core.store import replies
from verbicl_core.workflow.project import Project, read_settings
from verbicl_core.workflow.wording import counted, money


def possibly_billed(project: Project) -> dict[str, Usage]:
    """Returns the worst case of those calls, by the model's name."""
    totals: dict[str, Usage] = defaultdict(Usage)
    with project.read("spend") as db:
        saved = {model.name: model for model in read_settings(db).models}
        for name, usage in replies.lost(db):
            totals[name] += with_cost(usage, saved[name]) if name in saved else usage
    return dict(totals)


def possibly_billed_sentence(name: str, usage: Usage) -> str:
    most = f" Worst case: {money(usage.cost)}." if usage.cost else ""
    return f"{counted(usage.calls, 'call')} to {name} got no reply, and may have been billed.{most}"
