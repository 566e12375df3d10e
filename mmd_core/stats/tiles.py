"""Exact sums of a kernel over pairs of rows, grouped by cell, one cache-sized tile at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mmd_core.errors import DataError
from mmd_core.stats import tuning
from mmd_core.stats.arrays import Array
from mmd_core.stats.kernels import Kernel, Laplace, Linear
from mmd_core.stats.threads import in_parallel

# Past this squared distance from the origin, in bandwidths, a matrix product loses digits that matter.
_FAR = 1e4


@dataclass(frozen=True)
class Points:
    """Rows in order of their cell. Pairs of rows with the same `units` entry are left out."""

    values: Array
    cells: Array
    n_cells: int
    units: Array | None = None


def pair_sums(kernels: tuple[Kernel, ...], origin: Array, left: Points, right: Points | None = None) -> Array:
    """Sums over pairs by kernel, left cell and right cell; where rows have units, a last layer counts them.

    Without `right`, the pairs are those of distinct rows of `left`, in both orders. Several kernels
    must be Gaussians of halving bandwidths, as each is then the fourth power of the one before.
    """
    if right and len(right.cells) < len(left.cells):
        # Strips of the side with fewer rows are fewer and wider.
        return pair_sums(kernels, origin, right, left).mT
    other, kernel = right or left, kernels[0]
    # A coordinate that is 0 throughout one side adds nothing to any product.
    live = np.flatnonzero(other.values.any(axis=0) | (origin != 0))
    columns = _extended(kernel, other.values, origin, live, on_right=True)
    by_unit = left.units is not None and other.units is not None
    # Found once, as strips run in threads and hold the interpreter's lock between NumPy's calls.
    cell_starts = np.flatnonzero(np.diff(other.cells, prepend=-1))

    def strip(rows: slice) -> tuple[Array, Array]:
        values = left.values[rows]
        extended = _extended(kernel, values, origin, live, on_right=False)
        redone = isinstance(kernel, Laplace) or -2 * extended[-2:].min(initial=0) > _FAR
        row_cells, summing = _cell_indicator(left.cells[rows])
        first, step = 0 if right else rows.start, max(1, tuning.TILE_VALUES // len(values))
        sums = np.empty((len(kernels) + by_unit, len(row_cells), columns.shape[1] - first))
        space = np.empty(len(values) * min(step, sums.shape[2]))
        for start in range(first, columns.shape[1], step):
            span = slice(start, min(start + step, columns.shape[1]))
            tile = space[: len(values) * (span.stop - start)].reshape(len(values), -1)
            np.matmul(extended.T, columns[:, span], out=tile)
            if not isinstance(kernel, Linear):
                if redone:
                    _redo_close_pairs(tile, kernel.bandwidth, extended[-2], values, other.values[span])
                _exponentiate(tile, kernel)
            own = sums[:, :, start - first : span.stop - first]
            kept = None
            if left.units is not None and other.units is not None:
                kept = left.units[rows, None] != other.units[span]
            if not right and start < rows.stop:
                later = np.arange(rows.start, rows.stop)[:, None] < np.arange(start, span.stop)
                kept = later if kept is None else kept & later
            if kept is not None:
                tile *= kept
                if by_unit:
                    np.matmul(summing, kept.astype(np.float64), out=own[-1])
            for index in range(len(kernels)):
                if index:
                    np.square(np.square(tile, out=tile), out=tile)
                np.matmul(summing, tile, out=own[index])
        starts = np.maximum(cell_starts[np.searchsorted(cell_starts, first, "right") - 1 :], first)
        if len(starts) < sums.shape[2]:
            sums = np.add.reduceat(sums, starts - first, axis=2)
        return row_cells, sums

    # Summed over the right's filled cells alone, of which each strip has the last so many.
    filled = np.zeros((len(kernels) + by_unit, left.n_cells, len(cell_starts)))
    strips = _strips(left.cells, len(other.cells)) if len(other.cells) else ()
    for row_cells, sums in in_parallel(strip, strips):
        filled[:, row_cells, -sums.shape[2] :] += sums
    total = np.zeros((len(filled), left.n_cells, other.n_cells))
    total[..., other.cells[cell_starts]] = filled
    return total if right else total + total.mT


def _strips(cells: Array, n_columns: int) -> Iterator[slice]:
    """Runs of rows that fill a tile, cut short where many small cells would make summing them costly."""
    usual = min(max(len(cells) // tuning.STRIPS, tuning.LEAST_STRIP_ROWS), tuning.MOST_STRIP_ROWS)
    tallest = max(usual, tuning.TILE_VALUES // n_columns)
    numbers, top = np.cumsum(np.diff(cells, prepend=-1) != 0), 0
    while top < len(cells):
        n_cells = numbers[top : top + tallest] - numbers[top] + 1
        extra = (n_cells - 2) * np.arange(1, len(n_cells) + 1) * n_columns
        height = int(np.count_nonzero(extra <= tuning.STRIP_SUMMING))
        yield slice(top, top + height)
        top += height


def _cell_indicator(cells: Array) -> tuple[Array, Array]:
    """For rows in order of their cell: the distinct cells, and the 0/1 matrix that sums rows into them."""
    distinct = np.concatenate([cells[:1], cells[1:][cells[1:] != cells[:-1]]])
    return distinct, (distinct[:, None] == cells).astype(np.float64)


def centred(values: Array, origin: Array, kernel: Kernel, farthest: float = 1e100) -> Array:
    """Offsets from the origin, in bandwidths, kept small enough that their squares stay finite."""
    with np.errstate(over="ignore"):
        offsets = values - origin
        if not isinstance(kernel, Linear):
            offsets /= kernel.bandwidth
            return np.clip(offsets, -farthest, farthest, out=offsets)
    if np.abs(offsets).max(initial=0) > 1e60:
        raise DataError("Values past 1e60 overflow a linear kernel. Rescale them or use a Gaussian kernel.")
    return offsets


def _extended(kernel: Kernel, values: Array, origin: Array, live: Array, *, on_right: bool) -> Array:
    """A column for each row. Their products are a · b for a linear kernel, and otherwise -|a - b|² / 2."""
    offsets = centred(values, origin, kernel).T
    if isinstance(kernel, Linear):
        return offsets[live]
    extended = np.ones((len(live) + 2, len(values)))
    extended[:-2] = offsets[live]
    extended[-1 if on_right else -2] = -0.5 * np.einsum("ij,ij->j", offsets, offsets)
    return extended


def _redo_close_pairs(tile: Array, bandwidth: float, to_origin: Array, left: Array, right: Array) -> None:
    """Recompute by subtraction the distances that are tiny beside the rows' own lengths.

    There the product cancels. Laplace's square root would turn the rounding error of two equal rows
    into 1e-8, and far from the origin the error would swamp any kernel.
    """
    rows, columns = np.nonzero(tile >= 1e-4 * to_origin[:, None])
    step = max(1, 2**18 // max(1, left.shape[1]))
    with np.errstate(over="ignore"):
        for start in range(0, len(rows), step):
            i, j = rows[start : start + step], columns[start : start + step]
            tile[i, j] = -0.5 * np.square((left[i] - right[j]) / bandwidth).sum(axis=1)


def _exponentiate(tile: Array, kernel: Kernel) -> None:
    if isinstance(kernel, Laplace):
        with np.errstate(over="ignore"):
            np.negative(np.sqrt(np.multiply(tile, -2, out=tile), out=tile), out=tile)
    np.exp(tile, out=tile)
