"""An axe-core scan of our own components."""

from axe_playwright_python.sync_playwright import Axe

COMPONENTS = '[data-testid^="stBidiComponent"]'


def serious_faults(page, within=COMPONENTS):
    """A line for each element that breaks a serious or critical rule. It fails if `within` matches nothing."""
    found = Axe().run(page, context=within).response["violations"]
    return [
        f"{fault['id']}: {node['html'][:120]} {node['failureSummary']}"
        for fault in found
        if fault["impact"] in ("serious", "critical")
        for node in fault["nodes"]
    ]
