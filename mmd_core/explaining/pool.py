"""The rows of both sides in one table, each with its side, its reference window and its half."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mmd_core.batches.batch import Batch
from mmd_core.stats.arrays import Array, Columns

# Fewer reference windows than this say nothing of how windows differ.
_LEAST_WINDOWS = 4
# More are merged, every so-manieth into one, which bounds the tables that are kept for each.
_MOST_WINDOWS = 60
_STAND_IN_WINDOWS = 10


@dataclass(frozen=True)
class Pool:
    """The reference's rows come first. `lots` numbers all rows at random.

    `windows` numbers the reference's windows from 0, and is -1 for current rows. A reference that has too
    few is not `dated`, and is dealt into stand-ins by unit. `offsets` are times since the window's start,
    NaN where a row has none.
    """

    columns: Columns
    names: dict[int, str]
    current: Array
    lots: Array
    windows: Array
    dated: bool
    offsets: Array
    start: int

    @classmethod
    def of(cls, reference: Batch, current: Batch, unit_column: str | None, seed: int) -> Self:
        before, now = (side.groups | side.columns for side in (reference, current))
        columns = {name: np.concatenate([before[name], now[name]]) for name in now if name in before}
        is_current = np.repeat([False, True], [len(reference), len(current)])
        # Dealt in the order of their hashes, so that the order of the rows cannot matter.
        order = np.argsort(np.concatenate([reference.hashes, current.hashes]), kind="stable")
        lots = np.empty(len(order), np.intp)
        lots[order] = np.random.default_rng(seed).permutation(len(order))

        periods, windows = np.unique(reference.periods, return_inverse=True)
        dated = len(periods) >= _LEAST_WINDOWS
        if not dated:
            units = reference.groups[unit_column] if unit_column else lots[~is_current] // 2
            windows = (units % _STAND_IN_WINDOWS).astype(np.intp)
        offsets = np.concatenate([side.times - side.periods for side in (reference, current)]).astype(float)
        if not reference.times.any():
            offsets[~is_current] = np.nan
        return cls(
            columns,
            reference.names | current.names,
            is_current,
            lots,
            np.concatenate([windows % _MOST_WINDOWS, np.full(len(current), -1)]),
            dated,
            offsets,
            int(current.periods[0]),
        )

    def __len__(self) -> int:
        return len(self.current)

    @cached_property
    def finding(self) -> Array:
        """The half on which slices are looked for."""
        return np.asarray(self.lots % 2 == 0)

    @cached_property
    def n_windows(self) -> int:
        return int(self.windows.max()) + 1

    def common_categories(self, name: str, most: int) -> tuple[Array, Array, Array]:
        """A column's distinct codes, each row's place among them, and the places of the `most` commonest in
        the window and of the `most` that were ever commonest in one window of the reference."""
        codes, index = np.unique(self.columns[name], return_inverse=True)
        cells, counts = np.unique((index * self.n_windows + self.windows)[~self.current], return_counts=True)
        peaks = np.zeros(len(codes), np.intp)
        np.maximum.at(peaks, cells // self.n_windows, counts)
        now = np.bincount(index[self.current], minlength=len(codes))
        kept = np.union1d(*(np.argsort(-own, kind="stable")[:most] for own in (now, peaks)))
        kept = kept[np.argsort(-peaks[kept], kind="stable")]
        return codes, index, kept[[code in self.names for code in codes[kept].tolist()]]


def is_present(values: Array) -> Array:
    if values.dtype == np.uint64:
        return np.asarray(values != 0)
    return np.asarray(~np.isnan(values) if values.ndim == 1 else ~np.isnan(values).any(axis=1))


def cross_count(first: Array, n_first: int, second: Array, n_second: int) -> Array:
    """Rows for each pair of codes."""
    cells = first.astype(np.intp) * n_second + second
    return np.bincount(cells.ravel(), minlength=n_first * n_second).reshape(n_first, n_second)
