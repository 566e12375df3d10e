"""Names for the arrays that the statistics pass around."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmd_core.errors import DataError

Array = NDArray[Any]

# One entry per feature: float64 (NaN is missing), rows of float64 for an embedding, or uint64
# hashes for a category (0 is missing).
Columns = dict[str, Array]


def take(columns: Columns, rows: Array | slice) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def spread_out(count: int, most: int) -> slice:
    """At most `most` evenly spaced positions among `count`."""
    return slice(None, None, max(1, -(-count // most)))


def far_origin(integers: Sequence[int]) -> int:
    """A round number near integers so large and close that floats would merge them; otherwise 0."""
    ordered = sorted(integers) or [0]
    low, middle, high = (ordered[len(ordered) * quarter // 4] for quarter in (1, 2, 3))
    is_lost = abs(middle) >= 2**52 and high - low < abs(middle) // 2**30
    return middle // 10**12 * 10**12 if is_lost else 0


def as_matrices(x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    """Both samples as float64 rows by columns, of one width and with two rows or more."""
    names, others = (
        list(map(str, getattr(sample, "column_names", getattr(sample, "columns", ())))) for sample in (x, y)
    )
    if names != others and sorted(names) == sorted(others):
        raise DataError("x and y have the same columns in another order. Reorder them, or use `compare`.")
    matrices = []
    for name, sample in zip("xy", _near_zero(x, y), strict=True):
        try:
            matrix = np.ma.filled(np.ma.asarray(sample, dtype=np.float64), np.nan)
        except (TypeError, ValueError) as error:
            raise DataError(f"{name} must hold numbers ({error}). `compare` takes mixed tables.") from None
        if matrix.ndim not in (1, 2) or len(matrix) < 2 or matrix.size == 0:
            raise DataError(
                f"{name} must be rows by columns with at least 2 rows; its shape is {matrix.shape}."
            )
        matrices.append(matrix.reshape(len(matrix), -1))
    first, second = matrices
    if first.shape[1] != second.shape[1]:
        raise DataError(f"x has {first.shape[1]} columns and y has {second.shape[1]}; they must match.")
    return first, second


def _near_zero(x: Any, y: Any) -> tuple[Any, Any]:
    """Integers less their `far_origin`, column by column. No estimate depends on where zero is."""
    try:
        first, second = np.asanyarray(x), np.asanyarray(y)
    except (TypeError, ValueError):
        return x, y
    if {first.dtype.kind, second.dtype.kind} - {"i", "u"} or first.shape[1:] != second.shape[1:]:
        return x, y
    if not first.ndim or not second.ndim or not first.size or np.abs(first).max() < 2**52:
        return x, y
    few = np.asarray(first[spread_out(len(first), 100)])
    origins = [far_origin(column.tolist()) for column in few.reshape(len(few), -1).T]
    origin = np.array(origins, object).reshape(first.shape[1:])
    return first.astype(object) - origin, second.astype(object) - origin
