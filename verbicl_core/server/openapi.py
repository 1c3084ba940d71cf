"""The OpenAPI description, with the served task's own shape of label."""

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from verbicl_core.predictors.base import Predictor
from verbicl_core.records import Json
from verbicl_core.server.messages import ERRORS, About, Error, Health, LabelRequest, LabelResponse, Limits
from verbicl_core.tasks import Task, Vocabulary

_TEXT = {"type": "string"}
_OFFSET = {"type": "integer", "minimum": 0, "description": "In code points. An end is exclusive."}
_ENTITY = {"type": "integer", "minimum": 0, "description": "A place in the list of entities, from 0."}
_SCHEMAS = "#/components/schemas/"


def description(predictor: Predictor, version: str, limits: Limits, has_token: bool) -> Json:
    models: list[type[BaseModel]] = [LabelRequest, LabelResponse, About, Health, Error]
    _, found = models_json_schema(
        [(each, "validation") for each in models], ref_template=_SCHEMAS + "{model}"
    )
    schemas = found["$defs"] | {"Label": _label_schema(predictor.task)}
    schemas["Prediction"]["properties"]["label"] = {"anyOf": [{"$ref": f"{_SCHEMAS}Label"}, {"type": "null"}]}
    texts = schemas["LabelRequest"]["properties"]["texts"]
    texts["maxItems"] = limits.texts
    for text in (texts["items"]["anyOf"][0], schemas["TextInContext"]["properties"]["text"]):
        text["maxLength"] = limits.characters
    label = _operation("label", "Label texts", "LabelResponse") | {
        "requestBody": {"required": True, **_content("LabelRequest", f"At most {limits.megabytes:,} MB.")}
    }
    label["responses"] |= _refusals()
    return {
        "openapi": "3.1.0",
        "info": {
            "title": f"Verb-ICL labeller: {predictor.task.title}",
            "version": version,
            "description": "It also speaks Label Studio's ML back-end protocol, at /setup, /predict and /webhook.",
        },
        "paths": {
            "/label": {"post": label},
            "/": {"get": _operation("about", "Say what is served, and what it has spent", "About")},
            "/health": {
                "get": _operation("health", "Check that the server is up", "Health") | {"security": []}
            },
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {each: {"type": "http", "scheme": each} for each in ("bearer", "basic")},
        },
        "security": [{"bearer": []}, {"basic": []}] if has_token else [],
    }


def _operation(name: str, summary: str, reply: str) -> dict[str, Json]:
    return {"operationId": name, "summary": summary, "responses": {"200": _content(reply, "Done.")}}


def _refusals() -> dict[str, Json]:
    meanings: dict[int, list[str]] = {}
    for code, (status, meaning) in ERRORS.items():
        if code not in ("not_found", "wrong_method", "wrong_config"):
            meanings.setdefault(status, []).append(meaning)
    return {str(status): _content("Error", " ".join(each)) for status, each in meanings.items()}


def _content(schema: str, meaning: str) -> dict[str, Json]:
    return {"description": meaning, "content": {"application/json": {"schema": {"$ref": _SCHEMAS + schema}}}}


def _label_schema(task: Task) -> Json:
    """Returns the JSON Schema of a label. A task whose labels have no common shape gives its own."""

    def name(vocabulary: Vocabulary = "labels") -> Json:
        allowed = task.allowed(vocabulary)
        return {"type": "string", "enum": allowed} if allowed else _TEXT

    spans = _objects(start=_OFFSET, end=_OFFSET, type=name(), text=_TEXT)
    fragments = _array(_array(_OFFSET) | {"minItems": 2, "maxItems": 2})
    relations = _objects(head=_ENTITY, tail=_ENTITY, type=name("relations"))
    return {
        "class": name(),
        "classes": _array(name()),
        "form": _TEXT | {"description": "A logical form."},
        "spans": spans,
        "events": _objects(
            type=name(), arguments=_objects(role=name("roles"), fragments=fragments, text=_TEXT)
        ),
        "relations": _objects(entities=spans, relations=relations)["items"],
    }.get(task.shape, task.label_schema or {})


def _array(items: Json) -> dict[str, Json]:
    return {"type": "array", "items": items}


def _objects(**properties: Json) -> dict[str, Json]:
    return _array({"type": "object", "properties": properties, "required": list(properties)})
