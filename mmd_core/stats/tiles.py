"""Exact sums of a kernel over pairs of rows, grouped by cell, one cache-sized tile at a time."""

from dataclasses import dataclass

import numpy as np

from mmd_core.errors import DataError
from mmd_core.stats.arrays import Array
from mmd_core.stats.kernels import Kernel, Laplace, Linear
from mmd_core.stats.threads import in_parallel

_TILE_ROWS, _TILE_COLUMNS = 256, 1024
_ABOVE_DIAGONAL = np.triu(np.ones((_TILE_ROWS, _TILE_ROWS)), 1)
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
    """Sums over pairs by kernel, left cell and right cell; a last layer counts the pairs.

    Without `right`, the pairs are those of distinct rows of `left`, in both orders. Several kernels
    must be Gaussians of halving bandwidths, as each is then the fourth power of the one before.
    """
    other = right or left
    live = np.flatnonzero(left.values.any(axis=0) | other.values.any(axis=0) | (origin != 0))
    columns = _extended(kernels[0], other.values.take(live, axis=1), origin[live], on_right=True)

    n_layers = len(kernels) + 1
    # Found once, as strips run in threads and hold the interpreter's lock between NumPy's calls.
    cell_starts = np.flatnonzero(np.diff(other.cells, prepend=-1))

    def strip(top: int) -> tuple[Array, Array]:
        rows = slice(top, top + _TILE_ROWS)
        values = left.values[rows].take(live, axis=1)
        extended = _extended(kernels[0], values, origin[live], on_right=False)
        row_cells, summing = cell_indicator(left.cells[rows])
        sums = np.zeros((n_layers, len(row_cells), other.n_cells))
        space = np.empty(_TILE_ROWS * _TILE_COLUMNS)
        for start in range(0 if right else top, len(columns), _TILE_COLUMNS):
            span = slice(start, start + _TILE_COLUMNS)
            tile = space[: len(values) * len(columns[span])].reshape(len(values), -1)
            np.matmul(extended, columns[span].T, out=tile)
            if not isinstance(kernels[0], Linear):
                if isinstance(kernels[0], Laplace) or -2 * extended[:, -2].min() > _FAR:
                    _redo_close_pairs(
                        tile, kernels[0].bandwidth, extended, values, other.values[span][:, live]
                    )
                _exponentiate(tile, kernels[0])
            kept = None
            if left.units is not None and other.units is not None:
                kept = (left.units[rows, None] != other.units[span]).astype(np.float64)
            if not right and start == top:
                kept = np.ones_like(tile) if kept is None else kept
                kept[:, : len(values)] *= _ABOVE_DIAGONAL[: len(values), : len(values)]
            by_row_cell = _sum_ladder(tile, kept, summing, len(kernels))
            first, last = np.searchsorted(cell_starts, (start + 1, span.stop))
            starts = np.maximum(cell_starts[first - 1 : last], start)
            sums[:, :, other.cells[starts]] += np.add.reduceat(by_row_cell, starts - start, axis=2)
        return row_cells, sums

    total = np.zeros((n_layers, left.n_cells, other.n_cells))
    for row_cells, sums in in_parallel(strip, range(0, len(left.values), _TILE_ROWS)):
        total[:, row_cells] += sums
    return total if right else total + total.transpose(0, 2, 1)


def cell_indicator(cells: Array) -> tuple[Array, Array]:
    """The distinct cells, and the 0/1 matrix that sums rows into them."""
    distinct = np.unique(cells)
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


def _extended(kernel: Kernel, values: Array, origin: Array, *, on_right: bool) -> Array:
    """Rows whose products are a · b for a linear kernel, and otherwise -|a - b|² / 2."""
    offsets = centred(values, origin, kernel)
    if isinstance(kernel, Linear):
        return offsets
    extras = [-0.5 * np.einsum("ij,ij->i", offsets, offsets), np.ones(len(offsets))]
    return np.column_stack([offsets, *(extras[::-1] if on_right else extras)])


def _redo_close_pairs(tile: Array, bandwidth: float, extended: Array, left: Array, right: Array) -> None:
    """Recompute by subtraction the distances that are tiny beside the rows' own lengths.

    There the product cancels. Laplace's square root would turn the rounding error of two equal rows
    into 1e-8, and far from the origin the error would swamp any kernel.
    """
    rows, columns = np.nonzero(tile >= 1e-4 * extended[:, -2:-1])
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


def _sum_ladder(tile: Array, kept: Array | None, summing: Array, n_kernels: int) -> Array:
    sums = np.empty((n_kernels + 1, len(summing), tile.shape[1]))
    if kept is None:
        sums[-1] = summing.sum(axis=1, keepdims=True)
    else:
        tile *= kept
        sums[-1] = summing @ kept
    for index in range(n_kernels):
        if index:
            np.square(np.square(tile, out=tile), out=tile)
        np.matmul(summing, tile, out=sums[index])
    return sums
