"""`Ops` on a GPU. Each op checks its shapes, takes a buffer for its result and queues a kernel."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from minillm.backends.checks import row_numbers, shape_error
from minillm.backends.gpu import linear, mixture, rows
from minillm.backends.gpu.array import DeviceArray, buffer_of
from minillm.backends.gpu.attention import Attention, Text, view_of
from minillm.backends.gpu.cache import CachedRows, GpuCache, store_rows
from minillm.backends.gpu.device import Buffer, Device, open_device
from minillm.backends.gpu.replay import GpuPlan
from minillm.backends.gpu.ring import Layout, Ring, new_ring
from minillm.backends.gpu.rows import DeviceNorm
from minillm.backends.gpu.weights import GpuLinear, padded_row_bytes, upload_linear
from minillm.backends.gpu.workspace import Scratch
from minillm.backends.mixture import StackedExperts, check_shapes
from minillm.backends.plan.recording import Recorded
from minillm.electives.experts import Mixture
from minillm.interfaces import Array, Config, Indices, Mask, Matrix, Norm, Rotation

logger = logging.getLogger(__name__)


class GpuOps:
    """Weights stay as small as they were stored, and every sum is float32.

    The ops take NumPy arrays or `DeviceArray`s, and return `DeviceArray`s. `device` is a `Device`,
    or the number or a part of the name of an adapter.
    """

    plan_arrays = np.ndarray, DeviceArray  # what its plans accept: see backends/plan
    plan_caches = (GpuCache,)

    def __init__(self, device: Device | int | str | None = None) -> None:
        self.device = device if isinstance(device, Device) else open_device(device)
        adapter = self.device.adapter
        self.name = f"gpu ({adapter})"
        self.has_own_memory = adapter.kind == "discrete"
        self._scratch = Scratch(self.device)
        if adapter.is_software and device is None:
            logger.warning(
                "The adapter %s is software that runs on the CPU. The backend auto is much faster.",
                adapter.name,
            )

    @staticmethod
    def matrix_bytes(kind: str, rows: int, columns: int) -> int:
        return rows * padded_row_bytes(kind, columns)

    @staticmethod
    def attention_bytes(config: Config, tokens: int, seen: int) -> int:
        """The kernel works on a tile of keys at a time, and builds no table of scores."""
        return 0

    def cache_type(self, kv_type: str) -> Callable[[Config], GpuCache]:
        return partial(GpuCache, device=self.device, kv_type=kv_type)

    def compile_plan(self, recorded: Recorded, config: Config) -> GpuPlan:
        return GpuPlan(self._scratch, recorded, config)

    def prepare(self, segments: Sequence[Matrix], bias: Array | None = None) -> GpuLinear:
        shapes = [(matrix.rows, matrix.columns) for matrix in segments]
        bias_fits = bias is None or bias.shape == (sum(matrix.rows for matrix in segments),)
        if len({matrix.columns for matrix in segments}) != 1 or not bias_fits:
            raise shape_error("prepare", segments=shapes, bias=getattr(bias, "shape", None))
        return upload_linear(self.device, segments, bias)

    def prepare_experts(self, stacked: StackedExperts) -> mixture.GpuExperts:
        return mixture.GpuExperts(self.device, stacked)

    def select(self, w: GpuLinear, rows: Indices) -> GpuLinear:
        """The chosen rows are decoded, so the new layer is float32."""
        rows = row_numbers(rows, w.outputs)
        step = max(1, self.device.binding_limit // (4 * w.columns))
        chunks = np.split(rows, range(step, len(rows), step))
        segments = [Matrix.from_floats(np.asarray(self.embed(chunk, w))) for chunk in chunks]
        bias = None if w.bias is None else self.device.read(w.bias, np.float32, w.outputs)[rows]
        return upload_linear(self.device, segments, bias)

    def embed(self, ids: Indices, table: GpuLinear) -> Any:
        device, ids = self.device, row_numbers(ids, table.outputs)
        uploaded = device.upload(ids.astype(np.uint32))
        y = DeviceArray.empty(device, (len(ids), table.columns))
        if y.size:
            device.enqueue(linear.look_up(device, uploaded, table, y.buffer, len(ids)))
        return y

    def linear(self, x: Array, w: GpuLinear) -> Any:
        device, (tokens, columns) = self.device, x.shape
        if columns != w.columns:
            raise shape_error("linear", x=x.shape, weight=(w.outputs, w.columns))
        step = max(1, device.binding_limit // (4 * max(1, w.outputs)))
        if tokens > step:  # the logits of a long text may not fit in one buffer
            parts = (self.linear(x[start : start + step], w) for start in range(0, tokens, step))
            return np.concatenate([np.asarray(part) for part in parts])
        y = DeviceArray.empty(device, (tokens, w.outputs))
        if y.size:
            inputs = buffer_of(device, x)
            device.enqueue(linear.multiply(device, inputs, w, y.buffer, tokens))
        return y

    def mix_experts(self, x: Array, scores: Array, w: Mixture) -> Any:
        device, tokens = self.device, len(x)
        step = check_shapes(x, scores, w, mixture.GpuExperts).most_tokens(device, w.k)
        if tokens > step:
            chunks = (slice(start, start + step) for start in range(0, tokens, step))
            return np.concatenate([self.mix_experts(x[each], scores[each], w) for each in chunks])
        borrowed: list[Buffer] = []  # none may return to the pool before its use is queued

        def scratch(purpose: str, size: int) -> Buffer:
            borrowed.append(device.temporary(size))
            return borrowed[-1]

        y = DeviceArray.empty(device, x.shape)
        if y.size:
            inputs = buffer_of(device, x), buffer_of(device, scores)
            device.enqueue(mixture.mix(device, scratch, *inputs, w, y.buffer, tokens))
        return y

    def layer_norm(self, x: Array, norm: Norm) -> Any:
        return self._normalize("layer_norm", x, norm)

    def rms_norm(self, x: Array, norm: Norm) -> Any:
        return self._normalize("rms_norm", x, norm)

    def _normalize(self, op: str, x: Array, norm: Norm) -> DeviceArray:
        device, (_, width) = self.device, x.shape
        if any(each is not None and each.shape != (width,) for each in (norm.weight, norm.bias)):
            bias = getattr(norm.bias, "shape", None)
            raise shape_error(op, x=x.shape, weight=norm.weight.shape, bias=bias)
        y = DeviceArray.empty(device, x.shape)
        if y.size:
            inputs, on_device = buffer_of(device, x), DeviceNorm.of(device, op, norm)
            device.enqueue([rows.normalize(device, inputs, y.buffer, y.shape, on_device)])
        return y

    def gelu(self, x: Array) -> Any:
        return self._activate("gelu", x, 1)

    def exact_gelu(self, x: Array) -> Any:
        return self._activate("exact_gelu", x, 1)

    def swiglu(self, gate_up: Array) -> Any:
        return self._activate("swiglu", gate_up, 2)

    def _activate(self, op: str, x: Array, inputs_per_output: int) -> DeviceArray:
        device, (tokens, width) = self.device, x.shape
        if width % inputs_per_output:
            raise shape_error(op, x=x.shape)
        y = DeviceArray.empty(device, (tokens, width // inputs_per_output))
        if y.size:
            inputs = buffer_of(device, x)
            device.enqueue([rows.elementwise(device, inputs, y.buffer, y.shape, op)])
        return y

    def rope(self, x: Array, rotation: Rotation) -> Any:
        device, (tokens, width), (cos, sin, interleaved) = self.device, x.shape, rotation
        head_size = 2 * cos.shape[1]
        if len(cos) != tokens or sin.shape != cos.shape or not head_size or width % head_size:
            raise shape_error("rope", x=x.shape, cos=cos.shape, sin=sin.shape)
        y = DeviceArray.empty(device, x.shape)
        if y.size:
            inputs = [buffer_of(device, each) for each in (x, cos, sin)]
            device.enqueue([rows.rotate(device, inputs, y.buffer, y.shape, head_size, interleaved)])
        return y

    def attention(self, q: Array, k: Any, v: Any, head_size: int, mask: Mask) -> Any:
        device, (tokens, width), (keys, kv_width) = self.device, q.shape, k.shape
        heads_fit = 0 < head_size <= kv_width <= width and not kv_width % head_size
        if not heads_fit or width % kv_width or v.shape != k.shape or mask.shape != (tokens, keys):
            shapes = {"q": q.shape, "k": k.shape, "v": v.shape, "mask": mask.shape}
            raise shape_error("attention", **shapes, d=head_size)
        if mask.dtype != np.bool_:
            raise TypeError(f"A mask must be bool, and this one is {mask.dtype}.")
        if not tokens or not keys:
            return np.zeros(q.shape, np.float32)
        ring, queries = self._ring_of(k, v, head_size), buffer_of(device, q)
        text = Text(0, tokens, width // head_size, device.upload(view_of(0, mask)))
        attention = Attention(text, ring)
        partials, y = device.temporary(attention.partial_bytes), DeviceArray.empty(device, q.shape)
        device.enqueue(attention.dispatches(device, queries, partials, y.buffer))
        return y

    def _ring_of(self, k: Any, v: Any, head_size: int) -> Ring:
        """Keys and values that are not in a `GpuCache`, such as chapter 09's, are put in a ring."""
        if isinstance(k, CachedRows) and isinstance(v, CachedRows) and k.ring is v.ring:
            found = k.device, k.part, v.part, k.ring.layout.head_size
            if found == (self.device, "keys", "values", head_size):
                return k.ring
        layout = Layout(k.shape[1] // head_size, head_size, "f32")
        ring = new_ring(self.device, layout, len(k), temporary=True)
        store_rows(self.device, ring, 0, k, v)
        return ring
