"""What stored runs and experiment cells are found by."""

from verbicl_core.records import Json, to_json

_IDLE = ("price", "trial", "revision")
# Options that a key leaves out while they are off, so that results stored before they existed are still found.
_OFF = {
    "constrained": False,
    "evidence": False,
    "votes": 1,
    "lean": False,
    "weights": None,
    "reasoning_effort": None,
}


def keyed(record: object) -> Json:
    """A record as JSON, without what changes no answer: entered prices, and what a Labeller's trial took.

    A model's revision is left out too, so that settings can be compared with a run's. Keys add it themselves.
    """
    return _trimmed(to_json(record))


def _trimmed(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    return {
        name: _trimmed(each)
        for name, each in value.items()
        if name not in _IDLE and not (name in _OFF and each == _OFF[name])
    }
