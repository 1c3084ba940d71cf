"""What stored runs and experiment cells are found by."""

from verbicl_core.records import Json, to_json

_IDLE = ("price", "trial")
# Options that a key leaves out while they are off, so that results stored before they existed are still found.
_OFF = {"constrained": False, "evidence": False, "votes": 1, "lean": False, "weights": None}


def keyed(record: object) -> Json:
    """A record as JSON, without what changes no answer: entered prices, and what a Labeller's trial took."""
    return _trimmed(to_json(record))


def _trimmed(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    return {
        name: _trimmed(each)
        for name, each in value.items()
        if name not in _IDLE and not (name in _OFF and each == _OFF[name])
    }
