"""The way into a sample's empty project, from the first page and from its finished copy."""

from pathlib import Path
from typing import NoReturn

from pages.shared.session import create_once, current_home, go_to
from verbicl_core.workflow.projects.datasets import Sample, create_from_sample


def start_empty(sample: Sample) -> NoReturn:
    """Makes a new project with the sample's texts and no picks, beside any other, and opens its first step."""
    home = current_home()

    def create() -> Path:
        return create_from_sample(home.new_path(sample.title), sample.name, home.person.name).path

    go_to("select", create_once(sample.name, create))
