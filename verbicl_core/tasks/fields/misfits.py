"""Keeping as much of a reply or an older label as today's fields can hold, and listing the rest as items."""

from collections.abc import Mapping

from verbicl_core.errors import LabelError
from verbicl_core.records import Item, Json, ValueType
from verbicl_core.tasks.fields.values import fit, members, one_of, shown


def fit_all(
    given: Mapping[str, Json], types: Mapping[str, ValueType]
) -> tuple[dict[str, Json], tuple[Item, ...]]:
    """Returns the values that fit their fields, and the rest as items. A list keeps those members that fit."""
    fitted, misfits = {}, list[Item]()
    for name, value in given.items():
        if (type_ := types.get(name)) is None:
            misfits += [Item(name, shown(each)) for each in members(value)]
            continue
        if type_.many and isinstance(value, list):
            value = [_fitting_part(name, each, one_of(type_), misfits) for each in value]
        try:
            fitted[name] = fit(value, type_)
        except LabelError:
            misfits.append(Item(name, shown(value)))
    return fitted, tuple(misfits)


def _fitting_part(name: str, member: Json, type_: ValueType, misfits: list[Item]) -> Json:
    """Returns as much of a list's member as fits, and adds the rest to `misfits`."""
    if type_.fields and isinstance(member, dict):
        parts = (_fitting_cell(name, {key: each}, type_, misfits) for key, each in member.items())
        return {key: each for part in parts for key, each in part.items()}
    try:
        return fit(member, type_)
    except LabelError:
        misfits.append(Item(name, shown(member)))
        return None


def _fitting_cell(name: str, cell: dict[str, Json], type_: ValueType, misfits: list[Item]) -> dict[str, Json]:
    try:
        fit(cell, type_)
    except LabelError:
        misfits += [Item(f"{name}.{key}", shown(each)) for key, each in cell.items()]
        return {}
    return cell
