"""`Ops` in C. Each op checks its shapes, makes room for its result and calls one kernel."""

import weakref
from collections.abc import Sequence

from numpy import empty

from minillm.backends.c.arrays import FLOAT32, FLOATS, INDICES, NULL, address, booleans, floats
from minillm.backends.c.build import load_kernels
from minillm.backends.c.cpu import default_threads
from minillm.backends.c.mixture import PackedExperts
from minillm.backends.c.replay import CPlan
from minillm.backends.c.weights import Arena, PackedLinear, pack
from minillm.backends.checks import row_numbers, shape_error
from minillm.backends.mixture import StackedExperts, check_shapes
from minillm.backends.plan.recording import Recorded
from minillm.electives.experts import Mixture
from minillm.encodings import row_bytes
from minillm.errors import MinillmError
from minillm.interfaces import Array, Config, Indices, Mask, Matrix, Norm, Rotation

MAX_THREADS = 256  # as in src/pool.h


class COps:
    """Weights stay as small as they were stored. A token's result has the same bits whatever other
    tokens are in its pass, on any number of threads. `simd=False` picks the portable kernels.
    """

    def __init__(self, threads: int | None = None, simd: bool = True) -> None:
        if threads is None:
            threads = min(default_threads(), MAX_THREADS)
        if not 1 <= threads <= MAX_THREADS:
            raise MinillmError(f"threads must be from 1 to {MAX_THREADS}, and it is {threads}.")
        self.threads = threads
        self.kernels = load_kernels(simd)
        self._lib = self.kernels.lib
        self._arena = Arena()
        self._latest: weakref.ref[PackedLinear | PackedExperts] | None = None
        self.instruction_set: str = self.kernels.ffi.string(self._lib.instruction_set()).decode()
        self.name = f"c ({self.instruction_set}, {threads} thread{'s' if threads > 1 else ''})"

    @staticmethod
    def matrix_bytes(kind: str, rows: int, columns: int) -> int:
        return rows * row_bytes(kind, columns)

    @staticmethod
    def attention_bytes(config: Config, tokens: int, seen: int) -> int:
        """The kernel works on a page of keys at a time, and builds no table of scores."""
        return 0

    def compile_plan(self, recorded: Recorded, config: Config) -> CPlan:
        return CPlan(self, recorded, config)

    def prepare(self, segments: Sequence[Matrix], bias: Array | None = None) -> PackedLinear:
        if len({matrix.columns for matrix in segments}) != 1:
            raise shape_error(
                "prepare", segments=[(matrix.rows, matrix.columns) for matrix in segments]
            )
        packed = [pack(self.kernels, matrix, self._arena, self.threads) for matrix in segments]
        layer = PackedLinear(self.kernels, segments[0].columns, packed, bias)
        previous = None if self._latest is None else self._latest()
        if previous is not None:  # layers mostly run in the order in which they are loaded
            previous.precedes(layer)
        self._latest = weakref.ref(layer)
        return layer

    def prepare_experts(self, stacked: StackedExperts) -> PackedExperts:
        """The router does not prefetch them, since only its result says which of them will run."""
        experts = PackedExperts(self.kernels, stacked, self._arena, self.threads)
        self._latest = weakref.ref(experts)
        return experts

    def select(self, w: PackedLinear, rows: Indices) -> PackedLinear:
        return w.select(rows)

    def embed(self, ids: Indices, table: PackedLinear) -> Array:
        ids = row_numbers(ids, table.outputs)
        y = empty((len(ids), table.inputs), FLOAT32)
        table.kernels.lib.embed(table.struct, address(INDICES, ids), address(FLOATS, y), len(ids))
        return y

    def linear(self, x: Array, w: PackedLinear) -> Array:
        tokens, inputs = x.shape
        if inputs != w.inputs:
            raise shape_error("linear", x=x.shape, weight=(w.outputs, w.inputs))
        y = empty((tokens, w.outputs), FLOAT32)
        # Panels differ from build to build, so only the kernels that packed them may read them.
        if not w.kernels.lib.linear(w.struct, floats(x), address(FLOATS, y), tokens, self.threads):
            raise MemoryError
        return y

    def mix_experts(self, x: Array, scores: Array, w: Mixture) -> Array:
        experts = check_shapes(x, scores, w, PackedExperts)
        y = empty(x.shape, FLOAT32)
        if not experts.kernels.lib.mix_experts(
            experts.struct, w.k, w.renormalise, floats(x), floats(scores), address(FLOATS, y),
            len(x), self.threads,
        ):  # fmt: skip
            raise MemoryError
        return y

    def layer_norm(self, x: Array, norm: Norm) -> Array:
        tokens, width = shape = x.shape
        weight, epsilon, bias = norm
        if weight.shape != (width,) or (bias is not None and bias.shape != (width,)):
            raise shape_error(
                "layer_norm", x=shape, weight=weight.shape, bias=getattr(bias, "shape", ())
            )
        y = empty(shape, FLOAT32)
        shift = NULL if bias is None else floats(bias)
        self._lib.layer_norm(
            floats(x), floats(weight), shift, epsilon, address(FLOATS, y), tokens, width
        )
        return y

    def rms_norm(self, x: Array, norm: Norm) -> Array:
        tokens, width = shape = x.shape
        weight = norm.weight
        if weight.shape != (width,):
            raise shape_error("rms_norm", x=shape, weight=weight.shape)
        y = empty(shape, FLOAT32)
        self._lib.rms_norm(
            floats(x), floats(weight), norm.epsilon, address(FLOATS, y), tokens, width
        )
        return y

    def gelu(self, x: Array) -> Array:
        return self._activate("gelu", x, 1)

    def exact_gelu(self, x: Array) -> Array:
        return self._activate("exact_gelu", x, 1)

    def swiglu(self, gate_up: Array) -> Array:
        return self._activate("swiglu", gate_up, 2)

    def _activate(self, name: str, x: Array, inputs_per_output: int) -> Array:
        tokens, inputs = x.shape
        if inputs % inputs_per_output:
            raise shape_error(name, x=x.shape)
        outputs = inputs // inputs_per_output
        y = empty((tokens, outputs), FLOAT32)
        getattr(self._lib, name)(floats(x), address(FLOATS, y), tokens, outputs, self.threads)
        return y

    def rope(self, x: Array, rotation: Rotation) -> Array:
        tokens, width = shape = x.shape
        cos, sin, interleaved = rotation
        rows, pairs = angles = cos.shape
        if rows != tokens or sin.shape != angles or not pairs or width % (2 * pairs):
            raise shape_error("rope", x=shape, cos=angles, sin=sin.shape)
        y = empty(shape, FLOAT32)
        self._lib.rope(
            floats(x), floats(cos), floats(sin), interleaved, address(FLOATS, y),
            tokens, width // (2 * pairs), pairs,
        )  # fmt: skip
        return y

    def attention(self, q: Array, k: Array, v: Array, head_size: int, mask: Mask) -> Array:
        tokens, width = shape = q.shape
        keys, kv_width = kv_shape = k.shape
        if (
            not 0 < head_size <= kv_width <= width
            or kv_width % head_size
            or width % kv_width
            or v.shape != kv_shape
            or mask.shape != (tokens, keys)
        ):
            raise shape_error(
                "attention", q=shape, k=kv_shape, v=v.shape, d=head_size, mask=mask.shape
            )
        y = empty(shape, FLOAT32)
        if not self._lib.attention(
            floats(q), floats(k), floats(v), booleans(mask), address(FLOATS, y),
            tokens, keys, width // head_size, kv_width // head_size, head_size, self.threads,
        ):  # fmt: skip
            raise MemoryError
        return y
