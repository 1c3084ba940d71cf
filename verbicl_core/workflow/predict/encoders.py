"""Which encoder a project uses."""

from verbicl_core.coverage import choose_encoder
from verbicl_core.records import EncoderSettings
from verbicl_core.store import examples
from verbicl_core.workflow.cache import cached_until_data_changes
from verbicl_core.workflow.project import Project

_TEXTS_TO_JUDGE_LANGUAGE = 5_000


def encoder_of(project: Project) -> EncoderSettings:
    """Returns the encoder that the user named, or else one that suits the pool's language."""
    return project.settings.encoder or _by_language(project)


@cached_until_data_changes
def _by_language(project: Project) -> EncoderSettings:
    with project.read() as db:
        return choose_encoder(
            [example.text for example in examples.of_split(db, "pool", _TEXTS_TO_JUDGE_LANGUAGE)]
        )
