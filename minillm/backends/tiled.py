"""The `tiled` backend: Q8_0 and Q4_0 layers on the kernels of the elective fast-matmul.

Every other kind of weight, and every other op, is done as in the `simd` backend.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minillm import quant
from minillm.backends.c import COps
from minillm.backends.c.steps import ForeignLayer
from minillm.backends.checks import row_numbers, shape_error
from minillm.backends.simd import PlainLinear, SimdOps, build_on_shared_pool
from minillm.electives import fast_matmul
from minillm.electives.fast_matmul import WORDS, Panels
from minillm.encodings import decode, row_bytes
from minillm.interfaces import Array, Indices, Matrix, Ops

SOURCE = Path(fast_matmul.__file__).with_name("matmul.c")
PLAN_SOURCE = Path(__file__).with_name("tiled_plan.c")


def build_library(source: Path = SOURCE, more_declarations: str = "") -> Any:
    """Compile the elective's C file, or a version of it, and return its functions."""
    declarations = fast_matmul.DECLARATIONS + "extern void *plan_q8_0, *plan_q4_0;"
    return build_on_shared_pool("tiled", [source, PLAN_SOURCE], declarations + more_declarations)


class TiledLinear(NamedTuple):
    panels: Panels
    bias: Array | None


class TiledOps(SimdOps):
    """`tiles` holds the elective's compiled kernels, by default the finished ones.

    A token's result has the same bits whatever other tokens are in its pass, on any number of
    threads. The other arguments are those of `SimdOps`.
    """

    def __init__(
        self,
        threads: int | None = None,
        library: Any = None,
        simd: bool = True,
        rest: Ops | None = None,
        tiles: Any = None,
    ) -> None:
        super().__init__(threads, library, simd, rest)
        self.tiles = build_library() if tiles is None else tiles
        if rest is None:
            self.rest = COps(self.threads)  # in prefill, attention on one thread would be the limit

    @property
    def name(self) -> str:
        return "tiled" + super().name.removeprefix("simd")

    @staticmethod
    def matrix_bytes(kind: str, rows: int, columns: int) -> int:
        return rows * row_bytes(kind if kind in WORDS else "f32", columns)

    compile_plan = SimdOps.compile_plan  # a subclass has plans only if it says so itself

    def _for_plan(self, w: PlainLinear | TiledLinear) -> ForeignLayer:
        if isinstance(w, PlainLinear):
            return super()._for_plan(w)
        kernel = getattr(self.tiles, f"plan_{w.panels.kind}")
        return ForeignLayer(kernel, w.panels.data, True, w.bias)

    def prepare(self, segments: Sequence[Matrix], bias: Array | None = None) -> Any:
        kind, columns = segments[0].kind, segments[0].columns
        if kind not in WORDS or any(segment.kind != kind for segment in segments):
            return super().prepare(segments, bias)
        parts = [segment.data for segment in segments]
        matrix = Matrix(kind, columns, np.concatenate(parts) if parts[1:] else parts[0])
        return TiledLinear(fast_matmul.repack(self.tiles, matrix, self._arena.take), bias)

    def select(self, w: PlainLinear | TiledLinear, rows: Indices) -> Any:
        if isinstance(w, PlainLinear):
            return super().select(w, rows)
        matrix = fast_matmul.stored_rows(w.panels, row_numbers(rows, w.panels.rows))
        bias = None if w.bias is None else w.bias[rows]
        return TiledLinear(fast_matmul.repack(self.tiles, matrix), bias)

    def embed(self, ids: Indices, table: PlainLinear | TiledLinear) -> Array:
        if isinstance(table, PlainLinear):
            return super().embed(ids, table)
        return decode(fast_matmul.stored_rows(table.panels, row_numbers(ids, table.panels.rows)))

    def linear(self, x: Array, w: PlainLinear | TiledLinear) -> Array:
        if isinstance(w, PlainLinear):
            return super().linear(x, w)
        if x.shape[1] != w.panels.columns:
            raise shape_error("linear", x=x.shape, weight=(w.panels.rows, w.panels.columns))
        if not len(x):
            return np.empty((0, w.panels.rows), np.float32)
        y = fast_matmul.multiply(self.tiles, w.panels, quant.quantize_q8_0(x), self.threads)
        return y if w.bias is None else y + w.bias
