"""The `shaders` backend: linear layers, RMSNorm and SwiGLU on the kernels of the elective gpu.

The weights stay on the GPU. Each op uploads its input and reads its result back, so the other ops
and the KV cache are the `numpy` backend's. Q8_0 stays quantized, and other kinds become float32.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minillm.backends.checks import row_numbers, shape_error
from minillm.backends.gpu.device import open_device
from minillm.backends.numpy import NumpyOps
from minillm.electives import gpu
from minillm.encodings import decode, row_bytes
from minillm.interfaces import Array, Indices, Linear, Matrix, Norm

SOURCE = Path(gpu.__file__).with_name("kernels.wgsl")
# What every WebGPU device allows: workgroups along one axis, and bytes in one binding.
MOST_WORKGROUPS, MOST_BYTES = 65_535, 128 << 20
FEWEST_FOR_MATMUL = gpu.TILE // 2  # tokens. With fewer, most of each tile would be padding


class Part(NamedTuple):
    """As many rows of a matrix as one dispatch can take."""

    rows: int
    buffers: dict[str, gpu.Buffer]  # by their names in the WGSL file


class ShaderLinear(NamedTuple):
    matrix: Matrix  # "f32" or "q8_0". `embed` and `select` read this copy
    parts: list[Part]
    bias: Array | None


class ShaderOps(NumpyOps):
    """`source` is the elective's WGSL, by default the finished file."""

    def __init__(self, source: str | None = None) -> None:
        self.device = open_device()
        self.name = f"shaders ({self.device.name})"
        self.shader = gpu.Shader(self.device.raw, source or SOURCE.read_text(encoding="utf-8"))

    @staticmethod
    def matrix_bytes(kind: str, rows: int, columns: int) -> int:
        """Both copies, since many GPUs use the computer's own memory."""
        return 2 * rows * row_bytes("q8_0" if kind == "q8_0" else "f32", columns)

    def upload(self, array: Any) -> gpu.Buffer:
        with self.device.locked():
            return gpu.upload(self.device.raw, array)

    def run(self, kernel: str, x: Array, outputs: int, *more: Any, **weights: Any) -> Array:
        """`Shader.run`, for any number of tokens."""
        if not len(x):
            return np.empty((0, outputs), np.float32)
        step = min(MOST_WORKGROUPS, MOST_BYTES // (4 * max(x.shape[1], outputs)))
        chunks = (x[start : start + step] for start in range(0, len(x), step))
        with self.device.locked():
            results = [self.shader.run(kernel, c, outputs, *more, **weights) for c in chunks]
        return np.concatenate(results)

    def prepare(self, segments: Sequence[Matrix], bias: Array | None = None) -> Linear:
        if any(segment.kind != "q8_0" for segment in segments):
            segments = [Matrix.from_floats(decode(segment)) for segment in segments]
        kind, columns = segments[0].kind, segments[0].columns
        data = np.concatenate([segment.data for segment in segments])
        step, parts = min(MOST_WORKGROUPS, MOST_BYTES // data.shape[1]), []
        for start in range(0, len(data), step):
            part = Matrix(kind, columns, data[start : start + step])
            arrays = gpu.split_q8_0(part) if kind == "q8_0" else {"w": decode(part)}
            parts.append(Part(part.rows, {name: self.upload(a) for name, a in arrays.items()}))
        return ShaderLinear(Matrix(kind, columns, data), parts, bias)

    def _rows(self, w: ShaderLinear, rows: Indices) -> Matrix:
        data = w.matrix.data[row_numbers(rows, w.matrix.rows)]
        return Matrix(w.matrix.kind, w.matrix.columns, data)

    def select(self, w: Linear, rows: Indices) -> Linear:
        return self.prepare([self._rows(w, rows)], None if w.bias is None else w.bias[rows])

    def embed(self, ids: Indices, table: Linear) -> Array:
        return decode(self._rows(table, ids))

    def linear(self, x: Array, w: Linear) -> Array:
        if x.shape[1] != w.matrix.columns:
            raise shape_error("linear", x=x.shape, weight=(w.matrix.rows, w.matrix.columns))
        if w.matrix.kind == "q8_0":
            kernel = "matvec_q8_0"
        else:
            kernel = "matmul" if len(x) >= FEWEST_FOR_MATMUL else "matvec"
        results = [self.run(kernel, x, part.rows, **part.buffers) for part in w.parts]
        y: Array = np.hstack(results or [x[:, :0]])
        return y if w.bias is None else y + w.bias

    def rms_norm(self, x: Array, norm: Norm) -> Array:
        if x.shape[1:] != norm.weight.shape:
            raise shape_error("rms_norm", x=x.shape, weight=norm.weight.shape)
        weight = self.upload(norm.weight.astype(np.float32, copy=False))
        return self.run("rms_norm", x, x.shape[1], norm.epsilon, w=weight)

    def swiglu(self, gate_up: Array) -> Array:
        return self.run("swiglu", gate_up, gate_up.shape[1] // 2)
