"""Running a plan: one call to C for a whole forward pass."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minillm.backends.c.arrays import FLOATS, address, aligned_bytes, booleans
from minillm.backends.c.cache_table import page_table_of, table_of
from minillm.backends.c.steps import ForeignLayer, StepWriter
from minillm.backends.c.weights import CACHE_LINE
from minillm.backends.checks import row_numbers, shape_error
from minillm.backends.plan.recording import Recorded
from minillm.interfaces import Array, Config, Indices, Linear
from minillm.kv_cache import CachedContext


class CPlan:
    """It may be called from several threads at once: each call has a workspace of its own.

    `ops` is the `COps` whose kernels run. With `foreign`, linear layers that it did not prepare run
    on another library's kernels, on `foreign_threads` threads.
    """

    def __init__(
        self,
        ops: Any,
        recorded: Recorded,
        config: Config,
        foreign: Callable[[Linear], ForeignLayer] | None = None,
        foreign_threads: int = 1,
    ) -> None:
        self.ops, self.config, self.foreign_threads = ops, config, foreign_threads
        self.ffi, self.lib = ops.kernels.ffi, ops.kernels.lib
        written = StepWriter(ops.kernels, recorded, config, foreign)
        self.fields = written.steps  # these keep alive what the steps point to
        self.steps = self.ffi.new("Step[]", written.steps)
        self.windows, self.size = written.windows, written.workspace.size
        offsets, recording = written.workspace.offsets, recorded.recording
        self.x, self.hidden = offsets[recorded.x.number], offsets[recorded.hidden.number]
        self.shape = recorded.hidden.shape
        table_rows: dict[int, int] = {}  # for an array of row numbers: the size of its table
        for node in recording.nodes:
            if node.op == "embed":
                ids, rows = node.inputs[0].number, node.argument.outputs
                table_rows[ids] = min(rows, table_rows.get(ids, rows))
        self.fed = [
            (formula, offsets[array.number], table_rows.get(array.number))
            for formula, array in recording.fed.items()
        ]

    def __call__(self, x: Array, positions: Indices, texts: Sequence[CachedContext]) -> Array:
        workspace = aligned_bytes(4 * self.size, CACHE_LINE).view(np.float32)
        workspace[self.x : self.x + x.size] = x.ravel()
        for formula, offset, table_rows in self.fed:
            array = formula.compute(positions)
            if table_rows is not None:
                array = row_numbers(array, table_rows)
            if (array.shape, array.dtype) != (formula.shape, formula.example.dtype):
                raise shape_error("a plan", recorded=formula.shape, computed=array.shape)
            floats = array.ravel().view(np.float32)
            workspace[offset : offset + len(floats)] = floats

        described = [self.describe(text) for text in texts]
        if sum(fields[1] for fields, _ in described) != len(x):
            raise shape_error("a plan", x=x.shape, tokens=[fields[1] for fields, _ in described])
        sequences = self.ffi.new("Sequence[]", [fields for fields, _ in described])
        if not self.lib.replay(
            self.steps, len(self.steps), address(FLOATS, workspace),
            sequences, len(sequences), self.ops.threads, self.foreign_threads,
        ):  # fmt: skip
            raise MemoryError
        rows, width = self.shape
        return workspace[self.hidden : self.hidden + rows * width].reshape(rows, width).copy()

    def describe(self, text: CachedContext) -> tuple[tuple[Any, ...], Any]:
        """The fields of a C `Sequence`, and what has to stay alive while C uses them."""
        past, tokens = text.cache.length, len(text.positions)
        masks = [text.masks[window] for window in self.windows]
        if past < 0 or any(mask.shape != (tokens, past + tokens) for mask in masks):
            raise shape_error("attention", mask=masks[0].shape, cached=past, tokens=tokens)
        addresses = [booleans(mask) for mask in masks]
        table = table_of(text.cache, past + tokens, self.ops.kernels, self.config)
        pages = page_table_of(text.cache, past + tokens)
        fields = past, tokens, table.layers, self.ffi.new("uint8_t *[]", addresses), pages
        return fields, (addresses, table)
