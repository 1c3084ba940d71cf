"""JSON Schema, as pydantic writes it, to and from a task's terms. Each term is a field with its type."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import regex  # type: ignore[import-untyped]

from verbicl_core.errors import UserError
from verbicl_core.records import Json, Term, ValueKind, ValueType
from verbicl_core.tasks.fields.values import shown, type_of

# A label keeps where its values were copied from, and the values of fields that have been removed.
PLACES, REMOVED = "_places", "_removed"

_KINDS: dict[str, ValueKind] = {
    "string": "text",
    "number": "number",
    "integer": "integer",
    "boolean": "boolean",
}
_FORMATS: dict[str, ValueKind] = {"date": "date", "time": "time", "date-time": "datetime"}
_NUMBER_LIMITS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
LIMITS = {"text": ("minLength", "maxLength", "pattern"), "number": _NUMBER_LIMITS, "integer": _NUMBER_LIMITS}
LIST_LIMITS = ("minItems", "maxItems", "uniqueItems")
# A form cannot keep to these keywords. Any other that is not read here only describes, as "title" does.
_UNSUPPORTED = (
    *("oneOf", "allOf", "not", "if", "then", "else", "prefixItems", "additionalItems", "unevaluatedItems"),
    *("contains", "minContains", "maxContains", "patternProperties", "propertyNames", "minProperties"),
    *("maxProperties", "unevaluatedProperties", "dependencies", "dependentRequired", "dependentSchemas"),
    *("discriminator", "$dynamicRef", "$recursiveRef", "contentSchema"),
)
_STORES = ("$defs", "definitions")
_MOST_FIELDS = 200


def load_schema(source: Json) -> Json:
    """Returns the schema in a pydantic model, in a file or its bytes, or in a dictionary."""
    if hasattr(source, "model_json_schema"):
        return source.model_json_schema()
    try:
        source = Path(source).expanduser().read_bytes() if isinstance(source, str | Path) else source
        return json.loads(source) if isinstance(source, bytes) else source
    except OSError as error:
        raise UserError(f"The schema {source} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"The schema is not JSON: {error}. Save it as a JSON Schema.") from None


def read_schema(schema: Json) -> tuple[tuple[Term, ...], str]:
    """Returns a schema's fields and its description. Raises UserError, naming the keyword, if it is unsupported."""
    if not isinstance(schema, dict):
        raise UserError('The schema must be a JSON object, with "properties" that are its fields.')
    reader = _Reader(schema)
    try:
        reader.check_finite(schema)
        root, _ = reader.resolved(schema, "The schema")
    except RecursionError:
        _refuse("The schema", "$ref", "It is nested too deeply.")
    if root.get("type", "object") != "object" or not isinstance(root.get("properties"), dict):
        raise UserError('The schema must have the "type" "object", and "properties" that are its fields.')
    terms = reader.fields(root, "The schema")
    check_fields(terms)
    return terms, _description(root)


def _refuse(place: str, keyword: str, fix: str) -> NoReturn:
    raise UserError(f'{place} uses "{keyword}" in a way that is not supported. {fix}')


def _description(node: Mapping[str, Json]) -> str:
    return words.strip() if isinstance(words := node.get("description"), str) else ""


def _references(node: Json) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    inner = [each for key, each in node.items() if key not in _STORES] if isinstance(node, dict) else node
    for each in inner if isinstance(inner, list) else ():
        yield from _references(each)


