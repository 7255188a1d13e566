"""The KV cache on the device, in float32 or in 16 bits."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from minillm.backends.cache import LOOK_BACK
from minillm.backends.checks import shape_error
from minillm.backends.gpu import rows
from minillm.backends.gpu.array import buffer_of
from minillm.backends.gpu.attention import Text, store_heads
from minillm.backends.gpu.buffers import round_up
from minillm.backends.gpu.device import Device
from minillm.backends.gpu.ring import Layout, Ring, copy_tokens, new_ring, read_tokens
from minillm.generate import CHUNK
from minillm.interfaces import Array, Config
from minillm.kv_cache import KVCache

# A layer grows by a quarter, and not to twice its size: a GPU's unused memory is not free.
GROWTH, ROW_MULTIPLE = 1.25, 256


@dataclass(frozen=True)
class CachedRows:
    """What `append` returns: the keys or the values [S, G·d] of a layer, still in their ring."""

    device: Device
    ring: Ring
    part: str  # "keys" or "values"
    held: range  # the positions that have not been overwritten

    @property
    def shape(self) -> tuple[int, int]:
        return self.held.stop, self.ring.layout.kv_heads * self.ring.layout.head_size

    def __len__(self) -> int:
        return self.held.stop

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """A copy for tracing, with zeros in the rows that a sliding window has left behind."""
        array = np.zeros(self.shape, dtype or np.float32)
        array[self.held.start :] = read_tokens(self.device, self.ring, self.part, self.held)
        return array


class GpuCache(KVCache):
    """It has a ring for each layer, in place of chapter 09's `keys` and `values`."""

    def __init__(self, config: Config, device: Device, kv_type: str = "f32") -> None:
        self.config, self.device = config, device
        self.layout = Layout(config.kv_heads, config.head_size, kv_type)
        self.length = 0
        self.rings = [Ring(self.layout, 0, device.unused, device.unused)] * config.layers
        self.oldest = [0] * config.layers  # the first position that each ring still holds
        self.bound: dict[Any, Any] = {}  # the plans' dispatches that use these rings

    def append(self, layer: int, k: Any, v: Any) -> tuple[Any, Any]:
        if k.shape != v.shape or k.shape[1:] != (self.config.kv_width,):
            raise shape_error("append", k=k.shape, v=v.shape, kv_width=self.config.kv_width)
        end = self.length + len(k)
        self.make_room(layer, end)
        ring, held = self.rings[layer], range(self.oldest[layer], end)
        store_rows(self.device, ring, self.length, k, v)
        keys, values = (CachedRows(self.device, ring, part, held) for part in ("keys", "values"))
        return keys, values

    def make_room(self, layer: int, end: int) -> None:
        """Get a layer ready to store the tokens up to `end`."""
        self._grow(layer, self._rows_needed(layer, end, end - self.length))
        self.oldest[layer] = max(self.oldest[layer], end - self.rings[layer].capacity)

    def _rows_needed(self, layer: int, end: int, new_tokens: int) -> int:
        window = self.config.windows[layer]
        return end if window is None else min(end, window + LOOK_BACK + max(new_tokens, CHUNK))

    def _grow(self, layer: int, needed: int) -> None:
        old = self.rings[layer]
        if needed <= old.capacity:
            return
        roomy = self._rows_needed(layer, int(GROWTH * old.capacity), 0)
        largest = self.device.binding_limit // self.layout.token_bytes
        capacity = max(needed, min(round_up(max(needed, roomy), ROW_MULTIPLE), largest))
        self.bound.clear()
        self.rings[layer] = self._copy_of(layer, capacity)
        if self.length:
            self.device.finish()  # so that the old ring is freed before the next layer grows

    def _copy_of(self, layer: int, capacity: int) -> Ring:
        ring = new_ring(self.device, self.layout, capacity)
        copy_tokens(self.device, self.rings[layer], ring, range(self.oldest[layer], self.length))
        return ring

    def truncate(self, length: int) -> None:
        """If the keys needed to go on from `length` are overwritten, forget the whole text."""
        self.length = min(self.length, length)
        for oldest, window in zip(self.oldest, self.config.windows, strict=True):
            if oldest and window and self.length - window + 1 < oldest:
                self.length, self.oldest = 0, [0] * self.config.layers
                return

    def fork(self) -> "GpuCache":
        twin = copy.copy(self)
        twin.rings = [self._copy_of(layer, ring.capacity) for layer, ring in enumerate(self.rings)]
        twin.oldest, twin.bound = list(self.oldest), {}
        return twin

    def reserve(self, rows: int) -> None:
        for layer in range(self.config.layers):
            self._grow(layer, self._rows_needed(layer, rows, 0))

    def bytes_for(self, rows: int) -> int:
        held = sum(self._rows_needed(layer, rows, 0) for layer in range(self.config.layers))
        return 2 * held * self.layout.token_bytes

    @property
    def nbytes(self) -> int:
        return 2 * sum(ring.capacity for ring in self.rings) * self.layout.token_bytes


def store_rows(device: Device, ring: Ring, position: int, k: Any, v: Any) -> None:
    """Put k and v [T, G·d] in a ring from `position` on, as a qkv that has no q."""
    tokens, width = k.shape
    parts = [buffer_of(device, k), buffer_of(device, v)]
    joined, no_queries = device.temporary(2 * 4 * tokens * width), device.temporary(0)
    text = Text(0, tokens, 0, device.upload(np.array([position], np.uint32)))
    joining = rows.side_by_side(device, parts, [width, width], joined, tokens)
    device.enqueue([*joining, store_heads(device, joined, no_queries, text, ring)])
