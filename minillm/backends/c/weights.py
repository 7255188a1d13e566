"""Weights as the kernels read them: of the same kind and size as stored, but in panels."""

import threading
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from minillm.backends.c.arrays import BYTES, INDICES, NULL, address, aligned_bytes, floats
from minillm.backends.checks import row_numbers, shape_error
from minillm.errors import MinillmError
from minillm.interfaces import Array, Bytes, Indices, Matrix

CACHE_LINE = 64
HUGE_PAGE = 2 << 20
SMALLEST_SLAB, LARGEST_SLAB = 32 << 20, 512 << 20


class Arena:
    """Hands out pieces of large slabs, each of which lives until its last piece is dropped.

    On Linux, NumPy asks for huge pages for a large array. Most matrices would be too small to get
    them alone, and would cost a page-table look-up for every 4 KiB that is read.
    """

    def __init__(self) -> None:
        self._free: Bytes = np.empty(0, np.uint8)
        self._lock = threading.Lock()

    def take(self, size: int) -> Bytes:
        with self._lock:
            if size > len(self._free):
                # The unused end of a slab takes no memory, except for its first huge page.
                slab = max(size, SMALLEST_SLAB, min(8 * size, LARGEST_SLAB))
                self._free = aligned_bytes(slab, HUGE_PAGE)
            piece, self._free = self._free[:size], self._free[size + -size % CACHE_LINE :]
            return piece


class Segment(NamedTuple):
    kind: int  # a `Kind` of src/kernels.h
    rows: int
    panels: Bytes


class PackedLinear:
    """The C backend's `Linear`. It owns all the memory that its C struct points to."""

    def __init__(
        self, kernels: ModuleType, inputs: int, segments: Sequence[Segment], bias: Array | None
    ) -> None:
        self.kernels = kernels
        self.inputs = inputs
        self.outputs = sum(segment.rows for segment in segments)
        self.segments = segments
        self.bias = bias
        if bias is not None and bias.shape != (self.outputs,):
            raise shape_error("prepare", weight=(self.outputs, inputs), bias=bias.shape)
        self._bias = NULL if bias is None else floats(bias)
        self._segments = kernels.ffi.new(
            "Segment[]", [(kind, rows, address(BYTES, panels)) for kind, rows, panels in segments]
        )
        self.struct = kernels.ffi.new(
            "Linear *", (inputs, self.outputs, len(segments), self._segments, self._bias)
        )

    @property
    def nbytes(self) -> int:
        """How much memory the weights take."""
        return sum(segment.panels.nbytes for segment in self.segments)

    def precedes(self, other: "PackedLinear") -> None:
        """Have idle workers prefetch `other` after this layer has run."""
        self.struct.next = address(BYTES, other.segments[0].panels)
        self.struct.next_bytes = other.nbytes

    def select(self, rows: Indices) -> "PackedLinear":
        """Each run of rows that come from one segment becomes a segment."""
        lib = self.kernels.lib
        rows = row_numbers(rows, self.outputs)
        starts = np.cumsum([0, *(segment.rows for segment in self.segments)])
        sources = np.searchsorted(starts, rows, side="right") - 1
        run_starts = np.flatnonzero(np.diff(sources, prepend=-1))
        segments = []
        for source, run in zip(sources[run_starts], np.split(rows, run_starts)[1:], strict=True):
            kind = self.segments[source].kind
            panels = aligned_bytes(lib.packed_bytes(kind, len(run), self.inputs), CACHE_LINE)
            chosen, target = address(INDICES, run - starts[source]), address(BYTES, panels)
            lib.select_rows(self._segments + int(source), chosen, len(run), self.inputs, target)
            segments.append(Segment(kind, len(run), panels))
        bias = None if self.bias is None else self.bias[rows]
        return PackedLinear(self.kernels, self.inputs, segments, bias)


def pack(kernels: ModuleType, matrix: Matrix, arena: Arena, threads: int) -> Segment:
    lib, data = kernels.lib, matrix.data
    kinds = kernels.ffi.typeof("Kind").relements
    kind = kinds.get(matrix.kind.upper())
    if kind is None:
        known = ", ".join(sorted(name.lower() for name in kinds))
        raise MinillmError(f"The C backend has no kernel for {matrix.kind!r}. It has {known}.")
    row_bytes = lib.row_bytes(kind, matrix.columns) if 0 < matrix.columns < 2**31 else 0
    if row_bytes == 0 or data.dtype != np.uint8 or data.shape[1:] != (row_bytes,):
        raise ValueError(
            f"{data.dtype} {data.shape} is not the bytes of {matrix.kind} rows "
            f"of {matrix.columns} columns."
        )
    panels = arena.take(lib.packed_bytes(kind, matrix.rows, matrix.columns))
    stored = address(BYTES, np.ascontiguousarray(data))
    lib.pack_rows(kind, stored, matrix.rows, matrix.columns, address(BYTES, panels), threads)
    return Segment(kind, matrix.rows, panels)
