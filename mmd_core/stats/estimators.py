"""Three estimators of MMD² under a given kernel."""

import numpy as np
from numpy.typing import ArrayLike

from mmd_core.errors import DataError
from mmd_core.stats.arrays import Array, as_matrices, spread_out
from mmd_core.stats.kernels import Gaussian, Kernel, Linear, require_kernel
from mmd_core.stats.tiles import Points, centred, pair_sums

_UNIT_GAUSSIAN = Gaussian(bandwidth=1.0)


def mmd2_unbiased(x: ArrayLike, y: ArrayLike, kernel: Kernel = _UNIT_GAUSSIAN) -> float:
    """U: leaves out each row's pairing with itself. Signed, and often negative."""
    first, second = _checked(x, y, kernel)
    xx, yy, xy = _block_sums(first, second, kernel, paired=False)
    m, n = len(first), len(second)
    return xx / (m * (m - 1)) + yy / (n * (n - 1)) - 2 * xy / (m * n)


def mmd2_biased(x: ArrayLike, y: ArrayLike, kernel: Kernel = _UNIT_GAUSSIAN) -> float:
    """V: keeps the self-pairs, so it is never negative and too large on average."""
    first, second = _checked(x, y, kernel)
    m, n = len(first), len(second)
    if isinstance(kernel, Linear):
        origin = middle_row(first)
        gap = centred(first, origin, kernel).mean(axis=0) - centred(second, origin, kernel).mean(axis=0)
        return float(gap @ gap)
    xx, yy, xy = _block_sums(first, second, kernel, paired=False)
    value = (xx + m) / m**2 + (yy + n) / n**2 - 2 * xy / (m * n)
    if value < -1e-9:
        raise DataError(f"V is {value:g}, which only a kernel that is not positive definite can give.")
    return max(value, 0.0)


def mmd2_paired(x: ArrayLike, y: ArrayLike, kernel: Kernel = _UNIT_GAUSSIAN) -> float:
    """Like U, but also leaves out the pair of x[i] with y[i]. Needs samples of one size."""
    first, second = _checked(x, y, kernel)
    n = len(first)
    if len(second) != n:
        raise DataError(
            f"The paired estimator needs equal sizes, not {n} and {len(second)}: use mmd2_unbiased."
        )
    xx, yy, xy = _block_sums(first, second, kernel, paired=True)
    return (xx + yy - 2 * xy) / (n * (n - 1))


def middle_row(values: Array) -> Array:
    """Each column's lower median over some of the rows: an origin that outliers cannot move."""
    sample = np.sort(values[spread_out(len(values), 1000)], axis=0)
    return sample[(len(sample) - 1) // 2]


def _checked(x: ArrayLike, y: ArrayLike, kernel: Kernel) -> tuple[Array, Array]:
    require_kernel(kernel)
    first, second = as_matrices(x, y)
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        raise DataError(
            "The samples hold NaN or infinity. `mmd_test` and `compare` treat those as information."
        )
    return first, second


def _block_sums(x: Array, y: Array, kernel: Kernel, *, paired: bool) -> tuple[float, float, float]:
    first, second = (
        Points(values, np.zeros(len(values), int), 1, np.arange(len(values)) if paired else None)
        for values in (x, y)
    )
    origin = middle_row(x)

    def total(left: Points, right: Points | None = None) -> float:
        return float(pair_sums((kernel,), origin, left, right)[0, 0, 0])

    return total(first), total(second), total(first, second)
