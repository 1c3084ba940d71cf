"""How many demonstrations similar texts share, and whether that pays under a provider's prompt cache."""

from dataclasses import dataclass
from math import ceil

from verbicl_core.models.prices import PromptCache
from verbicl_core.predictors.icl.recipe import MAX_SHOTS

# Tokens are only estimated, and a beginning just short of what a provider caches is billed in full.
_MARGIN = 1.2
# A provider does not promise to find a beginning in its cache, so sharing must pay with this share missed.
_MISSES = 0.1


@dataclass(frozen=True)
class Beginnings:
    """Prompts' beginnings, which take `bare` tokens and `each` more for every one of the `available` demonstrations."""

    cache: PromptCache
    bare: float
    each: float
    available: int

    def cheapest_size(self, least: int, most: int) -> int:
        """A beginning that is long enough for the cache can cost less than a shorter one."""
        wanted = _MARGIN * self.cache.least_tokens
        needed = ceil((wanted - self.bare) / self.each)
        pays = (
            needed <= min(most, self.available) and self.cache.read * wanted < self.bare + least * self.each
        )
        return max(least, needed) if pays else least

    def sharing_pays(self, shared: int, replaced: int) -> bool:
        """Says whether so many `shared` demonstrations cost less than the `replaced` ones of a text's own."""
        cached, own = (self.bare + min(count, self.available) * self.each for count in (shared, replaced))
        rate = _MISSES * self.cache.write + (1 - _MISSES) * self.cache.read
        return cached >= _MARGIN * self.cache.least_tokens and rate * cached < own


@dataclass(frozen=True)
class Sizes:
    """How many demonstrations a group has in common, and how many of a text's `own` follow them."""

    shared: int
    own: int


def sizes_for(shots: int, own_share: float, cached: Beginnings | None) -> Sizes:
    """Divides the shots. If shared demonstrations are all that a text sees, it gets twice as many."""
    own = round(own_share * shots)
    shared = shots - own if own_share else min(MAX_SHOTS, 2 * shots)
    return Sizes(cached.cheapest_size(shared, MAX_SHOTS - own) if cached else shared, own)
