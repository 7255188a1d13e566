"""Running a plan: write the few numbers that change, and queue the same dispatches again."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minillm.backends.checks import row_numbers, shape_error
from minillm.backends.gpu import mixture, rows
from minillm.backends.gpu.array import DeviceArray, buffer_of
from minillm.backends.gpu.attention import Attention, Text, store_heads, view_of
from minillm.backends.gpu.cache import GpuCache
from minillm.backends.gpu.device import Buffer, Dispatch
from minillm.backends.gpu.fusion import fuse
from minillm.backends.gpu.linear import MATVEC_TOKENS
from minillm.backends.gpu.rows import Region
from minillm.backends.gpu.steps import AttentionStep, attention_step, dispatches_for
from minillm.backends.gpu.workspace import Scratch, Workspace
from minillm.backends.plan.recording import Recorded
from minillm.interfaces import Array, Config, Indices
from minillm.kv_cache import CachedContext

MOST_BOUND = 8  # a cache keeps its dispatches for this many plans, or places in a batch


class GpuPlan:
    """A forward pass for one number of tokens.

    It is a list of stages, each of which is followed by a layer's attention, except the last.
    """

    def __init__(self, scratch: Scratch, recorded: Recorded, config: Config) -> None:
        self.scratch, self.device, self.config = scratch, scratch.device, config
        self.key = object()  # stands for this plan in a cache, without keeping the plan alive
        self.shape = recorded.hidden.shape
        self.stages: list[list[Dispatch]] = [[]]
        self.attention_steps: list[AttentionStep] = []
        nodes, workspace = fuse(recorded, config), Workspace(scratch)
        self.x = workspace.place(recorded.x)
        self.fed = []  # each formula, its buffer, and for row numbers the size of their table
        for formula, array in recorded.recording.fed.items():
            tables = [n for n in nodes if n.op == "embed" and n.inputs[0].number == array.number]
            table_rows = min((node.argument.outputs for node in tables), default=None)
            self.fed.append((formula, workspace.place(array), table_rows))

        last_reader = {x.number: node for node in nodes for x in node.inputs}
        last_reader.pop(recorded.hidden.number, None)
        for node in nodes:
            inputs = [workspace.buffers[x.number] for x in node.inputs]
            y = workspace.place(node.output)
            if node.op == "attend":
                self.attention_steps.append(attention_step(self.device, node, inputs, y))
                self.stages.append([])
            elif node.op == "mix_experts":
                self.stages[-1] += mixture.step(scratch, node, inputs, y)
            else:
                self.stages[-1] += dispatches_for(self.device, node, inputs, y)
            for number in {x.number for x in node.inputs if last_reader.get(x.number) is node}:
                workspace.release(number)
        self.hidden = workspace.buffers[recorded.hidden.number]

    def __call__(self, x: Array, positions: Indices, texts: Sequence[CachedContext]) -> Any:
        counts = [len(text.positions) for text in texts]
        if sum(counts) != len(x):
            raise shape_error("a plan", x=x.shape, tokens=counts)
        device = self.device
        with device.locked():  # no other replay may use the scratch buffers in between
            source, y = buffer_of(device, x), DeviceArray.empty(device, self.shape)
            self._write_formulas(positions)
            attending = [
                self._attention_of(text, number, sum(counts[:number]))
                for number, text in enumerate(texts)
            ]
            # A driver resets a GPU that is busy for about two seconds with one submission.
            is_long = len(x) > MATVEC_TOKENS
            device.enqueue([rows.copy(device, Region(source), Region(self.x), 1, x.size)])
            for stage, *of_texts in zip(self.stages[:-1], *attending, strict=True):
                device.enqueue(sum(of_texts, stage))
                if is_long:
                    device.submit()
            copy_out = rows.copy(device, Region(self.hidden), Region(y.buffer), 1, y.size)
            device.enqueue([*self.stages[-1], copy_out])
            if is_long:
                device.finish()  # or a whole prompt would be queued before an abort could stop it
        return y

    def _write_formulas(self, positions: Indices) -> None:
        """Such as RoPE's cosines, which need float64 and are therefore computed on the CPU."""
        for formula, buffer, table_rows in self.fed:
            array = formula.compute(positions)
            if (array.shape, array.dtype) != (formula.shape, formula.example.dtype):
                raise shape_error("a plan", recorded=formula.shape, computed=array.shape)
            if table_rows is not None:
                array = row_numbers(array, table_rows).astype(np.uint32)
            self.device.write(buffer, array)

    def _attention_of(
        self, text: CachedContext, number: int, first_row: int
    ) -> list[list[Dispatch]]:
        """Get a text's cache ready, and return the text's dispatches for each attention step."""
        cache, config, tokens = text.cache, self.config, len(text.positions)
        assert isinstance(cache, GpuCache)
        sizes = [(c.layers, c.kv_heads, c.head_size) for c in (cache.config, config)]
        if sizes[0] != sizes[1]:
            raise shape_error("attention", cache=sizes[0], model=sizes[1])
        for layer in range(config.layers):
            cache.make_room(layer, cache.length + tokens)
        views = {}
        for window in dict.fromkeys(config.windows):
            mask = text.masks[window]
            if mask.shape != (tokens, cache.length + tokens):
                raise shape_error("attention", mask=mask.shape, cached=cache.length, tokens=tokens)
            view = view_of(cache.length, mask)
            views[window] = self.scratch.get(("view", number, window), view.nbytes)
            self.device.write(views[window], view)

        key = self.key, first_row, tokens, *(view.number for view in views.values())
        if key not in cache.bound:
            if len(cache.bound) >= MOST_BOUND:
                del cache.bound[next(iter(cache.bound))]
            cache.bound[key] = [
                self._bind(step, cache, first_row, tokens, views[config.windows[step.layer]])
                for step in self.attention_steps
            ]
        dispatches: list[list[Dispatch]] = cache.bound[key]
        return dispatches

    def _bind(
        self, step: AttentionStep, cache: GpuCache, first_row: int, tokens: int, view: Buffer
    ) -> list[Dispatch]:
        text, ring = Text(first_row, tokens, self.config.heads, view), cache.rings[step.layer]
        attention = Attention(text, ring)
        queries = self.scratch.get("queries", step.y.size)
        partials = self.scratch.get("partials", attention.partial_bytes)
        return [
            store_heads(self.device, step.qkv, queries, text, ring, step.preparation),
            *attention.dispatches(self.device, queries, partials, step.y),
        ]
