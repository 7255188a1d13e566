"""Passing NumPy arrays to C. C trusts every address, so everything is checked here first."""

from typing import Any

import numpy as np

from minillm.interfaces import Array, Bytes, Mask

FLOAT32 = np.dtype(np.float32)

address: Any
NULL: Any
FLOATS: Any
BYTES: Any
INDICES: Any
try:
    import _cffi_backend
except ModuleNotFoundError:  # in a web page, which imports this backend but cannot run it
    address = NULL = FLOATS = BYTES = INDICES = None
else:  # an eager pass converts a thousand arrays, so the C types are looked up only once
    _ffi = _cffi_backend.FFI()
    address, NULL = _ffi.from_buffer, _ffi.NULL  # an address keeps its array alive
    FLOATS, BYTES, INDICES = (_ffi.typeof(f"{name}[]") for name in ("float", "uint8_t", "int64_t"))


def floats(x: Array) -> Any:
    """The address of x as contiguous float32, which is a copy's if x is anything else."""
    flags = x.flags
    if x.dtype is not FLOAT32 or not (flags.c_contiguous and flags.aligned):
        x = x.astype(FLOAT32, order="C", casting="same_kind")
    return address(FLOATS, x)


def booleans(mask: Mask) -> Any:
    if mask.dtype.kind != "b":
        raise TypeError(f"A mask must be bool, and this one is {mask.dtype}.")
    return address(BYTES, np.ascontiguousarray(mask))


def aligned_bytes(size: int, alignment: int) -> Bytes:
    memory = np.empty(size + alignment, np.uint8)
    start = -int(_ffi.cast("uintptr_t", address(BYTES, memory))) % alignment
    return memory[start : start + size]
