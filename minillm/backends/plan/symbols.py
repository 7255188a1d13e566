"""What a forward pass is given in place of arrays while it is being recorded."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from minillm.interfaces import Indices


class NotRecordable(Exception):
    """The forward pass did something that a plan cannot hold, so it has to run eagerly."""


class Node(NamedTuple):
    """One recorded op."""

    # A method of `Ops`; or "attend", "mix_experts", "add", "add_bias", "multiply",
    # "multiply_row", "scale" or "columns".
    op: str
    inputs: tuple["Symbol", ...]
    output: "Symbol"
    argument: Any  # the op's weights, or whatever else is the same on every replay


@dataclass
class Recording:
    nodes: list[Node] = field(default_factory=list)
    # Arrays that NumPy computes from the positions before each replay, such as RoPE's cosines.
    fed: dict["Formula", "Symbol"] = field(default_factory=dict)
    arrays: int = 0

    def new(self, shape: tuple[int, ...]) -> "Symbol":
        self.arrays += 1
        return Symbol(self, self.arrays - 1, shape)

    def add(self, op: str, inputs: list[Any], width: int, argument: Any = None) -> "Symbol":
        """Record an op whose result has `width` columns, and the rows of its first input."""
        symbols = tuple(map(self.symbol, inputs))
        if any(len(symbol) != len(symbols[0]) for symbol in symbols):
            raise NotRecordable(f"the inputs of {op} differ in their number of rows")
        self.nodes.append(Node(op, symbols, self.new((len(symbols[0]), width)), argument))
        return self.nodes[-1].output

    def symbol(self, array: Any, dtype: type = np.float32, axes: int = 2) -> "Symbol":
        if isinstance(array, Formula) and array.example.dtype == dtype:
            if array not in self.fed:
                self.fed[array] = self.new(array.shape)
            array = self.fed[array]
        if not isinstance(array, Symbol) or len(array.shape) != axes:
            raise NotRecordable(f"an op was given {type(array).__name__}")
        return array


def refuse(*_: Any, **__: Any) -> NoReturn:
    raise NotRecordable("the forward pass looked at an array's values")


@dataclass(frozen=True, eq=False)
class Symbol:
    """A float32 array that has a shape but no values yet. Its reshapes share its `number`."""

    recording: Recording
    number: int
    shape: tuple[int, ...]

    __array_ufunc__ = None  # so that `array + symbol` calls __radd__
    __array__ = __bool__ = __iter__ = refuse

    def __len__(self) -> int:
        return self.shape[0]

    def reshape(self, *shape: Any) -> "Symbol":
        like = np.broadcast_to(0, self.shape)  # NumPy works out a -1, without any memory
        return Symbol(self.recording, self.number, like.reshape(*shape).shape)

    def __add__(self, other: Any) -> "Symbol":
        return self._combine(other, "add", "add_bias")

    def __mul__(self, factor: Any) -> "Symbol":
        if type(factor) in (int, float, np.float32):
            return self.recording.add("scale", [self], self.shape[-1], float(factor))
        return self._combine(factor, "multiply", "multiply_row")

    def _combine(self, other: Any, op: str, row_op: str) -> "Symbol":
        """Record `op` with an array of this shape, or `row_op` with one row for all the tokens."""
        width = self.shape[-1]
        if isinstance(other, np.ndarray) and (other.shape, other.dtype) == ((width,), np.float32):
            return self.recording.add(row_op, [self], width, other)
        if self.recording.symbol(other).shape != self.shape:
            raise NotRecordable(f"the inputs of {op} differ in shape")
        return self.recording.add(op, [self, other], width)

    __radd__, __rmul__ = __add__, __mul__

    def __getitem__(self, key: Any) -> "Symbol":
        """Only a range of columns, as in `qkv[:, :width]`."""
        match key:
            case (slice(start=None, stop=None, step=None), slice(step=None) as columns):
                start, stop, _ = columns.indices(self.shape[-1])
                return self.recording.add("columns", [self], max(0, stop - start), start)
        raise NotRecordable("an index is not a range of columns")


class Formula(NDArrayOperatorsMixin):
    """An array that NumPy computes from the positions, kept as the calls that compute it."""

    __array__ = __bool__ = __iter__ = refuse
    __hash__ = object.__hash__

    def __init__(self, example: Any, compute: Callable[[Indices], Any]) -> None:
        self.example, self.compute = example, compute
        self.shape: tuple[int, ...] = np.shape(example)

    @staticmethod
    def of(function: Callable[..., Any], *arguments: Any, **options: Any) -> "Formula":
        def call(value_of: Callable[[Formula], Any]) -> Any:
            values = [value_of(a) if isinstance(a, Formula) else a for a in arguments]
            return function(*values, **options)

        if "out" in options:
            raise NotRecordable("an array is changed in place")
        example = call(lambda formula: formula.example)
        return Formula(example, lambda positions: call(lambda formula: formula.compute(positions)))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> "Formula":
        return Formula.of(operator.getitem, self, key)

    def astype(self, dtype: type) -> "Formula":
        return Formula.of(np.ndarray.astype, self, dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, Symbol) for each in inputs):
            raise NotRecordable("NumPy was called on a symbol")
        return Formula.of(getattr(ufunc, method), *inputs, **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is not np.concatenate:
            raise NotRecordable(f"{function.__name__} was called on the positions")
        parts, *rest = arguments
        return Formula.of(lambda *arrays: np.concatenate(arrays, *rest, **options), *parts)
