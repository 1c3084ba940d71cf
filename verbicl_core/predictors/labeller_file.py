"""A predictor as JSON, and the labeller file around it, which holds no key and needs no project."""

import binascii
import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from verbicl_core.errors import UserError
from verbicl_core.metrics.drift import Reference
from verbicl_core.models import check_settings
from verbicl_core.predictors.base import Predictor
from verbicl_core.predictors.cascade import CascadePredictor
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.student.predictor import StudentPredictor
from verbicl_core.records import Json, from_json, to_json
from verbicl_core.tasks import task_for

FORMAT, VERSION = "verbicl-labeller", 4
PREDICTORS: dict[str, type[Predictor]] = {
    each.kind: each for each in (InContextPredictor, StudentPredictor, CascadePredictor)
}
WithStudent = StudentPredictor | CascadePredictor


@dataclass(frozen=True)
class _BesideThePredictor:
    """What a file holds besides its predictor. Before version 4 it had no reference."""

    reference: Reference | None = None


def read_labeller(path: Path) -> tuple[Predictor, Reference | None]:
    """Reads a labeller file of any released version. Raises UserError if it is not one, or is damaged."""
    try:
        contents = json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    except (ValueError, RecursionError):
        contents = None
    if not isinstance(contents, dict) or contents.get("format") != FORMAT:
        raise UserError(
            f"{path.name} is not a labeller or a student, or is damaged. "
            "Make one with `verbicl export PROJECT labeller` or `verbicl export PROJECT student`."
        )
    if contents.get("version") not in range(1, VERSION + 1):
        raise UserError(f"{path.name} was written by a newer Verb-ICL. Upgrade to use it.")
    if str((contents := _migrated(contents)).get("kind")) not in PREDICTORS:
        raise _damaged(path, "kind")
    try:
        predictor = load_predictor(
            contents, lambda digest: b64decode(str(contents.get("tensors")).encode(errors="replace"))
        )
        reference = from_json(_BesideThePredictor, contents).reference
    except binascii.Error as error:
        raise _damaged(path, "tensors") from error
    except ValidationError as error:
        raise _damaged(path, ".".join(map(str, error.errors()[0]["loc"]))) from error
    for model in predictor.models:
        check_settings(model)
    task = task_for(predictor.spec)
    for each in predictor.demonstrations:
        task.validate(each.example.text, each.label)
    return predictor, reference


def labeller_bytes(predictor: Predictor, reference: Reference | None) -> bytes:
    contents = {"format": FORMAT, "version": VERSION, **dump_predictor(predictor)}
    contents |= to_json(_BesideThePredictor(reference))
    if isinstance(predictor, WithStudent):
        contents["tensors"] = b64encode(predictor.student.weights).decode()
    return (json.dumps(contents, ensure_ascii=False, indent=1) + "\n").encode()


def dump_predictor(predictor: Predictor) -> dict[str, Json]:
    return {"kind": predictor.kind, **to_json(predictor, type(predictor))}


def load_predictor(stored: dict[str, Json], weights: Callable[[str], bytes] | None = None) -> Predictor:
    """Rebuilds a predictor. `weights` finds a student's by their digest, and without it a student cannot predict."""
    predictor = from_json(PREDICTORS[stored["kind"]], stored)
    if weights and isinstance(predictor, WithStudent):
        student = replace(predictor.student, weights=weights(predictor.student.digest))
        student.check()
        return replace(predictor, student=student)
    return predictor


def _damaged(path: Path, place: str) -> UserError:
    return UserError(f'{path.name} is damaged at "{place}". Export the labeller again.')


def _migrated(contents: dict[str, Json]) -> dict[str, Json]:
    """Returns a file of any earlier version in the shape of the current one."""
    if contents["version"] < 3:
        contents = contents | {"kind": InContextPredictor.kind}
        if isinstance(recipe := contents.get("recipe"), dict):
            names = {"evidence": "rerank", "lean": "skip_unreviewed_rule_notes"}
            contents["recipe"] = {names.get(name, name): value for name, value in recipe.items()}
    return contents
