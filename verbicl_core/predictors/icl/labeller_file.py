"""A Labeller as one JSON file, which holds no key and needs no project."""

import json
from pathlib import Path

from pydantic import ValidationError

from verbicl_core.errors import UserError
from verbicl_core.records import T, from_json, to_json

FORMAT, VERSION = "verbicl-labeller", 2


def labeller_bytes(labeller: object) -> bytes:
    contents = {"format": FORMAT, "version": VERSION, **to_json(labeller)}
    return (json.dumps(contents, ensure_ascii=False, indent=1) + "\n").encode()


def read_labeller(path: Path, kind: type[T]) -> T:
    try:
        contents = json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    except (ValueError, RecursionError):
        contents = None
    if not isinstance(contents, dict) or contents.get("format") != FORMAT:
        raise UserError(f"{path.name} is not a labeller. Make one with `verbicl export PROJECT labeller`.")
    if contents.get("version") not in range(1, VERSION + 1):
        raise UserError(f"{path.name} was written by a newer Verb-ICL. Upgrade to use it.")
    try:
        return from_json(kind, contents)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise UserError(f'{path.name} is damaged at "{place}". Export the labeller again.') from error
