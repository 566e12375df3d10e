"""Kernel sums between the cells of both sides, in the two forms that they come in.

`between` gives one kernel's sums between groups of cells, which are the 0/1 columns of `groups`.
`relabelled` gives every kernel's sums under every labelling.
"""

from dataclasses import dataclass

import numpy as np

from mmd_core.stats import tuning
from mmd_core.stats.arrays import Array
from mmd_core.stats.level_kernels import LevelKernel
from mmd_core.stats.permutation import Relabelled, Relabelling

# Rounding errors of a long sum, in units of the last place of its terms' root sum of squares.
_ROUNDING = 100


@dataclass(frozen=True)
class DenseGram:
    """The sums themselves: kernels by cells by cells."""

    sums: Array

    def between(self, groups: Array, kernel: int) -> Array:
        used = np.flatnonzero(groups.any(axis=1))
        return groups[used].T @ self.sums[kernel].take(used, axis=0).take(used, axis=1) @ groups[used]

    def relabelled(self, relabelling: Relabelling, masks: Array) -> Relabelled:
        """Most of a sum between two cells follows from their sizes and their own means.

        That part is cheap in float64. Float32 then serves for the rest, which is what the test looks at.
        """
        cells, sizes = relabelling.cells, relabelling.sizes[relabelling.cells]
        by_mask = self.sums @ masks
        rest = self.sums.reshape(len(self.sums), -1).take(cells[:, None] * len(masks) + cells, axis=1)
        own = np.einsum("kii->ki", rest).copy()
        partners = np.maximum(sizes.sum() - sizes, 1)
        to_others = rest.sum(axis=2) - own
        effects = to_others / partners - np.outer(to_others.sum(axis=1) / (2 * sizes @ partners), sizes)
        both = np.stack([effects, np.broadcast_to(sizes, effects.shape)], axis=1)
        rest -= both.mT @ both[:, ::-1].copy()
        np.einsum("kii->ki", rest)[:] = 0
        by_cell = np.concatenate(
            [by_mask[:, cells].mT, effects[:, None], (own - 2 * effects * sizes)[:, None]], axis=1
        )
        linear = (by_cell.reshape(-1, len(cells)) @ relabelling.labels).reshape(*by_cell.shape[:2], -1)
        # Swapping cells lack the pairs of their shared entities, a gap too large for float32.
        labels = relabelling.labels if relabelling.swaps else relabelling.short_labels
        lengths = np.sqrt(np.einsum("kij,kij->k", rest, rest))
        rest *= 1 / np.maximum(lengths, 1e-300)[:, None, None]
        within = lengths[:, None] * _quadratic(rest, labels)
        within += 2 * linear[:, -2] * relabelling.marked_rows + linear[:, -1]
        error = _ROUNDING * float(np.finfo(labels.dtype).eps) * lengths
        return Relabelled(within, linear[:, :-2], masks.T @ by_mask, error)


def _quadratic(symmetric: Array, labels: Array) -> Array:
    """labelsᵀ · symmetric · labels for each kernel and labelling, from the blocks of the upper half."""
    total = np.zeros((len(symmetric), labels.shape[1]))
    for top in range(0, len(labels), tuning.TRIANGLE_ROWS):
        rows = slice(top, top + tuning.TRIANGLE_ROWS)
        block = symmetric[:, rows, top:].astype(labels.dtype)
        block[:, :, tuning.TRIANGLE_ROWS :] *= 2
        partial = (block.reshape(-1, block.shape[2]) @ labels[top:]).reshape(*block.shape[:2], -1)
        total += np.einsum("kcl,cl->kl", partial, labels[rows])
    return total


@dataclass(frozen=True)
class LevelGram:
    """counts · table · countsᵀ for each kernel of several features, less `left_out` on the diagonal.

    `counts` has the features' levels side by side, and each kernel comes with the span of its own.
    """

    counts: Array
    kernels: tuple[tuple[LevelKernel, slice], ...]
    left_out: Array

    def between(self, groups: Array, kernel: int) -> Array:
        own, span = self.kernels[kernel]
        merged = groups.T @ self.counts[:, span]
        return own.times(merged) @ merged.T - np.diag(self.left_out[kernel] @ groups)

    def relabelled(self, relabelling: Relabelling, masks: Array) -> Relabelled:
        merged = relabelling.marked_totals(self.counts[relabelling.cells])
        by_mask = masks.T @ self.counts
        shape = (len(self.kernels), masks.shape[1])
        within, to_masks = np.empty((shape[0], relabelling.count)), np.empty((*shape, relabelling.count))
        totals, last = np.empty((*shape, shape[1])), None
        for index, (kernel, span) in enumerate(self.kernels):
            if span != last:
                own, last = merged[span].astype(np.float64), span
            weighted = kernel.times(by_mask[:, span])
            within[index], totals[index] = kernel.quadratic(own), weighted @ by_mask[:, span].T
            np.matmul(weighted, own, out=to_masks[index])
        marked = self.left_out[:, relabelling.cells] @ relabelling.labels
        # A mask holds all of the moving cells or none.
        for mask in np.flatnonzero(masks[relabelling.cells[0]]):
            to_masks[:, mask] -= marked
        return Relabelled(within - marked, to_masks, totals - (masks.T * self.left_out[:, None]) @ masks)


Gram = DenseGram | LevelGram
