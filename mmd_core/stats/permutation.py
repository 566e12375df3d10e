"""All relabellings of the cells at once, as matrix products."""

import numpy as np

from mmd_core.stats.arrays import Array
from mmd_core.stats.grams import Gram
from mmd_core.stats.layout import FIXED, MOVING, SELECTION, Layout

EVERY_ROW = (SELECTION, MOVING, FIXED)
CALIBRATION = (MOVING, FIXED)
MOVING_ONLY = (MOVING,)

PairSums = dict[tuple[int, ...], Array]


class Relabelling:
    """The observed labels, then `permutations` random ones. The observed take the same arithmetic."""

    def __init__(self, layout: Layout, sizes: Array, permutations: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        # The smaller side is marked, so that its sums are not found by subtracting large numbers.
        self._marked = int(sizes[layout.sides == 1].sum() <= sizes[layout.sides == 0].sum())
        moving = layout.roles == MOVING
        free = np.flatnonzero(moving & ~layout.shareable & (sizes > 0))
        swapping = np.flatnonzero(moving & layout.shareable)
        self._cells = np.concatenate([free, swapping])

        labels = np.tile(layout.sides[self._cells] == self._marked, (permutations + 1, 1))
        labels[1:, : len(free)] = random.permuted(labels[1:, : len(free)], axis=1)
        labels[1:, len(free) :] ^= np.tile(random.random((permutations, layout.reference.swaps)) < 0.5, 2)
        self._labels = labels.astype(np.float64)
        self._classes = np.eye(6)[layout.sides * 3 + layout.roles]
        self._sizes = sizes

    def pair_sums(self, gram: Gram, choices: tuple[tuple[int, ...], ...]) -> PairSums:
        """For each choice of roles: sums within the marked side, within the other, and across them."""
        within_moving = gram.quadratic(self._labels, self._cells)
        by_class = gram.times(self._classes)
        totals = self._classes.T @ by_class
        masks = np.array([self._masks(roles) for roles in choices])
        # One product for all choices, as reading the labels is what takes the time.
        by_mask = np.tensordot(masks, by_class[:, self._cells], (2, 2))
        to_masks = np.tensordot(by_mask, self._labels, (3, 1))
        sums = {}
        for roles, (fixed, included), (to_fixed, to_included) in zip(choices, masks, to_masks, strict=True):
            marked = within_moving + 2 * to_fixed + (totals @ fixed @ fixed)[:, None]
            touching = to_included + (totals @ fixed @ included)[:, None]
            other = (totals @ included @ included)[:, None] - 2 * touching + marked
            sums[roles] = np.array([marked, other, touching - marked])
        return sums

    def effective_size(self, roles: tuple[int, ...]) -> Array:
        """mn / (m + n) under each labelling. It moves only where bins differ in size."""
        fixed, included = (self._sizes @ self._classes @ mask for mask in self._masks(roles))
        marked = self._labels @ self._sizes[self._cells] + fixed
        return marked * (included - marked) / included

    def _masks(self, roles: tuple[int, ...]) -> tuple[Array, Array]:
        """Which classes of cell are marked for good, and which take part."""
        included = np.array([role in roles for role in EVERY_ROW] * 2)
        stays_marked = (np.arange(6) // 3 == self._marked) & (np.arange(6) % 3 != MOVING)
        return (included & stays_marked).astype(np.float64), included.astype(np.float64)


def u_statistics(sums: Array, pairs: Array) -> Array:
    means = sums / np.maximum(pairs, 1)
    return means[0] + means[1] - 2 * means[2]
