"""A model on an OpenAI-compatible server."""

from verbicl_core.models.hosted.model import HostedModel

__all__ = ["HostedModel"]
