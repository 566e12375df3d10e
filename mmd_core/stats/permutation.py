"""All relabellings of the cells at once, as matrix products."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mmd_core.stats.arrays import Array
from mmd_core.stats.layout import FIXED, MOVING, SELECTION, Layout

EVERY_ROW = (SELECTION, MOVING, FIXED)
CALIBRATION = (MOVING, FIXED)
MOVING_ONLY = (MOVING,)

Choices = tuple[tuple[int, ...], ...]


class Relabelled(NamedTuple):
    """A gram's sums by kernel. The masks are sets of cells, and the marked cells are those that move."""

    # Within the marked cells, by labelling.
    within: Array
    # Between each mask and the marked cells, by mask and labelling.
    to_masks: Array
    # Between two masks.
    totals: Array
    # What float32 may have done to `within`.
    error: Array | float = 0.0


class Relabelling:
    """The observed labels, then `permutations` random ones. The observed take the same arithmetic.

    `labels` holds, by moving cell and labelling, a 1 where the cell is on the marked side.
    """

    def __init__(self, layout: Layout, sizes: Array, permutations: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        # The smaller side is marked, so that its sums are not found by subtracting large numbers.
        self._marks_current = sizes[layout.sides == 1].sum() <= sizes[layout.sides == 0].sum()
        self._roles, self._marked = layout.roles, layout.sides == int(self._marks_current)
        moving = layout.roles == MOVING
        free = np.flatnonzero(moving & ~layout.shareable & (sizes > 0))
        self.cells = np.concatenate([free, np.flatnonzero(moving & layout.shareable)])
        self.is_current = layout.sides[self.cells] == 1
        self.swaps, self.count, self.sizes = layout.reference.swaps, permutations + 1, sizes

        labels = np.repeat(self._marked[self.cells, None], self.count, axis=1)
        if chosen := int(self._marked[free].sum()):
            labels[: len(free), 1:] = _choices(random, permutations, len(free), chosen).T
        labels[len(free) :, 1:] ^= np.tile(random.random((self.swaps, permutations)) < 0.5, (2, 1))
        self.labels, self.short_labels = labels.astype(np.float64), labels.astype(np.float32)

    def marked_totals(self, whole_numbers: Array) -> Array:
        """Each column's exact total over the marked cells, by labelling. The rows are the moving cells."""
        # Float32 is twice as fast, and holds every whole number below 2²⁴.
        if np.abs(whole_numbers).sum(axis=0).max(initial=0) < 2**24:
            return whole_numbers.T.astype(np.float32) @ self.short_labels
        return whole_numbers.T @ self.labels

    def side_totals(self, whole_numbers: Array) -> tuple[Array, Array]:
        """The same over the moving cells of the reference, and over those of the current side."""
        marked = self.marked_totals(whole_numbers)
        others = whole_numbers.sum(axis=0).astype(marked.dtype)[:, None] - marked
        return (others, marked) if self._marks_current else (marked, others)

    def masks(self, choices: Choices) -> Array:
        """For each choice of roles, two columns: the cells that are marked for good, and all that count."""
        stays_marked = self._marked & (self._roles != MOVING)
        included = [np.array([role in roles for role in EVERY_ROW])[self._roles] for roles in choices]
        return np.array([mask for own in included for mask in (own & stays_marked, own)], np.float64).T

    def effective_size(self, roles: tuple[int, ...]) -> Array:
        """mn / (m + n) under each labelling. It moves only where bins differ in size."""
        fixed, included = self.sizes @ self.masks((roles,))
        marked = self.marked_rows + fixed
        return marked * (included - marked) / included

    @cached_property
    def marked_rows(self) -> Array:
        return self.sizes[self.cells] @ self.labels

    @cached_property
    def moving_size(self) -> Array:
        return self.effective_size(MOVING_ONLY)


def _choices(random: np.random.Generator, count: int, among: int, chosen: int) -> Array:
    """Rows that each mark a uniform choice: the smallest keys. A shuffle takes four times as long."""
    while True:
        keys = random.bit_generator.random_raw((count * among + 1) // 2).view(np.uint32)
        keys = keys[: count * among].reshape(count, among)
        marked = keys <= np.partition(keys, chosen - 1)[:, chosen - 1, None]
        # Two keys tie at the cut in about one of 20,000 tests.
        if np.count_nonzero(marked) == count * chosen:
            return marked


def side_sums(sums: Relabelled, choice: int) -> tuple[Array, Array, Array]:
    """For one choice of roles: sums within the marked side, within the other, and across them."""
    fixed, included = 2 * choice, 2 * choice + 1
    marked = sums.within + 2 * sums.to_masks[:, fixed] + sums.totals[:, fixed, fixed, None]
    touching = sums.to_masks[:, included] + sums.totals[:, fixed, included, None]
    return marked, sums.totals[:, included, included, None] - 2 * touching + marked, touching - marked
