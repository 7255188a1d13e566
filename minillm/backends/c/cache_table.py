"""A KV cache as the C kernels see it: the addresses of its buffers, checked."""

from operator import is_
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from minillm.backends.c.arrays import BYTES, INDICES, NULL, address
from minillm.backends.cache import KV_TYPES, PAGE, CompactCache
from minillm.backends.checks import row_numbers, shape_error
from minillm.backends.paged_cache import PagedCache
from minillm.interfaces import Array, Config
from minillm.kv_cache import KVCache


class CacheTable(NamedTuple):
    """It is valid for as long as the cache has the same buffers."""

    layers: Any  # a C array of LayerCache
    buffers: list[Array]
    made_for: tuple[Any, ...]  # a build of the kernels, and a model's sizes
    writable: range  # the positions that every layer has room for


# Making a table for every token would take a few percent of a small model's time.
_tables: WeakKeyDictionary[KVCache, CacheTable] = WeakKeyDictionary()


def table_of(cache: KVCache, end: int, kernels: Any, config: Config) -> CacheTable:
    """Make room in `cache` for the tokens up to `end`, and return its table."""
    made_for = kernels, config.layers, config.kv_heads, config.head_size
    if not is_usable(_tables.get(cache), cache, end, made_for):
        _tables.pop(cache, None)  # so that each old buffer is freed as soon as it is replaced
        layers, writable = describe_layers(cache, end, kernels, config)
        _tables[cache] = CacheTable(layers, cache.keys + cache.values, made_for, writable)
    table = _tables[cache]
    if cache.length not in table.writable or end - 1 not in table.writable:
        raise shape_error("attention", new_tokens=range(cache.length, end), room=table.writable)
    return table


def page_table_of(cache: KVCache, end: int) -> Any:
    """The address of a page table that covers the tokens up to `end`, or NULL if there is none."""
    if not isinstance(cache, PagedCache):
        return NULL
    cache.reserve(end)
    return address(INDICES, row_numbers(np.array(cache.table), len(cache.keys[0])))


def is_usable(
    table: CacheTable | None, cache: KVCache, end: int, made_for: tuple[Any, ...]
) -> bool:
    if table is None or end > table.writable.stop or table.made_for != made_for:
        return False
    buffers = cache.keys + cache.values
    return len(buffers) == len(table.buffers) and all(map(is_, buffers, table.buffers))


def describe_layers(cache: KVCache, end: int, kernels: Any, config: Config) -> tuple[Any, range]:
    heads, size = config.kv_heads, config.head_size
    shapes: list[tuple[int, ...]]
    shapes = [(heads, size, PAGE), (heads, PAGE, size)]
    if isinstance(cache, CompactCache):
        for layer in range(config.layers):
            cache.make_room(layer, end)
        kind, first_pages, page = cache.kv_type, cache.first_pages, PAGE
    elif isinstance(cache, PagedCache):
        kind, first_pages, page = cache.kv_type, [0] * config.layers, PAGE
    else:
        cache.reserve(end)
        kind, first_pages, page = "f32", [0] * config.layers, 1
        shapes = [(config.kv_width,)] * 2

    layers, ends = [], []
    for layer, first in zip(range(config.layers), first_pages, strict=True):
        buffers = cache.keys[layer], cache.values[layer]
        for buffer, shape in zip(buffers, shapes, strict=True):
            if buffer.shape[1:] != shape or buffer.dtype != KV_TYPES[kind]:
                raise shape_error("attention", cache=(buffer.dtype, buffer.shape), expected=shape)
            ends.append(page * (first + len(buffer)))
        addresses = [address(BYTES, buffer) for buffer in buffers]
        layers.append((getattr(kernels.lib, kind.upper()), page == PAGE, first, *addresses))
    return kernels.ffi.new("LayerCache[]", layers), range(page * max(first_pages), min(ends))
