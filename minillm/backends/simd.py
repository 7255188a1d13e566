"""The `simd` backend: linear layers on chapter 16's plain kernels, a token at a time.

Q8_0 weights stay as they are, and every other kind is expanded to float32. The ops that have no
weight matrix are another backend's.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minillm import layers, quant, simd
from minillm.backends.c import COps
from minillm.backends.c.build import build, load_kernels
from minillm.backends.c.cpu import default_threads, instruction_set
from minillm.backends.c.ops import MAX_THREADS
from minillm.backends.c.replay import CPlan
from minillm.backends.c.steps import ForeignLayer
from minillm.backends.c.weights import Arena
from minillm.backends.checks import shape_error
from minillm.backends.plan.recording import Recorded
from minillm.backends.plan.symbols import NotRecordable
from minillm.encodings import decode, row_bytes
from minillm.interfaces import Array, Config, Indices, Matrix, Ops

SOURCE = Path(simd.__file__).with_name("matvec.c")
PLAN_SOURCE = Path(__file__).with_name("simd_plan.c")
POOL_SOURCE = Path(__file__).with_name("shared_pool.c")


def build_on_shared_pool(name: str, sources: Sequence[Path], declarations: str) -> Any:
    """Compile kernels whose `pool_run` is the C backend's, and return their functions."""
    library = build(name, [*sources, POOL_SOURCE], declarations + "extern void *shared_pool;").lib
    library.shared_pool = load_kernels().lib.pool_address()
    return library


def build_library(source: Path = SOURCE, more_declarations: str = "") -> Any:
    """Compile chapter 16's C file, or a version of it, and return its functions."""
    declarations = simd.DECLARATIONS + "extern void *plan_kernels[3];" + more_declarations
    return build_on_shared_pool("simd", [source, PLAN_SOURCE], declarations)


class PlainLinear(NamedTuple):
    matrix: Matrix  # "f32" or "q8_0"
    bias: Array | None


class SimdOps:
    """`simd` and `threads` may be changed between calls, to compare speeds on the same weights.

    `library` holds the compiled kernels, by default chapter 16's finished ones. `simd` says whether
    floats go to matvec_simd or to matvec_scalar. `rest` does all the other ops, by default in C.
    """

    def __init__(
        self,
        threads: int | None = None,
        library: Any = None,
        simd: bool = True,
        rest: Ops | None = None,
    ) -> None:
        self.threads = min(threads or default_threads(), MAX_THREADS)
        self.simd = simd
        self._arena = Arena()
        self.library = build_library() if library is None else library
        # One thread, so that `threads = 1` means one thread for the whole model.
        self.rest: Ops = COps(threads=1) if rest is None else rest

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "rest"), name)

    @property
    def name(self) -> str:
        instructions = instruction_set(self.simd)[0].partition("+")[0]
        return f"simd ({instructions}, {self.threads} thread{'s' if self.threads > 1 else ''})"

    @staticmethod
    def matrix_bytes(kind: str, rows: int, columns: int) -> int:
        return rows * row_bytes("q8_0" if kind == "q8_0" else "f32", columns)

    def compile_plan(self, recorded: Recorded, config: Config) -> CPlan:
        if type(self.rest) is not COps:
            raise NotRecordable("the other ops are not in C")
        return CPlan(self.rest, recorded, config, self._for_plan, self.threads)

    def _for_plan(self, w: PlainLinear) -> ForeignLayer:
        scalar_floats, simd_floats, q8_0 = self.library.plan_kernels
        quantized = w.matrix.kind == "q8_0"
        kernel = q8_0 if quantized else simd_floats if self.simd else scalar_floats
        return ForeignLayer(kernel, w.matrix.data, quantized, w.bias)

    def prepare(self, segments: Sequence[Matrix], bias: Array | None = None) -> PlainLinear:
        if any(segment.kind != "q8_0" for segment in segments):
            segments = [Matrix.from_floats(decode(segment)) for segment in segments]
        parts = [segment.data for segment in segments]
        data = self._arena.take(sum(part.size for part in parts)).reshape(-1, parts[0].shape[1])
        np.concatenate(parts, out=data)
        return PlainLinear(Matrix(segments[0].kind, segments[0].columns, data), bias)

    def select(self, w: PlainLinear, rows: Indices) -> PlainLinear:
        matrix = Matrix(w.matrix.kind, w.matrix.columns, w.matrix.data[rows])
        return PlainLinear(matrix, None if w.bias is None else w.bias[rows])

    def embed(self, ids: Indices, table: PlainLinear) -> Array:
        if table.matrix.kind == "f32":
            return layers.embedding(ids, decode(table.matrix))
        return decode(self.select(table, ids).matrix)

    def linear(self, x: Array, w: PlainLinear) -> Array:
        if x.shape[1] != w.matrix.columns:
            raise shape_error("linear", x=x.shape, weight=(w.matrix.rows, w.matrix.columns))
        y = np.empty((len(x), w.matrix.rows), np.float32)
        if w.matrix.kind == "f32":
            kernel = partial(self.library.threaded_floats, self.threads, self.simd)
            weights = decode(w.matrix)
            for t in range(len(x)):
                y[t] = simd.call_matvec(kernel, weights, x[t])
        elif len(x):
            kernel = partial(self.library.threaded_q8_0, self.threads)
            scales, codes = quant.quantize_q8_0(x)
            for t in range(len(x)):
                y[t] = simd.call_q8_0(kernel, w.matrix.data, quant.Blocks(scales[t], codes[t]))
        return y if w.bias is None else y + w.bias
