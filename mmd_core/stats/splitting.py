"""Putting a side's rows in a seeded order that does not depend on how they arrived, and splitting it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mmd_core.errors import DataError
from mmd_core.stats.arrays import Array, Columns, take
from mmd_core.stats.hashing import mix, uniform


@dataclass(frozen=True)
class Side:
    """Rows in order of their key, a uniform number that the rows of one unit share."""

    columns: Columns
    keys: Array
    clustered: bool
    held: Array
    positions: Array

    def __len__(self) -> int:
        return len(self.keys)

    def subset(self, rows: Array | slice) -> Self:
        picked = {name: getattr(self, name)[rows] for name in ("keys", "held", "positions")}
        return replace(self, columns=take(self.columns, rows), **picked)

    def holding(self, held: Array) -> Self:
        return replace(self, held=held)


def row_keys(hashes: Array, seed: int) -> Array:
    """A key for each row from its content. Equal rows get different keys, or they would share a bin."""
    order = np.argsort(hashes)
    _, firsts, counts = np.unique(hashes[order], return_index=True, return_counts=True)
    copies = np.repeat(counts, counts)
    occurrence = np.arange(len(hashes)) - np.repeat(firsts, counts)
    # The number of copies goes in too: else one seed would split all binary data sets nearly alike.
    salts = np.empty(len(hashes), np.uint64)
    salts[order] = mix(mix(copies - 1) + occurrence.astype(np.uint64))
    return unit_keys(hashes + salts, seed)


def own_units(ids: Array, hashes: Array) -> Array:
    """A row with no id, which is the hash 0, is a unit of its own, even beside a row that equals it."""
    units = ids.copy()
    units[ids == 0] = mix(row_keys(hashes[ids == 0], 0).view(np.uint64))
    return units


def unit_keys(units: Array, seed: int) -> Array:
    return uniform(mix(mix(units, seed)))


def ordered_side(columns: Columns, keys: Array, units: Array | None, seed: int) -> Side:
    """`keys` are the rows' own. With `units`, they only order the rows within a unit."""
    order = np.argsort(keys)
    if units is not None:
        keys = unit_keys(units, seed)
        order = order[np.argsort(keys[order], kind="stable")]
    return Side(take(columns, order), keys[order], units is not None, np.zeros(len(keys), bool), order)


def cutoff(keys: Array, fraction: float) -> float:
    """The key at or below which `fraction` of the units lie, leaving two or more above it."""
    units = np.unique(keys)
    count = min(max(1, round(fraction * len(units))), len(units) - 2)
    return float(units[count - 1]) if count > 0 else -1.0


def hold_out_current(current: Side, reference: Side, fraction: float) -> Side:
    """Set aside `fraction` of the units. One that the reference has too follows its part there."""
    shared = np.isin(current.keys, reference.keys) if current.clustered else np.zeros(len(current), bool)
    own = current.keys <= cutoff(current.keys[~shared], fraction)
    if not shared.any():
        return current.holding(own)
    return current.holding(np.where(shared, np.isin(current.keys, reference.keys[reference.held]), own))


def selection_masks(positions: tuple[ArrayLike, ArrayLike], sizes: list[int]) -> list[Array]:
    given = [np.asarray(side) for side in positions] if np.iterable(positions) else []
    if len(given) != 2 or not all(
        rows.size and rows.dtype.kind in "iu" and 0 <= rows.min() <= rows.max() < size
        for rows, size in zip(given, sizes, strict=True)
    ):
        raise DataError(
            f"selection_rows must be (positions in x, positions in y): one or more whole numbers each, "
            f"from 0 to below {sizes[0]} and {sizes[1]}."
        )
    return [np.isin(np.arange(size), rows) for rows, size in zip(given, sizes, strict=True)]


def side_split_at(columns: Columns, hashes: Array, held: Array, seed: int) -> Side:
    """The two parts are keyed apart, so that not even a copy of a selection row can move that row's key."""
    keys = np.empty(len(hashes))
    for part in (held, ~held):
        keys[part] = row_keys(hashes[part], seed)
    side = ordered_side(columns, keys, None, seed)
    return side.holding(held[side.positions])
