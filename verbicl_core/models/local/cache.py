"""A key/value cache that grows in place. transformers' own copies itself whole on every pass."""

from typing import Any

from torch import Tensor
from transformers import DynamicCache, PreTrainedConfig
from transformers.cache_utils import DynamicLayer

_SPARE_TOKENS = 512


class PreallocatedLayer(DynamicLayer):
    """`keys` and `values` are views of larger tensors, so cropping and growing copy nothing."""

    _room: tuple[Tensor, ...] = ()

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
        new = key_states, value_states
        start = self.get_seq_length()
        end = start + key_states.shape[-2]
        if not self._room or end > self._room[0].shape[-2]:
            old = self._room
            self._room = tuple(
                each.new_empty(*each.shape[:2], end + _SPARE_TOKENS, each.shape[3]) for each in new
            )
            for room, kept in zip(self._room, old, strict=False):
                room[..., :start, :] = kept[..., :start, :]
        for room, states in zip(self._room, new, strict=True):
            room[..., start:end, :] = states
        keys, values = (room[..., :end, :] for room in self._room)
        self.keys, self.values = keys, values
        return keys, values


def new_cache(config: PreTrainedConfig) -> DynamicCache:
    cache = DynamicCache(config=config)
    cache.layers = [
        PreallocatedLayer() if type(layer) is DynamicLayer else layer  # type: ignore[no-untyped-call]
        for layer in cache.layers
    ]
    return cache
