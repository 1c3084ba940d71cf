"""What Python callers may give for a model, a run or an id, turned into what the workflow takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, SupportsIndex, TypeAlias, overload

from verbicl_core.formats import ReadOptions
from verbicl_core.formats.frames import plain
from verbicl_core.formats.reader import as_text
from verbicl_core.models.trust import on_server
from verbicl_core.records import ModelSettings
from verbicl_core.workflow.predict.runs import Run, get_run
from verbicl_core.workflow.project import Project

# A model's name, such as "gpt-6-luna" or "local:FOLDER", or all of its settings.
Model: TypeAlias = str | ModelSettings
# A run, its number or its name.
RunId: TypeAlias = Run | SupportsIndex | str
TextId: TypeAlias = str | SupportsIndex
# Texts, or a table or records that hold them. A Hugging Face dataset fits too.
Texts: TypeAlias = Iterable[Any]


@overload
def settings_of(
    model: Model, saved: Sequence[ModelSettings], base_url: str | None = None
) -> ModelSettings: ...
@overload
def settings_of(
    model: Model | None, saved: Sequence[ModelSettings], base_url: str | None = None
) -> ModelSettings | None: ...
def settings_of(
    model: Model | None, saved: Sequence[ModelSettings], base_url: str | None = None
) -> ModelSettings | None:
    """Returns a model's settings. As in a command, a name stays with the `saved` server unless another is given."""
    if not isinstance(model, str):
        return on_server(model, base_url, []) if model and base_url else model
    known = [each for each in saved if each.name == model.strip()]
    return on_server(known[0] if known else ModelSettings(model.strip()), base_url, [*known, *saved])


@overload
def run_number(project: Project, run: RunId) -> int: ...
@overload
def run_number(project: Project, run: RunId | None) -> int | None: ...
def run_number(project: Project, run: RunId | None) -> int | None:
    if run is None:
        return None
    return run.id if isinstance(run, Run) else get_run(project, run if isinstance(run, str) else int(run)).id


def text_id(given: object) -> str:
    return as_text(plain(given))


def listed(names: str | Iterable[Any]) -> list[Any]:
    """Returns the names as a list. A lone string is one name, and not its letters."""
    return [names] if isinstance(names, str) else list(names)


def with_columns(
    options: ReadOptions | None,
    text_column: str | None,
    label_column: str | None,
    id_column: str | None = None,
    context_columns: Iterable[str] | None = None,
    label_names: Iterable[str] | Mapping[Any, str] | None = None,
) -> ReadOptions:
    """Returns the options with whichever of the other arguments were given."""
    columns = {"text_column": text_column, "label_column": label_column, "id_column": id_column}
    changes: dict[str, Any] = {name: str(each) for name, each in columns.items() if each is not None}
    if context_columns is not None:
        changes["context_columns"] = tuple(map(str, listed(context_columns)))
    if label_names is not None:
        pairs = label_names.items() if isinstance(label_names, Mapping) else enumerate(listed(label_names))
        changes["label_names"] = {text_id(number): str(name) for number, name in pairs}
    return replace(options or ReadOptions(), **changes)
