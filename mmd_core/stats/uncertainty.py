"""An estimate with its standard error, from the sums between folds of the rows."""

from dataclasses import dataclass

import numpy as np

from mmd_core.stats.arrays import Array
from mmd_core.stats.grams import Evidence
from mmd_core.stats.layout import FOLDS, Layout

_BLOCKS = (slice(0, FOLDS), slice(FOLDS, 2 * FOLDS))


@dataclass(frozen=True)
class Estimate:
    mmd2: float
    standard_error: float
    null_deviation: float
    n_reference: int
    n_current: int


class Estimator:
    """Estimates on one choice of cells. An entity's rows on both sides share a fold, to allow for pairs."""

    def __init__(self, layout: Layout, sizes: Array, included: Array, pairs_of: Evidence) -> None:
        self._folds = np.zeros((len(sizes), 2 * FOLDS))
        self._folds[np.arange(len(sizes)), layout.sides * FOLDS + layout.numbers % FOLDS] = included
        self._rows = sizes @ self._folds
        self._pairs = pairs_of.pairs.between(self._folds, 0)

    @property
    def possible(self) -> bool:
        return all(self._pairs[left, right].sum() > 0 for left in _BLOCKS for right in _BLOCKS)

    def estimate(self, evidence: Evidence, kernel: int) -> Estimate:
        sums = evidence.gram.between(self._folds, kernel)
        mmd2, influence, interaction = 0.0, np.zeros(FOLDS), np.zeros((FOLDS, FOLDS))
        for left in _BLOCKS:
            for right in _BLOCKS:
                sign, pairs = (1 if left == right else -1), self._pairs[left, right]
                mean = sums[left, right].sum() / pairs.sum()
                residual = sign * (sums[left, right] - mean * pairs) / pairs.sum()
                by_row, by_column = residual.sum(axis=1), residual.sum(axis=0)
                row_share, column_share = (
                    self._rows[side] / self._rows[side].sum() for side in (left, right)
                )
                mmd2 += sign * mean
                influence += by_row + by_column
                interaction += residual - np.outer(by_row, column_share) - np.outer(row_share, by_column)

        # U's variance has a part that is there without any drift and one that grows with it. The
        # folds' influences hold the first twice over, and can be near 0 by chance, so it is also the floor.
        filled = int(np.count_nonzero(self._rows[:FOLDS] + self._rows[FOLDS:]))
        inflation = filled / max(1, filled - 1)
        null_variance = (
            2 * inflation**2 * (np.square(interaction).sum() - np.square(np.diag(interaction)).sum())
        )
        null_variance = max(null_variance, 0.0)
        variance = max(inflation * np.square(influence).sum() - null_variance, null_variance)
        m, n = (round(self._rows[side].sum()) for side in _BLOCKS)
        return Estimate(float(mmd2), float(np.sqrt(variance)), float(np.sqrt(null_variance)), m, n)
