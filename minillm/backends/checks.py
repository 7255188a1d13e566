"""Checks on an op's arguments, for the backends whose kernels trust their input."""

import numpy as np

from minillm.interfaces import Indices


def row_numbers(rows: Indices, count: int) -> Indices:
    """A contiguous int64 copy of `rows`, each of which must be one of `count` rows."""
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise TypeError(f"Rows are chosen by a list of integers, not {rows.dtype} {rows.shape}.")
    rows = rows.astype(np.int64)
    for row in rows.tolist():  # for the one row of a decoded token, NumPy's calls would be slower
        if not 0 <= row < count:
            raise IndexError(f"There is no row {row} in a matrix of {count} rows.")
    return rows


def shape_error(op: str, **shapes: object) -> ValueError:
    listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
    return ValueError(f"These shapes do not fit together in {op}: {listed}.")
