"""Asks a hosted or a local language model, and never pays twice for a reply."""

from verbicl_core.models.asking import Answers, ask, check_connection, is_cached, list_models
from verbicl_core.models.identity import identified
from verbicl_core.models.presets import PRESETS, Preset
from verbicl_core.models.prices import price, repriced
from verbicl_core.models.replies import MemoryReplies, Reply, ReplyStore, Request
from verbicl_core.models.servers import check_settings, key_source
from verbicl_core.models.spending import Cap, CapReached, Metered
from verbicl_core.models.tokens import estimate_tokens

__all__ = [
    "PRESETS",
    "Answers",
    "Cap",
    "CapReached",
    "MemoryReplies",
    "Metered",
    "Preset",
    "Reply",
    "ReplyStore",
    "Request",
    "ask",
    "check_connection",
    "check_settings",
    "estimate_tokens",
    "identified",
    "is_cached",
    "key_source",
    "list_models",
    "price",
    "repriced",
]