class _Reader:
    """Reads the parts of one schema. `place` names a part for a message."""

    def __init__(self, root: Mapping[str, Json]) -> None:
        self._root = root
        self._finite: set[str] = set()

    def check_finite(self, node: Json, within: tuple[str, ...] = ("#",)) -> None:
        for reference in _references(node):
            if reference in within:
                _refuse("The schema", "$ref", f'"{reference}" refers to itself. Write its fields out.')
            if reference not in self._finite:
                self.check_finite(self._target(reference, "The schema"), (*within, reference))
                self._finite.add(reference)

    def resolved(self, node: Json, place: str) -> tuple[dict[str, Json], bool]:
        """Returns a node without references or unions, and whether it allows null."""
        if not isinstance(node, dict):
            _refuse(place, "type", "Give it a type.")
        for keyword in ("$ref", "allOf", "anyOf", "type"):
            if keyword in node and (keyword != "type" or isinstance(node["type"], list)):
                rest = {key: each for key, each in node.items() if key != keyword}
                inner, nullable = self._opened(keyword, node[keyword], place)
                merged, allows_null = self.resolved(inner | rest, place)
                return merged, nullable or allows_null
        for keyword in _UNSUPPORTED:
            if keyword in node:
                _refuse(place, keyword, "Take it out, or say it in the description.")
        return node, node.get("nullable") is True

    def _opened(self, keyword: str, value: Json, place: str) -> tuple[dict[str, Json], bool]:
        if keyword == "$ref":
            return self.resolved(self._target(value, place), place)
        if not isinstance(value, list) or not value or (keyword == "allOf" and value[1:]):
            _refuse(place, keyword, "Give it one type.")
        options = [self.resolved({"type": each} if keyword == "type" else each, place) for each in value]
        kept = [node for node, _ in options if node.get("type") != "null"]
        nullable = len(kept) < len(options) or any(allows for _, allows in options)
        types = [str(node.get("type")) for node in kept]
        if len(kept) == 1:
            return kept[0], nullable
        if kept and all("enum" in node or "const" in node for node in kept):
            return {"enum": [each for node in kept for each in _choices(node, place)]}, nullable
        is_decimal = keyword == "anyOf" and types == ["number", "string"]  # pydantic writes a Decimal so.
        if is_decimal or sorted(types) == ["integer", "number"]:
            return kept[types.index("number")], nullable
        _refuse(place, keyword, "Give it one type, with or without null.")

    def _target(self, reference: Json, place: str) -> Json:
        node: Json = self._root if isinstance(reference, str) and reference.split("/")[0] == "#" else None
        for step in str(reference).split("/")[1:]:
            node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
        if node is None:
            _refuse(place, "$ref", f'"{reference}" is not in this file: put it under "$defs".')
        return node

    def fields(self, node: Mapping[str, Json], place: str, parent: str = "") -> tuple[Term, ...]:
        if isinstance(node.get("additionalProperties"), dict) and node["additionalProperties"]:
            _refuse(place, "additionalProperties", "Name each field.")
        if not isinstance(properties := node.get("properties"), dict) or not properties:
            _refuse(place, "properties", "Name at least one field.")
        terms = []
        for name, given in properties.items():
            where = f'The field "{parent}{name}"'
            field, nullable = self.resolved(given, where)
            if field.get("type") == "array" and not parent:
                type_ = replace(self._list(field, where, name), nullable=nullable)
            else:
                type_ = _single(field, where)
            terms.append(Term(" ".join(name.split()), _description(field), type=type_))
        return tuple(terms)

    def _list(self, node: Mapping[str, Json], place: str, name: str) -> ValueType:
        if not isinstance(node.get("items"), dict) or not node["items"]:
            _refuse(place, "items", "Give its members one type.")
        member, _ = self.resolved(node["items"], place)
        if member.get("type") == "object" or "properties" in member:
            type_ = ValueType("record", fields=self.fields(member, place, f"{name}."))
        else:
            type_ = _single(member, place)
        return replace(type_, many=True, limits=(*type_.limits, *_limits(node, LIST_LIMITS, place)))


def _single(node: Mapping[str, Json], place: str) -> ValueType:
    if "enum" in node or "const" in node:
        return ValueType("choice", choices=_choices(node, place))
    type_, format_ = node.get("type"), node.get("format")
    if type_ == "array":
        _refuse(place, "items", "A list or a record cannot hold another list. Make that a field of its own.")
    if type_ == "object" or "properties" in node:
        keyword = next((each for each in ("properties", "additionalProperties") if each in node), "type")
        raise UserError(
            f'{place} uses "{keyword}" to hold an object of its own, which is not supported. Make each part of '
            "that object a field, or make it a list of records that hold no lists or objects."
        )
    if not isinstance(type_, str) or type_ not in _KINDS:
        _refuse(place, "type", f"Give it one of {', '.join(_KINDS)} or array.")
    format_ = format_ if type_ == "string" and isinstance(format_, str) else ""
    kind = _FORMATS.get(format_) or _KINDS[type_]
    limits = _limits(node, LIMITS.get(kind, ()), place)
    return ValueType(kind, format="" if format_ in _FORMATS else format_, limits=limits)


