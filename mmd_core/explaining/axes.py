"""An axis: a column that slices are cut along, as bins of rows. A condition is a run of bins."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from mmd_core.explaining.explanation import Condition
from mmd_core.explaining.pool import Pool
from mmd_core.stats.arrays import Array

# Every category with 2% of a window's rows is among this many.
_CATEGORIES = 50
_BINS = {"number": 12, "time": 24}
_FINE_BINS = 120
_MOST_AXES = 48
# What a condition must add to the evidence, in nats, to be worth naming. There are more ranges than
# categories to fit noise with, and a range of numbers often only stands in for a category or a time.
_COSTS = {"category": 4.0, "time": 6.0, "number": 8.0}


@dataclass(frozen=True)
class Axis:
    """The last bin holds the nulls. Categories have one before it for the rare ones, which is no condition.

    `marks` holds each bin's category, or its least value.
    """

    column: str
    kind: Literal["category", "number", "time"]
    values: Array
    marks: Array
    bins: Array

    @property
    def size(self) -> int:
        return len(self.marks) + 1 + (self.kind == "category")

    @property
    def cost(self) -> float:
        return _COSTS[self.kind]

    @cached_property
    def runs(self) -> Array:
        """Each condition's first bin, and the bin after its last."""
        if self.kind == "category":
            first = np.arange(len(self.marks))
            runs = np.column_stack([first, first + 1])
        else:
            runs = np.column_stack(np.triu_indices(len(self.marks) + 1, 1))
            runs = runs[np.ptp(runs, axis=1) < len(self.marks)]
        return np.vstack([runs, [self.size - 1, self.size]])


@dataclass(frozen=True)
class Cut:
    axis: Axis
    first: int
    after: int

    @cached_property
    def rows(self) -> Array:
        return (self.axis.bins >= self.first) & (self.axis.bins < self.after)

    def condition(self, pool: Pool) -> Condition:
        axis = self.axis
        if self.after == axis.size:
            return Condition(axis.column, "null")
        if axis.kind == "category":
            return Condition(axis.column, "category", pool.names[int(axis.marks[self.first])])
        inside = axis.values[self.rows]
        low, high = float(inside.min()), float(inside.max())
        below, above = axis.values[axis.values < low], axis.values[axis.values > high]
        if low < high:
            low = roundest(low, float(below.max()), axis.kind) if len(below) else low
            high = -roundest(-high, -float(above.min()), axis.kind) if len(above) else high
        start = pool.start if axis.kind == "time" else 0
        return Condition(
            axis.column, axis.kind, None, start + low, start + high, not len(below), not len(above)
        )


def rows_in(cuts: Collection[Cut]) -> Array:
    return np.logical_and.reduce([cut.rows for cut in cuts])


def find_axes(pool: Pool, columns: Collection[str], time_column: str | None) -> list[Axis]:
    """Those of `columns` that divide the window's rows. A very wide table keeps its categories first."""
    axes = []
    if time_column:
        # Rows with no time, as in a training set, stand for every part of the window alike.
        times = np.sort(pool.offsets[pool.current])
        stand_ins = np.random.default_rng(0).choice(times, len(pool))
        offsets = np.where(np.isnan(pool.offsets), stand_ins, pool.offsets)
        axes.append(_ranges(time_column, "time", offsets, pool.current, _BINS["time"]))
    for name in sorted(columns, key=lambda name: (pool.columns[name].dtype != np.uint64, name))[:_MOST_AXES]:
        values = pool.columns[name]
        if values.dtype != np.uint64:
            axes.append(_ranges(name, "number", values, pool.current, _BINS["number"]))
        elif np.isin(values[pool.current], values[~pool.current]).mean() > 0.1:
            # Otherwise every window has values of its own, such as order numbers.
            axes.append(_categories(name, values, pool))
    return [axis for axis in axes if np.ptp(axis.bins[pool.current])]


def finer(axis: Axis, pool: Pool) -> Axis:
    if axis.kind == "category":
        return axis
    return _ranges(axis.column, axis.kind, axis.values, pool.current, _FINE_BINS)


def _categories(name: str, values: Array, pool: Pool) -> Axis:
    codes, index, kept = pool.common_categories(name, _CATEGORIES)
    bins = np.where(codes == 0, len(kept) + 1, len(kept))
    bins[kept] = np.arange(len(kept))
    return Axis(name, "category", values, codes[kept], bins[index].astype(np.uint8))


def _ranges(name: str, kind: Literal["number", "time"], values: Array, current: Array, count: int) -> Axis:
    """Bins with about as many of the window's rows. A value that would fill one has it to itself."""
    ordered = np.sort(values[current & np.isfinite(values)])
    distinct, copies = np.unique(ordered, return_counts=True)
    starts = distinct
    if len(distinct) > 2 * count:
        common = np.flatnonzero(copies[:-1] * count >= len(ordered))
        marks = [ordered[np.arange(count) * len(ordered) // count], distinct[common], distinct[common + 1]]
        starts = np.unique(np.concatenate(marks))[: 2 * count]
    bins = np.searchsorted(starts[1:], values, "right")
    return Axis(name, kind, values, starts, np.where(np.isnan(values), len(starts), bins).astype(np.uint8))


def roundest(value: float, beyond: float, kind: str = "number") -> float:
    """The simplest bound that takes in `value` and leaves out the smaller `beyond`."""
    if not math.isfinite(value - beyond):
        return value
    if kind == "time":
        bounds = (value // (seconds * 1e6) * seconds * 1e6 for seconds in (3600, 60, 1))
    else:
        top = math.floor(math.log10(max(abs(value), abs(beyond))))
        powers = range(min(top, 300), top - 16, -1)
        bounds = (round(value - half, -power) for power in powers for half in (0, 10.0**power / 2))
    return next((bound + 0.0 for bound in bounds if beyond < bound <= value), value)
