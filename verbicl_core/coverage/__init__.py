"""Token vectors, how well one text covers another's tokens, and the greedy optimiser."""

from verbicl_core.coverage.encoder import Encoder, choose_encoder
from verbicl_core.coverage.tokens import Tokens

__all__ = ["Encoder", "Tokens", "choose_encoder"]
