"""A cache for what takes a pass over every example, and is asked for by a page at every click."""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from verbicl_core.records import T
from verbicl_core.store import examples
from verbicl_core.workflow.project import Project

Arguments = ParamSpec("Arguments")


def cached_until_data_changes(
    function: Callable[Concatenate[Project, Arguments], T],
) -> Callable[Concatenate[Project, Arguments], T]:
    """Caches a function of a project's examples and gold alone. Callers share its result, and must not change it."""

    @lru_cache(32)
    def of_version(path: Path, version: Hashable, *arguments: Any, **named: Any) -> T:
        return function(Project(path), *arguments, **named)

    @wraps(function)
    def cached(project: Project, /, *arguments: Any, **named: Any) -> T:
        with project.read() as db:
            version = examples.version(db)
        return of_version(project.path, version, *arguments, **named)

    return cached
