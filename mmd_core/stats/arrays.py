"""Names for the arrays that the statistics pass around."""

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


def as_matrices(x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    """Both samples as float64 rows by columns, of one width and with two rows or more."""
    names, others = (
        list(map(str, getattr(sample, "column_names", getattr(sample, "columns", ())))) for sample in (x, y)
    )
    if names != others and sorted(names) == sorted(others):
        raise DataError("x and y have the same columns in another order. Reorder them, or use `compare`.")
    matrices = []
    for name, sample in (("x", x), ("y", y)):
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