def _choices(node: Mapping[str, Json], place: str) -> tuple[Json, ...]:
    keyword = "enum" if "enum" in node else "const"
    listed = node["enum"] if keyword == "enum" else [node["const"]]
    if not isinstance(listed, list) or any(isinstance(each, dict | list) for each in listed):
        _refuse(place, keyword, "List texts or numbers.")
    return tuple({shown(each): each for each in listed if each is not None and shown(each).strip()}.values())


def _limits(node: Mapping[str, Json], keywords: Sequence[str], place: str) -> tuple[tuple[str, Json], ...]:
    limits = tuple((keyword, node[keyword]) for keyword in keywords if keyword in node)
    for keyword, limit in limits:
        if keyword == "pattern":
            try:
                regex.compile(limit)
            except (regex.error, TypeError):
                _refuse(place, keyword, "Give it a regular expression.")
        elif keyword == "uniqueItems":
            if not isinstance(limit, bool):
                _refuse(place, keyword, "Give it true or false.")
        elif type(limit) not in (int, float) or (keyword == "multipleOf" and limit <= 0):
            _refuse(place, keyword, "Give it a number.")
    return limits


def check_fields(terms: Sequence[Term], parent: str = "") -> None:
    """Raises UserError for a field that nothing could fill, or whose name cannot be used."""
    if len(terms) > _MOST_FIELDS:
        raise UserError(f"There are {len(terms):,} fields. Keep at most {_MOST_FIELDS}.")
    names = [term.name.casefold() for term in terms]
    for term in terms:
        type_, name = type_of(term), f"{parent}{term.name}"
        if not term.name.strip() or term.name in (PLACES, REMOVED):
            raise UserError(f'A field cannot be named "{name}". Give it another name.')
        if names.count(term.name.casefold()) > 1:
            raise UserError(f'Two fields are named "{name}", apart from any capitals. Rename one.')
        if type_.kind == "choice" and not type_.choices:
            raise UserError(f'The field "{name}" has no choices. List them, or give it another type.')
        if type_.kind == "record" and not type_.fields:
            raise UserError(f'The records of "{name}" have no fields. Add one, or give it another type.')
        check_fields(type_.fields, f"{name}.")


def write_schema(terms: Sequence[Term], *, strict: bool = False) -> Json:
    """Returns the JSON Schema of a label. A `strict` one has only what providers' response formats all take."""
    properties = {term.name: _field_schema(term, strict) for term in terms}
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _field_schema(term: Term, strict: bool) -> Json:
    type_ = type_of(term)
    limits = {} if strict else dict(type_.limits)
    of_list = {keyword: limits.pop(keyword) for keyword in LIST_LIMITS if keyword in limits}
    schema = _member_schema(type_, strict) | limits
    if type_.many:
        schema = {"type": "array", "items": schema, **of_list}
    if type_.nullable or not type_.many:
        schema = {"anyOf": [schema, {"type": "null"}]}
    return schema | {"description": term.definition} if term.definition and not strict else schema


def _member_schema(type_: ValueType, strict: bool) -> Json:
    if type_.kind == "record":
        return write_schema(type_.fields, strict=strict)
    if type_.kind == "choice":
        names = {str: "string", bool: "boolean", int: "integer", float: "number"}
        groups: dict[str, list[Json]] = {}
        for choice in type_.choices:
            groups.setdefault(names[type(choice)], []).append(choice)
        options = [{"type": name, "enum": choices} for name, choices in groups.items()]
        return options[0] if len(options) == 1 else {"anyOf": options}
    # A provider's "time" and "date-time" demand a time zone, which a text seldom gives.
    format_ = next((name for name, kind in _FORMATS.items() if kind == type_.kind), type_.format)
    typed = {"type": next((name for name, kind in _KINDS.items() if kind == type_.kind), "string")}
    return typed | {"format": format_} if format_ and (format_ == "date" or not strict) else typed
