"""Cells for sides that are summed in pieces: a row's cell follows from its key, whatever the other rows."""

import math
from dataclasses import dataclass, field

import numpy as np

from mmd_core.stats.arrays import Array
from mmd_core.stats.layout import FOLDS, MOST_SWAPS, Cells, dealt

# The smaller side has 48 to 95 bins. Their width is a power of two, so windows of like size share the
# reference's sums.
_LEAST_BINS, _MOST_BINS = 48, 96


@dataclass(frozen=True)
class Entities:
    """The keys on both sides, in order, and each side's rows of them. Past `known_below` none was sought."""

    keys: Array = field(default_factory=lambda: np.empty(0))
    rows: tuple[Array, Array] = field(default_factory=lambda: (np.empty(0), np.empty(0)))
    known_below: float = 1.0


@dataclass(frozen=True)
class Placement:
    """Bins are equal stretches of keys above the `cutoff`. `swapping` is the share of each entity's rows."""

    cells: Cells
    cutoff: float
    bin_width: float
    entities: Entities
    swapping: Array

    def place(self, unit_keys: Array, row_keys: Array) -> Array:
        bins = ((unit_keys - max(self.cutoff, 0.0)) / self.bin_width).astype(np.int64)
        placed = self.cells.place(unit_keys, unit_keys <= self.cutoff, bins)
        if not (swaps := self.cells.swaps):
            return placed
        entity = np.minimum(np.searchsorted(self.entities.keys, unit_keys), len(self.swapping) - 1)
        shared = self.entities.keys[entity] == unit_keys
        spare = ~shared | (row_keys >= self.swapping[entity])
        # One that may be on both sides unnoticed must not move on its own.
        tied = (unit_keys > self.cutoff) & (shared | (unit_keys > self.entities.known_below))
        return np.where(tied, FOLDS + dealt(unit_keys, swaps) + spare * swaps, placed)


def place_by_key(rows: tuple[int, int], cutoff: float, entities: Entities) -> tuple[Placement, Placement]:
    """Bins that expect as many rows on either side. `rows` counts those of units on one side only."""
    ratio = max(1, rows[0]) / max(1, rows[1])
    bins = 2 ** math.ceil(math.log2(_LEAST_BINS * max(1.0, ratio)))
    span = entities.known_below - max(cutoff, 0.0)
    swaps, matched = MOST_SWAPS * bool(len(entities.keys)), np.minimum(*entities.rows)
    first, second = (
        Placement(
            Cells(min(int(count), _MOST_BINS) if min(rows) else 0, 0, swaps),
            cutoff,
            span / count,
            entities,
            matched / own,
        )
        for count, own in zip((bins, bins / ratio), entities.rows, strict=True)
    )
    return first, second
