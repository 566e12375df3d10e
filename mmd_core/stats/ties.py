"""Keeping ties whole: 0.1, its Float32 and 0.3 - 0.2 are one value.

Noise matters only where many rows share a value, as it then moves them all past an edge together. So a
value is changed only where it is within noise of one that the reference shows to be shared. Continuous data
and real differences, however small beside the value, stay as they are.
"""

import numpy as np

from mmd_core.stats.arrays import Array

_MOST_DECIMALS = 9
_GRID_VALUES, _ON_GRID = 500, 0.9
# A value that fewer rows share cannot sway a test.
_LEAST_SHARE, _LEAST_COPIES = 0.001, 3
# Noise is a few roundings in a value that is a Float32, and one in any other, which may be a Float32's print.
_NARROW_NOISE, _WIDE_NOISE = 5e-7, 1e-7
# Near zero it is what cancelling leaves. It is never much of the step to the next value.
_NOISE_OF_STEP, _MOST_OF_STEP = 1e-11, 1e-3
# Cancelling leaves few distinct remainders. More values than this near zero are really that small.
_MOST_REMAINDERS = 8
# On a grid with more points than this, Float32 cannot tell neighbours apart.
_GRID_POINTS = 2**23


def find_ties(sample: Array) -> tuple[int | None, tuple[float, ...]]:
    """The number of decimals that the values are rounded to, if any, and the other values that are shared."""
    distinct, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    if not len(distinct):
        return None, ()
    few = distinct[:: -(-len(distinct) // _GRID_VALUES)]
    decimals = _decimals(few)

    with np.errstate(over="ignore"):
        gaps = np.diff(distinct)
        narrow = _narrowed(distinct)
    twins = gaps <= 1e-12 * np.abs(distinct[1:])
    twins |= (narrow[1:] == distinct[:-1]) | (narrow[:-1] == distinct[1:])
    twins &= (distinct[1:] % 1 != 0) | (distinct[:-1] % 1 != 0)
    starts = np.flatnonzero(np.append(True, ~twins))
    values, copies = distinct[starts], np.add.reduceat(counts, starts)
    room = np.minimum(np.append(np.inf, gaps[~twins]), np.append(gaps[~twins], np.inf))
    shared = copies >= max(_LEAST_COPIES, _LEAST_SHARE * counts.sum())
    shared &= room > 4 * _NARROW_NOISE * np.abs(values)
    if decimals is not None:
        shared &= ~_on_grid(values, decimals)[1]
    return decimals, tuple(values[shared].tolist())


def restore_ties(values: Array, decimals: int | None, shared: tuple[float, ...]) -> Array:
    if decimals is not None:
        with np.errstate(over="ignore"):
            off = np.flatnonzero(values.round(decimals) != values)
        rounded, near = _on_grid(values[off], decimals)
        if near.any():
            values = values.copy()
            values[off[near]] = rounded[near]
    if shared:
        known = np.array(shared)
        nearest = known[np.searchsorted(known[:-1] / 2 + known[1:] / 2, values)]
        with np.errstate(over="ignore"):
            step = min(np.diff(known).min(initial=1.0), np.abs(known[known != 0]).min(initial=1.0))
        values = np.where(_is_near(values, nearest, step), nearest, values)
    return values


def _decimals(distinct: Array) -> int | None:
    rounded, near = _on_grid(distinct, np.arange(_MOST_DECIMALS + 1)[:, None])
    remainders = np.count_nonzero(near & (rounded == 0) & (distinct != 0), axis=1)
    fits = (near.mean(axis=1) >= _ON_GRID) & (remainders <= _MOST_REMAINDERS * rounded.any(axis=1))
    return int(fits.argmax()) if fits.any() else None


def _on_grid(values: Array, decimals: int | Array) -> tuple[Array, Array]:
    with np.errstate(over="ignore"):
        rounded = np.rint(values * 10**decimals) / 10**decimals
    resolved = np.abs(values) < _GRID_POINTS / 10**decimals
    return rounded + 0.0, resolved & _is_near(values, rounded, 10.0**-decimals)


def _is_near(values: Array, ties: Array, step: float | Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = _narrowed(values)
        noise = np.where(narrow == values, _NARROW_NOISE, _WIDE_NOISE) * np.abs(ties) + _NOISE_OF_STEP * step
        # A whole number is what it says, even where Float32 would make another of it.
        are_twins = ((values == _narrowed(ties)) | (narrow == ties)) & (ties != np.rint(ties))
        return are_twins | (np.abs(values - ties) <= np.minimum(noise, _MOST_OF_STEP * step))


def _narrowed(values: Array) -> Array:
    return values.astype(np.float32).astype(np.float64)
