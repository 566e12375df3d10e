"""Grouping rows into cells, so that a test needs sums over cells and never over rows again.

A side's cells are, in order: the selection folds; the swap bins, which trade places with the other
side's; the rows of those same entities that have no partner; the bins that are permuted freely; and
folds for the rest. Only swap bins and free bins change label. The others stay in the statistic with
their labels fixed, which keeps the test exact and lets the larger side's surplus count.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mmd_core.errors import InsufficientDataError
from mmd_core.stats.arrays import Array
from mmd_core.stats.splitting import Side

SELECTION, MOVING, FIXED = range(3)
FOLDS = 32
MIN_UNITS = 8
# Past 32 bins a side, more add little power; each permutation costs the square of their number.
_LEAST_BINS, _MOST_BINS = 64, 192
MOST_SWAPS = 96


@dataclass(frozen=True)
class Cells:
    """The shape of one side."""

    bins: int
    units_per_bin: int
    swaps: int = 0

    def __len__(self) -> int:
        return 2 * FOLDS + 2 * self.swaps + self.bins

    @property
    def first_bin(self) -> int:
        return FOLDS + 2 * self.swaps

    @property
    def roles(self) -> Array:
        return np.repeat([SELECTION, MOVING, FIXED, MOVING, FIXED], self._lengths)

    @property
    def numbers(self) -> Array:
        """Each cell's number within its own stretch."""
        return np.concatenate([np.arange(length) for length in self._lengths])

    @property
    def _lengths(self) -> list[int]:
        return [FOLDS, self.swaps, self.swaps, self.bins, FOLDS]

    def place(self, keys: Array, held: Array, bins: Array) -> Array:
        """The cell of each row, given the free bin that it would fall in were there no end to them."""
        folds = dealt(keys, FOLDS)
        unheld = self.first_bin + np.where(bins < self.bins, bins, self.bins + folds)
        return np.where(held, folds, unheld)


@dataclass(frozen=True)
class Layout:
    """Both sides' cells, the reference's first."""

    reference: Cells
    current: Cells
    clustered: bool

    @cached_property
    def sides(self) -> Array:
        return np.repeat([0, 1], [len(self.reference), len(self.current)])

    @cached_property
    def roles(self) -> Array:
        return np.concatenate([self.reference.roles, self.current.roles])

    @cached_property
    def numbers(self) -> Array:
        return np.concatenate([self.reference.numbers, self.current.numbers])

    @cached_property
    def shareable(self) -> Array:
        """Cells whose units may have rows on the other side too."""
        return np.concatenate(
            [np.arange(len(cells)) < cells.first_bin for cells in (self.reference, self.current)]
        )

    @cached_property
    def unit_groups(self) -> Array:
        """A label for each cell, such that no unit has rows under two labels."""
        own = np.arange(len(self.sides))
        shared = -1 - self.numbers - np.where(self.roles == SELECTION, 0, FOLDS)
        return np.where(self.shareable, shared, own) if self.reference.swaps else own


def dealt(keys: Array, count: int) -> Array:
    """Each key's pile among `count`, from digits that have no say in its split or its bin."""
    return (keys * 2.0**45).astype(np.int64) % count


def _binned(reference_units: int, current_units: int) -> tuple[Cells, Cells]:
    """Bins of one size: 64 to 127 on the smaller side. Powers of two let windows share reference sums."""
    smaller = min(reference_units, current_units)
    size = 1 << max(0, (smaller // _LEAST_BINS).bit_length() - 1)
    reference, current = (
        Cells(min(units // size, _MOST_BINS) if smaller else 0, size)
        for units in (reference_units, current_units)
    )
    return reference, current


def lay_out(reference: Side, current: Side) -> tuple[Layout, Array, Array]:
    """The layout, and the cell of every row on each side."""
    sides = (reference, current)
    unheld = [side.keys[~side.held] for side in sides]
    shared = np.intersect1d(unheld[0], unheld[1]) if reference.clustered else np.empty(0)
    # The keys are in order, so the distinct ones are found without sorting.
    own = [keys[(np.diff(keys, prepend=-1) != 0) & ~np.isin(keys, shared)] for keys in unheld]
    _require_units(reference, current, len(shared) + min(map(len, own)))
    swaps = min(len(shared), MOST_SWAPS)
    shapes = [Cells(cells.bins, cells.units_per_bin, swaps) for cells in _binned(*map(len, own))]
    placed = [
        cells.place(side.keys, side.held, np.searchsorted(units, side.keys) // cells.units_per_bin)
        for side, units, cells in zip(sides, own, shapes, strict=True)
    ]
    if swaps:
        # Only as many rows swap as the entity has on its smaller side, so both sides keep their size.
        matched = np.minimum(*(_rows_of(shared, side.keys) for side in sides))
        for side, cells in zip(sides, placed, strict=True):
            rows = np.flatnonzero(np.isin(side.keys, shared))
            entity = np.searchsorted(shared, side.keys[rows])
            spare = rows - np.searchsorted(side.keys, side.keys[rows]) >= matched[entity]
            cells[rows] = FOLDS + entity % swaps + spare * swaps
    return Layout(shapes[0], shapes[1], reference.clustered), placed[0], placed[1]


def too_few_units(reference: int, current: int) -> InsufficientDataError:
    return InsufficientDataError(
        f"The reference has {reference} independent units (clusters, entities or time blocks) and the "
        f"current side {current}; a test needs {MIN_UNITS} on each. Use a longer window or smaller units."
    )


def _rows_of(units: Array, sorted_keys: Array) -> Array:
    return np.searchsorted(sorted_keys, units, "right") - np.searchsorted(sorted_keys, units)


def _require_units(reference: Side, current: Side, movable: int) -> None:
    if reference.clustered:
        counts = [len(np.unique(side.keys)) for side in (reference, current)]
        if min(counts) < MIN_UNITS or movable < 2:
            raise too_few_units(*counts)
    elif movable < 2:
        raise InsufficientDataError(
            f"{len(reference)} reference and {len(current)} current rows leave fewer than 2 a side to test."
        )
