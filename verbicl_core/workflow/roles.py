"""Roles, and what each allows a person to do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from verbicl_core.errors import UserError

Role = Literal["owner", "reviewer", "annotator", "viewer"]
Ability = Literal["open", "label", "review", "see_results", "spend", "manage"]

ABILITIES: dict[Role, tuple[Ability, ...]] = {
    "owner": ("open", "label", "review", "see_results", "spend", "manage"),
    "reviewer": ("open", "label", "review", "see_results", "spend"),
    "annotator": ("open", "label"),
    "viewer": ("open", "see_results"),
}
_DESCRIPTIONS: dict[Ability, str] = {
    "open": "open a project",
    "label": "label texts",
    "review": "review notes or other people's labels",
    "see_results": "see results or gold labels",
    "spend": "ask a model or see its settings",
    "manage": "manage projects, their data and settings, or people",
}


class Forbidden(UserError):
    """The person's role does not allow it."""


@dataclass(frozen=True)
class Person:
    """Someone who uses a project. `projects` names the only files that are open to them, or is None for all."""

    name: str
    role: Role
    projects: tuple[str, ...] | None = None

    @property
    def scope(self) -> str:
        if self.projects is None:
            return "All projects"
        names = ", ".join(Path(name).stem for name in self.projects)
        return f"Only {names}" if self.projects else "No project"

    def can(self, ability: Ability) -> bool:
        return ability in ABILITIES[self.role]

    def can_open(self, project: Path) -> bool:
        return self.projects is None or project.name in self.projects

    def require(self, ability: Ability) -> None:
        if not self.can(ability):
            raise Forbidden(
                f"{self.role.capitalize()}s cannot {_DESCRIPTIONS[ability]}. An owner can change your role."
            )
